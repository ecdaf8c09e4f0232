"""Chooses where to clip a histogram, so that quantizing it loses the least information."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy

from mlarr import error

type Histogram = numpy.ndarray[Any, Any]

_CANDIDATES = 256
# With fewer values in an average bin, the shape of a histogram is mostly chance.
_LEAST_COUNT = 8


def _smooth_distribution(p: Any, eps: float = 1e-4) -> Histogram:
    """Give each empty bin `eps`, and take that in equal parts from the other bins."""
    counts = numpy.asarray(p, numpy.float64)
    is_empty = counts == 0
    if is_empty.all():
        raise error.ValueError("_smooth_distribution: all bins of the distribution are empty")
    share = eps * is_empty.sum() / (~is_empty).sum()
    smooth = numpy.where(is_empty, eps, counts - share)
    if not (smooth > 0).all():
        raise error.ValueError(
            f"_smooth_distribution: eps={eps} is too large: a bin is left with {smooth.min()}"
        )
    return smooth


def _divergence(counts: Histogram, kept: int, levels: int) -> float:
    """What is lost if the first `kept` bins become `levels` values, and the rest is clipped."""
    clipped = counts[:kept].astype(numpy.float64)
    clipped[-1] += counts[kept:].sum()
    level = numpy.arange(kept) * levels // kept
    is_used = clipped > 0
    sharers = numpy.bincount(level, is_used).clip(min=1)
    quantized = (numpy.bincount(level, counts[:kept]) / sharers)[level] * is_used
    if not quantized.any():
        return numpy.inf
    p, q = _smooth_distribution(clipped), _smooth_distribution(quantized)
    # With a total of its own, q would match p exactly where one bin takes everything.
    total = (p * numpy.log(p / q)).sum()
    # Chance alone adds a half for each further bin of a level, which would favour clipping.
    return float((total - (sharers - 1).sum() / 2) / p.sum())


def best_threshold(counts: Histogram, width: float, step_for: Callable[[float], float]) -> float:
    """The magnitude to clip at, for a histogram of magnitudes whose bins have this width.

    `step_for` gives the distance between quantized values that a threshold leads to.
    """
    while len(counts) % 2 == 0 and counts.sum() < _LEAST_COUNT * numpy.count_nonzero(counts):
        counts, width = counts.reshape(-1, 2).sum(axis=1), 2 * width
    used = int(numpy.flatnonzero(counts)[-1]) + 1

    def loss(kept: int) -> float:
        levels = round(kept * width / step_for(kept * width))
        # With a level for each bin, rounding would seem to lose nothing.
        return _divergence(counts, kept, levels) if levels <= kept // 2 else numpy.inf

    return min(range(used, 0, -max(used // _CANDIDATES, 1)), key=loss) * width
