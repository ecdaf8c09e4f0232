"""Norms of vectors and matrices, and condition numbers."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from typing import Any

from mlarr import error
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import Axes, as_axes, check_choice
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._shapes import moveaxis
from mlarr.numpy.linalg._matrices import (
    as_matrices,
    identity_like,
    largest,
    narrowed,
    widened,
)

__all__ = ["cond", "matrix_norm", "norm", "vector_norm"]

type Order = float | str | None

_SPELLINGS: dict[Order, Order] = {"inf": math.inf, "-inf": -math.inf, "f": "fro"}
_MATRIX_ORDERS = (None, "fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)


def norm(x: Any, ord: Order = None, axis: Axes = None, keepdims: bool = False) -> ndarray:
    """The norm of the vectors along one axis, or of the matrices along two.

    With neither `ord` nor `axis`, it is the Euclidean norm of all elements. See `vector_norm` and
    `matrix_norm` for the orders.
    """
    x = arrays.as_array(x, "norm")
    axes = as_axes(axis, x.ndim, "norm")
    if len(axes) == 1 or (axis is None and ord is None):
        return _finished(_vector_norm(x, _as_order(ord, "norm"), axes, "norm"), x, axes, keepdims)
    if len(axes) != 2:
        raise error.ValueError(f"norm: needs one axis or two, got axes {axes} of shape {x.shape}")
    return _finished(_matrix_norm(x, _as_order(ord, "norm"), axes, "norm"), x, axes, keepdims)


def vector_norm(x: Any, ord: Order = None, axis: Axes = None, keepdims: bool = False) -> ndarray:
    """`sum(abs(x)**ord)**(1 / ord)` over any axes, by default with `ord` 2.

    0 counts the nonzero elements; inf and -inf give the largest and the smallest magnitude. As in
    MXNet, `keepdims` keeps several axes as one, in front.
    """
    x = arrays.as_array(x, "vector_norm")
    axes = as_axes(axis, x.ndim, "vector_norm")
    result = _vector_norm(x, _as_order(ord, "vector_norm"), axes, "vector_norm")
    if keepdims and (axis is None or isinstance(axis, tuple | list)):
        result = _finished(result, x, axes, keepdims=False)
        return arrays.reshaped(result, (1, *result.shape))
    return _finished(result, x, axes, keepdims)


def matrix_norm(
    x: Any, ord: Order = "fro", axis: Axes = (-2, -1), keepdims: bool = False
) -> ndarray:
    """The norm of the matrices along two axes.

    `ord` is "fro", "nuc" (the sum of the singular values), 2 (the largest of them), 1 (the largest
    sum of a column's magnitudes) or inf (of a row's). A negative number takes the smallest.
    """
    if not isinstance(axis, tuple | list) or len(axis) != 2:
        raise error.ValueError(f"matrix_norm: axis must be a pair, got {axis}")
    x = arrays.as_array(x, "matrix_norm")
    axes = as_axes(axis, x.ndim, "matrix_norm")
    result = _matrix_norm(x, _as_order(ord, "matrix_norm"), axes, "matrix_norm")
    return _finished(result, x, axes, keepdims)


def cond(x: Any, p: Order = None) -> ndarray:
    """The matrix norm of order `p`, by default 2, times that of the inverse; inf if singular."""
    order = _as_order(2 if p is None else p, "cond")
    x = as_matrices(x, "cond", square=order not in (2, -2))
    if 0 in x.shape[-2:]:
        raise error.LinAlgError(f"cond: is not defined for empty matrices, got shape {x.shape}")
    a, axes = widened(x), (x.ndim - 2, x.ndim - 1)
    if order in (2, -2):
        s = ops.svd(a, vectors=False)[1]
        result = s[..., 0] / s[..., -1] if order == 2 else s[..., -1] / s[..., 0]
    else:
        inverse, _ = ops.solve(a, identity_like(a), part="all")
        own, other = (_matrix_norm(each, order, axes, "cond") for each in (a, inverse))
        result = arrays.reshaped(own * other, x.shape[:-2])
    has_nan = ops.sum(a != a, axes=axes, keepdims=False)
    return narrowed(ops.where((result != result) & ~has_nan, math.inf, result), x)


def _as_order(order: Any, op: str) -> Order:
    if isinstance(order, numbers.Real):
        return float(order)
    if order is not None and not isinstance(order, str):
        raise error.TypeError(f"{op}: the order must be a number or a name, got {order!r}")
    return _SPELLINGS.get(order, order)


def _finished(result: ndarray, x: ndarray, axes: Sequence[int], keepdims: bool) -> ndarray:
    """A norm of `x` over `axes`, in its final shape and dtype."""
    sizes = [None if axis in axes else size for axis, size in enumerate(x.shape)]
    shape = [1 if size is None else size for size in sizes if keepdims or size is not None]
    return arrays.converted(arrays.reshaped(result, tuple(shape)), dtypes.float_for(x.dtype))


def _vector_norm(x: ndarray, order: Order, axes: Sequence[int], op: str) -> ndarray:
    """The axes stay, with size 1."""
    axes = sorted(axes)
    if isinstance(order, str):
        raise error.ValueError(f"{op}: vectors have no norm of order {order!r}")
    if order is None or order == 2:
        return ops.norm(x, axes=axes, keepdims=True)
    if order == 0:
        return ops.sum(ops.cast(x != 0, dtype=dtypes.INT64), axes=axes, keepdims=True)
    magnitudes = ops.abs(widened(x))
    if order == 1:
        return ops.sum(magnitudes, axes=axes, keepdims=True)
    if math.isinf(order):
        return _extreme(magnitudes, order, axes, op)

    # Relative to the term that dominates, no power overflows.
    is_empty = order < 0 and any(x.shape[axis] == 0 for axis in axes)
    extreme = _extreme(arrays.detached(magnitudes), 1 if is_empty else order, axes, op)
    is_decided = (extreme == math.inf) | (extreme == 0)
    scale = ops.where(is_decided, 1, extreme)
    # Where the extreme is the answer, the powers would have no finite gradient.
    ratios = ops.where(is_decided, 1, magnitudes / scale)
    root = ops.sum(ratios**order, axes=axes, keepdims=True) ** (1 / order)
    return root if is_empty else ops.where(is_decided, extreme, root * scale)


def _extreme(magnitudes: ndarray, order: float, axes: Sequence[int], op: str) -> ndarray:
    """The largest for a positive order, and else the smallest. The axes stay, with size 1."""
    sizes = [magnitudes.shape[axis] for axis in axes]
    if order < 0:
        if 0 in sizes:
            raise error.ValueError(f"{op}: the order {order:g} needs elements, got none")
        return ops.min(magnitudes, axes=axes, keepdims=True)
    if all(isinstance(size, int) and size > 0 for size in sizes):
        return ops.max(magnitudes, axes=axes, keepdims=True)
    for axis in axes:
        magnitudes = largest(magnitudes, axis)
    return magnitudes


def _matrix_norm(x: ndarray, order: Order, axes: Sequence[int], op: str) -> ndarray:
    """One for each matrix, in row-major order but not yet in their shape."""
    check_choice(order, _MATRIX_ORDERS, op, "the order of a matrix norm")
    if order is None or order == "fro":
        return ops.norm(x, axes=sorted(axes), keepdims=True)
    if isinstance(order, str) or abs(order) == 2:
        # A matrix that is not finite gives NaN.
        terms = ops.svd(moveaxis(widened(x), axes, (-2, -1)), vectors=False)[1]
        if isinstance(order, str):
            return ops.sum(terms, axes=(terms.ndim - 1,), keepdims=True)
        return _extreme(terms, order, (terms.ndim - 1,), op)
    summed, compared = axes if abs(order) == 1 else axes[::-1]
    sums = ops.sum(ops.abs(widened(x)), axes=(summed,), keepdims=True)
    return _extreme(sums, order, (compared,), op)
