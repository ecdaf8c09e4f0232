"""Reductions and running totals that skip NaN."""

from __future__ import annotations

import math
from typing import Any

from mlarr import _runtime, error
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import Axes
from mlarr.numpy import _reductions
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._numeric import in_dtype
from mlarr.numpy._reductions import averaged, count_nonzero, reduce, total

__all__ = [
    "nanargmax",
    "nanargmin",
    "nancumprod",
    "nancumsum",
    "nanmax",
    "nanmean",
    "nanmin",
    "nanprod",
    "nanstd",
    "nansum",
    "nanvar",
]


def _replaced(a: Any, value: float, name: str) -> ndarray:
    a = arrays.as_array(a, name)
    return ops.where(a == a, a, value) if dtypes.is_float(a.dtype) else a


def nansum(
    a: Any, axis: Axes = None, dtype: Any = None, out: ndarray | None = None, keepdims: bool = False
) -> ndarray:
    """The sum, with NaN as 0."""
    return total("nansum", ops.sum, _replaced(a, 0, "nansum"), axis, dtype, out, keepdims)


def nanprod(
    a: Any, axis: Axes = None, dtype: Any = None, out: ndarray | None = None, keepdims: bool = False
) -> ndarray:
    """The product, with NaN as 1."""
    return total("nanprod", ops.prod, _replaced(a, 1, "nanprod"), axis, dtype, out, keepdims)


def nancumsum(
    a: Any, axis: int | None = None, dtype: Any = None, out: ndarray | None = None
) -> ndarray:
    """Running sums, with NaN as 0."""
    return _reductions.cumsum(_replaced(a, 0, "nancumsum"), axis, dtype, out)


def nancumprod(
    a: Any, axis: int | None = None, dtype: Any = None, out: ndarray | None = None
) -> ndarray:
    """Running products, with NaN as 1."""
    return _reductions.cumprod(_replaced(a, 1, "nancumprod"), axis, dtype, out)


def _extreme(op: _runtime.Op, a: Any, axis: Axes, keepdims: bool, name: str) -> ndarray:
    a = arrays.as_array(a, name)
    loser = -math.inf if op is ops.max else math.inf
    result = reduce(op, _replaced(a, loser, name), axis, keepdims, name)
    if not dtypes.is_float(a.dtype):
        return result
    return ops.where(reduce(ops.sum, a == a, axis, keepdims, name), result, math.nan)


def nanmax(
    a: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False
) -> ndarray:
    """The largest number, or NaN if there is none."""
    return arrays.store(_extreme(ops.max, a, axis, keepdims, "nanmax"), out, "nanmax")


def nanmin(
    a: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False
) -> ndarray:
    """The smallest number, or NaN if there is none."""
    return arrays.store(_extreme(ops.min, a, axis, keepdims, "nanmin"), out, "nanmin")


def _position(
    op: _runtime.Op, a: Any, axis: int | None, out: ndarray | None, keepdims: bool, name: str
) -> ndarray:
    a = arrays.as_array(a, name)
    extreme = _extreme(op, a, axis, True, name)
    message = f"{name}: a line along axis {axis} holds only NaN"
    arrays.require(_reductions.all(extreme == extreme), error.ValueError, message)
    return arrays.store(_reductions.argmax(a == extreme, axis, keepdims=keepdims), out, name)


def nanargmax(
    a: Any, axis: int | None = None, out: ndarray | None = None, keepdims: bool = False
) -> ndarray:
    """The first position of the largest number. There must be one."""
    return _position(ops.max, a, axis, out, keepdims, "nanargmax")


def nanargmin(
    a: Any, axis: int | None = None, out: ndarray | None = None, keepdims: bool = False
) -> ndarray:
    """The first position of the smallest number. There must be one."""
    return _position(ops.min, a, axis, out, keepdims, "nanargmin")


def _mean(
    terms: ndarray, counted: ndarray, axis: Axes, keepdims: bool, ddof: float, name: str
) -> ndarray:
    added = reduce(ops.sum, ops.where(counted, terms, 0), axis, keepdims, name)
    count = in_dtype(count_nonzero(counted, axis, keepdims=keepdims), terms.dtype, name) - ddof
    return added / ops.where(count > 0, count, math.nan)


def nanmean(
    a: Any, axis: Axes = None, dtype: Any = None, out: ndarray | None = None, keepdims: bool = False
) -> ndarray:
    """The mean of the numbers."""
    a, dtype = averaged(a, dtype, "nanmean")
    result = _mean(a, a == a, axis, keepdims, 0, "nanmean")
    return arrays.store(arrays.converted(result, dtype), out, "nanmean")


def _variance(a: ndarray, axis: Axes, ddof: float, keepdims: bool, name: str) -> ndarray:
    counted = a == a
    deviation = ops.where(counted, a - _mean(a, counted, axis, True, 0, name), 0)
    return _mean(deviation * deviation, counted, axis, keepdims, ddof, name)


def nanvar(
    a: Any,
    axis: Axes = None,
    dtype: Any = None,
    out: ndarray | None = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> ndarray:
    """The variance of the numbers, or NaN if there are at most `ddof` of them."""
    a, dtype = averaged(a, dtype, "nanvar")
    result = _variance(a, axis, ddof, keepdims, "nanvar")
    return arrays.store(arrays.converted(result, dtype), out, "nanvar")


def nanstd(
    a: Any,
    axis: Axes = None,
    dtype: Any = None,
    out: ndarray | None = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> ndarray:
    """The square root of `nanvar`."""
    a, dtype = averaged(a, dtype, "nanstd")
    result = ops.sqrt(_variance(a, axis, ddof, keepdims, "nanstd"))
    return arrays.store(arrays.converted(result, dtype), out, "nanstd")
