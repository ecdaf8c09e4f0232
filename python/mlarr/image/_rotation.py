"""Rotations of images of floats whose channels come before the height."""

from __future__ import annotations

import functools
import itertools
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr._core import arrays, dtypes, ops
from mlarr._jit.function import jit
from mlarr.gluon._kinds import on_np
from mlarr.numpy import ndarray
from mlarr.numpy._axes import positions_along
from mlarr.numpy_extension._deformable import nearest_pixels
from mlarr.numpy_extension.image._pixels import as_images, as_range, between

__all__ = ["imrotate", "random_rotate"]


@jit
def _rotated(images: ndarray, degrees: ndarray, zoom: int) -> ndarray:
    """Each pixel reads between four others. The part that it shows scales with the power `zoom`."""
    batch, channel, row, column = (positions_along(a, n, 4) for a, n in enumerate(images.shape))
    height, width = images.shape[2:]
    angle = np.radians(degrees.astype("float64")).reshape(-1, 1, 1, 1)
    cos, sin = np.cos(angle), np.sin(angle)
    if zoom:
        scale = (abs(cos) + abs(sin) * np.maximum(height / width, width / height)) ** zoom
        cos, sin = cos * scale, sin * scale
    y, x = row - (height - 1) / 2, column - (width - 1) / 2
    rows = nearest_pixels(x * sin + y * cos + (height - 1) / 2, height, fades=True)
    columns = nearest_pixels(x * cos - y * sin + (width - 1) / 2, width, fades=True)
    terms = (
        ops.gather(images, batch, channel, i, j, axis=0, mode="clip") * (a * b).astype(images.dtype)
        for (i, a), (j, b) in itertools.product(rows, columns)
    )
    return functools.reduce(np.add, terms)


@on_np
def imrotate(src: Any, rotation_degrees: Any, zoom_in: bool = False, zoom_out: bool = False) -> Any:
    """Turn counterclockwise about the middle, by one angle or by one for each image of a batch.

    New corners are 0. `zoom_in` enlarges until there are none; `zoom_out` shrinks until nothing
    is cut off.
    """
    images, degrees = as_images(src, "imrotate"), arrays.as_array(rotation_degrees, "imrotate")
    if not dtypes.is_float(images.dtype):
        raise error.TypeError(f"imrotate: needs floats, as ToTensor gives, got {images.dtype}")
    if zoom_in and zoom_out:
        raise error.ValueError("imrotate: takes zoom_in or zoom_out, not both")
    if degrees.ndim and degrees.shape != images.shape[:-3]:
        raise error.ValueError(
            f"imrotate: angles of shape {degrees.shape} do not fit images of shape {images.shape}"
        )
    batch = images if images.ndim == 4 else images[None]
    return _rotated(batch, degrees, bool(zoom_out) - bool(zoom_in)).reshape(images.shape)


@on_np
def random_rotate(
    src: Any, angle_limits: Any, zoom_in: bool = False, zoom_out: bool = False
) -> Any:
    """`imrotate` by an angle between the limits, drawn for each image."""
    images = as_images(src, "random_rotate")
    degrees = between(as_range(angle_limits, "random_rotate", "angle_limits"), images.shape[:-3])
    return imrotate(images, degrees, zoom_in, zoom_out)
