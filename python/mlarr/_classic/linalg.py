"""The operators of `nd.linalg`, which are named after BLAS and LAPACK and take batches."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr._classic.reductions import with_an_axis
from mlarr._classic.table import operator
from mlarr._core import arrays, ops
from mlarr.numpy import ndarray
from mlarr.numpy._axes import positions_along
from mlarr.numpy.linalg._matrices import as_matrices, check, identity_like, narrowed, widened


def _linalg[F: Callable[..., Any]](name: str, outputs: int = 1) -> Callable[[F], F]:
    return operator(f"_linalg_{name}", f"linalg_{name}", outputs=outputs)


def _flipped(a: ndarray, transpose: bool) -> ndarray:
    return a.mT if transpose else a


def _scaled(a: ndarray, factor: float) -> ndarray:
    return a if type(factor) in arrays.NUMBERS and factor == 1 else a * factor


@_linalg("gemm2")
def gemm2(
    A: ndarray,
    B: ndarray,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1,
    axis: int = -2,
) -> ndarray:
    """`alpha * A @ B`. The rows are along `axis`, and the columns along the last axis."""
    left, right = (as_matrices(each, "gemm2") for each in (A, B))
    if axis != -2:
        left, right = np.moveaxis(left, axis, -2), np.moveaxis(right, axis, -2)
    product = _scaled(_flipped(left, transpose_a) @ _flipped(right, transpose_b), alpha)
    return product if axis == -2 else np.moveaxis(product, -2, axis)


@_linalg("gemm")
def gemm(
    A: ndarray,
    B: ndarray,
    C: ndarray,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1,
    beta: float = 1,
    axis: int = -2,
) -> ndarray:
    """`gemm2`, plus `beta * C`."""
    product = gemm2(A, B, transpose_a=transpose_a, transpose_b=transpose_b, alpha=alpha, axis=axis)
    return product + _scaled(C, beta)


@_linalg("syrk")
def syrk(A: ndarray, *, transpose: bool = False, alpha: float = 1) -> ndarray:
    """`alpha * A @ A.T`, or with the first factor transposed instead."""
    return gemm2(A, A, transpose_a=transpose, transpose_b=not transpose, alpha=alpha)


@_linalg("trmm")
def trmm(
    A: ndarray,
    B: ndarray,
    *,
    transpose: bool = False,
    rightside: bool = False,
    lower: bool = True,
    alpha: float = 1,
) -> ndarray:
    """`alpha * A @ B` for a triangle of `A`, which goes second with `rightside`."""
    square = as_matrices(A, "trmm", square=True)
    triangle = _flipped(np.tril(square) if lower else np.triu(square), transpose)
    return _scaled(B @ triangle if rightside else triangle @ B, alpha)


@_linalg("trsm")
def trsm(
    A: ndarray,
    B: ndarray,
    *,
    transpose: bool = False,
    rightside: bool = False,
    lower: bool = True,
    alpha: float = 1,
) -> ndarray:
    """The `X` with `A @ X = alpha * B` for a triangle of `A`, or `X @ A` with `rightside`."""
    flips = transpose != rightside
    triangle = _flipped(widened(as_matrices(A, "trsm", square=True)), flips)
    sides = arrays.converted(_flipped(as_matrices(B, "trsm"), rightside), triangle.dtype)
    solution, failure = ops.solve(triangle, sides, part="lower" if lower != flips else "upper")
    check(failure, A, "trsm", "is singular")
    return narrowed(_scaled(_flipped(solution, rightside), alpha), A)


@_linalg("potrf")
def potrf(A: ndarray, *, lower: bool = True) -> ndarray:
    """The Cholesky factor."""
    return np.linalg.cholesky(A, upper=not lower)


@_linalg("potri")
def potri(A: ndarray, *, lower: bool = True) -> ndarray:
    """The inverse of the matrix whose Cholesky factor is `A`."""
    identity = np.broadcast_to(identity_like(as_matrices(A, "potri", square=True)), A.shape)
    return syrk(trsm(A, identity, lower=lower), transpose=lower)


@_linalg("gelqf", outputs=2)
def gelqf(A: ndarray) -> list[ndarray]:
    """Orthonormal rows `Q` and a lower triangular `L` with `A = L @ Q`."""
    return [each.mT for each in np.linalg.qr(A.mT)]


@_linalg("syevd", outputs=2)
def syevd(A: ndarray) -> list[ndarray]:
    """The eigenvectors as rows, each with its largest element positive, and the eigenvalues."""
    values, columns = np.linalg.eigh(A)
    rows = columns.mT
    largest = np.take_along_axis(rows, np.argmax(abs(rows), -1, keepdims=True), -1)
    return [ops.where(largest < 0, -rows, rows), values]


@_linalg("inverse")
def inverse(A: ndarray) -> ndarray:
    return np.linalg.inv(A)


@_linalg("det")
def det(A: ndarray) -> ndarray:
    return with_an_axis(np.linalg.det(A))


@_linalg("slogdet", outputs=2)
def slogdet(A: ndarray) -> list[ndarray]:
    return [*map(with_an_axis, np.linalg.slogdet(A))]


@_linalg("extractdiag")
def extractdiag(A: ndarray, *, offset: int = 0) -> ndarray:
    return np.diagonal(A, offset, -2, -1)


@_linalg("sumlogdiag")
def sumlogdiag(A: ndarray) -> ndarray:
    return with_an_axis(np.sum(np.log(extractdiag(A)), -1))


def _placed(values: ndarray, side: Any, rows: ndarray, columns: ndarray) -> ndarray:
    """Square matrices of zeros, with the last axis of `values` at these places."""
    zeros = arrays.filled((*values.shape[:-1], side, side), 0, values.dtype)
    axis = values.ndim - 1
    return ops.scatter(zeros, values, rows, columns, axis=axis, mode="clip", accumulate=False)


def _length(vectors: ndarray) -> Any:
    if not vectors.ndim:
        raise error.ValueError("needs at least one axis, got shape ()")
    return vectors.shape[-1]


@_linalg("makediag")
def makediag(A: ndarray, *, offset: int = 0) -> ndarray:
    rows, columns = (positions_along(0, _length(A), 1, max(k, 0)) for k in (-offset, offset))
    return _placed(A, _length(A) + abs(offset), rows, columns)


def _triangle(side: Any, offset: int, lower: bool) -> Any:
    """The sign of an offset decides which triangle it is."""
    is_lower = offset < 0 if offset else lower
    return np.tril_indices(side, offset) if is_lower else np.triu_indices(side, offset)


@_linalg("extracttrian")
def extracttrian(A: ndarray, *, offset: int = 0, lower: bool = True) -> ndarray:
    """A triangle's elements, row by row."""
    side = as_matrices(A, "extracttrian", square=True).shape[-1]
    return A[..., *_triangle(side, offset, lower)]


@_linalg("maketrian")
def maketrian(A: ndarray, *, offset: int = 0, lower: bool = True) -> ndarray:
    """The inverse of `extracttrian`, with zeros elsewhere."""
    length = int(_length(A))
    rows = math.isqrt(2 * length)
    if rows * (rows + 1) != 2 * length:
        raise error.ValueError(f"no triangle has {length} elements")
    side = rows + abs(offset)
    return _placed(A, side, *_triangle(side, offset, lower))
