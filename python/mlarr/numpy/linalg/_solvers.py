"""Linear systems, inverses and least squares."""

from __future__ import annotations

import math
from typing import Any

import numpy

from mlarr import error
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import Axes, as_axes, as_int, one_of
from mlarr._graph.size import is_one, size_max
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._shapes import moveaxis, transpose
from mlarr.numpy.linalg._matrices import (
    NOT_FINITE,
    as_matrices,
    check,
    identity_like,
    narrowed,
    result_dtype,
    singular_values,
    transposed,
    widened,
    working_dtype,
)

__all__ = ["inv", "lstsq", "pinv", "solve", "tensorinv", "tensorsolve"]


def solve(a: Any, b: Any) -> ndarray:
    """The `x` with `a @ x = b`. Batches broadcast.

    `b` holds matrices, unless it is one vector, or has exactly the shape `a.shape[:-1]`.
    """
    a, b = as_matrices(a, "solve", square=True), arrays.as_array(b, "solve")
    are_vectors = b.ndim == 1 or (b.ndim == a.ndim - 1 and b.shape == a.shape[:-1])
    if b.ndim == 0 or b.shape[-1 if are_vectors else -2] != a.shape[-1]:
        raise error.ValueError(f"solve: b of shape {b.shape} does not fit a of shape {a.shape}")
    if not are_vectors:
        return _solve(a, b, "solve")
    x = _solve(a, arrays.reshaped(b, (*b.shape, 1)), "solve")
    return arrays.reshaped(x, x.shape[:-1])


def _solve(a: ndarray, b: ndarray, op: str) -> ndarray:
    if a.ndim == 2 < b.ndim:
        # One factorization serves the whole batch.
        columns = moveaxis(b, -2, 0)
        flat = arrays.reshaped(columns, (a.shape[0], math.prod(columns.shape[1:])))
        return moveaxis(arrays.reshaped(_solve(a, flat, op), columns.shape), 0, -2)
    if a.ndim > 2:
        batch = arrays.broadcast_shapes([a.shape[:-2], b.shape[:-2]], op)
        a, b = (_broadcast(x, (*batch, *x.shape[-2:])) for x in (a, b))
    dtype = dtypes.promote(a.dtype, b.dtype)
    operands = (arrays.converted(x, working_dtype(dtype)) for x in (a, b))
    x, failure = ops.solve(*operands, part="all")
    check(failure, a, op, "is singular")
    return arrays.converted(x, result_dtype(dtype))


def _broadcast(a: ndarray, shape: tuple[Any, ...]) -> ndarray:
    is_whole = a.ndim == len(shape) and [*map(is_one, a.shape)] == [*map(is_one, shape)]
    return a if is_whole else ops.broadcast_to(a, shape=shape)


def inv(a: Any) -> ndarray:
    """The inverse."""
    return invert(as_matrices(a, "inv", square=True), "inv")


def invert(a: ndarray, op: str) -> ndarray:
    return _solve(a, identity_like(a), op)


def tensorinv(a: Any, ind: int = 2) -> ndarray:
    """The inverse for `tensordot`, with the first `ind` axes of `a` as its rows."""
    a, ind = arrays.as_array(a, "tensorinv"), as_int(ind, "tensorinv", "ind")
    if ind <= 0:
        raise error.ValueError(f"tensorinv: ind must be positive, got {ind}")
    rows, columns = a.shape[:ind], a.shape[ind:]
    size = math.prod(rows)
    if size != math.prod(columns):
        raise error.LinAlgError(f"tensorinv: shapes {rows} and {columns} must have one size")
    inverse = invert(arrays.reshaped(a, (size, size)), "tensorinv")
    return arrays.reshaped(inverse, columns + rows)


def tensorsolve(a: Any, b: Any, axes: Axes = None) -> ndarray:
    """The `x` with `tensordot(a, x, x.ndim) = b`, after `axes` of `a` have moved to its end."""
    a, b = arrays.as_array(a, "tensorsolve"), arrays.as_array(b, "tensorsolve")
    if axes is not None:
        moved = as_axes(axes, a.ndim, "tensorsolve")
        a = transpose(a, [*(axis for axis in range(a.ndim) if axis not in moved), *moved])
    # As in NumPy, this also gives a meaning to a `b` with as many axes as `a`, or more.
    shape = a.shape[b.ndim - a.ndim :]
    size = math.prod(shape)
    if b.size != size or a.size != size * size:
        raise error.LinAlgError(
            f"tensorsolve: a of shape {a.shape} is no square system for b of shape {b.shape}"
        )
    matrix, column = arrays.reshaped(a, (size, size)), arrays.reshaped(b, (size, 1))
    return arrays.reshaped(_solve(matrix, column, "tensorsolve"), shape)


def pinv(a: Any, rtol: Any = None, hermitian: bool = False, *, rcond: Any = None) -> ndarray:
    """The pseudo-inverse. With `hermitian`, it reads only the lower triangle.

    Singular values up to `rtol` (or `rcond`) times the largest count as zero. That broadcasts to
    the batch, and is by default the rounding error.
    """
    cutoff = one_of("pinv", rtol=rtol, rcond=rcond)
    a = as_matrices(a, "pinv", square=hermitian)
    matrices = widened(a)
    if hermitian:
        rows, columns = (ops.iota(shape=a.shape[-2:], axis=i, dtype=dtypes.INT64) for i in (0, 1))
        matrices = ops.where(rows >= columns, matrices, transposed(matrices))
    return narrowed(_pinv_and_rank(matrices, cutoff, "pinv")[0], a)


def _pinv_and_rank(a: ndarray, cutoff: Any, op: str) -> tuple[ndarray, ndarray]:
    batch, (rows, columns) = a.shape[:-2], a.shape[-2:]
    if cutoff is None:
        cutoff = ops.cast(size_max(rows, columns), dtype=a.dtype) * _epsilon(a)
    cutoff = arrays.as_operand(cutoff, op)
    if isinstance(cutoff, ndarray) and arrays.broadcast_shapes([batch, cutoff.shape], op) != batch:
        raise error.ValueError(f"{op}: a cutoff of shape {cutoff.shape} does not fit {a.shape}")
    # The gradient takes memory in the square of the width.
    is_wide = isinstance(rows, int) and isinstance(columns, int) and rows < columns
    cutoffs = arrays.filled(batch, cutoff, a.dtype)
    inverse, rank, failure = ops.pinv(transposed(a) if is_wide else a, cutoffs)
    check(failure, a, op, NOT_FINITE)
    return transposed(inverse) if is_wide else inverse, rank


def _epsilon(a: ndarray) -> float:
    return float(numpy.finfo(a.dtype).eps)


def lstsq(a: Any, b: Any, rcond: Any = "warn") -> tuple[ndarray, ndarray, ndarray, ndarray]:
    """The shortest `x` that minimizes `|a @ x - b|`, the residuals, the rank and `svdvals(a)`.

    There is a squared residual for each column of `b` only if `a` is tall and of full rank.
    Singular values up to `rcond` times the largest count as zero. For "warn" or a number outside
    (0, 1) that is the dtype's epsilon, and for None `max(a.shape)` times as much.
    """
    a, b = arrays.as_array(a, "lstsq"), arrays.as_array(b, "lstsq")
    if a.ndim != 2 or b.ndim not in (1, 2) or a.shape[0] != b.shape[0]:
        raise error.LinAlgError(
            f"lstsq: needs a of shape (m, n) and b of (m,) or (m, k), got {a.shape} and {b.shape}"
        )
    dtype = dtypes.promote(a.dtype, b.dtype)
    matrix = arrays.converted(a, working_dtype(dtype))
    targets = arrays.reshaped(b, (*b.shape, 1)[:2])
    inverse, rank = _pinv_and_rank(matrix, _lstsq_cutoff(rcond, matrix), "lstsq")
    x = ops.matmul(inverse, targets)
    # An explicit inverse leaves a larger residual than a factorization, until it is refined.
    x = x + ops.matmul(inverse, targets - ops.matmul(matrix, x))

    misfit = ops.norm(targets - ops.matmul(matrix, x), axes=(0,), keepdims=False)
    rows, columns = a.shape
    is_determined = (rank == columns) & (rank < rows)
    count = arrays.size_from(ops.cast(is_determined, dtype=dtypes.INT64) * misfit.shape[0])
    residuals = ops.slice(misfit * misfit, offsets=(0,), sizes=(count,), strides=(1,))
    x = arrays.reshaped(x, (columns, *b.shape[1:]))
    results = (x, residuals, singular_values(matrix, "lstsq"))
    x, residuals, s = (arrays.converted(each, result_dtype(dtype)) for each in results)
    return x, residuals, rank, s


def _lstsq_cutoff(rcond: Any, a: ndarray) -> Any:
    if rcond is None:
        return None
    if isinstance(rcond, str):
        if rcond != "warn":
            raise error.ValueError(f'lstsq: rcond must be a number, None or "warn", got {rcond!r}')
        return _epsilon(a)
    rcond = ops.cast(arrays.as_operand(rcond, "lstsq"), dtype=a.dtype)
    return ops.where((rcond > 0) & (rcond < 1), rcond, _epsilon(a))
