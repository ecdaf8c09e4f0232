"""Factorizations, spectra and determinants."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy

from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import check_choice, one_of
from mlarr._graph.size import same_size, size_max
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy.linalg._matrices import (
    NOT_FINITE,
    as_matrices,
    check,
    largest,
    narrowed,
    singular_values,
    transposed,
    widened,
)

__all__ = [
    "cholesky",
    "det",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "matrix_rank",
    "qr",
    "slogdet",
    "svd",
    "svdvals",
]


class EigResult(NamedTuple):
    eigenvalues: ndarray
    eigenvectors: ndarray


class QRResult(NamedTuple):
    Q: ndarray
    R: ndarray


class SlogdetResult(NamedTuple):
    sign: ndarray
    logabsdet: ndarray


class SVDResult(NamedTuple):
    U: ndarray
    S: ndarray
    Vh: ndarray


def cholesky(a: Any, upper: bool = False) -> ndarray:
    """The lower triangular `l` with `a = l @ l.T`, or its transpose. Reads only that triangle."""
    a = as_matrices(a, "cholesky", square=True)
    factor, failure = ops.cholesky(widened(transposed(a) if upper else a))
    check(failure, a, "cholesky", "is not positive definite")
    return narrowed(transposed(factor) if upper else factor, a)


def qr(a: Any, mode: str | None = "reduced") -> Any:
    """Orthonormal columns `q` and an upper triangular `r` with `a = q @ r`.

    The mode "complete" makes `q` square, and "r" returns `r` alone.
    """
    check_choice(mode, ("reduced", "complete", "r", None), "qr", "mode")
    a = as_matrices(a, "qr")
    q, r = ops.qr(widened(a))
    if mode == "complete":
        *batch, rows, known = q.shape
        zeros = arrays.filled((*batch, rows - known, r.shape[-1]), 0, r.dtype)
        q, r = _completed(q), ops.concatenate(r, zeros, axis=r.ndim - 2)
    return narrowed(r, a) if mode == "r" else QRResult(narrowed(q, a), narrowed(r, a))


def _completed(q: ndarray) -> ndarray:
    """Orthonormal columns, followed by those that make the matrix square."""
    *batch, rows, known = q.shape
    if same_size(rows, known):
        return q
    padding = arrays.filled((*batch, rows, rows - known), 0, q.dtype)
    basis = ops.qr(ops.concatenate(arrays.detached(q), padding, axis=q.ndim - 1))[0][..., known:]
    # Any basis of the complement serves. Projecting it keeps it one as q varies.
    basis = basis - ops.matmul(q, ops.matmul(transposed(q), basis))
    return ops.concatenate(q, basis, axis=q.ndim - 1)


def svd(a: Any, full_matrices: bool = False, compute_uv: bool = True) -> Any:
    """`(u, s, vt)` with descending `s` and `a = (u * s[..., None, :]) @ vt`.

    MXNet calls these `ut`, `s` and `v`. `full_matrices` extends `u` and `vt` to squares, and
    without `compute_uv` the result is `s` alone.
    """
    a = as_matrices(a, "svd")
    u, s, vt, failure = ops.svd(widened(a), vectors=bool(compute_uv))
    check(failure, a, "svd", NOT_FINITE)
    if not compute_uv:
        return narrowed(s, a)
    if full_matrices:
        u, vt = _completed(u), transposed(_completed(transposed(vt)))
    return SVDResult(narrowed(u, a), narrowed(s, a), narrowed(vt, a))


def svdvals(a: Any) -> ndarray:
    """The singular values, in descending order."""
    a = as_matrices(a, "svdvals")
    return narrowed(singular_values(a, "svdvals"), a)


def eig(a: Any) -> EigResult:
    """The eigenvalues, which must be real, and a unit eigenvector for each, in columns."""
    return _eig(a, "eig")


def eigvals(a: Any) -> ndarray:
    """The eigenvalues, which must be real, in no particular order."""
    return _eig(a, "eigvals")[0]


def _eig(a: Any, op: str) -> EigResult:
    a = as_matrices(a, op, square=True)
    w, v, failure = ops.eig(widened(a))
    check(failure, a, op, "has complex eigenvalues, which no dtype holds, or is not finite")
    return EigResult(narrowed(w, a), narrowed(v, a))


def eigh(a: Any, upper: Any = None, *, UPLO: str | None = None) -> EigResult:
    """The ascending eigenvalues of a symmetric matrix, and its unit eigenvectors, in columns.

    It reads only the lower triangle, or the upper one given `upper=True` or `UPLO="U"`.
    """
    return _eigh(a, one_of("eigh", upper=upper, UPLO=UPLO), "eigh", vectors=True)


def eigvalsh(a: Any, upper: Any = None, *, UPLO: str | None = None) -> ndarray:
    """The eigenvalues of `eigh` alone."""
    return _eigh(a, one_of("eigvalsh", upper=upper, UPLO=UPLO), "eigvalsh", vectors=False)[0]


def _eigh(a: Any, upper: Any, op: str, *, vectors: bool) -> EigResult:
    # NumPy and earlier versions of MXNet take the letter in the second position.
    if isinstance(upper, str):
        check_choice(upper.upper(), ("L", "U"), op, "UPLO")
        upper = upper.upper() == "U"
    a = as_matrices(a, op, square=True)
    w, v, failure = ops.eigh(widened(transposed(a) if upper else a), vectors=vectors)
    check(failure, a, op, NOT_FINITE)
    return EigResult(narrowed(w, a), narrowed(v, a))


def det(a: Any) -> ndarray:
    """The determinant. Its gradient is defined at singular matrices too."""
    a = as_matrices(a, "det", square=True)
    return narrowed(ops.det(widened(a))[0], a)


def slogdet(a: Any) -> SlogdetResult:
    """The determinant's sign and the logarithm of its magnitude: 0 and -inf if it is zero."""
    a = as_matrices(a, "slogdet", square=True)
    _, sign, logarithm = ops.det(widened(a))
    return SlogdetResult(narrowed(sign, a), narrowed(logarithm, a))


def matrix_rank(M: Any, rtol: Any = None, hermitian: bool = False, *, tol: Any = None) -> ndarray:
    """The number of singular values above `tol`, which broadcasts with the batch.

    By default that is the rounding error of the largest. As in MXNet, `rtol` is another name for
    this absolute threshold.
    """
    threshold = one_of("matrix_rank", rtol=rtol, tol=tol)
    a = arrays.as_array(M, "matrix_rank")
    if a.ndim < 2:
        return ops.cast(ops.sum(a != 0, axes=range(a.ndim), keepdims=False), dtype=dtypes.INT64)
    s = singular_values(a, "matrix_rank", hermitian=hermitian)
    if threshold is None:
        threshold = largest(s, -1) * size_max(*a.shape[-2:]) * float(numpy.finfo(s.dtype).eps)
    elif not isinstance(threshold, int | float):
        threshold = arrays.as_array(threshold, "matrix_rank")
        arrays.broadcast_shapes([a.shape[:-2], threshold.shape], "matrix_rank")
        threshold = arrays.reshaped(threshold, (*threshold.shape, 1))
    above = ops.cast(s > threshold, dtype=dtypes.INT64)
    return ops.sum(above, axes=(above.ndim - 1,), keepdims=False)
