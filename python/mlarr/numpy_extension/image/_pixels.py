"""What the image ops share."""

from __future__ import annotations

from typing import Any

import numpy

from mlarr import error
from mlarr import numpy as np
from mlarr._core import arrays, dtypes
from mlarr._core.arguments import as_sequence
from mlarr._core.dtypes import DType
from mlarr.numpy import ndarray


def as_images(data: Any, op: str) -> ndarray:
    images = arrays.as_array(data, op)
    if images.ndim not in (3, 4):
        raise error.ValueError(f"{op}: needs an image of 3 axes or a batch, got {images.shape}")
    return images


def as_range(value: Any, op: str, name: str) -> tuple[float, float]:
    try:
        ends = tuple(map(float, as_sequence(value)))
    except (TypeError, ValueError):
        ends = ()
    if len(ends) != 2 or not ends[0] <= ends[1]:
        raise error.ValueError(f"{op}: {name} must be two ascending numbers, got {value}")
    return ends[0], ends[1]


def between(ends: tuple[float, float], size: Any = None) -> Any:
    """Uniform numbers. Equal ends take nothing from the random stream."""
    if ends[0] == ends[1] and size is None:
        return ends[0]
    return np.random.uniform(*ends, size=size, dtype="float32")


def saturated(pixels: ndarray, dtype: DType) -> ndarray:
    if dtypes.is_integer(dtype):
        limits = numpy.iinfo(dtype)
        pixels = np.clip(np.rint(pixels), float(limits.min), float(limits.max))
    return arrays.converted(pixels, dtype)
