"""The modified Bessel function of order 0."""

from __future__ import annotations

import math
from typing import Any

from mlarr._core import arrays, dtypes, ops
from mlarr._jit.function import jit
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._numeric import as_float, flat

__all__ = ["i0"]

# On its side of this point, each series reaches the precision of float64 with so many terms.
_CROSSOVER = 20.0
_POWER_TERMS = 36
_ASYMPTOTIC_TERMS = 26
_PAST_OVERFLOW = 800.0


def _power_series(x: ndarray) -> ndarray:
    """The sum of (x / 2)^2k / k!^2."""
    half = x / 2
    total: Any = 0.0
    for k in reversed(range(_POWER_TERMS)):
        # Rounding the square once would put the same error into every factor.
        total = total * half * half + 1 / math.factorial(k) ** 2
    return total


def _asymptotic_series(x: ndarray) -> ndarray:
    """exp(x) / sqrt(2 pi x) times the sum of (2k - 1)!!^2 / (k! (8x)^k)."""
    inverse = 1 / x
    total: Any = 0.0
    for k in reversed(range(_ASYMPTOTIC_TERMS)):
        total = total * inverse + math.prod(range(1, 2 * k, 2)) ** 2 / (math.factorial(k) * 8**k)
    # exp(x) overflows before the result does.
    root = ops.exp(x / 2)
    return total / ops.sqrt(2 * math.pi * x) * root * root


# One kernel, and not a pass over memory for each term.
@jit
def _evaluate(x: ndarray) -> ndarray:
    wide = arrays.converted(x, dtypes.FLOAT64)
    is_small = abs(wide) < _CROSSOVER
    near = _power_series(ops.where(is_small, wide, 0))
    far = _asymptotic_series(
        ops.where(is_small, _CROSSOVER, ops.minimum(abs(wide), _PAST_OVERFLOW))
    )
    return arrays.converted(ops.where(is_small, near, far), x.dtype)


def i0(x: Any) -> ndarray:
    """The modified Bessel function of the first kind and order 0."""
    x = as_float(x, "i0")
    return arrays.reshaped(_evaluate(flat(x)), x.shape)
