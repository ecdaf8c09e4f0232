"""Evenly spaced samples, coordinate grids and window functions."""

from __future__ import annotations

import math
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import as_axis, as_shape, as_size, check_choice
from mlarr._core.dtypes import as_dtype
from mlarr._graph.size import same_size, size_max
from mlarr.device import Device, placed
from mlarr.numpy._creation import positions
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._numeric import as_double, common_dtype

__all__ = ["blackman", "hamming", "hanning", "indices", "linspace", "logspace", "meshgrid"]


def evenly_spaced(
    op: str, start: Any, stop: Any, num: Any, endpoint: bool = True, axis: int = 0
) -> tuple[ndarray, Any]:
    """The samples in float64, and their step, which is a Python float if the ends are."""
    num = as_size(num, op, "num")
    if type(num) is int and num < 0:
        raise error.ValueError(f"{op}: num must not be negative, got {num}")
    start, stop = (x if type(x) in arrays.NUMBERS else as_double(x, op) for x in (start, stop))
    intervals = size_max(num - bool(endpoint), 1)
    step = (stop - start) / intervals
    rank = getattr(step, "ndim", 0)
    place = arrays.reshaped(positions(num, dtypes.FLOAT64), (num,) + (1,) * rank)
    samples = place * step + start
    if endpoint:
        samples = ops.where(place == intervals, stop, samples)
    if axis := as_axis(axis, rank + 1, op):
        samples = np.moveaxis(samples, 0, axis)
    return samples, math.nan if same_size(num, 0) or same_size(num, bool(endpoint)) else step


def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> Any:
    """`num` evenly spaced samples, and with `retstep` also their step. Integers round down."""
    dtype = as_dtype(dtype, "linspace", common_dtype(start, stop, op="linspace"))
    samples, step = evenly_spaced("linspace", start, stop, num, endpoint, axis)
    samples = arrays.converted(ops.floor(samples) if dtypes.is_integer(dtype) else samples, dtype)
    samples = placed(samples, "linspace", device, ctx)
    return (samples, step) if retstep else samples


def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: Any = None,
    axis: int = 0,
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """`base` to the power of `num` evenly spaced exponents."""
    dtype = as_dtype(dtype, "logspace", common_dtype(start, stop, op="logspace"))
    exponents, _ = evenly_spaced("logspace", start, stop, num, endpoint, axis)
    return placed(arrays.converted(ops.power(base, exponents), dtype), "logspace", device, ctx)


def indices(
    dimensions: Any, dtype: Any = None, device: Device | None = None, *, ctx: Device | None = None
) -> ndarray:
    """The coordinates of a grid: `result[k][i, j, ...]` is the k-th of `i, j, ...`."""
    shape, dtype = as_shape(dimensions, "indices"), as_dtype(dtype, "indices", dtypes.INT64)
    if not shape:
        return placed(arrays.filled((0,), 0, dtype), "indices", device, ctx)
    axes = range(1, len(shape) + 1)
    planes = [ops.iota(shape=(1, *shape), axis=k, dtype=dtype) for k in axes]
    return placed(arrays.concatenate(planes, 0), "indices", device, ctx)


def meshgrid(
    *xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> list[ndarray]:
    """Each vector laid along its own axis of a grid. "xy" swaps the first two axes.

    With `sparse`, the other axes keep size 1.
    """
    check_choice(indexing, ("xy", "ij"), "meshgrid", "indexing")
    if not copy:
        raise error.NotImplementedError("meshgrid: copy=False needs strides; use sparse=True")
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    vectors = [arrays.as_array(x, "meshgrid") for x in xi]
    shape = [vectors[axis].size for axis in axes]
    lines = [
        arrays.reshaped(x, tuple(n if each == axis else 1 for each, n in enumerate(shape)))
        for x, axis in zip(vectors, axes, strict=True)
    ]
    return lines if sparse else [ops.broadcast_to(line, shape=shape) for line in lines]


def _cosine_window(op: str, weights: tuple[float, ...], M: Any, dtype: Any, *devices: Any) -> Any:
    count = size_max(as_size(M, op, "M"), 0)
    # Angles are taken from the centre, which makes the window exactly symmetric.
    offsets = positions(count, dtypes.FLOAT64) * 2 - (count - 1)
    angles = offsets * math.pi / size_max(count - 1, 1)
    waves = (weight * ops.cos(angles * k) for k, weight in enumerate(weights) if k)
    window = arrays.converted(ops.add(weights[0], sum(waves)), as_dtype(dtype, op))
    return placed(window, op, *devices)


def hanning(
    M: int, dtype: Any = None, device: Device | None = None, *, ctx: Device | None = None
) -> ndarray:
    """The Hann window of `M` points."""
    return _cosine_window("hanning", (0.5, 0.5), M, dtype, device, ctx)


def hamming(
    M: int, dtype: Any = None, device: Device | None = None, *, ctx: Device | None = None
) -> ndarray:
    """The Hamming window of `M` points."""
    return _cosine_window("hamming", (0.54, 0.46), M, dtype, device, ctx)


def blackman(
    M: int, dtype: Any = None, device: Device | None = None, *, ctx: Device | None = None
) -> ndarray:
    """The Blackman window of `M` points."""
    return _cosine_window("blackman", (0.42, 0.5, 0.08), M, dtype, device, ctx)
