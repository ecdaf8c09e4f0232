"""Random `nd` arrays, from the generator of `np.random`."""

from __future__ import annotations

from typing import Any

from mlarr import numpy as np
from mlarr._core import dtypes
from mlarr.device import Device
from mlarr.ndarray.ndarray import NDArray, wrap

__all__ = ["normal", "uniform"]


def _sample(name: str, parameters: tuple[float, ...], shape: Any, dtype: Any, ctx: Any) -> NDArray:
    sampler, dtype = getattr(np.random, name), dtypes.as_dtype(dtype, name, dtypes.FLOAT32)
    return wrap(sampler(*map(float, parameters), size=shape, dtype=dtype, device=ctx))


def uniform(
    low: float = 0, high: float = 1, shape: Any = 1, dtype: Any = None, ctx: Device | None = None
) -> NDArray:
    """Samples that are spread evenly over [low, high)."""
    return _sample("uniform", (low, high), shape, dtype, ctx)


def normal(
    loc: float = 0, scale: float = 1, shape: Any = 1, dtype: Any = None, ctx: Device | None = None
) -> NDArray:
    """Gaussian samples with mean `loc` and standard deviation `scale`."""
    return _sample("normal", (loc, scale), shape, dtype, ctx)
