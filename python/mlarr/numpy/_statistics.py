"""Weighted averages, covariance and correlation."""

from __future__ import annotations

from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import Axes, as_axes, as_int, check_choice
from mlarr._graph.size import same_size, size_max, size_min
from mlarr._jit.function import jit
from mlarr.numpy._creation import positions
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._numeric import as_double, column, common_dtype, vector, widened
from mlarr.numpy._reductions import reduce, reduced_count

__all__ = ["average", "corrcoef", "correlate", "cov"]


def _aligned_weights(weights: ndarray, a: ndarray, axis: Axes) -> ndarray:
    """Weights with the rank of `a`. They have its shape, or that of the averaged axes."""
    if weights.ndim == a.ndim and weights.shape == a.shape:
        return weights
    axes = as_axes(axis, a.ndim, "average")
    if axis is None or weights.shape != tuple(a.shape[each] for each in axes):
        raise error.ValueError(
            f"average: weights of shape {weights.shape} match neither shape {a.shape}"
            f" nor its axis {axis}"
        )
    weights = np.transpose(weights, sorted(range(len(axes)), key=axes.__getitem__))
    return arrays.reshaped(weights, tuple(n if i in axes else 1 for i, n in enumerate(a.shape)))


def average(
    a: Any,
    axis: Axes = None,
    weights: Any = None,
    returned: bool = False,
    out: ndarray | None = None,
    *,
    keepdims: bool = False,
) -> Any:
    """The weighted mean, and with `returned` also the sum of the weights."""
    a = arrays.as_array(a, "average")
    scale: Any
    if weights is None:
        scale = reduced_count(a, axis, "average")
        result = np.mean(a, axis, keepdims=keepdims)
        dtype = result.dtype
    else:
        weights = _aligned_weights(arrays.as_array(weights, "average"), a, axis)
        dtype = common_dtype(a, weights, op="average")
        weights = arrays.converted(weights, dtypes.promote(dtype, dtypes.FLOAT32))
        scale = reduce(ops.sum, weights, axis, keepdims, "average")
        result = reduce(ops.sum, a * weights, axis, keepdims, "average") / scale
    result = arrays.store(arrays.converted(result, dtype), out, "average")
    return (result, arrays.filled(result.shape, scale, dtype)) if returned else result


def _variables(x: Any, rowvar: bool, op: str) -> ndarray:
    """A row of observations for each variable."""
    x = as_double(x, op)
    if x.ndim > 2:
        raise error.ValueError(f"{op}: needs at most 2 axes, got shape {x.shape}")
    if x.ndim < 2:
        return arrays.reshaped(x, (1, x.size))
    return x if rowvar else x.T


def _observation_weights(weights: Any, count: Any, name: str) -> ndarray:
    if weights is None:
        return arrays.filled((count,), 1, dtypes.FLOAT64)
    weights = as_double(weights, "cov")
    if weights.shape != (count,):
        raise error.ValueError(f"cov: {name} must have shape ({count},), got {weights.shape}")
    arrays.require(np.all(weights >= 0), error.ValueError, f"cov: {name} must not be negative")
    return weights


def _covariance(
    op: str, m: Any, y: Any, rowvar: bool, ddof: int, fweights: Any = None, aweights: Any = None
) -> ndarray:
    data = _variables(m, rowvar, op)
    if y is not None:
        more = _variables(y, rowvar, op)
        if more.shape[1] != data.shape[1]:
            raise error.ValueError(
                f"{op}: the numbers of observations differ: {data.shape[1]} and {more.shape[1]}"
            )
        data = arrays.concatenate([data, more], 0)
    repeats = _observation_weights(fweights, data.shape[1], "fweights")
    if fweights is not None:
        is_whole = np.all(repeats == ops.rint(repeats))
        arrays.require(is_whole, error.TypeError, "cov: fweights must be whole numbers")
    importance = _observation_weights(aweights, data.shape[1], "aweights")
    weights = repeats * importance
    scale = np.sum(weights)
    deviation = data - np.sum(data * weights, axis=1, keepdims=True) / scale
    freedom = scale - ddof * np.sum(weights * importance) / scale
    return ops.matmul(deviation * weights, deviation.T) / ops.maximum(freedom, 0)


def _squeezed(matrix: ndarray, dtype: Any, op: str) -> ndarray:
    matrix = arrays.converted(matrix, dtypes.as_dtype(dtype, op, dtypes.FLOAT64))
    return arrays.reshaped(matrix, ()) if matrix.shape[0] == 1 else matrix


def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> ndarray:
    """The covariance matrix of the variables in `m` and `y`, by default in float64.

    A row is a variable if `rowvar`. `fweights` count repeats of each observation, and `aweights`
    give their importance. `ddof` defaults to 1, or to 0 with `bias`.
    """
    ddof = int(not bias) if ddof is None else as_int(ddof, "cov", "ddof")
    return _squeezed(_covariance("cov", m, y, rowvar, ddof, fweights, aweights), dtype, "cov")


def corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> ndarray:
    """Pearson's correlation coefficients of the variables that `cov` would take."""
    covariance = _covariance("corrcoef", x, y, rowvar, 1)
    each = positions(covariance.shape[0])
    spread = ops.sqrt(ops.gather(covariance, each, each, axis=0, mode="clip"))
    return _squeezed(np.clip(covariance / column(spread) / spread, -1, 1), dtype, "corrcoef")


# Fused, so that the table of all products is never stored.
@jit
def sliding_sums(a: ndarray, v: ndarray, lags: ndarray) -> ndarray:
    """For each lag k, the sum of `a[n + k] * v[n]` over the n that lie in both."""
    dtype = dtypes.promote(a.dtype, v.dtype)
    if dtypes.is_float(dtype):
        v = widened(arrays.converted(v, dtype))
    places = column(lags) + positions(v.size)
    products = ops.gather(a, places, axis=0, mode="clip") * v
    products = ops.where((places >= 0) & (places < a.size), products, False)
    return arrays.converted(ops.sum(products, axes=(1,), keepdims=False), dtype)


def correlate(a: Any, v: Any, mode: str = "valid") -> ndarray:
    """The sums of `a[n + k] * v[n]`.

    They are for each lag k at which the vectors overlap fully ("valid") or at all ("full"), or for
    as many central lags as the longer one has elements ("same").
    """
    check_choice(mode, ("valid", "same", "full"), "correlate", "mode")
    a = vector(arrays.as_array(a, "correlate"), "correlate", "a")
    v = vector(arrays.as_array(v, "correlate"), "correlate", "v")
    n, m = a.size, v.size
    if same_size(n, 0) or same_size(m, 0):
        raise error.ValueError(f"correlate: the vectors must not be empty, got sizes {n} and {m}")
    if mode == "full":
        first, count = 1 - m, n + m - 1
    elif mode == "valid":
        first, count = size_min(n - m, 0), size_max(n, m) - size_min(n, m) + 1
    else:
        first, count = -(m // 2) if n >= m else n // 2 + 1 - m, size_max(n, m)
    return sliding_sums(a, v, positions(count) + first)
