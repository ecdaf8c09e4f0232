"""Sparse `nd` arrays. Every operator of `nd` is here too, since each takes them.

Indices may come unsorted and repeated; they are sorted, and repeats are added. Values that are
not an array yet become float32.
"""

from __future__ import annotations

from typing import Any

import numpy

from mlarr import error
from mlarr import numpy as np
from mlarr._classic import find
from mlarr._core import arrays, dtypes
from mlarr._core.arguments import as_shape
from mlarr._sparse import construct, formats, functions, scipy_matrices
from mlarr.device import Device, placed
from mlarr.ndarray._functions import expose, function_for
from mlarr.ndarray._mixed import add, divide, multiply, subtract  # noqa: F401
from mlarr.ndarray._sparse_arrays import (  # noqa: F401
    BaseSparseNDArray,
    CSRNDArray,
    RowSparseNDArray,
)
from mlarr.ndarray.ndarray import NDArray, wrap

_OWN = (
    *("BaseSparseNDArray", "CSRNDArray", "RowSparseNDArray"),
    *("add", "divide", "multiply", "subtract"),
    *("array", "csr_matrix", "empty", "from_scipy", "retain", "row_sparse_array", "sddmm", "zeros"),
)


def csr_matrix(
    arg1: Any, shape: Any = None, ctx: Device | None = None, dtype: Any = None
) -> NDArray:
    """A csr matrix from any matrix, from a shape, or from its entries.

    Those are `(data, indices, indptr)` or `(data, (rows, columns))`. Without `shape`, the matrix
    is just large enough for them.
    """
    op = "csr_matrix"
    if not isinstance(arg1, tuple) or _is_shape(arg1):
        result = _converted(arg1, "csr", shape, dtype, op)
    elif len(arg1) == 3:
        result = construct.csr(_values(arg1[0], dtype, op), arg1[1], arg1[2], shape, op)
    elif len(arg1) == 2 and isinstance(arg1[1], tuple) and len(arg1[1]) == 2:
        result = construct.from_coordinates(_values(arg1[0], dtype, op), arg1[1], shape, "csr", op)
    else:
        raise error.ValueError(
            f"{op}: a tuple is a shape, (data, indices, indptr) or (data, (rows, columns));"
            f" got another one of {len(arg1)} items"
        )
    return wrap(placed(result, op, ctx))


def row_sparse_array(
    arg1: Any, shape: Any = None, ctx: Device | None = None, dtype: Any = None
) -> NDArray:
    """A row_sparse array from any array, from a shape, or from `(data, indices)` of its rows.

    Without `shape`, the array ends with the last of those rows.
    """
    op = "row_sparse_array"
    if not isinstance(arg1, tuple) or _is_shape(arg1):
        result = _converted(arg1, "row_sparse", shape, dtype, op)
    elif len(arg1) == 2:
        result = construct.row_sparse(_values(arg1[0], dtype, op), arg1[1], shape, op)
    else:
        raise error.ValueError(
            f"{op}: a tuple is a shape or (data, indices), got one of {len(arg1)} items"
        )
    return wrap(placed(result, op, ctx))


def array(source_array: Any, ctx: Device | None = None, dtype: Any = None) -> NDArray:
    """A copy of a sparse array. A SciPy matrix becomes csr."""
    source = arrays.unwrapped(source_array)
    stype = "csr" if scipy_matrices.is_scipy(source) else getattr(source, "stype", "default")
    if stype == "default":
        raise error.ValueError(
            f"sparse.array: expected a sparse array, got a dense {type(source_array).__name__};"
            " use tostype, csr_matrix or row_sparse_array"
        )
    return wrap(placed(_converted(source, stype, None, dtype, "array"), "array", ctx))


def from_scipy(matrix: Any, zero_copy: bool = True) -> NDArray:
    """A SciPy matrix in its own format if that is csr, csc, coo or bsr, and else as csr.

    With `zero_copy`, the values of a sorted csr or csc matrix stay in SciPy's memory, so writes
    to them show. Indices are always checked and copied.
    """
    result = scipy_matrices.from_scipy(matrix, None, "from_scipy", share=zero_copy)
    return wrap(placed(result, "from_scipy"))


def zeros(stype: str, shape: Any, ctx: Device | None = None, dtype: Any = None) -> NDArray:
    """An array that stores nothing."""
    return wrap(placed(_zeros(stype, shape, dtype, "zeros"), "zeros", ctx))


empty = zeros


def _is_shape(items: tuple[Any, ...]) -> bool:
    return all(isinstance(item, int | numpy.integer) for item in items)


def _zeros(stype: str, shape: Any, dtype: Any, op: str) -> np.ndarray:
    sizes = as_shape(shape, op)
    storage = formats.storage_for(stype, sizes, op)
    return construct.zeros(storage, sizes, dtypes.as_dtype(dtype, op, dtypes.FLOAT32))


def _values(given: Any, dtype: Any, op: str) -> np.ndarray:
    source = arrays.unwrapped(given)
    if not isinstance(source, np.ndarray | numpy.ndarray):
        return np.array(source, dtypes.as_dtype(dtype, op, dtypes.FLOAT32))
    return np.asarray(source, dtype)


def _converted(source: Any, stype: str, shape: Any, dtype: Any, op: str) -> np.ndarray:
    """A new array from a shape, an array or a SciPy matrix."""
    if isinstance(source, tuple):
        result = _zeros(stype, source, dtype, op)
    else:
        if scipy_matrices.is_scipy(source):
            wanted = None if dtype is None else dtypes.as_dtype(dtype, op)
            source = scipy_matrices.from_scipy(source, wanted, op)
        result = functions.tostype(_values(source, dtype, op), stype, op=op)
    if shape is not None and as_shape(shape, op) != result.shape:
        raise error.ValueError(f"{op}: shape is {tuple(shape)}, but the data have {result.shape}")
    return result


adagrad_update, retain, sddmm = (
    function_for(find(f"_sparse_{name}"), name) for name in ("adagrad_update", "retain", "sddmm")
)

__getattr__, __dir__ = expose(globals())
