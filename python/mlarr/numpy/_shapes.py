"""Functions that change an array's shape or the order of its axes. They all copy."""

from __future__ import annotations

import math
from typing import Any

from mlarr import error
from mlarr._core import arrays, ops
from mlarr._core.arguments import (
    Axes,
    Shape,
    as_axes,
    as_axis,
    as_int,
    as_sequence,
    as_shape,
    as_size,
    check_order,
    one_of,
)
from mlarr._graph.size import same_size
from mlarr.numpy._axes import may_equal
from mlarr.numpy._ndarray import ndarray

__all__ = [
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "broadcast_arrays",
    "broadcast_to",
    "expand_dims",
    "moveaxis",
    "permute_dims",
    "ravel",
    "reshape",
    "rollaxis",
    "squeeze",
    "swapaxes",
    "transpose",
]


def resolve_shape(a: ndarray, shape: Any, op: str) -> Shape:
    """`shape` with its -1, if it has one, replaced by the size that fits `a`."""
    sizes = [as_size(size, op) for size in as_sequence(shape)]
    unknown = [axis for axis, size in enumerate(sizes) if same_size(size, -1)]
    if unknown:
        known = math.prod(size for axis, size in enumerate(sizes) if axis != unknown[0])
        is_static = type(known) is int and type(a.size) is int
        if len(unknown) > 1 or same_size(known, 0) or (is_static and (known < 0 or a.size % known)):
            raise error.ValueError(
                f"{op}: cannot reshape an array of shape {a.shape} into shape {tuple(sizes)}"
            )
        sizes[unknown[0]] = a.size // known
    return tuple(sizes)


def reshape(
    a: Any,
    shape: Any = None,
    order: str = "C",
    out: ndarray | None = None,
    *,
    newshape: Any = None,
    copy: bool | None = None,
) -> ndarray:
    """The same elements in another shape, which MXNet calls `newshape`. One size may be -1.

    With `copy=False` the result is a view.
    """
    check_order(order, "reshape")
    a, shape = arrays.as_array(a, "reshape"), one_of("reshape", shape=shape, newshape=newshape)
    shape = resolve_shape(a, shape, "reshape")
    result = a.reshape_view(shape) if copy is False else arrays.reshaped(a, shape)
    return arrays.store(result, out, "reshape")


def ravel(x: Any, order: str = "C") -> ndarray:
    """The elements in one axis."""
    check_order(order, "ravel")
    x = arrays.as_array(x, "ravel")
    return arrays.reshaped(x, (x.size,))


def expand_dims(a: Any, axis: Axes) -> ndarray:
    """`a` with axes of size 1 at these places of the result."""
    a = arrays.as_array(a, "expand_dims")
    rank = a.ndim + len(as_sequence(axis))
    added, old = as_axes(as_sequence(axis), rank, "expand_dims"), iter(a.shape)
    return arrays.reshaped(a, tuple(1 if each in added else next(old) for each in range(rank)))


def squeeze(a: Any, axis: Axes = None, out: ndarray | None = None) -> ndarray:
    """`a` without these axes of size 1; by default, without all such axes."""
    a = arrays.as_array(a, "squeeze")
    if axis is None or (a.ndim == 0 and axis in (0, -1)):
        dropped = tuple(each for each, size in enumerate(a.shape) if size == 1)
    else:
        dropped = as_axes(axis, a.ndim, "squeeze")
    if not all(may_equal(a.shape[each], 1) for each in dropped):
        raise error.ValueError(f"squeeze: axis {axis} of shape {a.shape} must have size 1")
    shape = tuple(size for each, size in enumerate(a.shape) if each not in dropped)
    return arrays.store(arrays.reshaped(a, shape), out, "squeeze")


def transpose(a: Any, axes: Axes = None) -> ndarray:
    """Axis i of the result is axis `axes[i]` of `a`. By default their order is reversed."""
    a = arrays.as_array(a, "transpose")
    order = range(a.ndim)[::-1] if axes is None else as_axes(axes, a.ndim, "transpose")
    if list(order) == list(range(a.ndim)):
        return a.copy()
    return ops.transpose(a, axes=order)


permute_dims = transpose


def swapaxes(a: Any, axis1: int, axis2: int) -> ndarray:
    """`a` with two axes exchanged."""
    a = arrays.as_array(a, "swapaxes")
    first, second = (as_axis(axis, a.ndim, "swapaxes") for axis in (axis1, axis2))
    return transpose(a, [{first: second, second: first}.get(i, i) for i in range(a.ndim)])


def moveaxis(a: Any, source: Axes, destination: Axes) -> ndarray:
    """`a` with some axes in new places. The others keep their order."""
    a = arrays.as_array(a, "moveaxis")
    moved, places = (as_axes(as_sequence(x), a.ndim, "moveaxis") for x in (source, destination))
    if len(moved) != len(places):
        raise error.ValueError(f"moveaxis: cannot move axes {source} to {destination}")
    arriving = dict(zip(places, moved, strict=True))
    staying = (axis for axis in range(a.ndim) if axis not in moved)
    return transpose(a, [arriving[i] if i in arriving else next(staying) for i in range(a.ndim)])


def rollaxis(a: Any, axis: int, start: int = 0) -> ndarray:
    """`a` with `axis` moved in front of the axis that is now at `start`."""
    a = arrays.as_array(a, "rollaxis")
    axis, start = as_axis(axis, a.ndim, "rollaxis"), as_int(start, "rollaxis", "start")
    place = start if start == a.ndim else as_axis(start, a.ndim, "rollaxis")
    return moveaxis(a, axis, place - (axis < place))


# In the shape of a broadcast, it stands for the array's own size.
_OWN_SIZE = -2


def broadcast_to(array: Any, shape: Any) -> ndarray:
    """`array` repeated to fill `shape`. A size of -2 keeps that of the array."""
    array = arrays.as_array(array, "broadcast_to")
    sizes = [as_size(size, "broadcast_to") for size in as_sequence(shape)]
    for axis in range(-min(array.ndim, len(sizes)), 0):
        if same_size(sizes[axis], _OWN_SIZE):
            sizes[axis] = array.shape[axis]
    return ops.broadcast_to(array, shape=as_shape(sizes, "broadcast_to"))


def broadcast_arrays(*args: Any) -> list[ndarray]:
    """Each argument, broadcast to the shape that they share."""
    parts = [arrays.as_array(part, "broadcast_arrays") for part in args]
    shape = arrays.broadcast_shapes([part.shape for part in parts], "broadcast_arrays")
    return [ops.broadcast_to(part, shape=shape) for part in parts]


def with_rank(a: ndarray, rank: int) -> ndarray:
    """`a` with as many leading axes of size 1 as it needs to have `rank` axes."""
    return arrays.reshaped(a, (1,) * (rank - a.ndim) + a.shape)


def with_depth(a: ndarray) -> ndarray:
    """`a` with three axes or more. A vector becomes a row, and a matrix gains a last axis."""
    return a.copy() if a.ndim > 2 else expand_dims(with_rank(a, 2), -1)


def _one_or_all(results: list[ndarray]) -> Any:
    return results[0] if len(results) == 1 else results


def atleast_1d(*arys: Any) -> Any:
    """Each argument with at least one axis. Several give a list."""
    return _one_or_all([with_rank(arrays.as_array(a, "atleast_1d"), 1) for a in arys])


def atleast_2d(*arys: Any) -> Any:
    """Each argument with at least two axes; a vector becomes a row."""
    return _one_or_all([with_rank(arrays.as_array(a, "atleast_2d"), 2) for a in arys])


def atleast_3d(*arys: Any) -> Any:
    """Each argument with at least three axes: (n,) becomes (1, n, 1), and (m, n) (m, n, 1)."""
    return _one_or_all([with_depth(arrays.as_array(a, "atleast_3d")) for a in arys])
