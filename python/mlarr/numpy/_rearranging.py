"""Functions that reverse, rotate and repeat elements."""

from __future__ import annotations

import math
from typing import Any

from mlarr import error
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import (
    Axes,
    Shape,
    as_axes,
    as_axis,
    as_int,
    as_sequence,
    as_shape,
    as_size,
    is_array,
)
from mlarr._graph.size import is_one, same_size, size_max
from mlarr.numpy._axes import may_equal, require_between, select_along, slice_along, with_size
from mlarr.numpy._creation import positions
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._reductions import along_axis
from mlarr.numpy._shapes import ravel, swapaxes

__all__ = ["flip", "fliplr", "flipud", "repeat", "resize", "roll", "rot90", "tile"]


def _flipped(m: Any, axis: Axes, op: str) -> ndarray:
    m = arrays.as_array(m, op)
    axes = as_axes(axis, m.ndim, op)
    offsets = [size - 1 if each in axes else 0 for each, size in enumerate(m.shape)]
    strides = [-1 if each in axes else 1 for each in range(m.ndim)]
    return ops.slice(m, offsets=offsets, sizes=m.shape, strides=strides)


def flip(m: Any, axis: Axes = None, out: ndarray | None = None) -> ndarray:
    """`m` reversed along these axes; by default, along all."""
    return arrays.store(_flipped(m, axis, "flip"), out, "flip")


def flipud(m: Any) -> ndarray:
    """`m` reversed along its first axis."""
    return _flipped(m, 0, "flipud")


def fliplr(m: Any) -> ndarray:
    """`m` reversed along its second axis."""
    return _flipped(m, 1, "fliplr")


def rot90(m: Any, k: int = 1, axes: Axes = (0, 1)) -> ndarray:
    """`m` after `k` quarter turns, from the first of two axes toward the second."""
    m = arrays.as_array(m, "rot90")
    plane = as_axes(as_sequence(axes), m.ndim, "rot90")
    if len(plane) != 2:
        raise error.ValueError(f"rot90: needs two axes, got {axes}")
    turns = as_int(k, "rot90", "k") % 4
    flipped = _flipped(m, ((), plane[1], plane, plane[0])[turns], "rot90")
    return swapaxes(flipped, *plane) if turns % 2 else flipped


def roll(a: Any, shift: Any, axis: Axes = None) -> ndarray:
    """Move elements `shift` places on; those that leave at the end come in at the start."""
    a = arrays.as_array(a, "roll")
    if axis is None:
        return arrays.reshaped(roll(ravel(a), shift, 0), a.shape)
    shifts = [as_size(each, "roll", "shift") for each in as_sequence(shift)]
    axes = [as_axis(each, a.ndim, "roll") for each in as_sequence(axis)]
    if len(shifts) == 1:
        shifts *= len(axes)
    elif len(axes) == 1:
        axes *= len(shifts)
    elif len(shifts) != len(axes):
        raise error.ValueError(f"roll: needs a shift for each axis, got {shift} and {axis}")

    result = a.copy()
    for along, distance in zip(axes, shifts, strict=True):
        wrapped = distance % size_max(a.shape[along], 1)
        if not same_size(wrapped, 0):
            kept = a.shape[along] - wrapped
            parts = [slice_along(result, along, *window) for window in ((kept, wrapped), (0, kept))]
            result = arrays.concatenate(parts, along)
    return result


def _stretched(a: ndarray, narrow: Shape, wide: Shape, shape: Shape) -> ndarray:
    return arrays.reshaped(ops.broadcast_to(arrays.reshaped(a, narrow), shape=wide), shape)


def tile(A: Any, reps: Any) -> ndarray:
    """Copies of `A` side by side, `reps[i]` of them along axis i. Both align at their ends."""
    a, counts = arrays.as_array(A, "tile"), as_shape(reps, "tile")
    rank = max(a.ndim, len(counts))
    padded = ((1,) * (rank - len(each)) + each for each in (counts, a.shape))
    pairs = list(zip(*padded, strict=True))
    narrow = tuple(each for _, size in pairs for each in (1, size))
    wide = tuple(each for pair in pairs for each in pair)
    return _stretched(a, narrow, wide, tuple(map(math.prod, pairs)))


def repeat(a: Any, repeats: Any, axis: int | None = None) -> ndarray:
    """Each element several times in a row. `repeats` is one count, or one for each element."""
    a, axis = along_axis(arrays.as_array(a, "repeat"), axis, "repeat")
    size = a.shape[axis]
    if is_array(repeats):
        counts, total = arrays.converted(repeats, dtypes.INT64), None
    else:
        listed = as_shape(repeats, "repeat")
        if len(listed) == 1:
            sizes = ((size, 1), (size, listed[0]), (size * listed[0],))
            return _stretched(a, *(with_size(a.shape, axis, *each) for each in sizes))
        counts, total = (
            arrays.converted(arrays.as_array(listed, "repeat"), dtypes.INT64),
            sum(listed),
        )
    if counts.ndim > 1 or not (is_one(counts.size) or may_equal(counts.size, size)):
        raise error.ValueError(
            f"repeat: axis {axis} of shape {a.shape} needs {size} counts, got shape {counts.shape}"
        )

    counts = ops.broadcast_to(counts, shape=(size,))
    if total is None:
        # The upper bound keeps the sum from wrapping around.
        require_between(
            counts, 0, 2**62 // size_max(size, 1), error.ValueError, "repeat", "a count"
        )
        total = arrays.size_from(ops.sum(counts, axes=(0,), keepdims=False))
    ends = ops.cumsum(counts, axis=0, reverse=False)
    return select_along(a, axis, ops.searchsorted(ends, positions(total), right=True))


def resize(a: Any, new_shape: Any) -> ndarray:
    """The elements of `a`, cut short or started over to fill the shape; zeros if it has none."""
    a, shape = ravel(arrays.as_array(a, "resize")), as_shape(new_shape, "resize")
    if a.size == 0:
        return arrays.filled(shape, 0, a.dtype)
    count = math.prod(shape)
    repeated = tile(a, (count + a.size - 1) // a.size)
    return arrays.reshaped(slice_along(repeated, 0, 0, count), shape)
