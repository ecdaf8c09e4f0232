"""Draws from categories, whose float64 weights lie along the last axis."""

from __future__ import annotations

import math
from typing import Any

from mlarr import error
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import Shape, is_array
from mlarr._core.dtypes import FLOAT64
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy.random._draw import as_parameter, check
from mlarr.random import next_key


def as_weights(value: Any, op: str, name: str) -> tuple[ndarray, float]:
    """The weights in float64, and how far rounding may have moved a sum of them from 1."""
    given = as_parameter(value, op)
    if not is_array(given) or not given.ndim:
        raise error.ValueError(f"{op}: {name} needs an axis of categories, got a single number")
    rule = ("be finite and not negative", lambda x: ~((x >= 0) & (x < math.inf)))
    with_floats = arrays.converted(given, FLOAT64)
    check(op, name, with_floats, rule)
    is_narrow = dtypes.is_float(given.dtype) and given.dtype.itemsize == 2
    return with_floats, 2**-5 if is_narrow else 2**-12


def total_of(weights: ndarray) -> ndarray:
    return ops.sum(weights, axes=(weights.ndim - 1,), keepdims=False)


def _steps(categories: Any) -> list[int]:
    """The powers of two below `categories`, from the largest."""
    count = 0
    while categories > 2**count:
        count += 1
    return [2**exponent for exponent in reversed(range(count))]


def pick_categories(weights: ndarray, count: Any) -> ndarray:
    """`count` draws from each row of a matrix whose rows have a positive sum."""
    running = ops.cumsum(arrays.detached(weights), axis=1, reverse=False)
    shares = ops.random_uniform(
        next_key(weights._device), shape=(weights.shape[0], count), dtype=FLOAT64
    )
    # A share below 1 never rounds up to the total, so a category of weight 0 never comes.
    return ops.searchsorted(running, shares * running[:, -1:], right=True)


def share_out(trials: ndarray, weights: ndarray, shape: Shape) -> ndarray:
    """Multinomial counts in float64. `trials` and the rows of `weights` broadcast to `shape`.

    Each step halves the groups of categories, so a trace serves all their numbers up to the same
    power of two.
    """
    *batch, categories = weights.shape
    steps = _steps(categories)
    padding = arrays.filled((*batch, 2 ** len(steps) - categories), 0, FLOAT64)
    padded = ops.concatenate(arrays.detached(weights), padding, axis=len(batch))
    counts = ops.broadcast_to(arrays.reshaped(trials, (*trials.shape, 1)), shape=(*shape, 1))
    for step in steps:
        groups = counts.shape[-1]
        halves = total_of(arrays.reshaped(padded, (*batch, groups, 2, step)))
        whole = total_of(halves)
        share = ops.where(whole > 0, halves[..., 0] / whole, 0)
        first = ops.random_binomial(next_key(), counts, share, shape=counts.shape, dtype=FLOAT64)
        parts = [arrays.reshaped(part, (*shape, groups, 1)) for part in (first, counts - first)]
        counts = arrays.reshaped(ops.concatenate(*parts, axis=len(shape) + 1), (*shape, 2 * groups))
    return arrays.detached(counts[..., :categories])
