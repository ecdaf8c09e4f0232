"""Operators that move elements: reshaping, broadcasting, cutting and joining."""

from __future__ import annotations

from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._classic.attributes import Ints
from mlarr._classic.reductions import with_an_axis
from mlarr._classic.table import operator
from mlarr._core import arrays
from mlarr._core.arguments import as_axis, as_shape
from mlarr._graph.size import same_size
from mlarr.numpy import ndarray
from mlarr.numpy._axes import with_size
from mlarr.numpy_extension._layer_support import with_axes

# `npx.reshape` has other numbers for: keep an axis, keep the rest, merge two, split one.
_NPX_CODES = {0: -2, -2: -4, -3: -5, -4: -6}


@operator("Reshape", "reshape")
def reshape(
    data: ndarray,
    *,
    shape: Ints = (),
    reverse: bool = False,
    target_shape: Ints = (),
    keep_highest: bool = False,
) -> ndarray:
    # Files of MXNet 0.x state a target_shape of (0, 0) beside the shape.
    if target_shape and not shape:
        sizes = [size or -1 for size in target_shape]
        return np.reshape(data, [data.shape[0], *sizes[1:]] if keep_highest else sizes)
    if not shape and data.size != 1:
        raise error.ValueError(f"needs a shape for data of shape {data.shape}")
    known = [code for code in shape if type(code) is int]
    if _NPX_CODES.keys().isdisjoint(known) and min(known, default=0) >= -1:
        return np.reshape(data, shape)
    try:
        if None not in shape and min(known, default=0) >= -4:
            codes = [_NPX_CODES.get(code, code) if type(code) is int else code for code in shape]
            return npx.reshape(data, codes, reverse)
    except error.ValueError:
        pass
    raise error.ValueError(f"reshape: cannot reshape an array of shape {data.shape} into {shape}")


@operator("reshape_like")
def reshape_like(
    lhs: ndarray,
    rhs: ndarray,
    *,
    lhs_begin: int | None = None,
    lhs_end: int | None = None,
    rhs_begin: int | None = None,
    rhs_end: int | None = None,
) -> ndarray:
    return npx.reshape_like(lhs, rhs, lhs_begin, lhs_end, rhs_begin, rhs_end)


@operator("Flatten", "flatten")
def flatten(data: ndarray) -> ndarray:
    return npx.batch_flatten(data)


@operator("expand_dims")
def expand_dims(data: ndarray, *, axis: int) -> ndarray:
    return np.expand_dims(data, axis)


@operator("squeeze")
def squeeze(data: ndarray, *, axis: Ints | None = None) -> ndarray:
    return with_an_axis(np.squeeze(data, axis))


@operator("transpose")
def transpose(data: ndarray, *, axes: Ints = ()) -> ndarray:
    return np.transpose(data, axes or None)


@operator("SwapAxis", "swapaxes")
def swapaxes(data: ndarray, *, dim1: int = 0, dim2: int = 0) -> ndarray:
    return np.swapaxes(data, dim1, dim2)


@operator("shape_array")
def shape_array(data: ndarray) -> ndarray:
    return npx.shape_array(data)


@operator("size_array")
def size_array(data: ndarray) -> ndarray:
    return np.prod(npx.shape_array(data), keepdims=True)


@operator("broadcast_to")
def broadcast_to(data: ndarray, *, shape: Ints = ()) -> ndarray:
    """A size of 0 keeps the axis as it is."""
    shape = as_shape(shape, "broadcast_to")
    old = (1,) * (len(shape) - data.ndim) + data.shape
    pairs = zip(old, shape, strict=False)
    return np.broadcast_to(data, [had if same_size(size, 0) else size for had, size in pairs])


@operator("broadcast_axis", "broadcast_axes")
def broadcast_axis(data: ndarray, *, axis: Ints = (), size: Ints = ()) -> ndarray:
    if len(axis) != len(size):
        raise error.ValueError(f"needs a size for each axis, got {axis} and {size}")
    shape = data.shape
    for each, length in zip(axis, size, strict=True):
        shape = with_size(shape, as_axis(each, data.ndim, "broadcast_axis"), length)
    return np.broadcast_to(data, shape)


@operator("broadcast_like")
def broadcast_like(
    lhs: ndarray, rhs: ndarray, *, lhs_axes: Ints | None = None, rhs_axes: Ints | None = None
) -> ndarray:
    if lhs_axes == ():
        raise error.ValueError("lhs_axes must name an axis, or be None for all")
    return npx.broadcast_like(lhs, rhs, lhs_axes, rhs_axes)


@operator("tile")
def tile(data: ndarray, *, reps: Ints) -> ndarray:
    return np.tile(data, reps)


@operator("repeat")
def repeat(data: ndarray, *, repeats: int, axis: int | None = None) -> ndarray:
    return np.repeat(data, repeats, axis)


@operator("reverse", "flip")
def reverse(data: ndarray, *, axis: Ints) -> ndarray:
    return np.flip(data, axis)


@operator("Pad", "pad")
def pad(data: ndarray, *, mode: str, pad_width: Ints, constant_value: float = 0) -> ndarray:
    return npx.pad(data, mode, pad_width, constant_value)


@operator("slice", "crop")
def slice_(data: ndarray, *, begin: Ints, end: Ints, step: Ints = ()) -> ndarray:
    return npx.slice(data, begin, end, step)


@operator("slice_axis")
def slice_axis(data: ndarray, *, axis: int, begin: int, end: int | None) -> ndarray:
    whole = (None,) * as_axis(axis, data.ndim, "slice_axis")
    return npx.slice(data, (*whole, begin), (*whole, end))


@operator("slice_like")
def slice_like(data: ndarray, shape_like: ndarray, *, axes: Ints = ()) -> ndarray:
    return npx.slice_like(data, shape_like, axes)


@operator("SliceChannel", "split", outputs=lambda a: a.num_outputs)
def split(data: ndarray, *, num_outputs: int, axis: int = 1, squeeze_axis: bool = False) -> Any:
    return npx.slice_channel(data, num_outputs, axis, squeeze_axis and data.ndim > 1)


@operator("_split_v2", outputs=lambda a: a.sections or len(a.indices))
def split_v2(
    data: ndarray,
    *,
    indices: Ints = (),
    axis: int = 1,
    squeeze_axis: bool = False,
    sections: int = 0,
) -> list[ndarray]:
    """Equal `sections`, or else parts that start at `indices`."""
    parts = np.array_split(data, sections, axis) if sections else np.split(data, indices, axis)[1:]
    return [squeeze(part, axis=(axis,)) if squeeze_axis else part.copy() for part in parts]


@operator("Concat", "concat", count="num_args")
def concat(*data: ndarray, dim: int | None = 1) -> ndarray:
    return np.concatenate(data, dim)


operator("_rnn_param_concat", count="num_args")(concat)


@operator("stack", count="num_args")
def stack(*data: ndarray, axis: int = 0) -> ndarray:
    return np.stack(data, axis)


@operator("diag")
def diag(data: ndarray, *, k: int = 0, axis1: int = 0, axis2: int = 1) -> ndarray:
    return np.diag(data, k) if data.ndim == 1 else np.diagonal(data, k, axis1, axis2)


def _check_blocks(data: ndarray, block_size: int, power: int, *axes: int) -> None:
    with_axes(data, ("batch", "channels", "height", "width"), "blocks")
    if block_size < 1 or any(data.shape[axis] % block_size**power != 0 for axis in axes):
        raise error.ValueError(f"block_size {block_size} does not divide shape {data.shape}")


@operator("depth_to_space")
def depth_to_space(data: ndarray, *, block_size: int) -> ndarray:
    _check_blocks(data, block_size, 2, 1)
    (batch, depth, height, width), side = data.shape, block_size
    channels = depth // side**2
    blocks = arrays.reshaped(data, (batch, side, side, channels, height, width))
    return blocks.transpose(0, 3, 4, 1, 5, 2).reshape(batch, channels, height * side, width * side)


@operator("space_to_depth")
def space_to_depth(data: ndarray, *, block_size: int) -> ndarray:
    _check_blocks(data, block_size, 1, 2, 3)
    (batch, channels, height, width), side = data.shape, block_size
    rows, columns = height // side, width // side
    blocks = arrays.reshaped(data, (batch, channels, rows, side, columns, side))
    return blocks.transpose(0, 3, 5, 1, 2, 4).reshape(batch, channels * side**2, rows, columns)
