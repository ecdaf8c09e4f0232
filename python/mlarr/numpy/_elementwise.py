"""Functions that work element by element, with broadcasting."""

from __future__ import annotations

import math
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr._core import arrays, dtypes, ops
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._ufunc import binary, unary

__all__ = [
    "abs",
    "absolute",
    "add",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
    "cbrt",
    "ceil",
    "clip",
    "copysign",
    "cos",
    "cosh",
    "divide",
    "equal",
    "exp",
    "expm1",
    "floor",
    "floor_divide",
    "fmod",
    "gcd",
    "greater",
    "greater_equal",
    "hypot",
    "invert",
    "isfinite",
    "isinf",
    "isnan",
    "left_shift",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log2",
    "log10",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "mod",
    "multiply",
    "negative",
    "nextafter",
    "not_equal",
    "positive",
    "power",
    "reciprocal",
    "remainder",
    "right_shift",
    "rint",
    "sign",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "subtract",
    "tan",
    "tanh",
    "true_divide",
    "trunc",
    "where",
]

negative = unary(ops.negative)
abs = unary(ops.abs)
sign = unary(ops.sign)
floor = unary(ops.floor)
ceil = unary(ops.ceil)
trunc = unary(ops.trunc)
rint = unary(ops.rint)
sqrt = unary(ops.sqrt)
cbrt = unary(ops.cbrt)
exp = unary(ops.exp)
expm1 = unary(ops.expm1)
log = unary(ops.log)
log2 = unary(ops.log2)
log10 = unary(ops.log10)
log1p = unary(ops.log1p)
sin = unary(ops.sin)
cos = unary(ops.cos)
tan = unary(ops.tan)
arcsin = unary(ops.arcsin)
arccos = unary(ops.arccos)
arctan = unary(ops.arctan)
sinh = unary(ops.sinh)
cosh = unary(ops.cosh)
tanh = unary(ops.tanh)
arcsinh = unary(ops.arcsinh)
arccosh = unary(ops.arccosh)
arctanh = unary(ops.arctanh)
invert = unary(ops.invert)

add = binary(ops.add)
subtract = binary(ops.subtract)
multiply = binary(ops.multiply)
divide = binary(ops.divide)
floor_divide = binary(ops.floor_divide)
mod = binary(ops.mod)
fmod = binary(ops.fmod)
power = binary(ops.power)
maximum = binary(ops.maximum)
minimum = binary(ops.minimum)
copysign = binary(ops.copysign)
nextafter = binary(ops.nextafter)
gcd = binary(ops.gcd)
arctan2 = binary(ops.arctan2)
hypot = binary(ops.hypot)
equal = binary(ops.equal)
not_equal = binary(ops.not_equal)
less = binary(ops.less)
less_equal = binary(ops.less_equal)
greater = binary(ops.greater)
greater_equal = binary(ops.greater_equal)
bitwise_and = binary(ops.bitwise_and)
bitwise_or = binary(ops.bitwise_or)
bitwise_xor = binary(ops.bitwise_xor)
left_shift = binary(ops.left_shift)
right_shift = binary(ops.right_shift)

absolute, true_divide, remainder = abs, divide, mod


@unary
def positive(x: Any) -> ndarray:
    return arrays.as_array(x, "positive").copy()


@unary
def square(x: Any) -> ndarray:
    return ops.multiply(x, x)


@unary
def reciprocal(x: Any) -> ndarray:
    return ops.divide(1, x)


@unary
def isnan(x: Any) -> ndarray:
    return ops.not_equal(x, x)


@unary
def isinf(x: Any) -> ndarray:
    return ops.equal(ops.abs(x), math.inf)


@unary
def isfinite(x: Any) -> ndarray:
    return ops.less(ops.abs(x), math.inf)


def _truth(x: Any, op: str) -> ndarray:
    return arrays.converted(arrays.as_array(x, op), dtypes.BOOL)


@unary
def logical_not(x: Any) -> ndarray:
    return ops.invert(_truth(x, "logical_not"))


@binary
def logical_and(x1: Any, x2: Any) -> ndarray:
    return ops.bitwise_and(_truth(x1, "logical_and"), _truth(x2, "logical_and"))


@binary
def logical_or(x1: Any, x2: Any) -> ndarray:
    return ops.bitwise_or(_truth(x1, "logical_or"), _truth(x2, "logical_or"))


@binary
def logical_xor(x1: Any, x2: Any) -> ndarray:
    return ops.bitwise_xor(_truth(x1, "logical_xor"), _truth(x2, "logical_xor"))


def where(condition: Any, x: Any = None, y: Any = None) -> Any:
    """`x` where the condition is nonzero, else `y`. Without them, `nonzero(condition)`."""
    if x is None and y is None:
        return np.nonzero(condition)
    if x is None or y is None:
        raise error.ValueError("where: give both x and y, or neither")
    return ops.where(condition, x, y)


def clip(a: Any, a_min: Any = None, a_max: Any = None, out: ndarray | None = None) -> ndarray:
    """`a` limited to [a_min, a_max]. At a bound, the gradient goes to `a`."""
    if a_min is None and a_max is None:
        raise error.ValueError("clip: needs a_min or a_max")
    result = a if a_min is None else ops.maximum(a, a_min)
    return arrays.store(result if a_max is None else ops.minimum(result, a_max), out, "clip")
