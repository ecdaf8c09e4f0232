"""Distributions of whole numbers."""

from __future__ import annotations

import math
from typing import Any

from mlarr import error
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import is_array
from mlarr._core.dtypes import FLOAT64, INT64, UINT64
from mlarr.device import Device
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy.random._categories import as_weights, share_out, total_of
from mlarr.numpy.random._draw import Draw, Rule, as_parameter, between, check, largest_count

__all__ = ["binomial", "multinomial", "poisson", "randint"]

# float64 counts exactly up to here.
MOST_TRIALS = 2**53


def _as_whole(value: Any, op: str, name: str) -> Any:
    value = as_parameter(value, op)
    if is_array(value):
        if dtypes.is_float(value.dtype):
            check(op, name, value, ("be whole", lambda x: ops.floor(x) - x != 0))
    elif type(value) is float:
        check(op, name, value, ("be whole", lambda x: not x.is_integer()))
        return int(value)
    return value


def _widened(bound: Any) -> Any:
    """Integer arrays in 64 bits, where one step down does not wrap."""
    if not is_array(bound) or bound.dtype == UINT64:
        return bound
    return arrays.converted(bound, FLOAT64 if dtypes.is_float(bound.dtype) else INT64)


def randint(
    low: Any,
    high: Any = None,
    size: Any = None,
    dtype: Any = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Integers from `low` to `high - 1`, or with one bound from 0 up to it; int64 by default."""
    draw = Draw("randint", size, dtype, out, (device, ctx), INT64)
    if dtypes.is_float(draw.dtype):
        raise error.TypeError(f"randint: dtype must be an integer type, got {draw.dtype}")
    low, high = (0, low) if high is None else (low, high)
    low, high = _as_whole(low, "randint", "low"), _as_whole(high, "randint", "high")
    if not is_array(low) and not is_array(high) and low >= high:
        raise error.ValueError(f"randint: low must be less than high, got {low} and {high}")
    most = largest_count(draw.dtype)
    least = -most - 1 if draw.dtype.kind == "i" else 0
    fits: Rule = (f"fit {draw.dtype}", between(least, most)[1])
    working = UINT64 if draw.dtype == UINT64 else INT64
    first = draw.parameter("low", _widened(low), fits, working)
    last = draw.parameter("high - 1", _widened(high) - 1, fits, working)
    if is_array(low) or is_array(high):
        # The second test finds a `high` that wrapped.
        is_empty = (last < first) | (high <= least)
        check("randint", "low", is_empty, ("be less than high", lambda x: x))
    return draw.deliver(draw.sample(ops.random_integer, first, last, dtype=draw.dtype))


def draw_poisson(draw: Draw, lam: Any) -> ndarray:
    # Ten standard deviations below the dtype's end, no count wraps.
    most = largest_count(draw.dtype)
    rate = draw.parameter("lam", lam, between(0, max(most - 10 * math.isqrt(most), 0)), FLOAT64)
    return draw.deliver(draw.sample(ops.random_poisson, rate, dtype=draw.dtype))


def poisson(
    lam: Any = 1.0,
    size: Any = None,
    dtype: Any = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Poisson counts with mean `lam`; int64 by default."""
    return draw_poisson(Draw("poisson", size, dtype, out, (device, ctx), INT64), lam)


def as_trials(draw: Draw, n: Any) -> ndarray:
    rule = between(0, min(largest_count(draw.dtype), MOST_TRIALS))
    return draw.parameter("n", _as_whole(n, draw.op, "n"), rule, FLOAT64)


def binomial(n: Any, p: Any, size: Any = None) -> ndarray:
    """The successes in `n` trials that each succeed with probability `p`, as int64."""
    draw = Draw("binomial", size, None, None, (), INT64)
    trials, probability = as_trials(draw, n), draw.parameter("p", p, between(0, 1), FLOAT64)
    return draw.sample(ops.random_binomial, trials, probability, dtype=INT64)


def multinomial(
    n: Any, pvals: Any, size: Any = None, *, device: Device | None = None, ctx: Device | None = None
) -> ndarray:
    """How often each category comes up in `n` trials, as int64 along a new last axis.

    The last category has whatever probability the others leave.
    """
    draw = Draw("multinomial", size, None, None, (device, ctx), INT64)
    trials = as_trials(draw, n)
    weights, tolerance = as_weights(pvals, "multinomial", "pvals")
    if weights.ndim != 1:
        raise error.ValueError(f"multinomial: pvals must be a vector, got shape {weights.shape}")
    if weights.shape[0] > 0:
        total = total_of(weights[:-1])
        check(
            "multinomial", "sum(pvals[:-1])", total, ("not exceed 1", lambda x: x > 1 + tolerance)
        )
        rest = arrays.reshaped(ops.maximum(1 - total, 0), (1,))
        weights = ops.concatenate(weights[:-1], rest, axis=0)
    return draw.deliver(share_out(trials, weights, draw.shape))
