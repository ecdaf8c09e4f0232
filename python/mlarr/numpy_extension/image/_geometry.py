"""Sizes, crops and flips."""

from __future__ import annotations

import functools
import math
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr._core.arguments import Shape, as_int, as_sequence
from mlarr._graph.size import size_max, size_min
from mlarr._jit.function import Jitted, jit
from mlarr.numpy import ndarray
from mlarr.numpy_extension._sliding import per_axis
from mlarr.numpy_extension.image._pixels import as_images, as_range, between
from mlarr.numpy_extension.image._resampling import NEAREST, resample

__all__ = [
    "crop",
    "flip_left_right",
    "flip_top_bottom",
    "random_crop",
    "random_flip_left_right",
    "random_flip_top_bottom",
    "random_resized_crop",
    "resize",
]

type Range = tuple[float, float]


def _size(width: Any, height: Any, op: str) -> tuple[int, ...]:
    return per_axis((width, height), 2, 1, op, "the size")[::-1]


@jit
def _resize(images: ndarray, size: tuple[int, int], keep_ratio: bool, interp: int) -> ndarray:
    height, width = images.shape[-3:-1]
    if keep_ratio:
        shorter = size_max(size_min(height, width), 1)
        size = (height * size[0] // shorter, width * size[1] // shorter)
    return resample(images, (0, height), (0, width), size, interp, "resize")


def resize(data: Any, size: Any, keep_ratio: bool = False, interp: int = 1) -> ndarray:
    """Scale to (width, height). One number is both, or with `keep_ratio` the shorter side."""
    given = as_sequence(size)
    width, height = per_axis(given * 2 if len(given) == 1 else given, 2, 1, "resize", "size")
    keeps_ratio = bool(keep_ratio) and len(given) == 1
    return _resize(as_images(data, "resize"), (height, width), keeps_ratio, interp)


def crop(data: Any, x: int, y: int, width: int, height: int) -> ndarray:
    """The part whose top left pixel is in column `x` and row `y`."""
    images, (height, width) = as_images(data, "crop"), _size(width, height, "crop")
    x, y = as_int(x, "crop", "x"), as_int(y, "crop", "y")
    if min(x, y) < 0 or y + height > images.shape[-3] or x + width > images.shape[-2]:
        raise error.ValueError(
            f"crop: {width}×{height} pixels from ({x}, {y}) exceed the shape {images.shape}"
        )
    return images[..., y : y + height, x : x + width, :].copy()


def fitted(whole: Shape, size: Shape) -> tuple[Any, Any]:
    """`size`, or if it does not fit into `whole`, the largest of its aspect that does."""
    height, width = whole
    rows = size_min(size_min(size[0], height), width * size[0] // size[1])
    columns = size_min(size_min(size[1], width), height * size[1] // size[0])
    return size_max(rows, 1), size_max(columns, 1)


def _placed(length: Any, whole: Any, where: Range) -> tuple[Any, Any]:
    """A span, at a share in `where` of the room beside it. All places are equally likely."""
    room = np.asarray(whole - length, "int64")
    if where[0] == where[1]:
        return (room.astype("float64") * where[0]).astype("int64"), length
    return np.minimum((between(where) * (room + 1)).astype("int64"), room), length


def random_crop(
    data: Any,
    xrange: Any = (0.0, 1.0),
    yrange: Any = (0.0, 1.0),
    width: int | None = None,
    height: int | None = None,
    interp: int = 1,
) -> ndarray:
    """A part whose place lies in the ranges, from 0 for the left or top to 1 for the far side.

    From an image that is too small, the largest part of that aspect is enlarged.
    """
    op = "random_crop"
    ranges = as_range(yrange, op, "yrange"), as_range(xrange, op, "xrange")
    if not all(0 <= end <= 1 for ends in ranges for end in ends):
        raise error.ValueError(f"{op}: the ranges must lie in [0, 1], got {xrange} and {yrange}")
    return _cropper(ranges, _size(width, height, op), interp)(as_images(data, op))


@functools.lru_cache(64)
def _cropper(ranges: tuple[Range, Range], size: tuple[int, int], interp: int) -> Jitted:
    @jit
    def cropped(images: ndarray) -> ndarray:
        whole = images.shape[-3:-1]
        rows, columns = map(_placed, fitted(whole, size), whole, ranges)
        is_large = whole[0] >= size[0] and whole[1] >= size[1]
        return resample(images, rows, columns, size, NEAREST if is_large else interp, "random_crop")

    return cropped


def random_resized_crop(
    data: Any,
    width: int,
    height: int,
    area: Any = (0.08, 1.0),
    ratio: Any = (3 / 4, 4 / 3),
    interp: int = 1,
    max_trial: int = 10,
) -> ndarray:
    """A random part, scaled. Its share of the `area` and its `ratio` of width to height vary.

    If none of `max_trial` draws fits into the image, the part is in the middle.
    """
    op = "random_resized_crop"
    ranges = as_range(area, op, "area"), as_range(ratio, op, "ratio")
    if min(ends[0] for ends in ranges) <= 0:
        raise error.ValueError(f"{op}: area and ratio must be positive, got {area} and {ratio}")
    (trials,) = per_axis(max_trial, 1, 1, op, "max_trial")
    return _zoomer(*ranges, _size(width, height, op), interp, trials)(as_images(data, op))


@functools.lru_cache(64)
def _zoomer(area: Range, ratio: Range, size: tuple[int, int], interp: int, trials: int) -> Jitted:
    @jit
    def zoomed(images: ndarray) -> ndarray:
        whole = images.shape[-3:-1]
        pixels = between(area, trials) * math.prod(whole)
        aspect = np.exp(between((math.log(ratio[0]), math.log(ratio[1])), trials))
        drawn = [np.rint(np.sqrt(x)).astype("int64") for x in (pixels / aspect, pixels * aspect)]
        fits = (np.minimum(*drawn) > 0) & (drawn[0] <= whole[0]) & (drawn[1] <= whole[1])
        first, spans = fits.astype("int32").argmax(), []
        for lengths, fallback, limit in zip(drawn, fitted(whole, size), whole, strict=True):
            anywhere = _placed(np.take(lengths, first, mode="clip"), limit, (0, 1))
            middle = _placed(fallback, limit, (0.5, 0.5))
            spans.append(
                tuple(np.where(fits.any(), *each) for each in zip(anywhere, middle, strict=True))
            )
        return resample(images, spans[0], spans[1], size, interp, "random_resized_crop")

    return zoomed


def flip_left_right(data: Any) -> ndarray:
    return np.flip(as_images(data, "flip_left_right"), -2)


def flip_top_bottom(data: Any) -> ndarray:
    return np.flip(as_images(data, "flip_top_bottom"), -3)


@jit
def _flip_sometimes(images: ndarray, axis: int, p: float) -> ndarray:
    return np.where(between((0, 1)) < p, np.flip(images, axis), images)


def random_flip_left_right(data: Any, p: float = 0.5) -> ndarray:
    """Flip with probability `p`."""
    return _flip_sometimes(as_images(data, "random_flip_left_right"), -2, p)


def random_flip_top_bottom(data: Any, p: float = 0.5) -> ndarray:
    """Flip with probability `p`."""
    return _flip_sometimes(as_images(data, "random_flip_top_bottom"), -3, p)
