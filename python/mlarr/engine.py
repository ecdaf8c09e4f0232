"""MXNet's switch for grouping small ops. Here they run at once, so it is only remembered."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from mlarr._core.arguments import as_int

__all__ = ["bulk", "set_bulk_size"]

_bulk_size = 0


def set_bulk_size(size: int) -> int:
    """Return the size that was set before. To fuse ops, use `jit` or `hybridize`."""
    global _bulk_size
    was, _bulk_size = _bulk_size, as_int(size, "set_bulk_size", "size")
    return was


@contextlib.contextmanager
def bulk(size: int) -> Iterator[None]:
    """`set_bulk_size` for a block."""
    was = set_bulk_size(size)
    try:
        yield
    finally:
        set_bulk_size(was)
