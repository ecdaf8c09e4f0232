"""Products of matrices and tensors."""

from __future__ import annotations

import functools

from mlarr import error
from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._classic.reductions import with_an_axis
from mlarr._classic.table import operator
from mlarr._core import arrays, ops
from mlarr._sparse import products as sparse_products
from mlarr.numpy import ndarray

# Where MXNet's product has another storage type than that of `np`, by operands and transpositions.
_PRODUCT_STYPES = {
    ("csr", "default", True, False): "row_sparse",
    ("csr", "row_sparse", True, False): "row_sparse",
    ("default", "csr", False, False): "csr",
}


@operator("dot")
def dot(
    lhs: ndarray,
    rhs: ndarray,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: str | None = None,
) -> ndarray:
    """Sums over the last axis of `lhs` and the first of `rhs`; transposed, over the other end.

    The result has the storage type `forward_stype`, if that is given.
    """
    flips = (transpose_a, transpose_b)
    if lhs.ndim != 2 or rhs.ndim != 2:
        axes = ([0 if transpose_a else -1], [-1 if transpose_b else 0])
        result = with_an_axis(np.tensordot(lhs, rhs, axes))
        return result if forward_stype is None else result.tostype(forward_stype)
    if forward_stype is None and not arrays.storage_of(lhs) and not arrays.storage_of(rhs):
        return ops.matmul(lhs.T if transpose_a else lhs, rhs.T if transpose_b else rhs)
    stype = forward_stype or _PRODUCT_STYPES.get((lhs.stype, rhs.stype, *flips))
    return sparse_products.product(lhs, rhs, flips, stype, "dot")


@operator("batch_dot")
def batch_dot(
    lhs: ndarray,
    rhs: ndarray,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: str = "default",
) -> ndarray:
    return npx.batch_dot(lhs, rhs, transpose_a, transpose_b, forward_stype)


@operator("khatri_rao", count="num_args")
def khatri_rao(*args: ndarray) -> ndarray:
    """The Kronecker product of each column."""
    if any(each.ndim != 2 or each.shape[1] != args[0].shape[1] for each in args):
        shapes = [each.shape for each in args]
        raise error.ValueError(f"needs matrices with equally many columns, got shapes {shapes}")

    def product(a: ndarray, b: ndarray) -> ndarray:
        return (np.expand_dims(a, 1) * b).reshape(a.shape[0] * b.shape[0], a.shape[1])

    return functools.reduce(product, args[1:], args[0].copy())
