"""Functions that join arrays."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from mlarr import error
from mlarr._core import arrays
from mlarr._core.arguments import as_axis
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._shapes import expand_dims, ravel

__all__ = ["concatenate", "stack"]


def _parts(sequence: Iterable[Any], op: str) -> list[ndarray]:
    if not isinstance(sequence, Iterable):
        raise error.TypeError(f"{op}: expected a sequence of arrays, got {sequence!r}")
    parts = [arrays.as_array(part, op) for part in sequence]
    if not parts:
        raise error.ValueError(f"{op}: needs at least one array")
    return parts


def concatenate(seq: Iterable[Any], axis: int | None = 0, out: ndarray | None = None) -> ndarray:
    """Join arrays along an axis that they have. With None they are flattened first."""
    parts = _parts(seq, "concatenate")
    if axis is None:
        parts, axis = [*map(ravel, parts)], 0
    result = arrays.concatenate(parts, as_axis(axis, parts[0].ndim, "concatenate"))
    return arrays.store(result, out, "concatenate")


def stack(seq: Iterable[Any], axis: int = 0, out: ndarray | None = None) -> ndarray:
    """Join arrays of one shape along a new axis."""
    parts = _parts(seq, "stack")
    for part in parts:
        if part.shape != parts[0].shape:
            raise error.ValueError(
                f"stack: shapes must match, got {parts[0].shape} and {part.shape}"
            )
    axis = as_axis(axis, parts[0].ndim + 1, "stack")
    result = arrays.concatenate([expand_dims(part, axis) for part in parts], axis)
    return arrays.store(result, out, "stack")
