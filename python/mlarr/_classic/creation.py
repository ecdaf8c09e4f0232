"""Operators that make arrays. The default dtype is float32 in every mode."""

from __future__ import annotations

from mlarr import error
from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._classic.attributes import Ints
from mlarr._classic.table import operator
from mlarr._core import arrays
from mlarr._core.dtypes import FLOAT32, DType
from mlarr._sparse import functions as sparse
from mlarr.device import Device
from mlarr.numpy import ndarray
from mlarr.numpy._axes import made_from


@operator("_full")
def full(
    *, shape: Ints = (), ctx: Device | None = None, dtype: DType = FLOAT32, value: float
) -> ndarray:
    return np.full(shape, value, dtype=dtype, device=ctx)


@operator("_zeros", "_zeros_without_dtype")
def zeros(*, shape: Ints = (), ctx: Device | None = None, dtype: DType = FLOAT32) -> ndarray:
    return full(shape=shape, ctx=ctx, dtype=dtype, value=0)


@operator("_ones")
def ones(*, shape: Ints = (), ctx: Device | None = None, dtype: DType = FLOAT32) -> ndarray:
    return full(shape=shape, ctx=ctx, dtype=dtype, value=1)


@operator("zeros_like")
def zeros_like(data: ndarray) -> ndarray:
    return (
        sparse.zeros_like(data) if arrays.storage_of(data) else made_from(np.zeros_like(data), data)
    )


@operator("ones_like")
def ones_like(data: ndarray) -> ndarray:
    return made_from(np.ones_like(data), data)


@operator("_arange")
def arange(
    *,
    start: float,
    stop: float | None = None,
    step: float = 1,
    repeat: int = 1,
    infer_range: bool = False,
    ctx: Device | None = None,
    dtype: DType = FLOAT32,
) -> ndarray:
    if infer_range and stop is None:
        raise error.NotImplementedError("infer_range is not supported; use contrib.arange_like")
    values = np.arange(start, stop, step, dtype=dtype, device=ctx)
    return values if repeat == 1 else np.repeat(values, repeat)


@operator("_linspace")
def linspace(
    *,
    start: float,
    stop: float,
    num: int,
    endpoint: bool = True,
    ctx: Device | None = None,
    dtype: DType = FLOAT32,
) -> ndarray:
    return np.linspace(start, stop, num, endpoint, dtype=dtype, device=ctx)


@operator("_eye")
def eye(
    *, N: int, M: int = 0, k: int = 0, ctx: Device | None = None, dtype: DType = FLOAT32
) -> ndarray:
    return np.eye(N, M or N, k, dtype=dtype, device=ctx)


@operator("_contrib_arange_like")
def arange_like(
    data: ndarray,
    *,
    start: float = 0,
    step: float = 1,
    repeat: int = 1,
    ctx: Device | None = None,
    axis: int | None = None,
) -> ndarray:
    return npx.arange_like(data, start, step, repeat, ctx, axis)
