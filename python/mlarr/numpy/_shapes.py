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
    as_sequence,
    as_shape,
    as_size,
    check_order,
)
from mlarr._graph.size import same_size
from mlarr.numpy._ndarray import ndarray

__all__ = [
    "broadcast_to",
    "expand_dims",
    "moveaxis",
    "ravel",
    "reshape",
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


def reshape(a: Any, newshape: Any, order: str = "C") -> ndarray:
    """The same elements in another shape. One size may be -1."""
    check_order(order, "reshape")
    a = arrays.as_array(a, "reshape")
    return arrays.reshaped(a, resolve_shape(a, newshape, "reshape"))


def ravel(x: Any, order: str = "C") -> ndarray:
    check_order(order, "ravel")
    x = arrays.as_array(x, "ravel")
    return arrays.reshaped(x, (x.size,))


def expand_dims(a: Any, axis: Axes) -> ndarray:
    a = arrays.as_array(a, "expand_dims")
    rank = a.ndim + len(as_sequence(axis))
    added, old = as_axes(as_sequence(axis), rank, "expand_dims"), iter(a.shape)
    return arrays.reshaped(a, tuple(1 if each in added else next(old) for each in range(rank)))


def squeeze(x: Any, axis: Axes = None) -> ndarray:
    x = arrays.as_array(x, "squeeze")
    if axis is None:
        return arrays.reshaped(x, tuple(size for size in x.shape if size != 1))
    if x.ndim == 0 and axis in (0, -1):
        return x.copy()
    dropped = as_axes(axis, x.ndim, "squeeze")
    if any(x.shape[each] != 1 for each in dropped):
        raise error.ValueError(f"squeeze: axis {axis} of shape {x.shape} must have size 1")
    return arrays.reshaped(x, tuple(n for each, n in enumerate(x.shape) if each not in dropped))


def transpose(a: Any, axes: Axes = None) -> ndarray:
    a = arrays.as_array(a, "transpose")
    order = range(a.ndim)[::-1] if axes is None else as_axes(axes, a.ndim, "transpose")
    if list(order) == list(range(a.ndim)):
        return a.copy()
    return ops.transpose(a, axes=order)


def swapaxes(a: Any, axis1: int, axis2: int) -> ndarray:
    a = arrays.as_array(a, "swapaxes")
    first, second = (as_axis(axis, a.ndim, "swapaxes") for axis in (axis1, axis2))
    return transpose(a, [{first: second, second: first}.get(i, i) for i in range(a.ndim)])


def moveaxis(a: Any, source: Axes, destination: Axes) -> ndarray:
    a = arrays.as_array(a, "moveaxis")
    moved, places = (as_axes(as_sequence(x), a.ndim, "moveaxis") for x in (source, destination))
    if len(moved) != len(places):
        raise error.ValueError(f"moveaxis: cannot move axes {source} to {destination}")
    arriving = dict(zip(places, moved, strict=True))
    staying = (axis for axis in range(a.ndim) if axis not in moved)
    return transpose(a, [arriving[i] if i in arriving else next(staying) for i in range(a.ndim)])


def broadcast_to(array: Any, shape: Any) -> ndarray:
    array = arrays.as_array(array, "broadcast_to")
    return ops.broadcast_to(array, shape=as_shape(shape, "broadcast_to"))
