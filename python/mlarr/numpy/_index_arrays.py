"""Functions that make arrays to index with."""

from __future__ import annotations

import math
from typing import Any

from mlarr import error
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import as_int, as_shape, as_size, check_choice
from mlarr._graph.size import same_size, size_max, size_min
from mlarr.device import Device, placed
from mlarr.numpy._axes import (
    as_offset,
    lying_along,
    made_from,
    positions_along,
    require_between,
    select_along,
)
from mlarr.numpy._creation import positions
from mlarr.numpy._diagonals import main_diagonal_size
from mlarr.numpy._gathering import coordinates_of, flatnonzero
from mlarr.numpy._ndarray import ndarray

__all__ = [
    "diag_indices",
    "diag_indices_from",
    "ix_",
    "tril_indices",
    "tril_indices_from",
    "triu_indices",
    "triu_indices_from",
    "unravel_index",
]

type Indices = tuple[ndarray, ...]


def diag_indices(n: int, ndim: int = 2) -> Indices:
    """The main diagonal of an array with `ndim` axes of size `n`."""
    (size,) = as_shape((n,), "diag_indices")
    return tuple(positions(size) for _ in range(as_int(ndim, "diag_indices", "ndim")))


def diag_indices_from(arr: Any) -> Indices:
    """The main diagonal of `arr`, whose axes have one size."""
    arr = arrays.as_array(arr, "diag_indices_from")
    indices = diag_indices(main_diagonal_size(arr, "diag_indices_from"), arr.ndim)
    return tuple(made_from(index, arr) for index in indices)


def _count_up_to_diagonal(rows: Any, columns: Any, k: Any) -> Any:
    def doubled_triangle(side: Any) -> Any:
        return size_max(side, 0) * (size_max(side, 0) + 1)

    corners = ((1, rows + k), (-1, k), (-1, rows + k - columns), (1, k - columns))
    return sum(sign * doubled_triangle(side) for sign, side in corners) // 2


def _triangle_indices(n: Any, k: Any, m: Any, op: str, *, upper: bool) -> Indices:
    height, width = (size_max(as_size(size, op), 0) for size in (n, n if m is None else m))
    # The upper triangle is what a lower one leaves.
    k = size_max(size_min(as_offset(k, op, "k") - upper, width), -height)
    count = _count_up_to_diagonal(height, width, k)
    lengths = ops.minimum(ops.maximum(positions_along(0, height, 1, k + 1), 0), width)
    if upper:
        count, lengths = height * width - count, width - lengths

    ends, numbers = ops.cumsum(lengths, axis=0, reverse=False), positions(count)
    rows = ops.searchsorted(ends, numbers, right=True)
    # For each row, the number that an element in column 0 would have.
    origins = ends - (width if upper else lengths)
    return rows, numbers - select_along(origins, 0, rows)


def tril_indices(n: int, k: int = 0, m: int | None = None) -> Indices:
    """The rows and columns of an `n` by `m` matrix on and below diagonal `k`."""
    return _triangle_indices(n, k, m, "tril_indices", upper=False)


def triu_indices(
    n: int,
    k: int = 0,
    m: int | None = None,
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> Indices:
    """The rows and columns of an `n` by `m` matrix on and above diagonal `k`."""
    indices = _triangle_indices(n, k, m, "triu_indices", upper=True)
    return tuple(placed(each, "triu_indices", device, ctx) for each in indices)


def _triangle_indices_from(arr: Any, k: int, op: str, *, upper: bool) -> Indices:
    shape = arrays.as_array(arr, op).shape
    if len(shape) != 2:
        raise error.ValueError(f"{op}: needs a matrix, got shape {shape}")
    return _triangle_indices(shape[0], k, shape[1], op, upper=upper)


def tril_indices_from(arr: Any, k: int = 0) -> Indices:
    """`tril_indices` for the shape of a matrix."""
    return _triangle_indices_from(arr, k, "tril_indices_from", upper=False)


def triu_indices_from(arr: Any, k: int = 0) -> Indices:
    """`triu_indices` for the shape of a matrix."""
    return _triangle_indices_from(arr, k, "triu_indices_from", upper=True)


def unravel_index(indices: Any, shape: Any, order: str = "C") -> Indices:
    """Positions in a flattened array as one coordinate for each axis, in the same dtype."""
    op = "unravel_index"
    check_choice(order, ("C", "F"), op, "order")
    indices, sizes = arrays.as_array(indices, op), as_shape(shape, op)
    flat = indices.astype(dtypes.INT64)
    require_between(flat, 0, math.prod(sizes), error.ValueError, op, f"an index into {sizes}")
    step = 1 if order == "C" else -1
    coordinates = coordinates_of(flat, sizes[::step])[: len(sizes)][::step]
    return tuple(arrays.converted(each, indices.dtype) for each in coordinates)


def ix_(*args: Any) -> Indices:
    """Vectors of positions, or masks, shaped to select their cross product."""
    grid = []
    for axis, given in enumerate(args):
        index = arrays.as_array(given, "ix_")
        if index.ndim != 1:
            raise error.ValueError(f"ix_: needs vectors, got shape {index.shape}")
        if index.dtype == dtypes.BOOL or same_size(index.size, 0):
            index = flatnonzero(index)
        grid.append(arrays.reshaped(index, lying_along(axis, index.size, len(args))))
    return tuple(grid)
