"""Normal vectors."""

from __future__ import annotations

import warnings
from typing import Any

from mlarr import error
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import check_choice
from mlarr._core.dtypes import FLOAT64, INT64
from mlarr._core.modes import current
from mlarr.numpy import linalg
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy.random._draw import as_parameter, check, sample_shape
from mlarr.random import next_key

__all__ = ["multivariate_normal"]

_OP = "multivariate_normal"
# By the size of the covariance's elements: what rounding them can explain.
_TOLERANCES = {2: 5e-2, 4: 1e-5, 8: 1e-8}


def _root(cov: ndarray) -> ndarray:
    """Each `r` with `r @ r.T = cov`: Cholesky's, or from eigenvectors if `cov` is singular."""
    *batch, _, size = cov.shape
    rows, columns = (ops.iota(shape=(size, size), axis=axis, dtype=INT64) for axis in (0, 1))
    # Each method gets this for the other's matrices. Its eigenvalues differ, as gradients need.
    harmless = ops.cast((rows + 1) * (rows == columns), dtype=FLOAT64)
    corner = ops.cholesky(arrays.detached(cov))[0][..., -1:, :1]
    failed = corner != corner
    triangle = linalg.cholesky(ops.where(failed, harmless, cov))
    variances, directions = linalg.eigh(ops.where(failed, cov, harmless))
    spreads = ops.sqrt(ops.where(variances > 0, variances, 1)) * (variances > 0)
    return ops.where(failed, directions * arrays.reshaped(spreads, (*batch, 1, size)), triangle)


def _check_root(root: ndarray, cov: ndarray, tol: float, check_valid: str | None) -> None:
    root, cov = arrays.detached(root), arrays.detached(cov)
    largest = ops.max(ops.abs(cov), axes=(cov.ndim - 2, cov.ndim - 1), keepdims=True)
    is_off = ~(ops.abs(root @ root.swapaxes(-1, -2) - cov) <= tol * largest)
    requirement = "be symmetric and positive semidefinite"
    if check_valid != "warn":
        check(_OP, "cov", is_off, (requirement, lambda x: x))
    elif current.trace is not None:
        raise error.NotImplementedError(
            f"{_OP}: compiled code cannot warn; use check_valid='raise'"
        )
    elif is_off.any():
        warnings.warn(f"{_OP}: cov should {requirement}", RuntimeWarning, stacklevel=3)


def multivariate_normal(
    mean: Any, cov: Any, size: Any = None, check_valid: str | None = None, tol: float | None = None
) -> ndarray:
    """Normal vectors. The axes of `size` come before the broadcast axes of `mean` and `cov`.

    A `cov` that is further than `tol` times its largest element from being symmetric and positive
    semidefinite is an error, unless `check_valid` is "warn" or "ignore".
    """
    check_choice(check_valid, (None, "raise", "warn", "ignore"), _OP, "check_valid")
    dtype = dtypes.float_for(dtypes.promote(*(arrays.as_array(x, _OP).dtype for x in (mean, cov))))
    mean, cov = (arrays.as_array(as_parameter(x, _OP), _OP) for x in (mean, cov))
    if mean.ndim < 1 or cov.shape[-2:] != (mean.shape[-1],) * 2:
        raise error.ValueError(
            f"{_OP}: needs shapes (..., n) and (..., n, n), got {mean.shape} and {cov.shape}"
        )
    shape = (*sample_shape(size, _OP), *arrays.broadcast_shapes([mean.shape, cov.shape[:-1]], _OP))
    check(_OP, "cov", cov, ("be finite", lambda x: ops.cast(x, dtype=FLOAT64) * 0 != 0))
    if shape[-1] == 0:
        return arrays.filled(shape, 0, dtype)
    if tol is None:
        tol = _TOLERANCES[cov.dtype.itemsize if dtypes.is_float(cov.dtype) else 8]
    cov = arrays.converted(cov, FLOAT64)
    root = _root(cov)
    if check_valid != "ignore":
        _check_root(root, cov, tol, check_valid)

    wide = dtypes.promote(dtype, dtypes.FLOAT32)
    mixing = arrays.converted(root, wide).swapaxes(-1, -2)
    noise = ops.random_normal(next_key(cov._device), shape=shape, dtype=wide)
    if cov.ndim > 2:
        noise = arrays.reshaped(noise, (*shape[:-1], 1, shape[-1]))
    draws = arrays.reshaped(noise @ mixing, shape) + arrays.converted(mean, wide)
    return arrays.converted(draws, dtype)
