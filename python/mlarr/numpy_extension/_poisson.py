"""Poisson counts as floats."""

from __future__ import annotations

from typing import Any

from mlarr._core import dtypes
from mlarr._core.arguments import is_array
from mlarr.device import Device
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy.random._counts import draw_poisson
from mlarr.numpy.random._draw import Draw, as_parameter, sample_shape, with_sample_axes

__all__ = ["scalar_poisson", "tensor_poisson"]


def scalar_poisson(
    lam: Any = 1.0,
    shape: Any = None,
    ctx: Device | None = None,
    dtype: Any = None,
    out: ndarray | None = None,
    *,
    device: Device | None = None,
) -> ndarray:
    """An array of `shape` of Poisson counts with mean `lam`."""
    draw = Draw("scalar_poisson", shape, dtype, out, (device, ctx), dtypes.default_float())
    return draw_poisson(draw, lam)


def tensor_poisson(
    lam: Any, shape: Any = None, dtype: Any = None, out: ndarray | None = None
) -> ndarray:
    """Poisson counts for each mean in `lam`. The axes of `shape` follow those of `lam`."""
    lam, each = as_parameter(lam, "tensor_poisson"), sample_shape(shape, "tensor_poisson")
    size = (*lam.shape, *each) if is_array(lam) else each
    draw = Draw("tensor_poisson", size, dtype, out, (), dtypes.default_float())
    return draw_poisson(draw, with_sample_axes(lam, each))
