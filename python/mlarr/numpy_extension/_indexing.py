"""Ops that read and write by position, and that find positions."""

from __future__ import annotations

from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr._core import arrays, dtypes, modes, ops
from mlarr._core.arguments import as_axis, as_shape, as_size, check_choice
from mlarr._deferred import cells, limits
from mlarr._graph.size import is_one
from mlarr.numpy import ndarray
from mlarr.numpy._axes import apply_as, grid_around, select_in_lines, with_size
from mlarr.numpy._creation import positions
from mlarr.numpy._reductions import along_axis
from mlarr.numpy._shapes import with_rank
from mlarr.numpy_extension._layer_support import nameable

__all__ = ["gather_nd", "index_add", "index_update", "nonzero", "one_hot", "pick", "topk"]


def nonzero(a: Any) -> ndarray:
    """The coordinates of each nonzero element, as the rows of a matrix."""
    return np.argwhere(with_rank(arrays.as_array(a, "nonzero"), 1))


@nameable
def one_hot(
    data: Any, depth: int, on_value: float = 1.0, off_value: float = 0.0, dtype: Any = "float32"
) -> ndarray:
    """A last axis of size `depth`, with `on_value` at each index. One out of range sets none."""
    indices = arrays.converted(arrays.as_array(data, "one_hot"), dtypes.INT64)
    (size,), dtype = as_shape((depth,), "one_hot"), dtypes.as_dtype(dtype, "one_hot")
    on, off = (
        arrays.filled((), arrays.as_operand(value, "one_hot"), dtype)
        for value in (on_value, off_value)
    )
    return ops.where(np.expand_dims(indices, -1) == positions(size), on, off)


@nameable
def pick(
    data: Any, index: Any, axis: int = -1, mode: str = "clip", keepdims: bool = False
) -> ndarray:
    """One element of each line along `axis`. An index out of range is clipped or wrapped."""
    check_choice(mode, ("clip", "wrap"), "pick", "mode")
    data, index = arrays.as_array(data, "pick"), arrays.as_array(index, "pick")
    axis = as_axis(axis, data.ndim, "pick")
    if index.ndim == data.ndim and is_one(index.shape[axis]):
        index = arrays.reshaped(index, with_size(index.shape, axis))
    picked = ops.pick(data, index, axis=axis, mode=mode)
    return np.expand_dims(picked, axis) if keepdims else picked


def _first_positions(rows: ndarray, count: int, *, descending: bool) -> ndarray:
    def select(part: ndarray) -> ndarray:
        return apply_as("topk", ops.top_k, part, count=(count,), descending=descending)

    if modes.current.trace is not None or not _gains_from_blocks(rows, count):
        return select(rows)
    matrix = arrays.reshaped(rows, (rows.size // rows.shape[-1], rows.shape[-1]))
    step = max(limits.current.huge // rows.shape[-1], 1)
    blocks = [select(matrix[first : first + step]) for first in range(0, len(matrix), step)]
    return arrays.reshaped(np.concatenate(blocks), (*rows.shape[:-1], count))


def _gains_from_blocks(rows: ndarray, count: int) -> bool:
    """Keys take at least 4 bytes an element, which may be far more than a stored array does.

    A huge result is deferred instead, and only the rows that are read get keys.
    """
    huge = limits.current.huge
    if rows.size <= huge or arrays.storage_of(rows) or cells.waiting(rows) is not None:
        return False
    return rows.size // rows.shape[-1] * count < huge


@nameable
def topk(
    data: Any,
    axis: int | None = -1,
    k: int = 1,
    ret_typ: str = "indices",
    is_ascend: bool = False,
    dtype: Any = "float32",
) -> Any:
    """The `k` largest elements along `axis` in order, or the smallest; all of them if `k` < 1.

    `ret_typ` is "indices" (in `dtype`), "value", "both" (values and indices), or "mask" for ones
    in their places. Of equal elements the first wins, and NaN is the largest.
    """
    check_choice(ret_typ, ("indices", "value", "both", "mask"), "topk", "ret_typ")
    data, dtype = arrays.as_array(data, "topk"), dtypes.as_dtype(dtype, "topk")
    lines, axis = along_axis(data, axis, "topk")
    count = as_size(k, "topk", "k")
    if count < 1:
        order = ops.argsort(lines, axis=axis, descending=not is_ascend)
    else:
        found = _first_positions(np.swapaxes(lines, axis, -1), count, descending=not is_ascend)
        order = np.swapaxes(found, axis, -1)

    if ret_typ == "indices":
        return arrays.converted(order, dtype)
    if ret_typ == "mask":
        zeros, grid = (
            arrays.filled(lines.shape, 0, data.dtype),
            grid_around(lines.shape, order, axis),
        )
        mask = ops.scatter(zeros, 1, *grid, axis=0, mode="clip", accumulate=False, in_place=True)
        return arrays.reshaped(mask, data.shape)
    values = select_in_lines(lines, axis, order)
    return values if ret_typ == "value" else [values, arrays.converted(order, dtype)]


def _coordinates(indices: ndarray, data: ndarray, op: str) -> list[ndarray]:
    """One array for each axis of `data` that the first axis of `indices` has a row for."""
    if indices.ndim == 0 or not 1 <= indices.shape[0] <= data.ndim:
        raise error.IndexError(
            f"{op}: indices of shape {indices.shape} need a row for each of one or more leading"
            f" axes of shape {data.shape}"
        )
    return list(indices)


@nameable
def gather_nd(data: Any, indices: Any, out: ndarray | None = None) -> ndarray:
    """`data[indices[0], indices[1], ...]`."""
    data, indices = arrays.as_array(data, "gather_nd"), arrays.as_array(indices, "gather_nd")
    coordinates = _coordinates(indices, data, "gather_nd")
    result = apply_as("gather_nd", ops.gather, data, *coordinates, axis=0, mode="raise")
    return arrays.store(result, out, "gather_nd")


def _scattered(a: Any, ind: Any, val: Any, op: str, *, accumulate: bool) -> ndarray:
    a, values = arrays.as_array(a, op), arrays.as_operand(val, op)
    indices = _coordinates(with_rank(arrays.as_array(ind, op), 2), a, op)
    return apply_as(
        op, ops.scatter, a, values, *indices, axis=0, mode="raise", accumulate=accumulate
    )


def index_add(a: Any, ind: Any, val: Any) -> ndarray:
    """A copy of `a` with `val` added at `[ind[0], ind[1], ...]`, once for each time it is named.

    A vector `ind` indexes the first axis.
    """
    return _scattered(a, ind, val, "index_add", accumulate=True)


def index_update(a: Any, ind: Any, val: Any) -> ndarray:
    """Like `index_add`, but `val` replaces the elements. The last of repeated indices wins."""
    return _scattered(a, ind, val, "index_update", accumulate=False)
