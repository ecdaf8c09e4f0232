"""Matrix and tensor products."""

from __future__ import annotations

import math
from typing import Any

from mlarr import error
from mlarr._core import arrays, ops
from mlarr._core.arguments import as_axes, as_int, as_sequence
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._shapes import transpose

__all__ = ["dot", "matmul", "tensordot"]


def matmul(a: Any, b: Any, out: ndarray | None = None) -> ndarray:
    """The matrix product over the last two axes. A vector stands for one row or column."""
    a, b = arrays.as_array(a, "matmul"), arrays.as_array(b, "matmul")
    if a.ndim >= 2 and b.ndim >= 2:
        return arrays.store(ops.matmul(a, b), out, "matmul")
    if a.ndim == 0 or b.ndim == 0 or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise error.ValueError(f"matmul: inner dimensions must match, got {a.shape} and {b.shape}")
    rows, columns = a.shape[-2:-1], b.shape[1:][-1:]
    product = ops.matmul(
        a if rows else arrays.reshaped(a, (1, *a.shape)),
        b if columns else arrays.reshaped(b, (*b.shape, 1)),
    )
    shape = product.shape[:-2] + rows + columns
    return arrays.store(arrays.reshaped(product, shape), out, "matmul")


def contract(a: ndarray, b: ndarray, a_axes: Any, b_axes: Any, op: str) -> ndarray:
    """Sum the products over pairs of axes, as one matrix product."""
    a_axes, b_axes = as_axes(a_axes, a.ndim, op), as_axes(b_axes, b.ndim, op)
    inner = [a.shape[axis] for axis in a_axes]
    if inner != [b.shape[axis] for axis in b_axes]:
        raise error.ValueError(
            f"{op}: axes {a_axes} of shape {a.shape} must match axes {b_axes} of shape {b.shape}"
        )
    a_free = [axis for axis in range(a.ndim) if axis not in a_axes]
    b_free = [axis for axis in range(b.ndim) if axis not in b_axes]
    rows, columns = [a.shape[axis] for axis in a_free], [b.shape[axis] for axis in b_free]
    depth = math.prod(inner)
    left = arrays.reshaped(transpose(a, [*a_free, *a_axes]), (math.prod(rows), depth))
    right = arrays.reshaped(transpose(b, [*b_axes, *b_free]), (depth, math.prod(columns)))
    return arrays.reshaped(ops.matmul(left, right), (*rows, *columns))


def dot(a: Any, b: Any, out: ndarray | None = None) -> ndarray:
    """The sum over the last axis of `a` and the second to last of `b`; for a 0-d one, `a * b`."""
    a, b = arrays.as_array(a, "dot"), arrays.as_array(b, "dot")
    if a.ndim == 0 or b.ndim == 0:
        return arrays.store(a * b, out, "dot")
    return arrays.store(contract(a, b, -1, -min(b.ndim, 2), "dot"), out, "dot")


def tensordot(a: Any, b: Any, axes: Any = 2) -> ndarray:
    """Contract the last `axes` axes of `a` with the first of `b`, or a pair of lists of axes."""
    a, b = arrays.as_array(a, "tensordot"), arrays.as_array(b, "tensordot")
    if isinstance(axes, tuple | list):
        if len(axes) != 2:
            raise error.ValueError(f"tensordot: axes must be a number or a pair, got {axes}")
        return contract(a, b, as_sequence(axes[0]), as_sequence(axes[1]), "tensordot")
    count = as_int(axes, "tensordot", "axes")
    if count < 0:
        raise error.ValueError(f"tensordot: axes must not be negative, got {count}")
    return contract(a, b, range(-count, 0), range(count), "tensordot")
