"""Functions that join arrays."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from mlarr import error
from mlarr._core import arrays
from mlarr._core.arguments import as_axis
from mlarr.numpy._axes import as_arrays, may_match, with_size
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._shapes import expand_dims, ravel, with_depth, with_rank

__all__ = [
    "append",
    "column_stack",
    "concat",
    "concatenate",
    "dstack",
    "hstack",
    "row_stack",
    "stack",
    "vstack",
]


def _parts(sequence: Iterable[Any], op: str) -> list[ndarray]:
    if not isinstance(sequence, Iterable):
        raise error.TypeError(f"{op}: expected a sequence of arrays, got {sequence!r}")
    parts = as_arrays(sequence, op)
    if not parts:
        raise error.ValueError(f"{op}: needs at least one array")
    return parts


def _joined(parts: list[ndarray], axis: int | None, op: str, out: ndarray | None = None) -> ndarray:
    if axis is None:
        parts, axis = [*map(ravel, parts)], 0
    first = parts[0].shape
    axis = as_axis(axis, len(first), op)
    across = with_size(first, axis)
    for part in parts[1:]:
        if part.ndim != len(first) or not may_match(with_size(part.shape, axis), across):
            raise error.ValueError(
                f"{op}: shapes must match except on axis {axis}, got {first} and {part.shape}"
            )
    return arrays.store(arrays.concatenate(parts, axis), out, op)


def concatenate(seq: Iterable[Any], axis: int | None = 0, out: ndarray | None = None) -> ndarray:
    """Join arrays along an axis that they have. With None they are flattened first."""
    return _joined(_parts(seq, "concatenate"), axis, "concatenate", out)


concat = concatenate


def append(arr: Any, values: Any, axis: int | None = None) -> ndarray:
    """`arr` followed by `values`. By default both are flattened."""
    return _joined(_parts((arr, values), "append"), axis, "append")


def stack(arrays: Iterable[Any], axis: int = 0, out: ndarray | None = None) -> ndarray:
    """Join arrays of one shape along a new axis."""
    parts = _parts(arrays, "stack")
    for part in parts:
        if not may_match(part.shape, parts[0].shape):
            raise error.ValueError(
                f"stack: shapes must match, got {parts[0].shape} and {part.shape}"
            )
    axis = as_axis(axis, parts[0].ndim + 1, "stack")
    return _joined([expand_dims(part, axis) for part in parts], axis, "stack", out)


def vstack(arrays: Iterable[Any], out: ndarray | None = None) -> ndarray:
    """Join arrays along the first axis. A vector counts as a row."""
    return _joined([with_rank(part, 2) for part in _parts(arrays, "vstack")], 0, "vstack", out)


row_stack = vstack


def hstack(arrays: Iterable[Any]) -> ndarray:
    """Join arrays along the second axis, or vectors end to end."""
    parts = [with_rank(part, 1) for part in _parts(arrays, "hstack")]
    return _joined(parts, int(parts[0].ndim > 1), "hstack")


def dstack(arrays: Iterable[Any]) -> ndarray:
    """Join arrays along the third axis, shaped as by `atleast_3d`."""
    return _joined([*map(with_depth, _parts(arrays, "dstack"))], 2, "dstack")


def column_stack(tup: Iterable[Any]) -> ndarray:
    """Join arrays along the second axis. A vector counts as a column."""
    parts = _parts(tup, "column_stack")
    columns = [part if part.ndim > 1 else expand_dims(ravel(part), 1) for part in parts]
    return _joined(columns, 1, "column_stack")
