"""Truth values: tests on elements, their combinations, and choosing by them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import is_array
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._numeric import common_dtype, flat, in_dtype, widened
from mlarr.numpy._ufunc import binary, predicate, unary

__all__ = [
    "allclose",
    "array_equal",
    "array_equiv",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "isneginf",
    "isposinf",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "piecewise",
    "select",
    "where",
]


@predicate
def isnan(x: Any) -> ndarray:
    """Whether each element is NaN."""
    return ops.not_equal(x, x)


@predicate
def isinf(x: Any) -> ndarray:
    """Whether each element is infinite."""
    return ops.equal(ops.abs(x), math.inf)


@predicate
def isposinf(x: Any) -> ndarray:
    """Whether each element is +inf."""
    return ops.equal(x, math.inf)


@predicate
def isneginf(x: Any) -> ndarray:
    """Whether each element is -inf."""
    return ops.equal(x, -math.inf)


@predicate
def isfinite(x: Any) -> ndarray:
    """Whether each element is neither infinite nor NaN."""
    return ops.less(ops.abs(x), math.inf)


def _truth(x: Any, op: str) -> ndarray:
    return in_dtype(x, dtypes.BOOL, op)


@unary
def logical_not(x: Any) -> ndarray:
    """Whether each element is zero."""
    return ops.invert(_truth(x, "logical_not"))


@binary
def logical_and(x1: Any, x2: Any) -> ndarray:
    """Whether both elements are nonzero."""
    return ops.bitwise_and(_truth(x1, "logical_and"), _truth(x2, "logical_and"))


@binary
def logical_or(x1: Any, x2: Any) -> ndarray:
    """Whether either element is nonzero."""
    return ops.bitwise_or(_truth(x1, "logical_or"), _truth(x2, "logical_or"))


@binary
def logical_xor(x1: Any, x2: Any) -> ndarray:
    """Whether exactly one of the elements is nonzero."""
    return ops.bitwise_xor(_truth(x1, "logical_xor"), _truth(x2, "logical_xor"))


def isclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> ndarray:
    """Whether `|a - b| <= atol + rtol * |b|`. An infinity is close only to itself."""
    dtype = common_dtype(a, b, op="isclose", like=ops.add)
    dtype = dtype if dtypes.is_float(dtype) else dtypes.FLOAT64
    a, b = (widened(in_dtype(x, dtype, "isclose")) for x in (a, b))
    arrays.broadcast_shapes([a.shape, b.shape], "isclose")
    close = ((abs(a - b) <= abs(b) * rtol + atol) & isfinite(b)) | (a == b)
    return close | (isnan(a) & isnan(b)) if equal_nan else close


def allclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> ndarray:
    """Whether `isclose` holds everywhere, as a 0-d array."""
    return np.all(isclose(a, b, rtol, atol, equal_nan))


def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> ndarray:
    """Whether the shapes and all elements are equal, as a 0-d array."""
    a1, a2 = arrays.as_array(a1, "array_equal"), arrays.as_array(a2, "array_equal")
    if a1.shape != a2.shape:
        return arrays.filled((), False, dtypes.BOOL)
    return np.all((a1 == a2) | (isnan(a1) & isnan(a2)) if equal_nan else a1 == a2)


def array_equiv(a1: Any, a2: Any) -> ndarray:
    """Whether the arrays broadcast and are then equal, as a 0-d array."""
    a1, a2 = arrays.as_array(a1, "array_equiv"), arrays.as_array(a2, "array_equiv")
    pairs = zip(reversed(a1.shape), reversed(a2.shape), strict=False)
    if any(m != n and m != 1 and n != 1 for m, n in pairs):
        return arrays.filled((), False, dtypes.BOOL)
    return np.all(a1 == a2)


def where(condition: Any, x: Any = None, y: Any = None) -> Any:
    """`x` where the condition is nonzero, else `y`. Without them, `nonzero(condition)`."""
    if x is None and y is None:
        return np.nonzero(condition)
    if x is None or y is None:
        raise error.ValueError("where: give both x and y, or neither")
    return ops.where(condition, x, y)


def select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> ndarray:
    """The choice of the first condition that holds, or else `default`."""
    if len(condlist) != len(choicelist) or len(condlist) == 0:
        raise error.ValueError(
            "select: needs as many choices as conditions, and at least one,"
            f" got {len(choicelist)} and {len(condlist)}"
        )
    dtype = common_dtype(default, *choicelist, op="select", like=ops.add)
    result = in_dtype(default, dtype, "select")
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        condition = arrays.as_array(condition, "select")
        if condition.dtype != dtypes.BOOL:
            raise error.TypeError(f"select: conditions must be bools, got {condition.dtype}")
        result = ops.where(condition, choice, result)
    return result


def piecewise(x: Any, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any) -> ndarray:
    """Apply each function, or constant, to the elements of `x` that meet its condition.

    A later condition wins. One more function serves the other elements, which are otherwise 0.
    A function sees only its own elements, as a vector, followed by `args` and `kw`.
    """
    x = arrays.as_array(x, "piecewise")
    is_list = isinstance(condlist, list | tuple) and any(
        is_array(each) or not isinstance(each, bool) or x.ndim == 0 for each in condlist
    )
    if not is_list:
        stacked = _truth(condlist, "piecewise")
        condlist = stacked if stacked.ndim > x.ndim else [stacked]
    masks = [flat(ops.broadcast_to(_truth(each, "piecewise"), shape=x.shape)) for each in condlist]
    if len(funclist) == len(masks) + 1:
        masks.append(~np.any(np.stack(masks), axis=0))
    if len(funclist) != len(masks):
        raise error.ValueError(
            f"piecewise: {len(masks)} conditions need {len(masks)} or {len(masks) + 1} functions,"
            f" got {len(funclist)}"
        )
    result = arrays.filled((x.size,), 0, x.dtype)
    for mask, piece in zip(masks, funclist, strict=True):
        places = np.flatnonzero(mask)
        if callable(piece):
            piece = piece(ops.gather(flat(x), places, axis=0, mode="clip"), *args, **kw)
        values = in_dtype(piece, x.dtype, "piecewise")
        result = ops.scatter(result, values, places, axis=0, mode="clip", accumulate=False)
    return arrays.reshaped(result, x.shape)
