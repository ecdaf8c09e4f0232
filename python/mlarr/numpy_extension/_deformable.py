"""Convolutions whose taps move by offsets, and read between pixels."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from typing import Any

from mlarr import error
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import Shape
from mlarr._jit.function import jit
from mlarr.numpy import ndarray
from mlarr.numpy_extension._convolution import Filtering
from mlarr.numpy_extension._layer_support import (
    along,
    check_stated,
    nameable,
    optional_bias,
    widened,
    with_axes,
    with_shape,
)
from mlarr.numpy_extension._sliding import Sliding, per_axis

__all__ = ["deformable_convolution", "modulated_deformable_convolution"]


def _counter(size: Any, axis: int) -> ndarray:
    """Positions along one of (batch, offset group, channel, tap row, tap column, row, column)."""
    return along(ops.iota(shape=(size,), axis=0, dtype=dtypes.INT64), axis, 7)


def nearest_pixels(position: ndarray, size: Any, fades: bool) -> list[tuple[ndarray, ndarray]]:
    """The two pixels around each position, with their weights.

    If the image `fades`, it is surrounded by pixels of 0. Otherwise it drops to 0 at positions 0
    and `size`, and keeps its last pixel's value up to there.
    """
    low = ops.floor(position)
    share = position - low
    result = []
    for pixel, weight in ((low, 1 - share), (low + 1, share)):
        tested = pixel if fades else position
        inside = (tested >= 0) & (tested < size)
        result.append((arrays.converted(pixel, dtypes.INT64), ops.where(inside, weight, 0)))
    return result


# As one kernel, it stores the samples only once.
@jit
def _sample(data: ndarray, offset: ndarray, mask: ndarray | None, sliding: Sliding) -> ndarray:
    """What each tap reads, as (batch, channels * taps, windows)."""
    batch, channels, *sizes = data.shape
    taps, counts = math.prod(sliding.kernel), offset.shape[2:]
    groups = offset.shape[1] // (2 * taps)
    grid = (batch, groups, 1, *sliding.kernel, *counts)
    pairs = arrays.reshaped(widened(offset, "offset")[0], (batch, groups * taps, 2, *counts))

    def neighbours(axis: int) -> list[tuple[ndarray, ndarray]]:
        length, stride, dilation, pad, _ = (each[axis] for each in sliding)
        start = _counter(counts[axis], 5 + axis) * stride - pad
        part = (batch, groups * taps, 1, *counts)
        moves = ops.slice(pairs, offsets=(0, 0, axis, 0, 0), sizes=part, strides=(1,) * 5)
        position = arrays.reshaped(moves, grid) + (start + _counter(length, 3 + axis) * dilation)
        return nearest_pixels(position, sizes[axis], fades=mask is not None)

    planes = arrays.reshaped(data, (batch, groups, channels // groups, *sizes))
    plane = [_counter(size, axis) for axis, size in enumerate(planes.shape[:3])]
    terms = (
        ops.gather(planes, *plane, row, column, axis=0, mode="clip") * (vertical * horizontal)
        for (row, vertical), (column, horizontal) in itertools.product(neighbours(0), neighbours(1))
    )
    samples = functools.reduce(operator.add, terms)
    if mask is not None:
        samples = samples * arrays.reshaped(mask, grid)
    return arrays.reshaped(samples, (batch, channels * taps, math.prod(counts)))


def _result_shape(call: Filtering, operands: tuple[ndarray, ...], sliding: Sliding) -> Shape:
    """Also checks the operands, which are those of a plain convolution."""
    attributes = {**sliding._asdict(), "groups": call.groups}
    try:
        return arrays.result_shape(ops.convolution, operands, attributes)
    except error.ValueError as cause:
        raise error.ValueError(call.op + str(cause).removeprefix("convolution")) from None


def _convolve(
    call: Filtering,
    sliding: Sliding,
    offset: Any,
    mask: Any,
    bias: tuple[ndarray, ...],
    offset_groups: int,
) -> ndarray:
    op, data, weight = call.op, call.data, call.weight
    batch, filters, *counts = shape = _result_shape(call, (data, weight, *bias), sliding)
    (offset_groups,) = per_axis(offset_groups, 1, 1, op, "num_deformable_group")
    if data.shape[1] % offset_groups != 0:
        raise error.ValueError(
            f"{op}: {data.shape[1]} channels do not divide into {offset_groups} deformable group(s)"
        )

    def per_tap(value: Any, numbers: int, name: str) -> ndarray:
        array = call.layout.to_channels_first(arrays.as_array(value, op))
        depth = offset_groups * math.prod(sliding.kernel) * numbers
        return with_shape(array, (batch, depth, *counts), op, name)

    offset, mask = per_tap(offset, 2, "offset"), None if mask is None else per_tap(mask, 1, "mask")
    samples = _sample(data, offset, mask, sliding)
    depth = math.prod(weight.shape[1:])
    products = ops.matmul(
        arrays.reshaped(weight, (call.groups, filters // call.groups, depth)),
        arrays.reshaped(samples, (batch, call.groups, depth, samples.shape[2])),
    )
    result = arrays.reshaped(products, shape)
    if bias:
        result = result + along(bias[0], 1, 4)
    dtype = dtypes.promote(*(each.dtype for each in (data, weight, *bias)))
    return call.layout.restore(arrays.converted(result, dtypes.float_for(dtype)))


def _prepare(
    op: str, data: Any, weight: Any, filters: Any, groups: int, workspace: int, layout: str | None
) -> Filtering:
    data = with_axes(data, ("batch", "channels", "height", "width"), op)
    call = Filtering(op, data, weight, layout, groups)
    call.check_hints(workspace)
    check_stated(filters, call.weight.shape[0], call.weight, op, "num_filter")
    return call


@nameable
def deformable_convolution(
    data: Any,
    offset: Any,
    weight: Any,
    bias: Any = None,
    kernel: Any = None,
    stride: Any = None,
    dilate: Any = None,
    pad: Any = None,
    num_filter: int | None = None,
    num_group: int = 1,
    num_deformable_group: int = 1,
    workspace: int = 1024,
    no_bias: bool | None = None,
    layout: str | None = None,
    out: ndarray | None = None,
) -> ndarray:
    """A 2-D `convolution` whose taps move, and interpolate bilinearly.

    `offset` has the result's shape, but its channels are (deformable group, tap, 2): how far that
    tap moves down and to the right, for that group of the data's channels.
    """
    op = "deformable_convolution"
    call = _prepare(op, data, weight, num_filter, num_group, workspace, layout)
    sliding, bias = call.sliding(kernel, stride, dilate, pad), optional_bias(bias, no_bias, op)
    return arrays.store(_convolve(call, sliding, offset, None, bias, num_deformable_group), out, op)


@nameable
def modulated_deformable_convolution(
    data: Any,
    offset: Any,
    mask: Any,
    weight: Any,
    bias: Any = None,
    kernel: Any = None,
    stride: Any = None,
    dilate: Any = None,
    pad: Any = None,
    num_filter: int | None = None,
    num_group: int = 1,
    num_deformable_group: int = 1,
    workspace: int = 1024,
    no_bias: bool | None = None,
    im2col_step: int = 64,
    layout: str | None = None,
    out: ndarray | None = None,
) -> ndarray:
    """`deformable_convolution` with each tap scaled by `mask`, whose channels are (group, tap).

    Taps also interpolate between the image's edge and the zeros around it.
    """
    op = "modulated_deformable_convolution"
    per_axis(im2col_step, 1, 1, op, "im2col_step")
    call = _prepare(op, data, weight, num_filter, num_group, workspace, layout)
    sliding, bias = call.sliding(kernel, stride, dilate, pad), optional_bias(bias, no_bias, op)
    result = _convolve(call, sliding, offset, arrays.as_array(mask, op), bias, num_deformable_group)
    return arrays.store(result, out, op)
