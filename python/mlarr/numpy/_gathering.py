"""Functions that find positions, and that read elements by position."""

from __future__ import annotations

from typing import Any

from mlarr import error
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import check_choice
from mlarr.numpy._creation import positions
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._reductions import along_axis
from mlarr.numpy._shapes import ravel

__all__ = ["argsort", "flatnonzero", "nonzero", "sort", "take", "take_along_axis"]


def take(
    a: Any, indices: Any, axis: int | None = None, mode: str = "raise", out: ndarray | None = None
) -> ndarray:
    """Elements along an axis. An index out of range raises, or is clipped or wrapped."""
    check_choice(mode, ("raise", "clip", "wrap"), "take", "mode")
    a, along = along_axis(arrays.as_array(a, "take"), axis, "take")
    result = ops.gather(a, arrays.as_array(indices, "take"), axis=along, mode=mode)
    return arrays.store(result, out, "take")


def grid_around(a: ndarray, indices: ndarray, axis: int) -> list[ndarray]:
    """An index for each axis of `a`: `indices` on `axis`, and every position on the others."""

    def every(other: int) -> ndarray:
        shape = [size if each == other else 1 for each, size in enumerate(a.shape)]
        return ops.iota(shape=shape, axis=other, dtype=dtypes.INT64)

    return [indices if each == axis else every(each) for each in range(a.ndim)]


def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> ndarray:
    """Elements of each line along `axis`, at the positions in the matching line of `indices`."""
    arr, along = along_axis(arrays.as_array(arr, "take_along_axis"), axis, "take_along_axis")
    indices = arrays.as_array(indices, "take_along_axis")
    if indices.ndim != arr.ndim:
        raise error.ValueError(
            f"take_along_axis: ranks must match, got shapes {arr.shape} and {indices.shape}"
        )
    return ops.gather(arr, *grid_around(arr, indices, along), axis=0, mode="raise")


def argsort(a: Any, axis: int | None = -1, descending: bool = False) -> ndarray:
    """The positions that sort `a`. Equal elements keep their order, and NaN is the largest."""
    a, along = along_axis(arrays.as_array(a, "argsort"), axis, "argsort")
    return ops.argsort(a, axis=along, descending=descending)


def sort(a: Any, axis: int | None = -1, descending: bool = False) -> ndarray:
    a, along = along_axis(arrays.as_array(a, "sort"), axis, "sort")
    order = ops.argsort(a, axis=along, descending=descending)
    return ops.gather(a, *grid_around(a, order, along), axis=0, mode="clip")


def flatnonzero(a: Any) -> ndarray:
    """The positions of the nonzero elements in the flattened array."""
    is_set = arrays.converted(ravel(a), dtypes.BOOL)
    ones = arrays.converted(is_set, dtypes.INT64)
    count = arrays.size_from(ops.sum(ones, axes=(0,), keepdims=False))
    # Slot 0 takes the positions of the zeros, and is dropped.
    slots = ops.where(is_set, ops.cumsum(ones, axis=0, reverse=False), 0)
    empty = arrays.filled((count + 1,), 0, dtypes.INT64)
    found = ops.scatter(empty, positions(is_set.size), slots, axis=0, mode="clip", accumulate=False)
    return ops.slice(found, offsets=(1,), sizes=(count,), strides=(1,))


def nonzero(a: Any) -> tuple[ndarray, ...]:
    """For each axis, the positions of the nonzero elements."""
    a = arrays.as_array(a, "nonzero")
    rest, coordinates = flatnonzero(a), []
    for size in a.shape[:0:-1]:
        rest, coordinate = divmod(rest, size)
        coordinates.append(coordinate)
    return (rest, *coordinates[::-1])
