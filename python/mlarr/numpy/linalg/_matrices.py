"""Brings arguments to the ops that call LAPACK, and their failures back."""

from __future__ import annotations

from typing import Any

from mlarr import error
from mlarr._core import arrays, dtypes, ops
from mlarr._core.dtypes import DType
from mlarr.numpy._ndarray import ndarray

NOT_FINITE = "holds NaN or infinity, or LAPACK did not converge on it"


def as_matrices(a: Any, op: str, *, square: bool = False) -> ndarray:
    a = arrays.as_array(a, op)
    if a.ndim < 2 or (square and a.shape[-2] != a.shape[-1]):
        kind = "square matrices" if square else "matrices"
        raise error.LinAlgError(f"{op}: needs {kind} in the last two axes, got shape {a.shape}")
    return a


def working_dtype(dtype: DType) -> DType:
    """LAPACK has only two. Integers take the one that holds more of them exactly."""
    is_narrow = dtypes.is_float(dtype) and dtype != dtypes.FLOAT64
    return dtypes.FLOAT32 if is_narrow else dtypes.FLOAT64


def widened(a: ndarray) -> ndarray:
    return arrays.converted(a, working_dtype(a.dtype))


def result_dtype(dtype: DType) -> DType:
    return dtype if dtypes.is_float(dtype) else dtypes.FLOAT64


def narrowed(result: ndarray, a: ndarray) -> ndarray:
    """A result in the dtype that the argument `a` calls for."""
    return arrays.converted(result, result_dtype(a.dtype))


def check(failure: ndarray, a: ndarray, op: str, problem: str) -> None:
    """Raise if an op on the matrices `a` reported a failure."""
    subject = "the matrix" if a.ndim == 2 else "matrix {} of the batch"
    values = [] if a.ndim == 2 else [failure]
    arrays.require(failure < 0, error.LinAlgError, f"{op}: {subject} {problem}", *values)


def transposed(a: ndarray) -> ndarray:
    return ops.transpose(a, axes=(*range(a.ndim - 2), a.ndim - 1, a.ndim - 2))


def identity_like(a: ndarray) -> ndarray:
    """An identity for each of the square matrices `a`."""
    rows, columns = (ops.iota(shape=a.shape[-2:], axis=i, dtype=dtypes.INT64) for i in (0, 1))
    return arrays.filled(a.shape, rows == columns, a.dtype)


def singular_values(a: ndarray, op: str, *, hermitian: bool = False) -> ndarray:
    """In the working dtype. They descend, unless the matrices are taken as `hermitian`."""
    if hermitian:
        w, _, failure = ops.eigh(widened(as_matrices(a, op, square=True)), vectors=False)
        s = ops.abs(w)
    else:
        _, s, _, failure = ops.svd(widened(a), vectors=False)
    check(failure, a, op, NOT_FINITE)
    return s


def largest(magnitudes: ndarray, axis: int) -> ndarray:
    """The maximum along a kept axis; 0 if that is empty."""
    axis %= magnitudes.ndim
    size = magnitudes.shape[axis]
    if isinstance(size, int) and size > 0:
        return ops.max(magnitudes, axes=(axis,), keepdims=True)
    shape = (*magnitudes.shape[:axis], 1, *magnitudes.shape[axis + 1 :])
    padded = ops.concatenate(magnitudes, arrays.filled(shape, 0, magnitudes.dtype), axis=axis)
    return ops.max(padded, axes=(axis,), keepdims=True)
