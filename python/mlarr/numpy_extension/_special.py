"""Special functions, straight-through estimators, and the sum of many arrays."""

from __future__ import annotations

import functools
from typing import Any

from mlarr import error
from mlarr._core import arrays, dtypes, ops
from mlarr.numpy import isfinite, ndarray
from mlarr.numpy._ufunc import unary

__all__ = ["add_n", "digamma", "erfinv", "gamma", "gammaln", "round_ste", "sign_ste"]

erfinv = unary(ops.erfinv)
gamma = unary(ops.gamma)
gammaln = unary(ops.gammaln)
digamma = unary(ops.digamma)


def _straight_through(value: ndarray, x: ndarray) -> ndarray:
    """`value`, which has no gradient, with the gradient of `x`."""
    zero = ops.stop_gradient(x) - x
    return value - (ops.where(isfinite(x), zero, 0) if dtypes.is_float(x.dtype) else zero)


@unary
def round_ste(x: Any) -> ndarray:
    """Round to nearest, with ties away from zero. The gradient passes as if nothing had changed."""
    x = arrays.as_array(x, "round_ste")
    whole = ops.trunc(x)
    rounded = ops.where(abs(x - whole) == 0.5, whole + ops.sign(x), ops.rint(x))
    return _straight_through(rounded, x)


@unary
def sign_ste(x: Any) -> ndarray:
    """-1, 0 or 1. The gradient passes as if nothing had changed."""
    x = arrays.as_array(x, "sign_ste")
    return _straight_through(ops.sign(x), x)


def add_n(*args: Any, out: ndarray | None = None) -> ndarray:
    """The sum of arrays of one shape."""
    terms = [arrays.as_array(term, "add_n") for term in args]
    shapes = [term.shape for term in terms]
    if not terms or any(shape != shapes[0] for shape in shapes):
        raise error.ValueError(f"add_n: needs one or more arrays of one shape, got {shapes}")
    return arrays.store(functools.reduce(ops.add, terms[1:], terms[0].copy()), out, "add_n")
