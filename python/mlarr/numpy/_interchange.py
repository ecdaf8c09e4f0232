"""Arrays that share memory with each other and with other libraries."""

from __future__ import annotations

from typing import Any

import numpy

from mlarr import _runtime, error
from mlarr._core import arrays, dlpack, gpus
from mlarr._core.arguments import check_order
from mlarr._deferred import cells
from mlarr.device import Device, chosen_device, placed
from mlarr.numpy._ndarray import ndarray

__all__ = ["copy", "from_dlpack", "may_share_memory", "shares_memory"]


def copy(a: Any, order: str = "C") -> ndarray:
    """A copy, which costs memory only once it or the original is written."""
    check_order(order, "copy", "CK")
    return arrays.as_array(a, "copy").copy()


def from_dlpack(x: Any, *, device: Device | None = None, copy: bool | None = None) -> ndarray:
    """An array on the memory of `x`, another library's array or a DLPack capsule.

    Memory that is read-only, strided or misaligned is copied, unless `copy` is False.
    """
    array = _imported(x, copy)
    if gpus.place_of(chosen_device("from_dlpack", device)) is not gpus.place_of(array._device):
        if device is None:
            return array
        if copy is False:
            raise error.ValueError(f"from_dlpack: from {array.device} to {device} needs a copy")
    return placed(array, "from_dlpack", device)


def _imported(x: Any, copy: bool | None) -> ndarray:
    if isinstance(x, ndarray):
        return x.detach().copy() if copy else x.detach()
    is_capsule = type(x).__name__ == "PyCapsule"
    if not (is_capsule or hasattr(x, "__dlpack__")):
        raise error.TypeError(f"from_dlpack: {type(x).__name__} does not support DLPack")
    if (shared := dlpack.import_from_gpu(x, copy)) is not None:
        return shared
    shared = _runtime.import_shared(x)
    if shared is not None:
        return shared.copy() if copy else shared
    if copy is False:
        raise error.ValueError("from_dlpack: the memory is read-only, strided or misaligned")
    try:
        host = (
            x if isinstance(x, numpy.ndarray) else numpy.from_dlpack(_Offer(x) if is_capsule else x)
        )
    except (BufferError, RuntimeError, TypeError, ValueError) as cause:
        reason = "a capsule can be used only once" if "used_dltensor" in repr(x) else cause
        raise error.ValueError(f"from_dlpack: {reason}") from None
    return arrays.from_host(host, "from_dlpack")


class _Offer:
    """A capsule in the form that NumPy takes."""

    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def __dlpack__(self, **_requests: Any) -> Any:
        return self._capsule


def shares_memory(a: Any, b: Any, max_work: int | None = None) -> bool:
    """Whether a write to one array can show in the other. Either may be NumPy's.

    The answer is exact. `max_work` bounds the search through a strided NumPy array.
    """
    if isinstance(a, ndarray) and isinstance(b, ndarray):
        return cells.overlap(arrays.computed(a), arrays.computed(b))
    work: Any = -1 if max_work is None else max_work
    return bool(numpy.shares_memory(numpy.asarray(a), numpy.asarray(b), work))


may_share_memory = shares_memory
