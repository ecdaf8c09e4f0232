"""Reductions and running totals."""

from __future__ import annotations

import math
from typing import Any

from mlarr import _runtime
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import Axes, as_axes, as_axis
from mlarr._core.dtypes import as_dtype
from mlarr._graph.size import size_max
from mlarr.numpy._ndarray import ndarray

__all__ = [
    "all",
    "amax",
    "amin",
    "any",
    "argmax",
    "argmin",
    "cumprod",
    "cumsum",
    "max",
    "mean",
    "min",
    "prod",
    "std",
    "sum",
    "var",
]


def reduce(op: _runtime.Op, a: ndarray, axis: Axes, keepdims: bool, name: str) -> ndarray:
    return op(a, axes=sorted(as_axes(axis, a.ndim, name)), keepdims=keepdims)


def _countable(a: Any, dtype: Any, name: str) -> ndarray:
    """`a` in the dtype that it is summed in. Only bools widen."""
    a = arrays.as_array(a, name)
    default = dtypes.INT64 if a.dtype == dtypes.BOOL else a.dtype
    return arrays.converted(a, as_dtype(dtype, name, default))


def sum(
    a: Any,
    axis: Axes = None,
    dtype: Any = None,
    out: ndarray | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> ndarray:
    """The sum. Floats accumulate in a wider type, so long sums stay accurate."""
    a = _countable(a, dtype, "sum")
    result = reduce(ops.sum, a if where is None else ops.where(where, a, 0), axis, keepdims, "sum")
    if initial is not None:
        result = result + arrays.filled((), initial, result.dtype)
    return arrays.store(result, out, "sum")


def prod(
    a: Any,
    axis: Axes = None,
    dtype: Any = None,
    out: ndarray | None = None,
    keepdims: bool = False,
    initial: Any = None,
) -> ndarray:
    result = reduce(ops.prod, _countable(a, dtype, "prod"), axis, keepdims, "prod")
    if initial is not None:
        result = result * arrays.filled((), initial, result.dtype)
    return arrays.store(result, out, "prod")


def max(a: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False) -> ndarray:
    """The maximum. Elements that tie for it share the gradient."""
    result = reduce(ops.max, arrays.as_array(a, "max"), axis, keepdims, "max")
    return arrays.store(result, out, "max")


def min(a: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False) -> ndarray:
    """The minimum. Elements that tie for it share the gradient."""
    result = reduce(ops.min, arrays.as_array(a, "min"), axis, keepdims, "min")
    return arrays.store(result, out, "min")


amax, amin = max, min


def any(a: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False) -> ndarray:
    result = reduce(ops.sum, _countable(a, bool, "any"), axis, keepdims, "any")
    return arrays.store(result, out, "any")


def all(a: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False) -> ndarray:
    result = reduce(ops.prod, _countable(a, bool, "all"), axis, keepdims, "all")
    return arrays.store(result, out, "all")


def _averaged(a: Any, dtype: Any, name: str) -> tuple[ndarray, dtypes.DType]:
    """`a` in the float type that its moments are computed in, and their dtype."""
    a = arrays.as_array(a, name)
    result = as_dtype(dtype, name, dtypes.float_for(a.dtype))
    if not (dtypes.is_float(result) and dtypes.is_float(a.dtype)):
        return arrays.converted(a, dtypes.FLOAT64), result
    return arrays.converted(a, dtypes.promote(a.dtype, result)), result


def mean(
    a: Any, axis: Axes = None, dtype: Any = None, out: ndarray | None = None, keepdims: bool = False
) -> ndarray:
    a, dtype = _averaged(a, dtype, "mean")
    result = reduce(ops.mean, a, axis, keepdims, "mean")
    return arrays.store(arrays.converted(result, dtype), out, "mean")


def _variance(a: ndarray, axis: Axes, ddof: float, keepdims: bool, name: str) -> ndarray:
    a = arrays.converted(a, dtypes.promote(a.dtype, dtypes.FLOAT32))
    count = math.prod(a.shape[each] for each in as_axes(axis, a.ndim, name))
    deviation = a - reduce(ops.mean, a, axis, True, name)
    freedom = size_max(count - ddof, 0) if type(ddof) is int else ops.maximum(count - ddof, 0)
    return reduce(ops.sum, deviation * deviation, axis, keepdims, name) / freedom


def var(
    a: Any,
    axis: Axes = None,
    dtype: Any = None,
    out: ndarray | None = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> ndarray:
    a, dtype = _averaged(a, dtype, "var")
    result = _variance(a, axis, ddof, keepdims, "var")
    return arrays.store(arrays.converted(result, dtype), out, "var")


def std(
    a: Any,
    axis: Axes = None,
    dtype: Any = None,
    out: ndarray | None = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> ndarray:
    a, dtype = _averaged(a, dtype, "std")
    result = ops.sqrt(_variance(a, axis, ddof, keepdims, "std"))
    return arrays.store(arrays.converted(result, dtype), out, "std")


def along_axis(a: ndarray, axis: int | None, name: str) -> tuple[ndarray, int]:
    """The array and axis to work on. None means the flattened array."""
    if axis is None or a.ndim == 0:
        return arrays.reshaped(a, (a.size,)), as_axis(axis or 0, 1, name)
    return a, as_axis(axis, a.ndim, name)


def _position_of_extreme(op: _runtime.Op, a: Any, axis: int | None, keepdims: bool) -> ndarray:
    a = arrays.as_array(a, op.name)
    flat, along = along_axis(a, axis, op.name)
    result = op(flat, axis=along)
    if not keepdims:
        return result
    kept = (1 if axis is None or each == along else size for each, size in enumerate(a.shape))
    return arrays.reshaped(result, tuple(kept))


def argmax(
    a: Any, axis: int | None = None, out: ndarray | None = None, keepdims: bool = False
) -> ndarray:
    """The first position of the maximum."""
    return arrays.store(_position_of_extreme(ops.argmax, a, axis, keepdims), out, "argmax")


def argmin(
    a: Any, axis: int | None = None, out: ndarray | None = None, keepdims: bool = False
) -> ndarray:
    """The first position of the minimum."""
    return arrays.store(_position_of_extreme(ops.argmin, a, axis, keepdims), out, "argmin")


def _running(op: _runtime.Op, a: Any, axis: int | None, dtype: Any, out: ndarray | None) -> ndarray:
    a, along = along_axis(_countable(a, dtype, op.name), axis, op.name)
    wide = arrays.converted(a, dtypes.INT64) if a.dtype == dtypes.BOOL else a
    result = arrays.converted(op(wide, axis=along, reverse=False), a.dtype)
    return arrays.store(result, out, op.name)


def cumsum(
    a: Any, axis: int | None = None, dtype: Any = None, out: ndarray | None = None
) -> ndarray:
    return _running(ops.cumsum, a, axis, dtype, out)


def cumprod(
    a: Any, axis: int | None = None, dtype: Any = None, out: ndarray | None = None
) -> ndarray:
    return _running(ops.cumprod, a, axis, dtype, out)
