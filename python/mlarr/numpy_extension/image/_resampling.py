"""Scales a box of an image: along each axis, a pixel is a weighted sum of a few neighbours."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr._core.arguments import check_choice
from mlarr.numpy import ndarray
from mlarr.numpy._creation import positions
from mlarr.numpy_extension._control_flow import cond
from mlarr.numpy_extension._layer_support import along, widened
from mlarr.numpy_extension.image._pixels import saturated

NEAREST, LINEAR, CUBIC, AREA, LANCZOS, BY_SIZE, ANY = 0, 1, 2, 3, 4, 9, 10

# The first pixel and the number of pixels: numbers, or 0-d integer arrays.
type Span = tuple[Any, Any]


def _cubic(distance: ndarray) -> ndarray:
    """Keys' kernel with a slope of -0.75 at 1."""
    near = (1.25 * distance - 2.25) * distance * distance + 1
    return np.where(distance < 1, near, -0.75 * (distance - 1) * np.square(distance - 2))


def _lanczos(distance: ndarray) -> ndarray:
    angle = np.maximum(distance, 1e-9) * np.pi
    return 4 * np.sin(angle) * np.sin(angle / 4) / np.square(angle)


# Half the number of taps, and the weight at a distance.
_KERNELS: dict[int, tuple[int, Callable[[ndarray], ndarray]]] = {
    LINEAR: (1, lambda distance: 1 - distance),
    CUBIC: (2, _cubic),
    LANCZOS: (4, _lanczos),
}


def _taps(method: int, length: Any, longest: Any, count: int) -> tuple[ndarray, ndarray]:
    """For each of `count` new pixels, a row of old ones and a row of their weights."""
    new = positions(count)[:, None]
    if method == AREA:
        old = new * length // count + positions(longest // count + 2)
        ends = np.minimum((old + 1) * count, (new + 1) * length)
        weights = np.maximum(ends - np.maximum(old * count, new * length), 0).astype("float64")
    else:
        radius, kernel = _KERNELS[method]
        centre = (new.astype("float64") + 0.5) * length / count - 0.5
        old = np.floor(centre).astype("int64") + (positions(2 * radius) + (1 - radius))
        weights = kernel(abs(old - centre))
    return old, weights / weights.sum(axis=1, keepdims=True)


def _resampled(images: ndarray, spans: list[Span], size: tuple[int, int], method: int) -> ndarray:
    if method == NEAREST:
        for axis, (first, length), count in zip((-3, -2), spans, size, strict=True):
            images = np.take(images, first + positions(count) * length // count, axis, "clip")
        return images
    pixels, _ = widened(images, "resize")
    for axis, (first, length), count in zip((-3, -2), spans, size, strict=True):
        old, weights = _taps(method, length, images.shape[axis], count)
        old = first + np.minimum(np.maximum(old, 0), length - 1)
        weights = weights.astype(pixels.dtype)
        if method == AREA:
            taken = np.take(pixels, old, axis, "clip")
            pixels = (taken * weights.reshape(*weights.shape, *(1,) * (-1 - axis))).sum(axis)
        else:
            pixels = functools.reduce(
                np.add,
                [
                    np.take(pixels, old[:, tap], axis, "clip") * along(weights[:, tap], 0, -axis)
                    for tap in range(old.shape[1])
                ],
            )
    return saturated(pixels, images.dtype)


def resample(
    images: ndarray, rows: Span, columns: Span, size: tuple[int, int], interp: int, op: str
) -> ndarray:
    """The box of `rows` and `columns`, at the `size` (height, width)."""
    check_choice(interp, (NEAREST, LINEAR, CUBIC, AREA, LANCZOS, BY_SIZE, ANY), op, "interp")
    if images.shape[-3] < 1 or images.shape[-2] < 1:
        raise error.ValueError(f"{op}: an image of shape {images.shape} has no pixels")

    def by(method: int) -> Callable[[], ndarray]:
        return lambda: _resampled(images, [rows, columns], size, method)

    def by_first(*choices: tuple[Any, int]) -> ndarray:
        (holds, method), *rest = choices
        return cond(holds, by(method), lambda: by_first(*rest)) if rest else by(method)()

    if interp == ANY:
        drawn = np.random.randint(0, LANCZOS + 1)
        return by_first(*((drawn == method, method) for method in range(LANCZOS + 1)))
    if interp == BY_SIZE:
        down, across = np.asarray(size[0] - rows[1]), np.asarray(size[1] - columns[1])
        grows, shrinks = (down > 0) & (across > 0), (down < 0) & (across < 0)
        return by_first((grows, CUBIC), (shrinks, AREA), (True, LINEAR))
    return by(interp)()
