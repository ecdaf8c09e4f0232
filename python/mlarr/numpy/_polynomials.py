"""Polynomials, as vectors of coefficients with the highest power first."""

from __future__ import annotations

from typing import Any

import numpy

from mlarr import error
from mlarr import numpy as np
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import as_int, as_shape, check_choice
from mlarr._graph.size import size_max
from mlarr.numpy._creation import positions
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._numeric import as_double, column, common_dtype, flat, in_dtype, vector, window
from mlarr.numpy._statistics import sliding_sums

__all__ = [
    "poly",
    "polyadd",
    "polydiv",
    "polyfit",
    "polyint",
    "polymul",
    "polysub",
    "polyval",
    "roots",
    "vander",
]

# `polydiv` takes a remainder's coefficient for zero up to this, as NumPy does.
_NEGLIGIBLE = 1e-8


def _coefficients(p: Any, op: str) -> ndarray:
    p = arrays.as_array(p, op)
    return flat(p) if p.ndim == 0 else vector(p, op, "the coefficients")


def _zeros(count: Any, dtype: dtypes.DType) -> ndarray:
    return arrays.filled((count,), 0, dtype)


def _extended(p: ndarray, size: Any) -> ndarray:
    """The same polynomial with `size` coefficients."""
    return arrays.reshaped(arrays.concatenate([_zeros(size - p.size, p.dtype), p], 0), (size,))


def _trimmed(p: ndarray, tolerance: float = 0) -> ndarray:
    """`p` without leading zeros, but with at least one coefficient."""
    p = _extended(p, size_max(p.size, 1))
    is_zero = abs(p) <= tolerance
    skipped = np.min(ops.where(is_zero, p.size - 1, positions(p.size)))
    count = arrays.size_from(p.size - skipped)
    return ops.gather(p, positions(count) + skipped, axis=0, mode="clip")


def polyval(p: Any, x: Any) -> ndarray:
    """The polynomial at `x`, by Horner's rule."""
    p = arrays.as_array(p, "polyval")
    if p.ndim == 0:
        raise error.ValueError("polyval: p must have an axis of coefficients, got a 0-d array")
    dtype = common_dtype(p, x, op="polyval", like=ops.add)
    wide = dtypes.promote(dtype, dtypes.FLOAT32) if dtypes.is_float(dtype) else dtype
    x, p = in_dtype(x, wide, "polyval"), arrays.converted(p, wide)
    shape = arrays.broadcast_shapes([p.shape[1:], x.shape], "polyval")
    leading, *rest = list(p) or [0]
    result = arrays.filled(shape, leading, wide)
    for coefficient in rest:
        result = result * x + coefficient
    return arrays.converted(result, dtype)


def _aligned(a1: Any, a2: Any, op: str) -> tuple[ndarray, ndarray]:
    a1, a2 = _coefficients(a1, op), _coefficients(a2, op)
    size = size_max(a1.size, a2.size)
    return _extended(a1, size), _extended(a2, size)


def polyadd(a1: Any, a2: Any) -> ndarray:
    """The sum of two polynomials."""
    return ops.add(*_aligned(a1, a2, "polyadd"))


def polysub(a1: Any, a2: Any) -> ndarray:
    """The difference of two polynomials."""
    return ops.subtract(*_aligned(a1, a2, "polysub"))


def polymul(a1: Any, a2: Any) -> ndarray:
    """The product of two polynomials, whose leading zeros are dropped."""
    a1, a2 = (_trimmed(_coefficients(a, "polymul")) for a in (a1, a2))
    backwards = ops.gather(a2, a2.size - 1 - positions(a2.size), axis=0, mode="clip")
    count = size_max(a1.size + a2.size - 1, 0)
    return sliding_sums(a1, backwards, positions(count) + (1 - a2.size))


def polydiv(u: Any, v: Any) -> tuple[ndarray, ndarray]:
    """The quotient and the remainder of two polynomials."""
    u, v = _coefficients(u, "polydiv"), _coefficients(v, "polydiv")
    if u.size == 0 or v.size == 0:
        raise error.ValueError(f"polydiv: needs coefficients, got sizes {u.size} and {v.size}")
    dtype = common_dtype(u, v, op="polydiv")
    rest, v = as_double(u, "polydiv"), as_double(v, "polydiv")
    quotient = []
    for _ in range(u.size - v.size + 1):
        quotient.append(rest[:1] / v[0])
        head = rest[1 : v.size] - quotient[-1] * v[1:]
        rest = arrays.concatenate([head, rest[v.size :]], 0)
    results = arrays.concatenate(quotient or [_zeros(1, dtype)], 0), _trimmed(rest, _NEGLIGIBLE)
    return arrays.converted(results[0], dtype), arrays.converted(results[1], dtype)


def polyint(p: Any, m: int = 1, k: Any = None) -> ndarray:
    """The `m`-th antiderivative. `k` gives the constants of integration, in their order."""
    p, m = _coefficients(p, "polyint"), as_int(m, "polyint", "m")
    if m < 0:
        raise error.ValueError(f"polyint: m must not be negative, got {m}")
    dtype = dtypes.float_for(p.dtype)
    constants = flat(in_dtype(0 if k is None else k, dtype, "polyint"))
    if constants.size != 1 and constants.size < m:
        raise error.ValueError(f"polyint: needs 1 or {m} constants, got {constants.size}")
    p = p.astype(dtype)
    for step in range(m):
        constant = window(constants, 0, 0 if constants.size == 1 else step, 1)
        p = arrays.concatenate([p / (p.size - positions(p.size)), constant], 0)
    return p


def _from_roots(roots: ndarray) -> ndarray:
    zero = _zeros(1, roots.dtype)
    result = zero + 1
    for root in roots:
        raised, lowered = (arrays.concatenate(x, 0) for x in ([result, zero], [zero, result]))
        result = raised - root * lowered
    return result


def _characteristic(matrix: ndarray) -> ndarray:
    """By the Faddeev-LeVerrier recurrence, which needs no complex eigenvalues."""
    identity = np.identity(matrix.shape[0], matrix.dtype)
    product, coefficients = np.zeros_like(identity), [arrays.filled((), 1, matrix.dtype)]
    for step in range(1, len(matrix) + 1):
        product = matrix @ (product + coefficients[-1] * identity)
        coefficients.append(np.sum(product * identity) / -step)
    return np.stack(coefficients)


def poly(seq_of_zeros: Any) -> ndarray:
    """The monic polynomial with these roots, or the characteristic one of a square matrix."""
    given = arrays.as_array(seq_of_zeros, "poly")
    wide = as_double(seq_of_zeros, "poly")
    if given.ndim > 2 or (given.ndim == 2 and (given.shape[0] != given.shape[1] or not given.size)):
        raise error.ValueError(f"poly: needs a vector or a square matrix, got shape {given.shape}")
    result = _characteristic(wide) if given.ndim == 2 else _from_roots(flat(wide))
    return arrays.converted(result, dtypes.float_for(given.dtype))


def vander(x: Any, N: int | None = None, increasing: bool = False) -> ndarray:
    """The matrix whose columns are the powers N - 1, ..., 0 of `x`. Integers become int64."""
    x = vector(arrays.as_array(x, "vander"), "vander", "x")
    (count,) = as_shape(x.size if N is None else N, "vander")
    exponents = positions(count) if increasing else count - 1 - positions(count)
    return ops.power(column(x), exponents)


def roots(p: Any) -> ndarray:
    """The roots, as the eigenvalues of the companion matrix. They must all be real."""
    p = _coefficients(p, "roots")
    wide = _trimmed(as_double(p, "roots"))
    row = positions(size_max(wide.size - 1, 0))
    monic = ops.gather(wide, row + 1, axis=0, mode="clip") / np.take(wide, 0, mode="clip")
    companion = ops.where(column(row) == 0, -monic, column(row) == row + 1)
    return arrays.converted(np.linalg.eigvals(companion), dtypes.float_for(p.dtype))


def _fit_problem(x: Any, y: Any, deg: int, w: Any) -> tuple[ndarray, ndarray]:
    """The weighted matrix and targets of `polyfit`."""
    x, y = vector(as_double(x, "polyfit"), "polyfit", "x"), as_double(y, "polyfit")
    if deg < 0:
        raise error.ValueError(f"polyfit: deg must not be negative, got {deg}")
    if y.ndim not in (1, 2) or y.shape[0] != x.size or x.size == 0:
        raise error.ValueError(
            f"polyfit: needs points, and a row of y for each, got shapes {x.shape} and {y.shape}"
        )
    if w is None:
        return vander(x, deg + 1), y
    w = as_double(w, "polyfit")
    if w.shape != x.shape:
        raise error.ValueError(f"polyfit: w must have shape {x.shape}, got {w.shape}")
    return vander(x, deg + 1) * column(w), y * (w if y.ndim == 1 else column(w))


def polyfit(
    x: Any,
    y: Any,
    deg: int,
    rcond: Any = None,
    full: bool = False,
    w: Any = None,
    cov: bool | str = False,
) -> Any:
    """The float64 polynomial of degree `deg` that minimizes the squares of `w * (p(x) - y)`.

    `full` adds the rest of `linalg.lstsq`'s results, and `rcond`. `cov` adds the covariance of the
    coefficients, scaled by the misfit unless it is "unscaled".
    """
    check_choice(cov, (False, True, "unscaled"), "polyfit", "cov")
    if full and cov:
        raise error.ValueError("polyfit: give full or cov, but not both")
    matrix, y = _fit_problem(x, y, as_int(deg, "polyfit", "deg"), w)
    points, terms = matrix.shape
    if rcond is None:
        is_single = getattr(x, "dtype", None) == dtypes.FLOAT32
        rcond = points * float(numpy.finfo("float32" if is_single else "float64").eps)
    # Columns of equal length make the problem far better conditioned.
    scale = ops.sqrt(np.sum(matrix * matrix, axis=0))
    scale = ops.where(scale == 0, 1, scale)
    matrix = matrix / scale
    solution, *details = np.linalg.lstsq(matrix, y, rcond)
    coefficients = solution / (scale if y.ndim == 1 else column(scale))
    if not cov:
        return (coefficients, *details, rcond) if full else coefficients

    covariance = np.linalg.inv(matrix.T @ matrix) / column(scale) / scale
    if y.ndim == 2:
        covariance = np.expand_dims(covariance, 2)
    if cov == "unscaled":
        return coefficients, covariance
    if points <= terms:
        raise error.ValueError(f"polyfit: cov needs more than {terms} points, got {points}")
    misfit = np.sum((matrix @ solution - y) ** 2, axis=0)
    return coefficients, covariance * misfit / (points - terms)
