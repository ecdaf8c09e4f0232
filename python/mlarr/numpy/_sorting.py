"""Sorting and searching. Every sort is stable, and NaN is the largest value."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable
from typing import Any

from mlarr import error
from mlarr._core import arrays, dtypes, modes, ops
from mlarr._core.arguments import as_sequence, as_size, check_choice
from mlarr._deferred import limits
from mlarr._jit import trees
from mlarr._jit.traced import Traced
from mlarr.numpy._axes import apply_as, as_arrays, may_match, select_in_lines
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._reductions import along_axis
from mlarr.numpy._shapes import ravel

__all__ = ["argpartition", "argsort", "lexsort", "msort", "partition", "searchsorted", "sort"]

# One stable sort keeps the promises of all of these.
_KINDS = (None, "quicksort", "mergesort", "heapsort", "stable", "introselect")


def _lines(a: Any, axis: int | None, kind: str | None, order: None, op: str) -> tuple[ndarray, int]:
    check_choice(kind, _KINDS, op, "kind")
    if order is not None:
        raise error.NotImplementedError(f"{op}: arrays have no fields, got order={order!r}")
    return along_axis(arrays.as_array(a, op), axis, op)


def _in_order(a: ndarray, axis: int, descending: bool) -> ndarray:
    return select_in_lines(a, axis, ops.argsort(a, axis=axis, descending=descending))


@functools.cache
def _sort_program(dtype: dtypes.DType, rank: int, descending: bool) -> Traced:
    """Sorts axis 1 of any dense array. Seeing both ops, the compiler computes no positions."""
    leaves, structure = trees.flatten(((arrays.filled((2,) * rank, 0, dtype), 1, descending), {}))
    dynamic = {(0, axis): (f"size{axis}", 2) for axis in range(rank)}
    return Traced(_in_order, leaves, structure, dynamic, static_floats=False)


def sorted_along(a: ndarray, axis: int, descending: bool = False) -> ndarray:
    # A trace, and the expression of a huge array, hold both ops as it is.
    holds_both = modes.current.trace is not None or not 0 < a.size < limits.current.huge
    if holds_both or arrays.storage_of(a):
        return _in_order(a, axis, descending)
    outer, inner = math.prod(a.shape[:axis]), math.prod(a.shape[axis + 1 :])
    lines = arrays.reshaped(a, (outer, a.shape[axis], inner)[: 2 if inner == 1 else 3])
    return arrays.reshaped(_sort_program(a.dtype, lines.ndim, descending)([lines]), a.shape)


def argsort(
    a: Any,
    axis: int | None = -1,
    descending: bool = False,
    stable: bool = True,
    *,
    kind: str | None = None,
    order: None = None,
) -> ndarray:
    """The positions that sort `a`. Equal elements keep their order, even if not `stable`."""
    a, axis = _lines(a, axis, kind, order, "argsort")
    return ops.argsort(a, axis=axis, descending=bool(descending))


def sort(
    a: Any,
    axis: int | None = -1,
    descending: bool = False,
    stable: bool = True,
    *,
    kind: str | None = None,
    order: None = None,
) -> ndarray:
    """A sorted copy of `a`. With None for `axis` it is flattened first."""
    return sorted_along(*_lines(a, axis, kind, order, "sort"), bool(descending))


def msort(a: Any) -> ndarray:
    """`a` sorted along its first axis."""
    return sorted_along(*_lines(a, 0, None, None, "msort"))


def _check_kth(kth: Any, a: ndarray, axis: int, op: str) -> None:
    size = a.shape[axis]
    for position in as_sequence(kth):
        if not -size <= as_size(position, op, "kth") < size and size != 0:
            raise error.ValueError(f"{op}: kth {position} is out of bounds for size {size}")


def argpartition(
    a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect", order: None = None
) -> ndarray:
    """The positions that `partition` takes its elements from."""
    a, axis = _lines(a, axis, kind, order, "argpartition")
    _check_kth(kth, a, axis, "argpartition")
    return ops.argsort(a, axis=axis, descending=False)


def partition(
    a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect", order: None = None
) -> ndarray:
    """`a` with no larger element before position `kth`, and no smaller one after it.

    It sorts the whole axis; `npx.topk` finds a few elements faster.
    """
    a, axis = _lines(a, axis, kind, order, "partition")
    _check_kth(kth, a, axis, "partition")
    return sorted_along(a, axis)


def lexsort(keys: Iterable[Any], axis: int = -1) -> ndarray:
    """The positions that sort by the last key, with ties broken by the keys before it."""
    listed = [arrays.as_array(key, "lexsort") for key in as_sequence(keys)]
    if not listed:
        raise error.TypeError("lexsort: needs at least one key")
    shape = listed[0].shape
    lines, along = along_axis(listed[0], axis, "lexsort")
    order = ops.argsort(lines, axis=along, descending=False)
    for key in listed[1:]:
        if not may_match(key.shape, shape):
            raise error.ValueError(f"lexsort: shapes must match, got {shape} and {key.shape}")
        ordered = select_in_lines(arrays.reshaped(key, lines.shape), along, order)
        order = select_in_lines(order, along, ops.argsort(ordered, axis=along, descending=False))
    return arrays.reshaped(order, shape)


def comparable(first: Any, second: Any, op: str) -> list[ndarray]:
    """Two arrays. Integers meet floats in float64, so that large ones stay distinct."""
    pair = as_arrays((first, second), op)
    if dtypes.is_float(pair[0].dtype) == dtypes.is_float(pair[1].dtype):
        return pair
    return [arrays.converted(each, dtypes.FLOAT64) for each in pair]


def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> ndarray:
    """Where each of `v` would go in the sorted vector `a`: before equal elements, or after.

    If `a` is not sorted, `sorter` gives the positions that sort it.
    """
    check_choice(side, ("left", "right"), "searchsorted", "side")
    a, v = comparable(a, v, "searchsorted")
    if a.ndim != 1:
        raise error.ValueError(f"searchsorted: needs a vector to search, got shape {a.shape}")
    if sorter is not None:
        sorter = arrays.as_array(sorter, "searchsorted")
        if not may_match(sorter.shape, a.shape):
            raise error.ValueError(
                f"searchsorted: sorter must have shape {a.shape}, got {sorter.shape}"
            )
        a = apply_as("searchsorted", ops.gather, a, sorter, axis=0, mode="raise")
    return arrays.reshaped(ops.searchsorted(a, ravel(v), right=side == "right"), v.shape)
