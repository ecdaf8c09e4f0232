"""Samplers that take a batch of distributions, and how often to draw from each."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import mlarr.random
from mlarr import error
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import Shape, is_array
from mlarr._core.dtypes import FLOAT64, INT64, as_dtype
from mlarr.device import Device
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy.random._categories import as_weights, pick_categories, share_out, total_of
from mlarr.numpy.random._continuous import draw_normal, draw_uniform
from mlarr.numpy.random._counts import as_trials
from mlarr.numpy.random._draw import (
    Draw,
    as_parameter,
    between,
    check,
    largest_count,
    sample_shape,
    with_sample_axes,
)

__all__ = ["bernoulli", "categorical", "multinomial", "normal_n", "seed", "uniform_n"]


def seed(seed: int, device: Any = "all", ctx: Any = "all") -> None:
    """Make the draws that follow repeatable, as `mlarr.random.seed` does."""
    mlarr.random.seed(seed, device, ctx)


def bernoulli(
    prob: Any = None,
    logit: Any = None,
    size: Any = None,
    dtype: Any = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """1 with probability `prob`, or with log-odds `logit`; else 0."""
    if (prob is None) == (logit is None):
        given = "neither" if prob is None else "both"
        raise error.ValueError(f"bernoulli: give one of prob and logit, got {given}")
    draw = Draw("bernoulli", size, dtype, out, (device, ctx), dtypes.default_float())
    if prob is None:
        logit = draw.parameter("logit", logit, ("not be NaN", lambda x: x != x), FLOAT64)
        prob = ops.sigmoid(logit)
    else:
        prob = draw.parameter("prob", prob, between(0, 1), FLOAT64)
    return draw.deliver(draw.sample(ops.random_uniform, dtype=FLOAT64) < prob)


def _repeated(
    op: str,
    sampler: Callable[[Draw, Any, Any], ndarray],
    parameters: tuple[Any, Any],
    batch_shape: Any,
    dtype: Any,
    devices: tuple[Device | None, ...],
) -> ndarray:
    first, second = (as_parameter(each, op) for each in parameters)
    event = arrays.broadcast_shapes([each.shape for each in (first, second) if is_array(each)], op)
    size = (*sample_shape(batch_shape, op), *event)
    return sampler(Draw(op, size, dtype, None, devices), first, second)


def uniform_n(
    low: Any = 0.0,
    high: Any = 1.0,
    batch_shape: Any = None,
    dtype: Any = None,
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """`np.random.uniform`, with the axes of `batch_shape` before those of the parameters."""
    return _repeated("uniform_n", draw_uniform, (low, high), batch_shape, dtype, (device, ctx))


def normal_n(
    loc: Any = 0.0,
    scale: Any = 1.0,
    batch_shape: Any = None,
    dtype: Any = None,
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """`np.random.normal`, with the axes of `batch_shape` before those of the parameters."""
    return _repeated("normal_n", draw_normal, (loc, scale), batch_shape, dtype, (device, ctx))


def _as_probabilities(value: Any, op: str, name: str) -> ndarray:
    weights, tolerance = as_weights(value, op, name)
    rule = ("be 1", lambda total: ops.abs(total - 1) > tolerance)
    check(op, f"the sum of {name} along its last axis", total_of(weights), rule)
    return weights


def categorical(
    data: Any,
    shape: Any = None,
    get_prob: bool = False,
    dtype: Any = None,
    out: ndarray | None = None,
) -> ndarray | list[ndarray]:
    """Positions on the last axis of `data`, with the probabilities that it holds; int32 by default.

    The axes of `shape` take the place of that axis. With `get_prob`, the log-probabilities of the
    draws follow, and have a gradient.
    """
    data = as_parameter(data, "categorical")
    weights = _as_probabilities(data, "categorical", "data")
    *batch, categories = weights.shape
    each = sample_shape(shape, "categorical")
    draw = Draw("categorical", (*batch, *each), dtype, out, (), as_dtype("int32", "categorical"))
    if categories - 1 > _largest_position(draw.dtype):
        raise error.ValueError(f"categorical: {draw.dtype} cannot number {categories} categories")
    table: Shape = (math.prod(batch), categories)
    chosen = pick_categories(arrays.reshaped(weights, table), math.prod(each))
    result = draw.deliver(arrays.reshaped(chosen, draw.shape))
    if not get_prob:
        return result
    row = ops.iota(shape=(table[0], 1), axis=0, dtype=INT64)
    probabilities = ops.gather(arrays.reshaped(data, table), row, chosen, axis=0, mode="clip")
    return [result, arrays.reshaped(ops.log(probabilities), draw.shape)]


def _largest_position(dtype: dtypes.DType) -> int:
    digits = {"bfloat16": 8, "float16": 11, "float32": 24}.get(dtype.name)
    return largest_count(dtype) if digits is None else 2**digits


def multinomial(
    n: Any,
    p: Any,
    shape: Any = None,
    device: Device | None = None,
    dtype: Any = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """How often each category of the last axis of `p` comes up in `n` trials.

    `n` broadcasts with the other axes of `p`, and the axes of `shape` follow those.
    """
    n, weights = as_parameter(n, "multinomial"), _as_probabilities(p, "multinomial", "p")
    *rows, categories = weights.shape
    batch = arrays.broadcast_shapes([tuple(rows), n.shape if is_array(n) else ()], "multinomial")
    each = sample_shape(shape, "multinomial")
    size = (*batch, *each, categories)
    draw = Draw("multinomial", size, dtype, out, (device, ctx), dtypes.default_float())
    trials = as_trials(Draw("multinomial", None, draw.dtype, None, (), draw.dtype), n)
    weights = arrays.reshaped(weights, (*rows, *[1] * len(each), categories))
    return draw.deliver(share_out(with_sample_axes(trials, each), weights, size[:-1]))
