"""Diagonals and triangles."""

from __future__ import annotations

from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr._core import arrays, ops
from mlarr._core.arguments import as_axes
from mlarr._graph.size import same_size, size_max, size_min
from mlarr.numpy._axes import (
    ZERO,
    apply_as,
    as_offset,
    lying_along,
    parsed_as,
    positions_along,
    select_along,
)
from mlarr.numpy._creation import positions
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._shapes import moveaxis, ravel

__all__ = ["diag", "diagflat", "diagonal", "fill_diagonal", "trace", "tril", "triu"]


def _diagonal(a: Any, offset: int, axis1: int, axis2: int, op: str) -> ndarray:
    a, offset = arrays.as_array(a, op), as_offset(offset, op, "the offset")
    if a.ndim < 2:
        raise error.ValueError(f"{op}: needs two axes or more, got shape {a.shape}")
    first, last = as_axes((axis1, axis2), a.ndim, op)
    if first > last:
        first, last, offset = last, first, -offset
    starts = (size_max(-offset, 0), size_max(offset, 0))
    count = size_max(size_min(a.shape[first] - starts[0], a.shape[last] - starts[1]), 0)

    # One gather covers both axes and those between them, so nothing large is transposed.
    rank = last - first
    rows, columns = (positions_along(rank - 1, count, rank, start) for start in starts)
    between = [positions_along(i, size, rank) for i, size in enumerate(a.shape[first + 1 : last])]
    return moveaxis(select_along(a, first, rows, *between, columns), last - 1, -1)


def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> ndarray:
    """The elements at (i, i + offset) of two axes, which give way to a last axis."""
    return _diagonal(a, offset, axis1, axis2, "diagonal")


def trace(
    a: Any,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    out: ndarray | None = None,
    *,
    dtype: Any = None,
) -> ndarray:
    """The sum along `diagonal`."""
    total = np.sum(_diagonal(a, offset, axis1, axis2, "trace"), axis=-1, dtype=dtype)
    return arrays.store(total, out, "trace")


def _compare_with_diagonal(compare: Any, rows: Any, columns: Any, k: Any) -> ndarray:
    """A matrix of `compare(column, row + k)`."""
    return compare(positions(columns), positions_along(0, rows, 2, k))


def _diagonal_matrix(vector: ndarray, k: Any) -> ndarray:
    size = vector.size + abs(k)
    if not same_size(k, 0):
        vector = arrays.concatenate([vector, arrays.filled((abs(k),), 0, vector.dtype)], 0)
    # Above the main diagonal an element's position is its row, and below it its column.
    spread = arrays.reshaped(vector, lying_along(int(k < 0), size, 2))
    return ops.where(_compare_with_diagonal(ops.equal, size, size, k), spread, ZERO)


def diag(v: Any, k: int = 0) -> ndarray:
    """Diagonal `k` of a matrix; or, from a vector, a matrix with it on that diagonal."""
    v = arrays.as_array(v, "diag")
    if v.ndim not in (1, 2):
        raise error.ValueError(f"diag: needs a vector or a matrix, got shape {v.shape}")
    if v.ndim == 2:
        return _diagonal(v, k, 0, 1, "diag")
    return _diagonal_matrix(v, as_offset(k, "diag", "k"))


def diagflat(v: Any, k: int = 0) -> ndarray:
    """A matrix with the elements of `v` on diagonal `k`."""
    return _diagonal_matrix(ravel(arrays.as_array(v, "diagflat")), as_offset(k, "diagflat", "k"))


def _triangle(compare: Any, m: Any, k: int, op: str) -> ndarray:
    m = arrays.as_array(m, op)
    if m.ndim == 0:
        raise error.ValueError(f"{op}: needs one axis or more, got shape ()")
    rows = m.shape[-2 if m.ndim > 1 else -1]
    kept = _compare_with_diagonal(compare, rows, m.shape[-1], as_offset(k, op, "k"))
    return ops.where(kept, m, ZERO)


def tril(m: Any, k: int = 0) -> ndarray:
    """`m` with zeros above diagonal `k` of its last two axes."""
    return _triangle(ops.less_equal, m, k, "tril")


def triu(m: Any, k: int = 0) -> ndarray:
    """`m` with zeros below diagonal `k` of its last two axes."""
    return _triangle(ops.greater_equal, m, k, "triu")


def main_diagonal_size(a: ndarray, op: str) -> Any:
    """The size that all axes of `a` must share."""
    if a.ndim < 2 or any(size != a.shape[0] for size in a.shape):
        raise error.ValueError(f"{op}: needs two or more axes of one size, got shape {a.shape}")
    return a.shape[0]


def fill_diagonal(a: ndarray, val: Any, wrap: bool = False) -> None:
    """Write `val`, repeated as needed, to the main diagonal of `a`.

    With `wrap`, the diagonal of a tall matrix starts again after a gap of one row.
    """
    op = "fill_diagonal"
    if not isinstance(a, ndarray):
        raise error.TypeError(f"{op}: can only write to an mlarr array, got {type(a).__name__}")
    values = ravel(arrays.as_array(parsed_as(val, a.dtype, op), op))
    arrays.check_writable(a, op, values)
    if a.ndim == 2 and wrap:
        columns = a.shape[1]
        steps = positions((a.size + columns) // (columns + 1))
        key: tuple[ndarray, ...] = (steps + steps // columns, steps % columns)
    else:
        steps = positions(size_min(*a.shape) if a.ndim == 2 else main_diagonal_size(a, op))
        key = (steps,) * a.ndim
    a[key] = apply_as(op, ops.gather, values, steps, axis=0, mode="wrap")
