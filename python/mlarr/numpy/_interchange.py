"""Arrays that share memory with other libraries."""

from __future__ import annotations

from typing import Any

import numpy

from mlarr import _runtime, error
from mlarr._core import arrays
from mlarr.device import Device, check_device
from mlarr.numpy._ndarray import ndarray

__all__ = ["from_dlpack", "may_share_memory", "shares_memory"]


def from_dlpack(x: Any, *, device: Device | None = None, copy: bool | None = None) -> ndarray:
    """An array on the memory of `x`; a copy if that is read-only, strided or misaligned."""
    check_device("from_dlpack", device)
    if isinstance(x, ndarray):
        return x.copy() if copy else x.detach()
    shared = _runtime.import_shared(x)
    if shared is not None:
        return shared.copy() if copy else shared
    if not hasattr(x, "__dlpack__"):
        raise error.TypeError(f"from_dlpack: {type(x).__name__} does not support DLPack")
    if copy is False:
        raise error.ValueError("from_dlpack: the memory is read-only, strided or misaligned")
    host = x if isinstance(x, numpy.ndarray) else numpy.from_dlpack(x)
    return arrays.from_host(host, "from_dlpack")


def shares_memory(a: ndarray, b: ndarray) -> bool:
    """Whether a write to one array can show in the other."""
    return _runtime.overlap(a, b)


may_share_memory = shares_memory
