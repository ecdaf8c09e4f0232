"""Functions that find positions, and that read elements by position."""

from __future__ import annotations

from typing import Any

from mlarr import error
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import Shape, check_choice, is_array
from mlarr.numpy._axes import apply_as, as_arrays, grid_around, positions_along, require_between
from mlarr.numpy._joining import stack
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._reductions import along_axis
from mlarr.numpy._shapes import ravel

__all__ = [
    "argwhere",
    "choose",
    "compress",
    "extract",
    "flatnonzero",
    "nonzero",
    "take",
    "take_along_axis",
]

_MODES = ("raise", "clip", "wrap")


def take(
    a: Any, indices: Any, axis: int | None = None, mode: str = "raise", out: ndarray | None = None
) -> ndarray:
    """Elements along an axis. An index out of range raises, or is clipped or wrapped."""
    check_choice(mode, _MODES, "take", "mode")
    a, along = along_axis(arrays.as_array(a, "take"), axis, "take")
    result = apply_as(
        "take", ops.gather, a, arrays.as_array(indices, "take"), axis=along, mode=mode
    )
    return arrays.store(result, out, "take")


def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> ndarray:
    """Elements of each line along `axis`, at the positions in the matching line of `indices`."""
    arr, along = along_axis(arrays.as_array(arr, "take_along_axis"), axis, "take_along_axis")
    indices = arrays.as_array(indices, "take_along_axis")
    if indices.ndim != arr.ndim:
        raise error.ValueError(
            f"take_along_axis: ranks must match, got shapes {arr.shape} and {indices.shape}"
        )
    grid = grid_around(arr.shape, indices, along)
    return apply_as("take_along_axis", ops.gather, arr, *grid, axis=0, mode="raise")


def choose(a: Any, choices: Any, out: ndarray | None = None, mode: str = "raise") -> ndarray:
    """At each position, the element of the choice that `a` names there. All broadcast."""
    check_choice(mode, _MODES, "choose", "mode")
    a = arrays.converted(arrays.as_array(a, "choose"), dtypes.INT64)
    if not is_array(choices):
        parts = as_arrays(choices, "choose")
        shape = arrays.broadcast_shapes([part.shape for part in parts], "choose")
        choices = stack([ops.broadcast_to(part, shape=shape) for part in parts])
    if choices.ndim == 0:
        raise error.TypeError("choose: needs a sequence of choices, got a 0-d array")
    count, *sizes = choices.shape
    arrays.broadcast_shapes([a.shape, tuple(sizes)], "choose")
    if mode == "raise":
        require_between(a, 0, count, error.ValueError, "choose", "a choice")
    grid = [positions_along(axis, size, len(sizes)) for axis, size in enumerate(sizes)]
    result = ops.gather(choices, a, *grid, axis=0, mode="wrap" if mode == "wrap" else "clip")
    return arrays.store(result, out, "choose")


def flatnonzero(a: Any) -> ndarray:
    """The positions of the nonzero elements in the flattened array."""
    flags = arrays.converted(ravel(arrays.as_array(a, "flatnonzero")), dtypes.BOOL)
    count = ops.sum(arrays.converted(flags, dtypes.INT64), axes=(0,), keepdims=False)
    return ops.nonzero(flags, count=(arrays.size_from(count),))


def coordinates_of(flat: ndarray, shape: Shape) -> tuple[ndarray, ...]:
    """Row-major positions as one coordinate for each axis."""
    coordinates = []
    for size in shape[:0:-1]:
        flat, coordinate = divmod(flat, size)
        coordinates.append(coordinate)
    return (flat, *coordinates[::-1])


def nonzero(a: Any) -> tuple[ndarray, ...]:
    """For each axis, the positions of the nonzero elements. A 0-d array counts as a vector."""
    a = arrays.as_array(a, "nonzero")
    return coordinates_of(flatnonzero(a), a.shape)


def argwhere(a: Any) -> ndarray:
    """The coordinates of each nonzero element, as the rows of a matrix."""
    a = arrays.as_array(a, "argwhere")
    found = stack(nonzero(a), axis=1)
    return found if a.ndim else found[:, :0]


def compress(
    condition: Any, a: Any, axis: int | None = None, out: ndarray | None = None
) -> ndarray:
    """The slices along `axis` where the vector `condition` holds. It may be shorter."""
    condition = arrays.as_array(condition, "compress")
    if condition.ndim != 1:
        raise error.ValueError(f"compress: needs a vector condition, got shape {condition.shape}")
    a, axis = along_axis(arrays.as_array(a, "compress"), axis, "compress")
    result = apply_as("compress", ops.gather, a, flatnonzero(condition), axis=axis, mode="raise")
    return arrays.store(result, out, "compress")


def extract(condition: Any, arr: Any) -> ndarray:
    """The elements where `condition` holds, with both arrays flattened."""
    condition, arr = (arrays.as_array(each, "extract") for each in (condition, arr))
    return apply_as("extract", ops.gather, ravel(arr), flatnonzero(condition), axis=0, mode="raise")
