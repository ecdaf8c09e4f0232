"""Operators that change the height and width of (batch, channels, height, width) data."""

from __future__ import annotations

import functools
from types import SimpleNamespace
from typing import Any

import numpy

from mlarr import error
from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._classic.attributes import Ints
from mlarr._classic.elementwise import add_n
from mlarr._classic.table import operator
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import Shape, check_choice
from mlarr.numpy import ndarray
from mlarr.numpy._axes import positions_along, select_along, with_size
from mlarr.numpy._creation import positions
from mlarr.numpy_extension._layer_support import along, widened, with_axes
from mlarr.numpy_extension._sliding import per_axis


def as_images(data: ndarray, op: str) -> ndarray:
    return with_axes(data, ("batch", "channels", "height", "width"), op)


def _bilinear_kernel(scale: int) -> tuple[int, int]:
    return (2 * scale - scale % 2,) * 2


def _upsampling_inputs(a: SimpleNamespace, given: int) -> list[str]:
    return ["data", "weight"] if a.sample_type == "bilinear" else [f"arg{i}" for i in range(given)]


def _repeated(image: ndarray, sizes: Shape) -> ndarray:
    for axis, size in enumerate(sizes, 2):
        if image.shape[axis] == 0 or size % image.shape[axis] != 0:
            raise error.ValueError(f"shape {image.shape} does not divide the result's {sizes}")
        image = np.repeat(image, size // image.shape[axis], axis)
    return image


@operator(
    "UpSampling",
    # MXNet's count leaves out the weight, or does not, so it says nothing.
    hints=("workspace", "num_args"),
    variadic_names=_upsampling_inputs,
    shapes=lambda a, data: {"weight": (data[1], 1, *_bilinear_kernel(a.scale))},
)
def upsampling(
    *data: ndarray,
    scale: int,
    num_filter: int = 0,
    sample_type: str,
    multi_input_mode: str = "concat",
) -> ndarray:
    """With "nearest", all inputs grow to `scale` times the first, and are joined or added.

    "bilinear" takes the data and a weight, with `num_filter` filters of one channel each.
    """
    op = "UpSampling"
    check_choice(sample_type, ("nearest", "bilinear"), op, "sample_type")
    check_choice(multi_input_mode, ("concat", "sum"), op, "multi_input_mode")
    per_axis(scale, 1, 1, op, "scale")
    images = [as_images(each, op) for each in data]
    if sample_type == "nearest":
        sizes = tuple(size * scale for size in images[0].shape[2:])
        parts = [_repeated(image, sizes) for image in images]
        return add_n(*parts) if multi_input_mode == "sum" else np.concatenate(parts, 1)
    if len(images) != 2:
        raise error.ValueError(f"'bilinear' takes data and a weight, got {len(images)} inputs")
    channels = images[0].shape[1]
    return npx.deconvolution(
        images[0],
        images[1],
        kernel=_bilinear_kernel(scale),
        stride=scale,
        pad=scale // 2,
        num_filter=num_filter or channels,
        num_group=channels,
    )


@operator("Crop", count="num_args")
def crop(
    *data: ndarray, offset: Ints = (0, 0), h_w: Ints = (0, 0), center_crop: bool = False
) -> ndarray:
    """A window with the sizes of a second input, or else `h_w`."""
    if len(data) > 2:
        raise error.ValueError(f"takes one or two inputs, got {len(data)}")
    image, *model = (as_images(each, "Crop") for each in data)
    sizes = model[0].shape[2:] if model else per_axis(h_w, 2, 1, "Crop", "h_w")
    margins = [whole - size for whole, size in zip(image.shape[2:], sizes, strict=True)]
    starts = [m // 2 for m in margins] if center_crop else per_axis(offset, 2, 0, "Crop", "offset")
    if any(start > margin or margin < 0 for start, margin in zip(starts, margins, strict=True)):
        raise error.ValueError(f"{sizes} at {tuple(starts)} does not fit into {image.shape}")
    shape = (*image.shape[:2], *sizes)
    return ops.slice(image, offsets=(0, 0, *starts), sizes=shape, strides=(1,) * 4)


def _interpolated(data: ndarray, axis: int, size: Any, align_corners: bool) -> ndarray:
    old, steps = data.shape[axis], arrays.converted(positions(size), dtypes.FLOAT64)
    if size == 1:
        source = steps
    elif align_corners:
        source = steps * (old - 1) / (size - 1)
    else:
        source = np.maximum((steps + 0.5) * old / size - 0.5, 0)
    before = arrays.converted(source, dtypes.INT64)
    share = along(arrays.converted(source - before, data.dtype), axis, data.ndim)
    low, high = select_along(data, axis, before), select_along(data, axis, before + 1)
    return low * (1 - share) + high * share


_ROUNDINGS = {
    "to_even_down": lambda size: size // 2 * 2,
    "to_even_up": lambda size: (size + 1) // 2 * 2,
    "to_odd_down": lambda size: (size + 1) // 2 * 2 - 1,
    "to_odd_up": lambda size: size // 2 * 2 + 1,
}


def _scaled_size(size: Any, scale: float | None, keeps_odd: bool) -> Any:
    if scale is None:
        raise error.ValueError("'odd_scale' needs scale_height and scale_width")
    extra = size % 2 if keeps_odd else 0
    if scale >= 1 and float(scale).is_integer():
        return (size - extra) * int(scale) + extra
    # MXNet rounds the product to float32 before it drops the fraction.
    return int(numpy.float32(scale) * numpy.float32(int(size - extra))) + extra


@operator("_contrib_BilinearResize2D", present={"like": lambda a: a.mode == "like"})
def bilinear_resize(
    data: ndarray,
    like: ndarray | None = None,
    *,
    height: int = 1,
    width: int = 1,
    scale_height: float | None = None,
    scale_width: float | None = None,
    mode: str = "size",
    align_corners: bool = True,
) -> ndarray:
    op = "BilinearResize2D"
    check_choice(mode, ("size", "like", "odd_scale", *_ROUNDINGS), op, "mode")
    if (mode == "like") != (like is not None):
        raise error.ValueError(f"'like' and no other mode takes a second input, got {mode!r}")
    result, dtype = widened(as_images(data, op), op)
    for axis, size, scale in ((3, width, scale_width), (2, height, scale_height)):
        if like is not None:
            size = as_images(like, op).shape[axis]
        elif mode in _ROUNDINGS:
            size = _ROUNDINGS[mode](data.shape[axis])
        elif scale is not None or mode == "odd_scale":
            size = _scaled_size(data.shape[axis], scale, mode == "odd_scale")
        result = _interpolated(result, axis, size, align_corners)
    return arrays.converted(result, dtype)


def _binned(data: ndarray, axis_and_bins: tuple[int, int]) -> ndarray:
    """The means of bins along an axis, which overlap where their number does not divide it."""
    axis, bins = axis_and_bins
    size = data.shape[axis]
    if bins == 1 or (type(size) is int and size % bins == 0):
        return np.mean(data.reshape(with_size(data.shape, axis, bins, size // bins)), axis + 1)
    number, place = positions_along(axis, bins, 5), positions_along(axis + 1, size, 5)
    first, end = number * size // bins, ((number + 1) * size + bins - 1) // bins
    inside = ops.where((place >= first) & (place < end), np.expand_dims(data, axis), 0)
    return np.sum(inside / (end - first), axis + 1)


# MXNet 2.0 writes the attributes of Pooling here too, and reads none of them.
_POOLING = (
    *("kernel", "pool_type", "global_pool", "cudnn_off", "pooling_convention"),
    *("stride", "pad", "p_value", "count_include_pad", "layout"),
)


@operator("_contrib_AdaptiveAvgPooling2D", hints=_POOLING)
def adaptive_pooling(data: ndarray, *, output_size: Ints = ()) -> ndarray:
    op = "AdaptiveAvgPooling2D"
    sizes = per_axis(output_size * 2 if len(output_size) == 1 else output_size, 2, 1, op, "size")
    result, dtype = widened(as_images(data, op), op)
    return arrays.converted(functools.reduce(_binned, enumerate(sizes, 2), result), dtype)
