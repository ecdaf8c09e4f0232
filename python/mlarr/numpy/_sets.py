"""Distinct elements, and arrays as sets."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from mlarr._core import arrays, dtypes, ops
from mlarr.numpy._axes import as_arrays, positions_along, select_along, slice_along
from mlarr.numpy._creation import positions
from mlarr.numpy._gathering import flatnonzero
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._reductions import along_axis
from mlarr.numpy._shapes import moveaxis, ravel
from mlarr.numpy._sorting import comparable, sorted_along

__all__ = [
    "in1d",
    "intersect1d",
    "isin",
    "setdiff1d",
    "setxor1d",
    "union1d",
    "unique",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
]


class UniqueAll(NamedTuple):
    values: ndarray
    indices: ndarray
    inverse_indices: ndarray
    counts: ndarray


class UniqueCounts(NamedTuple):
    values: ndarray
    counts: ndarray


class UniqueInverse(NamedTuple):
    values: ndarray
    inverse_indices: ndarray


def _slice_keys(a: ndarray, axis: int) -> ndarray:
    """A vector that orders the slices along `axis` as words are ordered.

    Each round joins the ranks of two neighbouring letters into one, which halves the words.
    """
    if a.ndim == 1:
        return a
    moved, count = moveaxis(a, axis, -1), a.shape[axis]
    letters = arrays.reshaped(moved, (math.prod(moved.shape[:-1]), count))
    if letters.shape[0] == 0:
        return arrays.filled((count,), 0, dtypes.INT64)
    while letters.shape[0] > 1:
        ranks = ops.searchsorted(sorted_along(letters, 1), letters, right=False)
        firsts = positions_along(0, (letters.shape[0] + 1) // 2, 1, step=2)
        letters = select_along(ranks, 0, firsts) * count + select_along(ranks, 0, firsts + 1)
    return arrays.reshaped(letters, (count,))


def _starts_run(ordered: ndarray) -> ndarray:
    """Whether each element of a sorted vector differs from the one before it."""
    places = positions(ordered.size)
    previous = select_along(ordered, 0, places - 1)
    # Only NaN follows a NaN, and they count as equal.
    return ((ordered != previous) & (previous == previous)) | (places == 0)


def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
) -> Any:
    """The distinct elements, or slices along `axis`, in sorted order. NaNs count as equal.

    The flags add, in a tuple: where each first occurs; for each element of `ar`, which of them it
    is; and how often each occurs.
    """
    a, along = along_axis(arrays.as_array(ar, "unique"), axis, "unique")
    keys = _slice_keys(a, along)
    order = ops.argsort(keys, axis=0, descending=False)
    is_start = _starts_run(select_along(keys, 0, order))
    starts = flatnonzero(is_start)
    firsts = select_along(order, 0, starts)

    results = [select_along(a, along, firsts)]
    if return_index:
        results.append(firsts)
    if return_inverse:
        runs = ops.cumsum(arrays.converted(is_start, dtypes.INT64), axis=0, reverse=False) - 1
        results.append(ops.scatter(runs, runs, order, axis=0, mode="clip", accumulate=False))
    if return_counts:
        bounds = arrays.concatenate([starts, arrays.filled((1,), keys.size, dtypes.INT64)], 0)
        results.append(slice_along(bounds, 0, 1, starts.size) - starts)
    return results[0] if len(results) == 1 else tuple(results)


def unique_all(x: Any) -> UniqueAll:
    """`unique` with all its results, by name."""
    return UniqueAll(*unique(x, True, True, True))


def unique_counts(x: Any) -> UniqueCounts:
    """The distinct elements, and how often each occurs."""
    return UniqueCounts(*unique(x, return_counts=True))


def unique_inverse(x: Any) -> UniqueInverse:
    """The distinct elements, and the indices that rebuild the flattened `x` from them."""
    return UniqueInverse(*unique(x, return_inverse=True))


def unique_values(x: Any) -> ndarray:
    """The distinct elements, sorted."""
    return unique(x)


def _is_member(elements: ndarray, members: ndarray, op: str) -> ndarray:
    """For each of the flattened `elements`. As with `==`, NaN matches nothing."""
    elements, members = map(ravel, comparable(elements, members, op))
    ordered = sorted_along(members, 0)
    before, through = (ops.searchsorted(ordered, elements, right=side) for side in (False, True))
    return (before != through) & (elements == elements)


def isin(
    element: Any, test_elements: Any, assume_unique: bool = False, invert: bool = False
) -> ndarray:
    """Whether each element is among `test_elements`, or with `invert` is not.

    The result is right for repeated elements whatever `assume_unique` says.
    """
    element, test_elements = as_arrays((element, test_elements), "isin")
    found = arrays.reshaped(_is_member(element, test_elements, "isin"), element.shape)
    return ~found if invert else found


def in1d(ar1: Any, ar2: Any, assume_unique: bool = False, invert: bool = False) -> ndarray:
    """`isin`, flattened."""
    return ravel(isin(ar1, ar2, assume_unique, invert))


def _as_sets(ar1: Any, ar2: Any, assume_unique: bool, op: str) -> list[ndarray]:
    return [ravel(each) if assume_unique else unique(each) for each in as_arrays((ar1, ar2), op)]


def _without(first: ndarray, second: ndarray, op: str) -> ndarray:
    return select_along(first, 0, flatnonzero(~_is_member(first, second, op)))


def union1d(ar1: Any, ar2: Any) -> ndarray:
    """The sorted elements that are in either array."""
    return unique(arrays.concatenate(_as_sets(ar1, ar2, True, "union1d"), 0))


def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> ndarray:
    """The sorted elements of `ar1` that `ar2` lacks. With `assume_unique` they are not sorted."""
    first, second = _as_sets(ar1, ar2, True, "setdiff1d")
    return _without(first if assume_unique else unique(first), second, "setdiff1d")


def setxor1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> ndarray:
    """The sorted elements that are in just one of the arrays."""
    first, second = _as_sets(ar1, ar2, assume_unique, "setxor1d")
    parts = [_without(first, second, "setxor1d"), _without(second, first, "setxor1d")]
    return sorted_along(arrays.concatenate(parts, 0), 0)


def intersect1d(
    ar1: Any, ar2: Any, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    """The sorted elements that are in both arrays, and on request where each first occurs."""
    first, second = _as_sets(ar1, ar2, True, "intersect1d")
    shared = select_along(first, 0, flatnonzero(_is_member(first, second, "intersect1d")))
    shared = sorted_along(shared, 0) if assume_unique else unique(shared)
    values = arrays.converted(shared, dtypes.promote(first.dtype, second.dtype))
    if not return_indices:
        return values
    return values, _first_places(shared, first), _first_places(shared, second)


def _first_places(wanted: ndarray, vector: ndarray) -> ndarray:
    wanted, vector = comparable(wanted, vector, "intersect1d")
    order = ops.argsort(vector, axis=0, descending=False)
    ranks = ops.searchsorted(select_along(vector, 0, order), wanted, right=False)
    return select_along(order, 0, ranks)
