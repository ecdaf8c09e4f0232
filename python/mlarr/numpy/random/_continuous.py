"""Distributions of floats that transform a uniform, normal or exponential draw."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mlarr._core import ops
from mlarr._core.arguments import is_array
from mlarr.device import Device
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy.random._draw import NOT_NEGATIVE, POSITIVE, Draw, as_parameter

__all__ = [
    "exponential",
    "gumbel",
    "laplace",
    "logistic",
    "lognormal",
    "normal",
    "pareto",
    "power",
    "rand",
    "randn",
    "random_sample",
    "rayleigh",
    "uniform",
    "weibull",
]


def _is_number(value: Any, number: float) -> bool:
    return not is_array(value) and value == number


def _placed(
    draw: Draw,
    standard: Callable[[Draw], ndarray],
    loc: Any,
    scale: Any,
    names: tuple[str, str] = ("loc", "scale"),
) -> ndarray:
    """A `standard` draw times `scale`, plus `loc`."""
    loc, scale = as_parameter(loc, draw.op), as_parameter(scale, draw.op)
    offset = None if _is_number(loc, 0) else draw.parameter(names[0], loc)
    factor = None if _is_number(scale, 1) else draw.parameter(names[1], scale, NOT_NEGATIVE)
    values = standard(draw)
    values = values if factor is None else values * factor
    return values if offset is None else values + offset


def _normal(draw: Draw) -> ndarray:
    return draw.sample(ops.random_normal)


def _exponential(draw: Draw) -> ndarray:
    return draw.sample(ops.random_exponential)


def draw_uniform(draw: Draw, low: Any, high: Any) -> ndarray:
    low = draw.parameter("low", low, dtype=draw.dtype)
    high = draw.parameter("high", high, dtype=draw.dtype)
    return draw.deliver(draw.sample(ops.random_between, low, high, dtype=draw.dtype))


def draw_normal(draw: Draw, loc: Any, scale: Any) -> ndarray:
    return draw.deliver(_placed(draw, _normal, loc, scale))


def uniform(
    low: Any = 0.0,
    high: Any = 1.0,
    size: Any = None,
    dtype: Any = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Uniform from `low` to `high`. `high` itself never comes, unless `low` equals it."""
    return draw_uniform(Draw("uniform", size, dtype, out, (device, ctx)), low, high)


def normal(
    loc: Any = 0.0,
    scale: Any = 1.0,
    size: Any = None,
    dtype: Any = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Normal, with mean `loc` and standard deviation `scale`."""
    return draw_normal(Draw("normal", size, dtype, out, (device, ctx)), loc, scale)


def rand(
    *size: Any,
    dtype: Any = None,
    device: Device | None = None,
    out: ndarray | None = None,
    ctx: Device | None = None,
) -> ndarray:
    """Uniform in [0, 1), with one argument for each axis."""
    return draw_uniform(Draw("rand", size or None, dtype, out, (device, ctx)), 0, 1)


def randn(
    *size: Any,
    dtype: Any = None,
    device: Device | None = None,
    out: ndarray | None = None,
    ctx: Device | None = None,
) -> ndarray:
    """Standard normal, with one argument for each axis."""
    return draw_normal(Draw("randn", size or None, dtype, out, (device, ctx)), 0, 1)


def random_sample(size: Any = None) -> ndarray:
    """Uniform in [0, 1)."""
    return draw_uniform(Draw("random_sample", size, None, None, ()), 0, 1)


def lognormal(
    mean: Any = 0.0,
    sigma: Any = 1.0,
    size: Any = None,
    dtype: Any = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Values whose logarithm is normal, with this `mean` and standard deviation `sigma`."""
    draw = Draw("lognormal", size, dtype, out, (device, ctx))
    return draw.deliver(ops.exp(_placed(draw, _normal, mean, sigma, ("mean", "sigma"))))


def exponential(
    scale: Any = 1.0,
    size: Any = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Exponential, with mean `scale`."""
    draw = Draw("exponential", size, None, out, (device, ctx))
    return draw.deliver(_placed(draw, _exponential, 0, scale))


def rayleigh(
    scale: Any = 1.0,
    size: Any = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """The length of a vector of two normal values with standard deviation `scale`."""
    draw = Draw("rayleigh", size, None, out, (device, ctx))
    return draw.deliver(_placed(draw, lambda d: ops.sqrt(2 * _exponential(d)), 0, scale))


def gumbel(
    loc: Any = 0.0,
    scale: Any = 1.0,
    size: Any = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """The Gumbel distribution of maxima, with mode `loc`."""
    draw = Draw("gumbel", size, None, out, (device, ctx))
    return draw.deliver(_placed(draw, lambda d: -ops.log(_exponential(d)), loc, scale))


def logistic(
    loc: Any = 0.0,
    scale: Any = 1.0,
    size: Any = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Logistic, with mean `loc`."""
    draw = Draw("logistic", size, None, out, (device, ctx))
    values = _placed(draw, lambda d: ops.log(_exponential(d) / _exponential(d)), loc, scale)
    return draw.deliver(values)


def laplace(
    loc: Any = 0.0,
    scale: Any = 1.0,
    size: Any = None,
    dtype: Any = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Exponential to both sides of `loc`, at a mean distance of `scale`."""
    draw = Draw("laplace", size, dtype, out, (device, ctx))
    return draw.deliver(_placed(draw, lambda d: _exponential(d) - _exponential(d), loc, scale))


def weibull(
    a: Any,
    size: Any = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Weibull, with shape `a` and scale 1."""
    draw = Draw("weibull", size, None, out, (device, ctx))
    a = draw.parameter("a", a, POSITIVE)
    return draw.deliver(ops.power(_exponential(draw), 1 / a))


def pareto(
    a: Any,
    size: Any = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Pareto with shape `a`, moved to start at 0 (the Lomax distribution)."""
    draw = Draw("pareto", size, None, out, (device, ctx))
    a = draw.parameter("a", a, POSITIVE)
    return draw.deliver(ops.expm1(_exponential(draw) / a))


def power(
    a: Any,
    size: Any = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Values in [0, 1] with density `a * x ** (a - 1)`."""
    draw = Draw("power", size, None, out, (device, ctx))
    a = draw.parameter("a", a, POSITIVE)
    return draw.deliver(ops.exp(_exponential(draw) / -a))
