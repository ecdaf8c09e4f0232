"""New `nd` arrays. Their default dtype is float32 in every mode."""

from __future__ import annotations

from typing import Any

from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._core import arrays, dtypes
from mlarr.device import Device
from mlarr.ndarray.ndarray import NDArray

__all__ = ["array", "from_numpy", "full", "ones", "zeros"]


def array(source_array: Any, ctx: Device | None = None, dtype: Any = None) -> NDArray:
    """A copy of the data. Only an mlarr array's dtype is kept by default."""
    default = source_array.dtype if isinstance(source_array, NDArray) else dtypes.FLOAT32
    dtype = dtypes.as_dtype(dtype, "array", default)
    return NDArray(np.array(arrays.unwrapped(source_array), dtype=dtype, device=ctx))


def from_numpy(ndarray: Any, zero_copy: bool = True) -> NDArray:
    """See `npx.from_numpy`."""
    return NDArray(npx.from_numpy(ndarray, zero_copy))


def full(shape: Any, val: float, ctx: Device | None = None, dtype: Any = None) -> NDArray:
    """An array in which every element is `val`."""
    dtype = dtypes.as_dtype(dtype, "full", dtypes.FLOAT32)
    return NDArray(np.full(shape, val, dtype=dtype, device=ctx))


def zeros(shape: Any, ctx: Device | None = None, dtype: Any = None) -> NDArray:
    """An array of zeros."""
    return full(shape, 0, ctx, dtype)


def ones(shape: Any, ctx: Device | None = None, dtype: Any = None) -> NDArray:
    """An array of ones."""
    return full(shape, 1, ctx, dtype)
