"""Functions that call a Python function on parts of an array."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from mlarr import error
from mlarr._core import arrays
from mlarr._core.arguments import as_axis, as_sequence
from mlarr.numpy._joining import stack
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._shapes import expand_dims, moveaxis

__all__ = ["apply_along_axis", "apply_over_axes"]


def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: Any, *args: Any, **kwargs: Any
) -> ndarray:
    """Call `func1d` on each line along `axis`. The axes of its results take that axis's place.

    It is a Python loop, which `jit` unrolls.
    """
    op = "apply_along_axis"
    a = arrays.as_array(arr, op)
    axis = as_axis(axis, a.ndim, op)
    moved = moveaxis(a, axis, -1)
    others = moved.shape[:-1]
    if math.prod(others) == 0:
        raise error.ValueError(f"{op}: shape {a.shape} has no line along axis {axis}")
    lines = arrays.reshaped(moved, (math.prod(others), a.shape[axis]))
    results = stack([func1d(line, *args, **kwargs) for line in lines])
    added = results.ndim - 1
    joined = arrays.reshaped(results, others + results.shape[1:])
    return moveaxis(joined, range(-added, 0), range(axis, axis + added))


def apply_over_axes(func: Callable[[ndarray, int], Any], a: Any, axes: Any) -> ndarray:
    """Call `func(array, axis)` for each axis in turn. One that it drops comes back with size 1."""
    op = "apply_over_axes"
    result = arrays.as_array(a, op)
    rank = result.ndim
    for given in as_sequence(axes):
        axis = as_axis(given, rank, op)
        result = arrays.as_array(func(result, axis), op)
        if result.ndim not in (rank, rank - 1):
            raise error.ValueError(f"{op}: func turned {rank} axes into shape {result.shape}")
        result = result if result.ndim == rank else expand_dims(result, axis)
    return result
