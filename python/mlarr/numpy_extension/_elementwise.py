"""Conversions, comparisons and checks."""

from __future__ import annotations

from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr._core import arrays, dtypes, ops
from mlarr.numpy import ndarray
from mlarr.numpy._axes import as_arrays

__all__ = ["broadcast_greater", "cast", "constraint_check", "stop_gradient"]


def cast(data: Any, dtype: Any, out: ndarray | None = None) -> ndarray:
    """A copy of `data` in another dtype."""
    result = arrays.as_array(data, "cast").astype(dtypes.as_dtype(dtype, "cast"))
    return arrays.store(result, out, "cast")


def broadcast_greater(lhs: Any, rhs: Any, out: ndarray | None = None) -> ndarray:
    """`lhs > rhs`, as ones and zeros in the dtype of the operands."""
    op = "broadcast_greater"
    lhs, rhs = as_arrays((lhs, rhs), op)
    return arrays.store(arrays.converted(lhs > rhs, dtypes.promote(lhs.dtype, rhs.dtype)), out, op)


def constraint_check(x: Any, msg: str = "Constraint violated.") -> ndarray:
    """True if every element of `x` is; otherwise it raises a ValueError with `msg`."""
    holds = np.all(arrays.as_array(x, "constraint_check"))
    arrays.require(holds, error.ValueError, f"constraint_check: {msg}")
    return holds


def stop_gradient(data: Any, out: ndarray | None = None) -> ndarray:
    """`data`, as a constant to differentiation."""
    return arrays.store(ops.stop_gradient(data), out, "stop_gradient")
