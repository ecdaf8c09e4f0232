"""Reductions and running totals."""

from __future__ import annotations

import math
from typing import Any

from mlarr import _runtime, error
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import Axes, as_axes, as_axis, is_array
from mlarr._core.dtypes import as_dtype
from mlarr._graph.size import size_max
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._numeric import in_dtype

__all__ = [
    "all",
    "alltrue",
    "amax",
    "amin",
    "any",
    "argmax",
    "argmin",
    "count_nonzero",
    "cumprod",
    "cumsum",
    "max",
    "mean",
    "min",
    "prod",
    "product",
    "ptp",
    "sometrue",
    "std",
    "sum",
    "var",
]


def reduce(op: _runtime.Op, a: ndarray, axis: Axes, keepdims: bool, name: str) -> ndarray:
    if a.ndim == 0 and axis in (0, -1):
        axis = None
    return op(a, axes=sorted(as_axes(axis, a.ndim, name)), keepdims=bool(keepdims))


def reduced_count(a: ndarray, axis: Axes, name: str) -> Any:
    """How many elements go into each result."""
    return math.prod(a.shape[each] for each in as_axes(axis, a.ndim, name)) if a.ndim else 1


def _countable(a: Any, dtype: Any, name: str) -> tuple[ndarray, dtypes.DType]:
    """`a` in the dtype that it is summed in, and the result's dtype. Only bools widen."""
    a = arrays.as_array(a, name)
    if dtype is None and a.dtype != dtypes.BOOL:
        return a, a.dtype
    result = as_dtype(dtype, name, dtypes.INT64 if a.dtype == dtypes.BOOL else a.dtype)
    if result == a.dtype or not dtypes.is_float(result):
        return arrays.converted(a, result), result
    # A narrower float rounds the result, and not each term.
    return arrays.converted(a, dtypes.promote(a.dtype, result, dtypes.FLOAT32)), result


def total(
    name: str,
    op: _runtime.Op,
    a: Any,
    axis: Axes,
    dtype: Any,
    out: ndarray | None,
    keepdims: bool,
    initial: Any = None,
    where: Any = None,
) -> ndarray:
    """`ops.sum` or `ops.prod`, with NumPy's options."""
    if dtype is out is initial is where is None and is_array(a) and a.dtype != dtypes.BOOL:
        return reduce(op, a, axis, keepdims, name)
    a, dtype = _countable(a, dtype, name)
    combine, identity = (ops.add, False) if op is ops.sum else (ops.multiply, True)
    if where is not None:
        masked = ops.where(where, a, identity)
        if masked.shape != a.shape:
            raise error.ValueError(f"{name}: where must broadcast to {a.shape}, not {masked.shape}")
        a = masked
    result = reduce(op, a, axis, keepdims, name)
    if initial is not None:
        result = combine(result, in_dtype(initial, result.dtype, name))
    return arrays.store(arrays.converted(result, dtype), out, name)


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
    return total("sum", ops.sum, a, axis, dtype, out, keepdims, initial, where)


def prod(
    a: Any,
    axis: Axes = None,
    dtype: Any = None,
    out: ndarray | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> ndarray:
    """The product. Its gradient is exact where factors are zero."""
    return total("prod", ops.prod, a, axis, dtype, out, keepdims, initial, where)


def max(a: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False) -> ndarray:
    """The maximum. Elements that tie for it share the gradient."""
    result = reduce(ops.max, arrays.as_array(a, "max"), axis, keepdims, "max")
    return arrays.store(result, out, "max")


def min(a: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False) -> ndarray:
    """The minimum. Elements that tie for it share the gradient."""
    result = reduce(ops.min, arrays.as_array(a, "min"), axis, keepdims, "min")
    return arrays.store(result, out, "min")


def ptp(a: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False) -> ndarray:
    """The maximum minus the minimum."""
    a = arrays.as_array(a, "ptp")
    high, low = (reduce(op, a, axis, keepdims, "ptp") for op in (ops.max, ops.min))
    return arrays.store(high - low, out, "ptp")


def any(a: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False) -> ndarray:
    """Whether some element is nonzero."""
    return total("any", ops.sum, a, axis, bool, out, keepdims)


def all(a: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False) -> ndarray:
    """Whether every element is nonzero."""
    return total("all", ops.prod, a, axis, bool, out, keepdims)


amax, amin, product, sometrue, alltrue = max, min, prod, any, all


def count_nonzero(a: Any, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    """How many elements are nonzero."""
    is_set = in_dtype(a, dtypes.BOOL, "count_nonzero")
    return total("count_nonzero", ops.sum, is_set, axis, None, None, keepdims)


def averaged(a: Any, dtype: Any, name: str) -> tuple[ndarray, dtypes.DType]:
    """`a` in the float type that its moments are computed in, and their dtype."""
    a = arrays.as_array(a, name)
    result = as_dtype(dtype, name, dtypes.float_for(a.dtype))
    if not (dtypes.is_float(result) and dtypes.is_float(a.dtype)):
        return arrays.converted(a, dtypes.FLOAT64), result
    return arrays.converted(a, dtypes.promote(a.dtype, result, dtypes.FLOAT32)), result


def mean(
    a: Any, axis: Axes = None, dtype: Any = None, out: ndarray | None = None, keepdims: bool = False
) -> ndarray:
    """The arithmetic mean. With an integer `dtype`, the sum is taken in that dtype."""
    a = arrays.as_array(a, "mean")
    dtype = as_dtype(dtype, "mean", dtypes.float_for(a.dtype))
    if dtypes.is_float(dtype):
        # The op accumulates widely by itself.
        terms = a if a.dtype == dtype else averaged(a, dtype, "mean")[0]
        result = reduce(ops.mean, terms, axis, keepdims, "mean")
    else:
        whole = total("mean", ops.sum, a, axis, dtype, None, keepdims)
        result = arrays.converted(whole, dtypes.FLOAT64) / reduced_count(a, axis, "mean")
    return arrays.store(arrays.converted(result, dtype), out, "mean")


def _variance(
    name: str, a: Any, axis: Axes, dtype: Any, ddof: Any, correction: Any, keepdims: bool
) -> tuple[ndarray, dtypes.DType]:
    if correction is not None:
        if ddof != 0:
            raise error.ValueError(f"{name}: give ddof or correction, got {ddof} and {correction}")
        ddof = correction
    a, dtype = averaged(a, dtype, name)
    count = reduced_count(a, axis, name)
    deviation = a - reduce(ops.mean, a, axis, True, name)
    squares = reduce(ops.sum, deviation * deviation, axis, keepdims, name)
    if type(ddof) is int:
        return squares / size_max(count - ddof, 0), dtype
    return squares / ops.maximum(in_dtype(count - ddof, a.dtype, name), 0), dtype


def var(
    a: Any,
    axis: Axes = None,
    dtype: Any = None,
    out: ndarray | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    correction: float | None = None,
) -> ndarray:
    """The sum of squared deviations over `count - ddof`. `correction` is a name for `ddof`."""
    result, dtype = _variance("var", a, axis, dtype, ddof, correction, keepdims)
    return arrays.store(arrays.converted(result, dtype), out, "var")


def std(
    a: Any,
    axis: Axes = None,
    dtype: Any = None,
    out: ndarray | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    correction: float | None = None,
) -> ndarray:
    """The square root of `var`."""
    result, dtype = _variance("std", a, axis, dtype, ddof, correction, keepdims)
    return arrays.store(arrays.converted(ops.sqrt(result), dtype), out, "std")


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
    a, dtype = _countable(a, dtype, op.name)
    a, along = along_axis(a, axis, op.name)
    wide = arrays.converted(a, dtypes.INT64) if a.dtype == dtypes.BOOL else a
    result = arrays.converted(op(wide, axis=along, reverse=False), dtype)
    return arrays.store(result, out, op.name)


def cumsum(
    a: Any, axis: int | None = None, dtype: Any = None, out: ndarray | None = None
) -> ndarray:
    """Running sums along an axis. Floats accumulate in float64."""
    return _running(ops.cumsum, a, axis, dtype, out)


def cumprod(
    a: Any, axis: int | None = None, dtype: Any = None, out: ndarray | None = None
) -> ndarray:
    """Running products along an axis."""
    return _running(ops.cumprod, a, axis, dtype, out)
