"""MXNet's names for sharing memory with other libraries."""

from __future__ import annotations

from typing import Any

import numpy

from mlarr import _runtime, error
from mlarr._core import arrays, dtypes
from mlarr.numpy import from_dlpack, ndarray

__all__ = ["from_dlpack", "from_numpy", "to_dlpack_for_read", "to_dlpack_for_write"]


def from_numpy(ndarray: numpy.ndarray[Any, Any], zero_copy: bool = True) -> ndarray:
    """An array with the values and dtype of NumPy's, and with `zero_copy` on its memory.

    Sharing makes NumPy's array read-only. One that is read-only already is copied.
    """
    if not isinstance(ndarray, numpy.ndarray):
        raise error.TypeError(f"from_numpy: expected a NumPy array, got {type(ndarray).__name__}")
    dtypes.as_dtype(ndarray.dtype, "from_numpy")
    if zero_copy and not ndarray.flags.c_contiguous:
        raise error.ValueError(
            "from_numpy: only a row-major array can be shared; pass zero_copy=False"
        )
    if not (zero_copy and ndarray.flags.writeable):
        return arrays.from_host(ndarray, "from_numpy")
    shared = _runtime.import_shared(ndarray)
    if shared is None:
        raise error.ValueError(
            f"from_numpy: this {ndarray.dtype} array is misaligned, byte-swapped or unknown to"
            " DLPack; pass zero_copy=False"
        )
    ndarray.flags.writeable = False
    return shared


def to_dlpack_for_write(data: ndarray) -> Any:
    """A DLPack capsule on the array's memory, which serves reading too."""
    if not isinstance(data, ndarray):
        raise error.TypeError(f"to_dlpack: expected an mlarr array, got {type(data).__name__}")
    return data.__dlpack__()


to_dlpack_for_read = to_dlpack_for_write
