"""Operators that read images through windows, grids and regions."""

from __future__ import annotations

import itertools
import math
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._classic.attributes import Ints
from mlarr._classic.elementwise import add_n
from mlarr._classic.resizing import as_images
from mlarr._classic.table import operator
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import check_choice
from mlarr._jit.function import jit
from mlarr.numpy import ndarray
from mlarr.numpy._axes import may_match, positions_along, select_along
from mlarr.numpy_extension._deformable import nearest_pixels
from mlarr.numpy_extension._layer_support import along, widened, with_axes, with_shape
from mlarr.numpy_extension._sliding import Sliding, per_axis

type Taps = list[tuple[ndarray, ndarray]]


def _blended(data: ndarray, planes: tuple[ndarray, ndarray], rows: Taps, columns: Taps) -> ndarray:
    """The weighted pixels at these rows and columns of the planes (sample, channel)."""
    pairs = itertools.product(rows, columns)
    return add_n(*(select_along(data, 0, *planes, y, x) * (v * h) for (y, v), (x, h) in pairs))


@operator("BilinearSampler", hints=("cudnn_off",))
def bilinear_sampler(data: ndarray, grid: ndarray) -> ndarray:
    """The data at the places (x, y) on axis 1 of `grid`; its corners are at -1 and 1."""
    batch, channels, height, width = as_images(data, "BilinearSampler").shape
    if grid.ndim != 4 or not may_match(grid.shape[:2], (batch, 2)):
        raise error.ValueError(f"grid must be ({batch}, 2, height, width), got {grid.shape}")
    places = widened(grid, "BilinearSampler")[0]
    columns, rows = (
        nearest_pixels((places[:, i : i + 1] + 1) * (size - 1) / 2, size, fades=True)
        for i, size in enumerate((width, height))
    )
    planes = positions_along(0, batch, 4), positions_along(1, channels, 4)
    return arrays.converted(_blended(data, planes, rows, columns), data.dtype)


def _spread(pixels: ndarray, size: Any) -> ndarray:
    """From positions along an axis of this size to the range from -1 to 1."""
    return pixels * 2 / (size - 1) - 1


@operator("GridGenerator")
def grid_generator(data: ndarray, *, transform_type: str, target_shape: Ints = (0, 0)) -> ndarray:
    """A grid for `BilinearSampler`, from "affine" matrices or, with "warp", from a flow."""
    op = "GridGenerator"
    check_choice(transform_type, ("affine", "warp"), op, "transform_type")
    is_flow = transform_type == "warp"
    sizes = data.shape[2:] if is_flow else per_axis(target_shape, 2, 2, op, "target_shape")
    with_shape(data, (*data.shape[:1], 2, *sizes) if is_flow else (*data.shape[:1], 6), op, "data")
    height, width = as_images(data, op).shape[2:] if is_flow else sizes
    y, x = (positions_along(2 + i, n, 4).astype(data.dtype) for i, n in enumerate(sizes))
    if is_flow:
        return np.concatenate(
            [_spread(data[:, :1] + x, width), _spread(data[:, 1:] + y, height)], 1
        )
    across, down, shift = np.split(data.reshape(data.shape[0], 2, 3, 1), 3, 2)
    return across * _spread(x, width) + down * _spread(y, height) + shift


@operator("SpatialTransformer", hints=("cudnn_off",), shapes=lambda _, data: {"loc": (data[0], 6)})
def spatial_transformer(
    data: ndarray,
    loc: ndarray,
    *,
    target_shape: Ints = (0, 0),
    transform_type: str,
    sampler_type: str,
) -> ndarray:
    check_choice(transform_type, ("affine",), "SpatialTransformer", "transform_type")
    check_choice(sampler_type, ("bilinear",), "SpatialTransformer", "sampler_type")
    grid = grid_generator(loc, transform_type=transform_type, target_shape=target_shape)
    return bilinear_sampler(data, grid)


@operator("ROIPooling")
def roi_pooling(
    data: ndarray, rois: ndarray, *, pooled_size: Ints, spatial_scale: float
) -> ndarray:
    return npx.roi_pooling(data, rois, pooled_size, spatial_scale)


def _bin_samples(
    bounds: tuple[ndarray, ndarray], bins: int, ratio: int, size: Any, axis: int
) -> Taps:
    """Along one of the axes (region, channel, bin row, bin column, sample row, sample column)."""
    start, length = (along(each, 0, 6) for each in bounds)
    step = length / bins
    counts: Any = ratio
    most = ratio
    if ratio < 1:
        # A longer bin than this lies mostly outside the image.
        counts = np.clip(np.nan_to_num(np.ceil(step)), 1, 2 * size).astype(dtypes.INT64)
        most = arrays.size_from(np.max(np.append(counts, 1)))
    number = positions_along(axis + 2, most, 6)
    middle = (number.astype(step.dtype) + 0.5) / counts
    place = start + (positions_along(axis, bins, 6) + middle) * step
    counted = (number < counts) & (place >= -1) & (place <= size)
    taps = nearest_pixels(np.clip(place, 0, size - 1), size, fades=True)
    return [(pixel, ops.where(counted, weight / counts, 0)) for pixel, weight in taps]


# As one kernel, it never stores the samples.
@jit
def _aligned_regions(
    data: ndarray, owners: ndarray, corners: ndarray, bins: Ints, ratio: int, sensitive: bool
) -> ndarray:
    rows, columns = (
        _bin_samples((corners[:, 1 - i], corners[:, 3 - i]), bins[i], ratio, size, 2 + i)
        for i, size in enumerate(data.shape[2:])
    )
    cells = math.prod(bins) if sensitive else 1
    channel = positions_along(1, data.shape[1] // cells, 6) * cells
    if sensitive:
        channel = (
            channel + positions_along(2, bins[0], 6) * bins[1] + positions_along(3, bins[1], 6)
        )
    samples = _blended(data, (along(owners, 0, 6), channel), rows, columns)
    return ops.where(along(owners, 0, 4) < 0, 0, np.sum(samples, (4, 5)))


@operator("_contrib_ROIAlign")
def roi_align(
    data: ndarray,
    rois: ndarray,
    *,
    pooled_size: Ints,
    spatial_scale: float,
    sample_ratio: int = -1,
    position_sensitive: bool = False,
    aligned: bool = False,
) -> ndarray:
    """The mean of interpolated samples in each bin of regions (sample, x1, y1, x2, y2)."""
    op = "ROIAlign"
    bins = per_axis(pooled_size, 2, 1, op, "pooled_size")
    if position_sensitive and as_images(data, op).shape[1] % math.prod(bins) != 0:
        raise error.ValueError(f"{bins} bins do not divide the channels of shape {data.shape}")
    rois = ops.stop_gradient(widened(with_shape(rois, (*rois.shape[:1], 5), op, "rois"), op)[0])
    start, lengths = rois[:, 1:3] * spatial_scale, (rois[:, 3:] - rois[:, 1:3]) * spatial_scale
    corners = np.concatenate([start - 0.5, lengths] if aligned else [start, lengths.clip(1)], 1)
    owners = rois[:, 0].astype(dtypes.INT64)
    options = (bins, sample_ratio, position_sensitive)
    result = _aligned_regions(as_images(data, op), owners, corners, *options)
    return arrays.converted(result, data.dtype)


def _windows(sliding: Sliding) -> dict[str, Any]:
    return {"kernel": sliding.kernel, "strides": sliding.strides, "dilations": sliding.dilations}


@operator("im2col")
def im2col(
    data: ndarray, *, kernel: Ints, stride: Ints = (), dilate: Ints = (), pad: Ints = ()
) -> ndarray:
    """What a convolution reads, as (batch, channels * taps, windows)."""
    with_axes(data, ("batch", "channels", *["size"] * len(kernel)), "im2col")
    sliding = Sliding.parse("im2col", len(kernel), kernel, stride, dilate, pad)
    padded = np.pad(data, [(0, 0), (0, 0), *((each, each) for each in sliding.pad_before)])
    taps = ops.windows(padded, **_windows(sliding))
    depth, count = math.prod(taps.shape[1 : data.ndim]), math.prod(taps.shape[data.ndim :])
    return taps.reshape(data.shape[0], depth, count)


@operator("col2im")
def col2im(
    data: ndarray,
    *,
    output_size: Ints,
    kernel: Ints,
    stride: Ints = (),
    dilate: Ints = (),
    pad: Ints = (),
) -> ndarray:
    """The adjoint of `im2col`: adds each tap to the place that it came from."""
    op, rank = "col2im", len(kernel)
    batch, depth, _ = with_axes(data, ("batch", "channels * taps", "windows"), op).shape
    sliding = Sliding.parse(op, rank, kernel, stride, dilate, pad)
    sizes, margins = per_axis(output_size, rank, 1, op, "output_size"), sliding.pad_before
    padded = [size + 2 * margin for size, margin in zip(sizes, margins, strict=True)]
    axes = zip(padded, sliding.spans, sliding.strides, strict=True)
    counts = [(size - span) // step + 1 for size, span, step in axes]
    taps = data.reshape(batch, depth // math.prod(kernel), *kernel, *counts)
    image = ops.overlap_add(taps, sizes=padded, **_windows(sliding))
    shape = (*image.shape[:2], *sizes)
    return ops.slice(image, offsets=(0, 0, *margins), sizes=shape, strides=(1,) * image.ndim)
