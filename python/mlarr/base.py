"""Where MXNet programs import `MXNetError` from."""

from mlarr.error import MXNetError

__all__ = ["MXNetError"]
