"""Functions that work element by element, with broadcasting."""

from __future__ import annotations

import math
from typing import Any

from mlarr import error
from mlarr._core import arrays, dtypes, ops
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._numeric import as_double, as_float, common_dtype, in_dtype, widened
from mlarr.numpy._ufunc import binary, store_pair, unary

__all__ = [
    "abs",
    "absolute",
    "acos",
    "acosh",
    "add",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "cbrt",
    "ceil",
    "clip",
    "conj",
    "conjugate",
    "copysign",
    "cos",
    "cosh",
    "deg2rad",
    "degrees",
    "divide",
    "divmod",
    "equal",
    "exp",
    "expm1",
    "fabs",
    "fix",
    "float_power",
    "floor",
    "floor_divide",
    "fmax",
    "fmin",
    "fmod",
    "gcd",
    "greater",
    "greater_equal",
    "heaviside",
    "hypot",
    "invert",
    "lcm",
    "left_shift",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "maximum",
    "minimum",
    "mod",
    "multiply",
    "negative",
    "nextafter",
    "not_equal",
    "positive",
    "pow",
    "power",
    "rad2deg",
    "radians",
    "real",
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

absolute = fabs = abs
bitwise_invert = bitwise_not = invert
true_divide, remainder, pow, fix = divide, mod, power, trunc
asin, acos, atan, atan2 = arcsin, arccos, arctan, arctan2
asinh, acosh, atanh = arcsinh, arccosh, arctanh


def bitwise_left_shift(x1: Any, x2: Any, out: ndarray | None = None) -> ndarray:
    """The array API's `left_shift`, which has no further keywords."""
    return left_shift(x1, x2, out)


def bitwise_right_shift(x1: Any, x2: Any, out: ndarray | None = None) -> ndarray:
    """The array API's `right_shift`, which has no further keywords."""
    return right_shift(x1, x2, out)


@unary
def positive(x: Any) -> ndarray:
    """A copy of `x`."""
    return arrays.as_array(x, "positive").copy()


def conj(x: Any) -> ndarray:
    """A copy of `x`, since no dtype is complex."""
    return arrays.as_array(x, "conj").copy()


conjugate = conj


def real(val: Any) -> ndarray:
    """`val` itself, since no dtype is complex."""
    return arrays.as_array(val, "real")


@unary
def square(x: Any) -> ndarray:
    """`x * x`."""
    return ops.multiply(x, x)


@unary
def reciprocal(x: Any) -> ndarray:
    """`1 / x`. Integers stay integers, so only 1 and -1 give something other than 0."""
    x = arrays.as_array(x, "reciprocal")
    if dtypes.is_float(x.dtype):
        return ops.divide(1, x)
    return ops.multiply(x, ops.equal(ops.abs(x), 1))


def _scaled(x: Any, factor: float, op: str) -> ndarray:
    x = as_float(x, op)
    return arrays.converted(widened(x) * factor, x.dtype)


@unary
def degrees(x: Any) -> ndarray:
    """An angle in radians, as degrees."""
    return _scaled(x, 180 / math.pi, "degrees")


@unary
def radians(x: Any) -> ndarray:
    """An angle in degrees, as radians."""
    return _scaled(x, math.pi / 180, "radians")


rad2deg, deg2rad = degrees, radians


@binary
def fmax(x1: Any, x2: Any) -> ndarray:
    """The larger element. NaN is the result only if both are NaN."""
    return ops.where(ops.greater_equal(x1, x2) | ops.not_equal(x2, x2), x1, x2)


@binary
def fmin(x1: Any, x2: Any) -> ndarray:
    """The smaller element. NaN is the result only if both are NaN."""
    return ops.where(ops.less_equal(x1, x2) | ops.not_equal(x2, x2), x1, x2)


@binary
def lcm(x1: Any, x2: Any) -> ndarray:
    """The least common multiple of integers."""
    if dtypes.is_float(dtype := common_dtype(x1, x2, op="lcm", like=ops.gcd)):
        raise error.TypeError(f"lcm: needs integers, got {dtype}")
    return ops.abs(ops.multiply(ops.floor_divide(x1, ops.gcd(x1, x2)), x2))


def divmod(x1: Any, x2: Any, out: Any = None) -> tuple[ndarray, ndarray]:
    """`x1 // x2` and `x1 % x2`."""
    return store_pair((ops.floor_divide(x1, x2), ops.mod(x1, x2)), out, "divmod")


@binary
def float_power(x1: Any, x2: Any) -> ndarray:
    """`x1 ** x2` in float64."""
    return ops.power(as_double(x1, "float_power"), as_double(x2, "float_power"))


@binary
def heaviside(x1: Any, x2: Any) -> ndarray:
    """0 where `x1` is negative, 1 where it is positive, and `x2` where it is zero."""
    dtype = common_dtype(x1, x2, op="heaviside")
    x1, x2 = (in_dtype(x, dtype, "heaviside") for x in (x1, x2))
    return ops.where(x1 == 0, x2, ops.maximum(ops.sign(x1), 0))


@binary
def logaddexp(x1: Any, x2: Any) -> ndarray:
    """`log(exp(x1) + exp(x2))`, without overflow."""
    dtype = common_dtype(x1, x2, op="logaddexp")
    x1, x2 = (widened(in_dtype(x, dtype, "logaddexp")) for x in (x1, x2))
    # In this order a tie makes one operand the larger and the other the smaller.
    larger, smaller = ops.maximum(x1, x2), ops.minimum(x2, x1)
    gap = ops.where(ops.abs(larger) < math.inf, smaller - larger, -math.inf)
    return arrays.converted(larger + ops.log1p(ops.exp(gap)), dtype)


def clip(
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: ndarray | None = None,
    *,
    min: Any = None,
    max: Any = None,
) -> ndarray:
    """`a` limited to [a_min, a_max], or [min, max]. At a bound, the gradient goes to `a`."""
    if min is not None or max is not None:
        if a_min is not None or a_max is not None:
            raise error.TypeError("clip: give a_min and a_max, or min and max, but not both")
        a_min, a_max = min, max
    if a_min is None and a_max is None:
        raise error.ValueError("clip: needs a_min or a_max")
    result = a if a_min is None else ops.maximum(a, a_min)
    return arrays.store(result if a_max is None else ops.minimum(result, a_max), out, "clip")
