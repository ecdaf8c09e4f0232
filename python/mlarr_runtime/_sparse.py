"""Sparse inputs and outputs. The runtime checks their indices; this checks their arrays."""

from typing import Any, NamedTuple

import numpy as np

from ._arrays import Array, make_dense, view_input
from ._errors import error
from ._native import as_int


class CSR(NamedTuple):
    """A sparse matrix. For SciPy's, use `scipy.sparse.csr_array(m[:3], shape=m.shape)`."""

    data: Array
    indices: Array
    indptr: Array
    shape: tuple[int, ...]


class RowSparse(NamedTuple):
    """An array that is zero but for the rows `data`, whose numbers are `indices`."""

    data: Array
    indices: Array
    shape: tuple[int, ...]


def sparse_input(
    value: Any, storage: str, label: str, dtype: np.dtype[Any], index_dtype: np.dtype[Any]
) -> CSR | RowSparse:
    """`value` as dense components whose lengths agree."""
    is_csr = storage == "csr"
    if is_csr and hasattr(value, "tocsr"):
        value = _canonical(value.tocsr())
    elif not isinstance(value, CSR if is_csr else RowSparse):
        kinds = (
            "a SciPy sparse matrix or mlarr_runtime.CSR" if is_csr else "mlarr_runtime.RowSparse"
        )
        raise error(TypeError, f"{label} must be {kinds}, got {type(value).__name__}")
    shape = tuple(as_int(size, f"{label}: a size") for size in value.shape)
    if not shape or not all(0 <= size < 2**63 for size in shape):
        raise error(ValueError, f"{label} has the impossible shape {shape}")
    data = make_dense(view_input(value.data, label, dtype), label, dtype)
    indices = _index_array(value.indices, f"{label}: indices", index_dtype)
    expected = (len(indices), *shape[1 + is_csr :])
    if data.shape != expected:
        raise error(ValueError, f"{label} must have data of shape {expected}, got {data.shape}")
    if not is_csr:
        return RowSparse(data, indices, shape)
    indptr = _index_array(value.indptr, f"{label}: indptr", np.dtype("int64"))
    if len(indptr) != shape[0] + 1:
        raise error(
            ValueError, f"{label} must have an indptr of length {shape[0] + 1}, got {len(indptr)}"
        )
    return CSR(data, indices, indptr, shape)


def _canonical(matrix: Any) -> Any:
    """SciPy allows unsorted and repeated columns, and leaves them after some of its products."""
    if matrix.has_canonical_format:
        return matrix
    matrix = matrix.copy()
    matrix.sum_duplicates()
    return matrix


def _index_array(value: Any, label: str, dtype: np.dtype[Any]) -> Array:
    array = np.asarray(value)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise error(
            TypeError, f"{label} must be a vector of integers, got {array.dtype} {array.shape}"
        )
    converted = np.require(array, dtype, ("C", "A"))
    if not np.can_cast(array.dtype, dtype) and (converted != array).any():
        raise error(ValueError, f"{label} has a value that does not fit {dtype}")
    return converted
