"""Compile ahead of time, to a file that `mlarr_runtime` runs without the compiler."""

from mlarr.aot._entry import Entry
from mlarr.aot._export import export, export_entries
from mlarr.aot._retarget import retarget

__all__ = ["Entry", "export", "export_entries", "retarget"]
