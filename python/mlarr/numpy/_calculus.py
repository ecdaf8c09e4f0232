"""Differences, integrals and interpolation of sampled functions."""

from __future__ import annotations

import math
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import as_axis, as_int
from mlarr._graph.size import same_size, size_max, size_min
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._numeric import as_double, common_dtype, flat, in_dtype, vector, widened, window

__all__ = ["diff", "ediff1d", "interp", "trapz", "unwrap"]


def neighbours(a: ndarray, axis: int) -> tuple[ndarray, ndarray]:
    """The earlier and the later element of each adjacent pair."""
    pairs = size_max(a.shape[axis] - 1, 0)
    return window(a, axis, 0, pairs), window(a, axis, size_min(a.shape[axis], 1), pairs)


def _steps(a: ndarray, axis: int) -> ndarray:
    earlier, later = neighbours(a, axis)
    return later != earlier if a.dtype == dtypes.BOOL else later - earlier


def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> ndarray:
    """Each element minus the one before it, `n` times over. Bools tell whether they differ.

    `prepend` and `append` are joined to `a` first; a number stands for one whole layer.
    """
    a, n = arrays.as_array(a, "diff"), as_int(n, "diff", "n")
    if n < 0:
        raise error.ValueError(f"diff: n must not be negative, got {n}")
    axis = as_axis(axis, a.ndim, "diff")
    if n == 0:
        return a.copy()
    parts = [arrays.as_operand(part, "diff") for part in (prepend, a, append) if part is not None]
    if len(parts) > 1:
        dtype = common_dtype(*parts, op="diff", like=ops.add)
        layer = tuple(1 if each == axis else size for each, size in enumerate(a.shape))
        parts = [x if getattr(x, "ndim", 0) else arrays.filled(layer, x, dtype) for x in parts]
        a = arrays.concatenate(parts, axis)
    for _ in range(n):
        a = _steps(a, axis)
        if same_size(a.shape[axis], 0):
            break
    return a


def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> ndarray:
    """The differences of the flattened array, between `to_begin` and `to_end` in its dtype."""
    steps = _steps(flat(arrays.as_array(ary, "ediff1d")), 0)
    parts = [x for x in (to_begin, steps, to_end) if x is not None]
    return arrays.concatenate([flat(in_dtype(x, steps.dtype, "ediff1d")) for x in parts], 0)


def trapz(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> ndarray:
    """The integral by the trapezoidal rule, of samples at `x` or else `dx` apart."""
    y = arrays.as_array(y, "trapz")
    axis = as_axis(axis, y.ndim, "trapz")
    if x is None:
        widths = dx
    else:
        x = arrays.as_array(x, "trapz")
        if x.ndim == 1:
            x = arrays.reshaped(x, (x.size,) + (1,) * (y.ndim - 1 - axis))
        if x.ndim < y.ndim - axis or x.shape[axis - y.ndim] != y.shape[axis]:
            raise error.ValueError(
                f"trapz: x must have {y.shape[axis]} samples along the axis, got shape {x.shape}"
            )
        # Integers would wrap where they are unsigned, and lose their steps in float32.
        exact = x if dtypes.is_float(x.dtype) else arrays.converted(x, dtypes.FLOAT64)
        widths = _steps(exact, x.ndim - y.ndim + axis)
    dtype = common_dtype(y, dx if x is None else x, op="trapz")
    earlier, later = neighbours(widened(arrays.converted(y, dtype)), axis)
    areas = (earlier + later) * in_dtype(widths, earlier.dtype, "trapz")
    return arrays.converted(np.sum(areas, axis - y.ndim) / 2, dtype)


def unwrap(p: Any, discont: Any = None, axis: int = -1, *, period: Any = 2 * math.pi) -> ndarray:
    """Remove jumps of more than `discont`, or half a period, by adding whole periods."""
    p = arrays.as_array(p, "unwrap")
    axis = as_axis(axis, p.ndim, "unwrap")
    dtype = common_dtype(p, period, op="unwrap", like=ops.subtract)
    wide = arrays.converted(p, dtypes.FLOAT64)
    steps = _steps(wide, axis)
    # A jump of exactly half a period keeps its direction.
    turns = ops.sign(steps) * ops.ceil(abs(steps) / period - 0.5)
    if discont is not None:
        turns = ops.where(abs(steps) < discont, 0, turns)
    start = tuple(size_min(size, 1) if each == axis else size for each, size in enumerate(p.shape))
    turns = arrays.concatenate([arrays.filled(start, 0, dtypes.FLOAT64), turns], axis)
    turns = np.cumsum(arrays.reshaped(turns, p.shape), axis)
    return arrays.converted(wide - turns * period, dtype)


def _one_period(xp: ndarray, fp: ndarray, period: Any) -> tuple[ndarray, ndarray]:
    """The points within [0, period), in order, and one more on either side."""
    xp = xp % period
    ring = ops.iota(shape=(xp.size + 2,), axis=0, dtype=dtypes.INT64) - 1
    order = ops.gather(ops.argsort(xp, axis=0, descending=False), ring, axis=0, mode="wrap")
    xp, fp = (ops.gather(each, order, axis=0, mode="clip") for each in (xp, fp))
    return xp + arrays.converted(ring // (xp.size - 2), xp.dtype) * period, fp


def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> ndarray:
    """The line through the points (`xp`, `fp`) at `x`, in float64. `xp` must ascend.

    Outside them it is `left` and `right`, or else the nearest value. With a `period` there is no
    outside, and `xp` may have any order.
    """
    x = as_double(x, "interp")
    xp = vector(as_double(xp, "interp"), "interp", "xp")
    fp = vector(as_double(fp, "interp"), "interp", "fp")
    if xp.size != fp.size or same_size(xp.size, 0):
        raise error.ValueError(
            f"interp: xp and fp must have one size that is not 0, got {xp.size} and {fp.size}"
        )
    if period is not None:
        period = abs(as_double(period, "interp"))
        arrays.require(period != 0, error.ValueError, "interp: period must not be zero")
        x, (xp, fp), left, right = x % period, _one_period(xp, fp, period), None, None

    after = np.searchsorted(xp, x, side="right")
    x0, x1, y0, y1 = (
        ops.gather(values, place, axis=0, mode="clip")
        for values in (xp, fp)
        for place in (after - 1, after)
    )
    run = np.clip(x, x0, x1) - x0
    result = y0 + (y1 - y0) / ops.where(x0 == x1, 1, x1 - x0) * run
    # An infinite value spoils the slope, but it still decides the result.
    result = ops.where(np.isnan(result) & (x == x), ops.where(run == 0, y0, y0 + y1), result)
    if left is not None:
        result = ops.where(x < x0, as_double(left, "interp"), result)
    if right is not None:
        result = ops.where(x > x1, as_double(right, "interp"), result)
    return result
