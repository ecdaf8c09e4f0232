"""New `nd` arrays. Their default dtype is float32 in every mode."""

from __future__ import annotations

from typing import Any

from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._core import arrays, dtypes
from mlarr._core.arguments import is_array
from mlarr._sparse.scipy_matrices import is_scipy
from mlarr.device import Device
from mlarr.ndarray import _internal, sparse
from mlarr.ndarray.ndarray import NDArray, allows_no_axes, wrap

__all__ = [
    "arange",
    "array",
    "empty",
    "eye",
    "from_dlpack",
    "from_numpy",
    "full",
    "linspace",
    "ones",
    "to_dlpack_for_read",
    "to_dlpack_for_write",
    "zeros",
]


def array(source_array: Any, ctx: Device | None = None, dtype: Any = None) -> NDArray:
    """A copy of the data. Only an mlarr array's or a SciPy matrix's dtype is kept by default."""
    if is_scipy(source_array):
        return sparse.array(source_array, ctx, dtype)
    source = arrays.unwrapped(source_array)
    dtype = dtypes.as_dtype(dtype, "array", source.dtype if is_array(source) else dtypes.FLOAT32)
    result = np.array(source, dtype=dtype, device=ctx)
    return wrap(result if result.ndim or allows_no_axes() else result.reshape(1))


def full(
    shape: Any, val: float, ctx: Device | None = None, dtype: Any = None, out: Any = None
) -> NDArray:
    """An array in which every element is `val`."""
    return _internal._full(shape=shape, value=val, ctx=ctx, dtype=dtype, out=out)


def zeros(
    shape: Any,
    ctx: Device | None = None,
    dtype: Any = None,
    stype: str | None = None,
    **options: Any,
) -> NDArray:
    """An array of zeros."""
    if stype not in (None, "default"):
        return sparse.zeros(stype, shape, ctx, dtype, **options)
    return _internal._zeros(shape=shape, ctx=ctx, dtype=dtype, **options)


def ones(shape: Any, ctx: Device | None = None, dtype: Any = None, **options: Any) -> NDArray:
    """An array of ones."""
    return _internal._ones(shape=shape, ctx=ctx, dtype=dtype, **options)


def empty(
    shape: Any, ctx: Device | None = None, dtype: Any = None, stype: str | None = None
) -> NDArray:
    """An array whose elements are yet to be written."""
    return zeros(shape, ctx, dtype, stype)


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1.0,
    repeat: int = 1,
    infer_range: bool | None = None,
    ctx: Device | None = None,
    dtype: Any = None,
) -> NDArray:
    """Values from `start` up to `stop`, or from 0 up to `start`, each `repeat` times."""
    return _internal._arange(start, stop, step, repeat, infer_range, ctx, dtype)


def linspace(
    start: float,
    stop: float,
    num: int,
    endpoint: bool = True,
    ctx: Device | None = None,
    dtype: Any = None,
) -> NDArray:
    """`num` evenly spaced values."""
    return _internal._linspace(start, stop, num, endpoint, ctx, dtype)


def eye(
    N: int, M: int = 0, k: int = 0, ctx: Device | None = None, dtype: Any = None, **options: Any
) -> NDArray:
    """Ones on diagonal `k` of an `N` by `M` matrix, which is square if `M` is 0."""
    return _internal._eye(N, M, k, ctx, dtype, **options)


def from_numpy(ndarray: Any, zero_copy: bool = True) -> NDArray:
    """See `npx.from_numpy`."""
    return wrap(npx.from_numpy(ndarray, zero_copy))


def from_dlpack(dlpack: Any) -> NDArray:
    """See `np.from_dlpack`."""
    return wrap(np.from_dlpack(arrays.unwrapped(dlpack)))


def to_dlpack_for_write(data: NDArray) -> Any:
    """A DLPack capsule on the array's memory."""
    return npx.to_dlpack_for_write(arrays.unwrapped(data))


to_dlpack_for_read = to_dlpack_for_write
