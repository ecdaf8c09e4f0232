"""Compile ahead of time, to a file that `mlarr_runtime` runs without the compiler."""

from mlarr.aot._export import export

__all__ = ["export"]
