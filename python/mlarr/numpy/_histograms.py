"""Counting values in bins."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from mlarr import _runtime, error
from mlarr import numpy as np
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import as_size, check_choice
from mlarr._graph.size import Size, size_max
from mlarr.numpy._calculus import neighbours
from mlarr.numpy._grids import evenly_spaced
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._numeric import as_double, flat, vector, widened, window

__all__ = [
    "bincount",
    "digitize",
    "histogram",
    "histogram2d",
    "histogram_bin_edges",
    "histogramdd",
]


def _extreme(op: _runtime.Op, a: ndarray, of_nothing: float) -> ndarray:
    """`ops.max` or `ops.min` of a vector that may be empty."""
    if type(a.size) is not int or a.size == 0:
        a = arrays.concatenate([a, arrays.filled((1,), of_nothing, a.dtype)], 0)
    return op(a, axes=(0,), keepdims=False)


def _as_weights(weights: Any, shape: Any, op: str) -> ndarray | None:
    if weights is None:
        return None
    weights = arrays.as_array(weights, op)
    if weights.shape != shape:
        raise error.ValueError(f"{op}: weights must have shape {shape}, got {weights.shape}")
    return flat(weights)


def _tally(shape: Sequence[Any], places: Sequence[ndarray], weights: ndarray | None) -> ndarray:
    """The number, or the weight, of the entries of `places` that name each element."""
    is_float = weights is not None and dtypes.is_float(weights.dtype)
    wide = dtypes.FLOAT64 if is_float else dtypes.INT64
    terms = 1 if weights is None else arrays.converted(weights, wide)
    zeros = arrays.filled(tuple(shape), 0, wide)
    return ops.scatter(zeros, terms, *places, axis=0, mode="clip", accumulate=True)


def _like_weights(sums: ndarray, weights: ndarray | None) -> ndarray:
    if weights is None or not dtypes.is_float(weights.dtype):
        return sums
    return arrays.converted(sums, weights.dtype)


def bincount(x: Any, weights: Any = None, minlength: int = 0) -> ndarray:
    """How often each of 0, 1, ..., max(x) occurs, or the sum of its weights."""
    x = vector(arrays.as_array(x, "bincount"), "bincount", "x")
    if dtypes.is_float(x.dtype) and x.size != 0:
        raise error.TypeError(f"bincount: x must hold integers, got {x.dtype}")
    minlength = as_size(minlength, "bincount", "minlength")
    if minlength < 0:
        raise error.ValueError(f"bincount: minlength must not be negative, got {minlength}")
    weights = _as_weights(weights, x.shape, "bincount")
    x = arrays.converted(x, dtypes.INT64)
    least, length = _extreme(ops.min, x, 0), _extreme(ops.max, x, -1) + 1
    message = "bincount: x must not be negative, got {}"
    arrays.require(least >= 0, error.ValueError, message, least)
    arrays.require(length >= 0, error.MemoryError, "bincount: x asks for too many bins")
    length = size_max(arrays.size_from(length), minlength)
    return _like_weights(_tally([length], [x], weights), weights)


def digitize(x: Any, bins: Any, right: bool = False) -> ndarray:
    """The number of the bin of each element, for edges that ascend or descend.

    An element on an edge belongs to the bin of larger values, or with `right` to the other.
    """
    x = arrays.as_array(x, "digitize")
    bins = vector(_as_edges(bins, x, "digitize"), "digitize", "bins")
    earlier, later = neighbours(bins, 0)
    descends = np.any(later < earlier)
    is_monotonic = ~(descends & np.any(later > earlier))
    arrays.require(is_monotonic, error.ValueError, "digitize: bins must ascend or descend")
    place = np.searchsorted(np.sort(bins), x, side="left" if right else "right")
    return ops.where(descends, bins.size - place, place)


def _as_samples(a: Any, op: str) -> ndarray:
    """`a` in the dtype of its bins' edges."""
    a = arrays.as_array(a, op)
    return widened(a) if dtypes.is_float(a.dtype) else arrays.converted(a, dtypes.FLOAT64)


def _as_edges(bins: Any, a: ndarray, op: str) -> ndarray:
    """Python's floats are rounded as the samples were, so that 0.7 lies on the edge 0.7."""
    edges = arrays.as_array(bins, op)
    if hasattr(bins, "dtype") or not dtypes.is_float(edges.dtype):
        return edges
    dtype = a.dtype if dtypes.is_float(a.dtype) else dtypes.FLOAT64
    return arrays.converted(as_double(bins, op), dtype)


def _skewed_count(a: ndarray, n: ndarray) -> ndarray:
    skew = np.mean(((a - np.mean(a)) / np.std(a)) ** 3)
    noise = ops.sqrt(6 * (n - 2) / ((n + 1) * (n + 3)))
    return 1 + ops.log2(n) + ops.log2(1 + abs(skew) / noise)


def _width_by_quartiles(a: ndarray, n: ndarray, spread: ndarray) -> ndarray:
    lower, upper = np.percentile(a, [25, 75])
    return 2 * (upper - lower) * n ** (-1 / 3)


def _automatic_width(a: ndarray, n: ndarray, spread: ndarray) -> ndarray:
    robust, plain = _width_by_quartiles(a, n, spread), _WIDTHS["sturges"](a, n, spread)
    return ops.where(robust > 0, ops.minimum(robust, plain), plain)


# A bin's width, from the samples, their number and their peak-to-peak spread.
_WIDTHS: dict[str, Callable[[ndarray, ndarray, ndarray], ndarray]] = {
    "auto": _automatic_width,
    "doane": lambda a, n, spread: ops.where(n > 2, spread / _skewed_count(a, n), 0),
    "fd": _width_by_quartiles,
    "rice": lambda a, n, spread: spread / (2 * n ** (1 / 3)),
    "scott": lambda a, n, spread: (24 * math.sqrt(math.pi) / n) ** (1 / 3) * np.std(a),
    "sqrt": lambda a, n, spread: spread / ops.sqrt(n),
    "sturges": lambda a, n, spread: spread / (ops.log2(n) + 1),
}


def _estimated_count(a: ndarray, rule: str, low: ndarray, high: ndarray, op: str) -> Any:
    check_choice(rule, _WIDTHS, op, "a rule for bins")
    a = arrays.converted(a[(a >= low) & (a <= high)], dtypes.FLOAT64)
    spread = _extreme(ops.max, a, -math.inf) - _extreme(ops.min, a, math.inf)
    width = _WIDTHS[rule](a, as_double(a.size, op), spread)
    span = as_double(high, op) - as_double(low, op)
    count = ops.where(width > 0, ops.ceil(span / width), 1)
    return size_max(arrays.size_from(arrays.converted(count, dtypes.INT64)), 1)


def _outer_edges(a: ndarray, range: Any, op: str) -> tuple[ndarray, ndarray]:
    if range is None:
        low, high = _extreme(ops.min, a, math.inf), _extreme(ops.max, a, -math.inf)
        low, high = ops.where(low > high, 0, low), ops.where(low > high, 1, high)
    else:
        range = as_double(range, op)
        if range.shape != (2,):
            raise error.ValueError(f"{op}: a range must be a pair, got shape {range.shape}")
        low, high = range
    is_valid = np.isfinite(low) & np.isfinite(high) & (low <= high)
    given = "the samples" if range is None else "range"
    arrays.require(is_valid, error.ValueError, f"{op}: {given} must span a finite interval")
    return ops.where(low == high, low - 0.5, low), ops.where(low == high, high + 0.5, high)


def _edges(a: ndarray, bins: Any, range: Any, is_weighted: bool, op: str) -> ndarray:
    """The edges for a vector of samples, from a count, a rule's name or the edges themselves."""
    if isinstance(bins, str):
        if is_weighted:
            raise error.TypeError(f"{op}: the rule {bins!r} cannot take weights")
    elif isinstance(bins, Sequence) or getattr(bins, "ndim", 0) > 0:
        edges = vector(_as_edges(bins, a, op), op, "bins")
        earlier, later = neighbours(edges, 0)
        arrays.require(np.all(earlier <= later), error.ValueError, f"{op}: bins must ascend")
        if edges.size == 0:
            raise error.ValueError(f"{op}: bins must hold at least one edge")
        return edges.copy()
    elif (bins := as_size(bins, op, "bins")) < 1:
        raise error.ValueError(f"{op}: bins must be positive, got {bins}")
    low, high = _outer_edges(a, range, op)
    count = _estimated_count(a, bins, low, high, op) if isinstance(bins, str) else bins
    return arrays.converted(evenly_spaced(op, low, high, count + 1)[0], a.dtype)


def _count(
    samples: Sequence[ndarray], edges: Sequence[ndarray], weights: ndarray | None, density: Any
) -> ndarray:
    """The histogram of points that have a vector of coordinates for each axis."""
    # The first and the last slot of an axis take what lies outside, and are dropped.
    places = [
        np.searchsorted(line, x, side="right") - (x == line[-1])
        for x, line in zip(samples, edges, strict=True)
    ]
    result = _tally([line.size + 1 for line in edges], places, weights)
    for axis, line in enumerate(edges):
        result = window(result, axis, 1, line.size - 1)
    if not density:
        return result
    result = arrays.converted(result, dtypes.FLOAT64) / np.sum(result)
    for axis, line in enumerate(edges):
        widths = np.diff(arrays.converted(line, dtypes.FLOAT64))
        result = result / arrays.reshaped(widths, widths.shape + (1,) * (len(edges) - 1 - axis))
    return result


def _refuse_normed(normed: Any, op: str) -> None:
    if normed is not None:
        raise error.NotImplementedError(f"{op}: use density in place of normed")


def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> ndarray:
    """The edges that `histogram` would use."""
    op = "histogram_bin_edges"
    a = _as_samples(a, op)
    return _edges(flat(a), bins, range, _as_weights(weights, a.shape, op) is not None, op)


def histogram(
    a: Any,
    bins: Any = 10,
    range: Any = None,
    normed: None = None,
    weights: Any = None,
    density: bool | None = None,
) -> tuple[ndarray, ndarray]:
    """The count or weight in each bin, and the edges. Only the last bin holds its right edge.

    `bins` gives the edges, or a number of equal bins over `range`, or a rule for that number:
    auto, doane, fd, rice, scott, sqrt or sturges. With `density` the integral is 1.
    """
    _refuse_normed(normed, "histogram")
    a = _as_samples(a, "histogram")
    weights = _as_weights(weights, a.shape, "histogram")
    edges = _edges(flat(a), bins, range, weights is not None, "histogram")
    result = _count([flat(a)], [edges], weights, density)
    return result if density else _like_weights(result, weights), edges


def _is_number(bins: Any) -> bool:
    return isinstance(bins, int | Size) or getattr(bins, "ndim", None) == 0


def _joint(
    op: str, coordinates: Sequence[Any], bins: Any, range: Any, weights: Any, density: Any
) -> tuple[ndarray, list[ndarray]]:
    samples = [vector(_as_samples(x, op), op, "a coordinate") for x in coordinates]
    sizes = [x.size for x in samples]
    if not sizes or any(size != sizes[0] for size in sizes):
        raise error.ValueError(f"{op}: needs coordinates of one size, got sizes {sizes}")
    bins = [bins] * len(samples) if _is_number(bins) else bins
    range = [None] * len(samples) if range is None else range
    if not len(bins) == len(range) == len(samples):
        raise error.ValueError(
            f"{op}: {len(samples)} coordinates need as many bins and ranges,"
            f" got {len(bins)} and {len(range)}"
        )
    weights = _as_weights(weights, samples[0].shape, op)
    axes = zip(samples, bins, range, strict=True)
    edges = [_edges(x, count, ends, weights is not None, op) for x, count, ends in axes]
    return arrays.converted(_count(samples, edges, weights, density), dtypes.FLOAT64), edges


def histogramdd(
    sample: Any,
    bins: Any = 10,
    range: Any = None,
    normed: None = None,
    weights: Any = None,
    density: bool | None = None,
) -> tuple[ndarray, list[ndarray]]:
    """The float64 histogram of points, and a list of edges. `bins` and `range` are per axis.

    `sample` is an array with a point in each row, or a sequence of vectors of coordinates.
    """
    _refuse_normed(normed, "histogramdd")
    points = arrays.as_array(sample, "histogramdd")
    if points.ndim not in (1, 2):
        raise error.ValueError(f"histogramdd: sample must have 1 or 2 axes, got {points.shape}")
    if points.ndim == 1:
        sample = [points]
    elif hasattr(sample, "shape"):
        sample = list(points.T)
    return _joint("histogramdd", sample, bins, range, weights, density)


def histogram2d(
    x: Any,
    y: Any,
    bins: Any = 10,
    range: Any = None,
    normed: None = None,
    weights: Any = None,
    density: bool | None = None,
) -> tuple[ndarray, ndarray, ndarray]:
    """`histogramdd` of two coordinates. `bins` that are no pair serve both."""
    _refuse_normed(normed, "histogram2d")
    if not _is_number(bins) and len(bins) != 2:
        bins = [bins, bins]
    result, (x_edges, y_edges) = _joint("histogram2d", [x, y], bins, range, weights, density)
    return result, x_edges, y_edges
