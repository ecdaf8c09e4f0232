"""Well-known networks, whose parameters have the paths that they have in MXNet."""

from mlarr.gluon.model_zoo import vision

__all__ = ["vision"]
