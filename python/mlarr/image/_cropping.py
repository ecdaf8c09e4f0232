"""Sizes and crops of images whose channels come last. A size is (width, height).

See `npx.image` for the codes of `interp`. A box is (x, y, width, height).
"""

from __future__ import annotations

from typing import Any

from mlarr import numpy as np
from mlarr.gluon._kinds import on_np
from mlarr.numpy_extension import image as ops
from mlarr.numpy_extension._layer_support import widened
from mlarr.numpy_extension.image._geometry import fitted
from mlarr.numpy_extension.image._pixels import as_images

__all__ = [
    "center_crop",
    "color_normalize",
    "fixed_crop",
    "imresize",
    "random_crop",
    "resize_short",
    "scale_down",
]

type Size = tuple[int, int]


@on_np
def imresize(src: Any, w: int, h: int, interp: int = 1) -> Any:
    """Scale to the width `w` and the height `h`."""
    return ops.resize(src, (w, h), interp=interp)


@on_np
def resize_short(src: Any, size: int, interp: int = 2) -> Any:
    """Scale so that the shorter side has `size` pixels."""
    return ops.resize(src, size, keep_ratio=True, interp=interp)


def scale_down(src_size: Size, size: Size) -> Size:
    """`size`, or if it does not fit into `src_size`, the largest of its aspect that does."""
    return fitted(src_size, size)


@on_np
def fixed_crop(
    src: Any, x0: int, y0: int, w: int, h: int, size: Size | None = None, interp: int = 2
) -> Any:
    """A box of the image, scaled to `size` if that is given."""
    part = ops.crop(src, x0, y0, w, h)
    return part if size is None or tuple(size) == (w, h) else ops.resize(part, size, interp=interp)


def _room(src: Any, size: Size, op: str) -> tuple[int, int, int, int]:
    """The pixels to spare across and down, and the size of the box."""
    height, width = as_images(src, op).shape[-3:-1]
    w, h = scale_down((width, height), size)
    return width - w, height - h, w, h


def center_crop(src: Any, size: Size, interp: int = 2) -> tuple[Any, tuple[int, ...]]:
    """The middle of the image at `size`, and its box."""
    across, down, w, h = _room(src, size, "center_crop")
    box = (across // 2, down // 2, w, h)
    return fixed_crop(src, *box, size, interp), box


def random_crop(src: Any, size: Size, interp: int = 2) -> tuple[Any, tuple[int, ...]]:
    """A random part of the image at `size`, and its box."""
    across, down, w, h = _room(src, size, "random_crop")
    box = (int(np.random.randint(across + 1)), int(np.random.randint(down + 1)), w, h)
    return fixed_crop(src, *box, size, interp), box


@on_np
def color_normalize(src: Any, mean: Any, std: Any = None) -> Any:
    """`(src - mean) / std`. Either may be None."""
    pixels, _ = widened(src, "color_normalize")
    centred = pixels if mean is None else pixels - mean
    return centred if std is None else centred / std
