"""Functions that add elements to an axis or take some out."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from mlarr import error
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import as_size, check_choice
from mlarr._graph.size import is_one, size_max
from mlarr.numpy._axes import (
    may_equal,
    may_match,
    parsed_as,
    positions_along,
    require_between,
    select_along,
    slice_along,
    with_size,
)
from mlarr.numpy._creation import positions
from mlarr.numpy._gathering import flatnonzero
from mlarr.numpy._index_plan import slice_window
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._rearranging import flip
from mlarr.numpy._reductions import along_axis
from mlarr.numpy._shapes import moveaxis, ravel, with_rank

__all__ = ["delete", "insert", "trim_zeros"]


def _spliced(a: ndarray, axis: int, start: Any, end: Any, *middle: ndarray) -> ndarray:
    """`a` with `middle` in place of the positions from `start` up to `end`."""
    head, tail = slice_along(a, axis, 0, start), slice_along(a, axis, end, a.shape[axis] - end)
    return arrays.concatenate([head, *middle, tail], axis)


def _position(index: Any, size: Any, limit: Any, op: str) -> Any:
    """An integer from `-size` up to `limit`, counted from the front."""
    index = as_size(index, op, "an index")
    if not -size <= index < limit:
        raise error.IndexError(f"{op}: index {index} is out of bounds for size {size}")
    return index + size if index < 0 else index


def _positions(indices: ndarray, size: Any, limit: Any, op: str) -> ndarray:
    indices = arrays.converted(ravel(indices), dtypes.INT64)
    require_between(indices, -size, limit, error.IndexError, op, "an index")
    return ops.where(indices < 0, indices + size, indices)


def delete(arr: Any, obj: Any, axis: int | None = None) -> ndarray:
    """`arr` without the positions that an integer, a slice, an array or a mask names."""
    a, axis = along_axis(arrays.as_array(arr, "delete"), axis, "delete")
    size = a.shape[axis]
    if isinstance(obj, slice):
        return _without_slice(a, axis, *slice_window(obj, size, "delete"))
    if not isinstance(obj, Iterable):
        position = _position(obj, size, size, "delete")
        return _spliced(a, axis, position, position + 1)

    indices = arrays.as_array(obj, "delete")
    if indices.dtype != dtypes.BOOL:
        everything = arrays.filled((size,), True, dtypes.BOOL)
        dropped = _positions(indices, size, size, "delete")
        kept = ops.scatter(everything, False, dropped, axis=0, mode="clip", accumulate=False)
    elif may_match(indices.shape, (size,)):
        kept = ~arrays.reshaped(indices, (size,))
    else:
        raise error.ValueError(f"delete: a mask must have shape ({size},), got {indices.shape}")
    return select_along(a, axis, flatnonzero(kept))


def _without_slice(a: ndarray, axis: int, first: Any, count: Any, step: int) -> ndarray:
    if step < 0:
        first, step = size_max(first + size_max(count - 1, 0) * step, 0), -step
    if step == 1:
        return _spliced(a, axis, first, first + count)
    # After the first gap, one more is skipped for every step - 1 elements.
    kept = positions(a.shape[axis] - count)
    gaps = ops.minimum(ops.maximum((kept - first) // (step - 1) + 1, 0), count)
    return select_along(a, axis, kept + gaps)


def insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> ndarray:
    """`arr` with `values` in front of the positions that `obj` names.

    One position takes any number of values; several take one each.
    """
    a, axis = along_axis(arrays.as_array(arr, "insert"), axis, "insert")
    size = a.shape[axis]
    given = arrays.as_array(parsed_as(values, a.dtype, "insert"), "insert")
    new = with_rank(arrays.converted(given, a.dtype), a.ndim)
    places, is_scalar = _insertion_places(obj, size)
    if is_scalar:
        new = moveaxis(new, 0, axis)

    is_array = isinstance(places, ndarray)
    count = places.size if is_array and not is_one(places.size) else new.shape[axis]
    shape = with_size(a.shape, axis, count)
    if new.ndim > a.ndim or not all(
        is_one(have) or may_equal(have, need) for have, need in zip(new.shape, shape, strict=True)
    ):
        raise error.ValueError(f"insert: values of shape {given.shape} do not fill shape {shape}")
    new = ops.broadcast_to(new, shape=shape)
    if not is_array:
        return _spliced(a, axis, places, places, new)

    places = ops.broadcast_to(places, shape=(count,))
    order = ops.argsort(places, axis=0, descending=False)
    targets, slots = select_along(places, 0, order) + positions(count), positions(size + count)
    old = slots - ops.searchsorted(targets, slots, right=False)
    sources = ops.scatter(old, order + size, targets, axis=0, mode="clip", accumulate=False)
    return select_along(arrays.concatenate([a, new], axis), axis, sources)


def _insertion_places(obj: Any, size: Any) -> tuple[Any, bool]:
    """A position or a vector of them, and whether `obj` has no axis."""
    if isinstance(obj, slice):
        first, count, step = slice_window(obj, size, "insert")
        return first if count == 1 else positions_along(0, count, 1, first, step), False
    if not isinstance(obj, Iterable):
        return _position(obj, size, size + 1, "insert"), True
    indices = arrays.as_array(obj, "insert")
    if indices.ndim > 1:
        raise error.ValueError(f"insert: needs a vector of positions, got shape {indices.shape}")
    found = flatnonzero(indices) if indices.dtype == dtypes.BOOL else indices
    return _positions(found, size, size + 1, "insert"), indices.ndim == 0


def trim_zeros(filt: Any, trim: str = "fb") -> ndarray:
    """A vector without the zeros at its front ("f"), its back ("b") or both."""
    sides = str(trim).lower()
    check_choice(sides, ("f", "b", "fb", "bf"), "trim_zeros", "trim")
    a = arrays.as_array(filt, "trim_zeros")
    if a.ndim != 1:
        raise error.ValueError(f"trim_zeros: needs a vector, got shape {a.shape}")

    def leading_zeros(vector: ndarray) -> Any:
        flags = [arrays.converted(vector, dtypes.BOOL), arrays.filled((1,), True, dtypes.BOOL)]
        return arrays.size_from(ops.argmax(arrays.concatenate(flags, 0), axis=0))

    start = leading_zeros(a) if "f" in sides else 0
    end = a.size - (leading_zeros(flip(a)) if "b" in sides else 0)
    return slice_along(a, 0, start, size_max(end - start, 0))
