"""The gamma distribution and its relatives.

They combine logarithms of gamma variates, since for small shapes the variates underflow.
"""

from __future__ import annotations

from typing import Any

from mlarr._core import ops
from mlarr._core.dtypes import FLOAT64
from mlarr.device import Device
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy.random._draw import POSITIVE, Draw

__all__ = ["beta", "chisquare", "f", "gamma"]


def _positive(draw: Draw, **parameters: Any) -> list[ndarray]:
    return [draw.parameter(name, value, POSITIVE, FLOAT64) for name, value in parameters.items()]


def _log_gamma(draw: Draw, alpha: ndarray) -> ndarray:
    return draw.sample(ops.random_log_gamma, alpha, dtype=FLOAT64)


def gamma(
    shape: Any,
    scale: Any = 1.0,
    size: Any = None,
    dtype: Any = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """The gamma distribution, with mean `shape * scale`."""
    draw = Draw("gamma", size, dtype, out, (device, ctx))
    shape, scale = _positive(draw, shape=shape, scale=scale)
    return draw.deliver(ops.exp(_log_gamma(draw, shape)) * scale)


def chisquare(
    df: Any,
    size: Any = None,
    dtype: Any = None,
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """The chi-square distribution with `df` degrees of freedom."""
    draw = Draw("chisquare", size, dtype, None, (device, ctx))
    (df,) = _positive(draw, df=df)
    return draw.deliver(ops.exp(_log_gamma(draw, df * 0.5)) * 2)


def beta(
    a: Any,
    b: Any,
    size: Any = None,
    dtype: Any = None,
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """The beta distribution on [0, 1], with mean `a / (a + b)`."""
    draw = Draw("beta", size, dtype, None, (device, ctx))
    a, b = _positive(draw, a=a, b=b)
    return draw.deliver(ops.sigmoid(_log_gamma(draw, a) - _log_gamma(draw, b)))


def f(
    dfnum: Any,
    dfden: Any,
    size: Any = None,
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """The ratio of two chi-square values, each divided by its degrees of freedom."""
    draw = Draw("f", size, None, None, (device, ctx))
    dfnum, dfden = _positive(draw, dfnum=dfnum, dfden=dfden)
    ratio = ops.exp(_log_gamma(draw, dfnum * 0.5) - _log_gamma(draw, dfden * 0.5))
    return draw.deliver(ratio * (dfden / dfnum))
