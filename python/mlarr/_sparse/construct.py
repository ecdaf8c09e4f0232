"""Sparse arrays from what users give. Kernels trust index arrays, so they are checked here."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from mlarr import error
from mlarr._core import arrays, dtypes, gpus, modes, ops
from mlarr._core.arguments import Shape, as_shape
from mlarr._core.dtypes import DType
from mlarr._graph.size import size_max
from mlarr._sparse import cells, formats, storage_ops

if TYPE_CHECKING:
    from mlarr.numpy import ndarray


def zeros(storage: str, shape: Shape, dtype: DType, gpu: gpus.Place = None) -> ndarray:
    """An array that stores nothing."""
    if not storage:
        return arrays.filled(shape, 0, dtype, gpu)
    layout = formats.describe(storage)
    first = layout.parts[0].level
    components = []
    for part in layout.parts:
        parents = math.prod(level.size(shape) for level in layout.levels[:first])
        count = (parents if part.level == first else 0) + 1 if part.kind == "positions" else 0
        components.append(arrays.filled((count,), 0, part.dtype, gpu))
    values = arrays.filled((0, *layout.entry_shape(shape)), 0, dtype, gpu)
    return storage_ops.assemble([*components, values], shape, storage)


def csr(
    data: Any,
    indices: Any,
    indptr: Any,
    shape: Any = None,
    op: str = "csr",
    *,
    adopts_data: bool = False,
) -> ndarray:
    """Row `i` has the columns and values at `indptr[i]:indptr[i + 1]`, in any order.

    With `adopts_data`, values that are in order are taken over, even if others see their memory.
    """
    values = _vector(arrays.as_array(data, op), "data", op)
    columns, starts = index_vector(indices, "indices", op), index_vector(indptr, "indptr", op)
    _check_count(values, columns, "indices", op)
    if shape is None:
        shape = (size_max(starts.size - 1, 0), _extent(columns, op))
    shape = as_shape(shape, op)
    storage = formats.storage_for("csr", shape, op)
    check_indptr(starts, shape[0], values.size, op)
    check_range(columns, shape[1], "column", op)
    rows = rows_of_entries(starts, values.size)
    if not is_known_to_ascend(rows * shape[1] + columns):
        return storage_ops.from_entries(values, [rows, columns], shape, storage)
    narrowed = arrays.converted(columns, formats.describe(storage).parts[1].dtype)
    if adopts_data:
        return cells.array_for(storage, shape, [starts, narrowed, values])
    return storage_ops.assemble([starts, narrowed, values], shape, storage)


def rows_of_entries(indptr: ndarray, count: Any) -> ndarray:
    """An entry's row is the number of rows that end at or before it."""
    ends = arrays.filled((count + 1,), 0, dtypes.INT64)
    ends = ops.scatter(ends, 1, indptr[1:], axis=0, mode="clip", accumulate=True)
    return ops.cumsum(ends, axis=0, reverse=False)[:-1]


def row_sparse(data: Any, indices: Any, shape: Any = None, op: str = "row_sparse") -> ndarray:
    """`data[i]` is row `indices[i]`. Repeated rows are added."""
    values, rows = arrays.as_array(data, op), index_vector(indices, "indices", op)
    if shape is None:
        shape = (_extent(rows, op), *values.shape[1:])
    shape = as_shape(shape, op)
    storage = formats.storage_for("row_sparse", shape, op)
    if values.ndim == 1 and values.size == 0:
        # As an empty list gives.
        values = arrays.reshaped(values, (0, *shape[1:]))
    if values.ndim != len(shape) or values.shape[1:] != shape[1:]:
        raise error.ValueError(f"{op}: data of shape {values.shape} are not rows of shape {shape}")
    _check_count(values, rows, "indices", op)
    check_range(rows, shape[0], "row", op)
    if is_known_to_ascend(rows):
        return storage_ops.assemble([rows, values], shape, storage)
    return storage_ops.from_entries(values, [rows], shape, storage)


def from_coordinates(
    data: Any, coordinates: Sequence[Any], shape: Any, stype: str, op: str
) -> ndarray:
    """A matrix from a row, a column and a value for each entry. Repeated entries are added."""
    values = _vector(arrays.as_array(data, op), "data", op)
    names = ("row", "column")
    vectors = [index_vector(each, name, op) for each, name in zip(coordinates, names, strict=True)]
    shape = as_shape([_extent(each, op) for each in vectors] if shape is None else shape, op)
    storage = formats.storage_for(stype, shape, op)
    for vector, size, name in zip(vectors, shape, names, strict=True):
        _check_count(values, vector, f"{name}s", op)
        check_range(vector, size, name, op)
    return storage_ops.from_entries(values, vectors, shape, storage)


def index_vector(given: Any, name: str, op: str) -> ndarray:
    """A copy as int64, which no later write can change once it is checked. Floats truncate."""
    given = arrays.unwrapped(given)
    if isinstance(given, list | tuple | range) and not arrays.holds_arrays(list(given)):
        # The default float would round large indices.
        given = arrays.read_host(given, None, op)
    vector = _vector(arrays.detached(arrays.as_array(given, op)), name, op)
    if dtypes.is_float(vector.dtype):
        is_number = ops.prod(vector == vector, axes=(0,), keepdims=False)
        arrays.require(is_number, error.ValueError, f"{op}: {name} must not hold NaN")
    return arrays.moved(vector.astype(dtypes.INT64), None)


def check_range(indices: ndarray, size: Any, name: str, op: str) -> None:
    is_wrong = (indices < 0) | (indices >= size)
    message = f"{op}: {name} {{}} is out of bounds for {{}} {name}s"
    _refuse(is_wrong, error.SparseIndexError, message, [indices], size)


def _refuse(
    is_wrong: ndarray,
    kind: type[error.MXNetError],
    message: str,
    shown: Sequence[ndarray],
    *sizes: Any,
) -> None:
    """Raise if any element `is_wrong`, and show the elements of `shown` at the first one."""
    is_right = ~is_wrong.any()
    if modes.current.trace is None and is_right:
        return
    first = ops.nonzero(is_wrong, count=(1,))
    zero = arrays.filled((1,), 0, dtypes.INT64)
    # A traced vector may turn out to be empty.
    padded = (arrays.concatenate([vector, zero], 0) for vector in shown)
    culprits = [ops.gather(each, first, axis=0, mode="clip").reshape(()) for each in padded]
    arrays.require(is_right, kind, message, *culprits, *sizes)


def _vector(array: ndarray, name: str, op: str) -> ndarray:
    if array.ndim != 1:
        raise error.ValueError(f"{op}: {name} must have one axis, got shape {array.shape}")
    return array


def _check_count(values: ndarray, indices: ndarray, name: str, op: str) -> None:
    _check_equal(values.shape[0], indices.size, f"{op}: got {{}} entries of data for {{}} {name}")


def _check_equal(got: Any, expected: Any, message: str) -> None:
    """Either may be a size that depends on data, or a 0-d array."""
    if type(got) is not int or type(expected) is not int or got != expected:
        arrays.require(ops.equal(got, expected), error.ValueError, message, got, expected)


def check_indptr(starts: ndarray, rows: Any, count: Any, op: str) -> None:
    _check_equal(starts.size, rows + 1, f"{op}: indptr has {{}} elements, but the rows need {{}}")
    _check_equal(starts[0], 0, f"{op}: indptr starts at {{}}, not at {{}}")
    _check_equal(starts[-1], count, f"{op}: indptr ends at {{}}, but there are {{}} entries")
    before, after = starts[:-1], starts[1:]
    message = f"{op}: indptr must not fall, got {{}} and then {{}}"
    _refuse(after < before, error.ValueError, message, [before, after])


def _extent(indices: ndarray, op: str) -> Any:
    """The least size that holds the indices."""
    if indices.size == 0:
        raise error.ValueError(f"{op}: an array without entries needs a shape")
    return arrays.size_from(ops.maximum(indices.max() + 1, 0))


def is_known_to_ascend(keys: ndarray) -> bool:
    return modes.current.trace is None and not (keys[1:] <= keys[:-1]).any()
