"""Chooses where to clip a histogram, so that quantizing it loses the least information."""

from __future__ import annotations

from typing import Any

import numpy

from mlarr import error

type Histogram = numpy.ndarray[Any, Any]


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
