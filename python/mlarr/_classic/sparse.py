"""The operators that exist for sparse arrays. All others take them too."""

from __future__ import annotations

from mlarr import error
from mlarr import numpy_extension as npx
from mlarr._classic.table import operator
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import as_axis
from mlarr._core.dtypes import FLOAT32, DType
from mlarr._sparse import functions, products
from mlarr.numpy import ndarray


@operator("cast_storage")
def cast_storage(data: ndarray, *, stype: str) -> ndarray:
    """See `np.ndarray.tostype`."""
    return functions.tostype(data, stype, op="cast_storage")


@operator("_sparse_retain")
def retain(data: ndarray, indices: ndarray) -> ndarray:
    """A row_sparse array with just these rows of `data`."""
    return functions.retain(data, indices)


@operator("_sparse_sddmm")
def sddmm(
    lhs: ndarray,
    rhs: ndarray,
    pattern: ndarray,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
) -> ndarray:
    """Of the product of two matrices, just the entries that the sparse `pattern` stores."""
    return products.sampled_product(lhs, rhs, pattern, (transpose_a, transpose_b), "sddmm")


@operator("_contrib_getnnz")
def getnnz(data: ndarray, *, axis: int | None = None) -> ndarray:
    """How many entries a csr matrix stores: in all, or along an axis."""
    if data.stype != "csr":
        raise error.TypeError(f"needs a csr matrix, got the stype {data.stype!r}")
    if axis is not None and as_axis(axis, 2, "getnnz") == 0:
        counts = arrays.filled(data.shape[1:], 0, dtypes.INT64)
        return ops.scatter(counts, 1, data.indices, axis=0, mode="clip", accumulate=True)
    indptr = data.indptr
    return indptr[-1:].copy() if axis is None else indptr[1:] - indptr[:-1]


@operator(
    "_contrib_SparseEmbedding",
    hints=("deterministic",),
    shapes=lambda a, _: {"weight": (a.input_dim, a.output_dim)},
    dtypes=lambda a, _: {"weight": a.dtype},
)
def sparse_embedding(
    data: ndarray, weight: ndarray, *, input_dim: int, output_dim: int, dtype: DType = FLOAT32
) -> ndarray:
    """`Embedding` with `sparse_grad`."""
    return npx.embedding(data, weight, input_dim, output_dim, sparse_grad=True)
