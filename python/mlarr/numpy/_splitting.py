"""Functions that cut an array into a list of copies of its parts."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from mlarr import error
from mlarr._core import arrays
from mlarr._core.arguments import as_axis, as_int, as_sequence
from mlarr._graph.size import size_min
from mlarr.numpy._axes import slice_along
from mlarr.numpy._index_plan import slice_window
from mlarr.numpy._ndarray import ndarray

__all__ = ["array_split", "dsplit", "hsplit", "split", "vsplit"]


def split_along(ary: Any, where: Any, axis: int, op: str, *, equally: bool = True) -> list[ndarray]:
    a = arrays.as_array(ary, op)
    axis = as_axis(axis, a.ndim, op)
    extent = a.shape[axis]
    if isinstance(where, Iterable) and getattr(where, "ndim", 1) != 0:
        bounds = pairwise([None, *as_sequence(where), None])
        return [slice_along(a, axis, *slice_window(slice(*each), extent, op)) for each in bounds]

    count = as_int(where, op, "the number of sections")
    if count <= 0:
        raise error.ValueError(f"{op}: the number of sections must be positive, got {count}")
    size, longer = extent // count, extent % count
    if equally and longer != 0:
        raise error.ValueError(
            f"{op}: axis {axis} of shape {a.shape} does not divide into {count} equal sections"
        )
    starts = [i * size + (0 if equally else size_min(i, longer)) for i in range(count + 1)]
    return [slice_along(a, axis, start, end - start) for start, end in pairwise(starts)]


def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[ndarray]:
    """Cut at the given positions, or into that many equal sections."""
    return split_along(ary, indices_or_sections, axis, "split")


def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[ndarray]:
    """Like `split`, but the first sections may be longer by one."""
    return split_along(ary, indices_or_sections, axis, "array_split", equally=False)


def vsplit(ary: Any, indices_or_sections: Any) -> list[ndarray]:
    """`split` along the first of two or more axes."""
    a = arrays.as_array(ary, "vsplit")
    if a.ndim < 2:
        raise error.ValueError(f"vsplit: needs two axes or more, got shape {a.shape}")
    return split_along(a, indices_or_sections, 0, "vsplit")


def hsplit(ary: Any, indices_or_sections: Any) -> list[ndarray]:
    """`split` along the second axis, or along the only one."""
    a = arrays.as_array(ary, "hsplit")
    return split_along(a, indices_or_sections, int(a.ndim > 1), "hsplit")


def dsplit(ary: Any, indices_or_sections: Any) -> list[ndarray]:
    """`split` along the third axis."""
    return split_along(ary, indices_or_sections, 2, "dsplit")
