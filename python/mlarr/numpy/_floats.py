"""Functions on the representation of floats: their digits, exponents and special values."""

from __future__ import annotations

import math
import sys
from typing import Any

from mlarr import error
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import as_int, is_array
from mlarr.numpy._logic import isfinite, isinf, isnan
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._numeric import as_double, as_float, common_dtype, in_dtype, widened
from mlarr.numpy._ufunc import binary, predicate, store_pair, unary

__all__ = [
    "around",
    "frexp",
    "ldexp",
    "modf",
    "nan_to_num",
    "round",
    "round_",
    "signbit",
    "spacing",
]

# The layout of a float64.
_FRACTION_BITS = 52
_EXPONENT_MASK = 0x7FF
_BIAS = 1023


def around(x: Any, decimals: int = 0, out: ndarray | None = None) -> ndarray:
    """Round to `decimals` places, which may be negative. Ties go to the even neighbour."""
    x, decimals = arrays.as_array(x, "around"), as_int(decimals, "around", "decimals")
    if decimals and dtypes.is_float(x.dtype):
        result = _round_floats(x, decimals)
    elif decimals < 0:
        result = _round_integers(x, -decimals)
    else:
        result = ops.rint(x)
    return arrays.store(arrays.converted(result, x.dtype), out, "around")


round = round_ = around


def _round_floats(x: ndarray, decimals: int) -> ndarray:
    scale = 10.0 ** min(abs(decimals), sys.float_info.max_10_exp)
    # Up to this, powers of ten are exact in float32.
    x = widened(x) if scale <= 1e10 else arrays.converted(x, dtypes.FLOAT64)
    if decimals < 0:
        return ops.rint(x / scale) * scale
    scaled = x * scale
    # What overflows here has no fraction to lose.
    return ops.where(isfinite(scaled), ops.rint(scaled) / scale, ops.rint(x))


def _round_integers(x: ndarray, zeros: int) -> ndarray:
    wide = dtypes.UINT64 if x.dtype == dtypes.UINT64 else dtypes.INT64
    if zeros > (19 if wide == dtypes.UINT64 else 18):
        return ops.bitwise_and(x, False)
    step = 10**zeros
    quotient, rest = divmod(arrays.converted(x, wide), step)
    return (quotient + (rest + (quotient & 1) > step // 2)) * step


def _times_power_of_two(x: ndarray, exponent: ndarray, dtype: dtypes.DType) -> ndarray:
    """`x * 2 ** exponent` in float64, for an `x` in the range of `dtype` and int64 exponents."""
    # It takes three factors to span float64. The largest comes last, so only it can round.
    steps = []
    for _ in range(3 if dtype == dtypes.FLOAT64 else 1):
        steps.append(ops.minimum(ops.maximum(exponent, 1 - _BIAS), _BIAS))
        exponent = exponent - steps[-1]
    for step in reversed(steps):
        x = x * ops.bitcast((step + _BIAS) << _FRACTION_BITS, dtype=dtypes.FLOAT64)
    return x


@binary
def ldexp(x1: Any, x2: Any) -> ndarray:
    """`x1 * 2 ** x2`, which is exact for a whole `x2`. As in MXNet, `x2` may have a fraction."""
    dtype = common_dtype(x1, x2, op="ldexp")
    x1, exponent = as_double(x1, "ldexp"), as_double(x2, "ldexp")
    arrays.broadcast_shapes([x1.shape, exponent.shape], "ldexp")
    exponent = ops.minimum(ops.maximum(exponent, -3 * _BIAS), 3 * _BIAS)
    result = _times_power_of_two(x1, arrays.converted(exponent, dtypes.INT64), dtype)
    if dtypes.is_float(common_dtype(x2, op="ldexp", like=ops.abs)):
        result = result * ops.power(2.0, exponent - ops.trunc(exponent))
    return arrays.converted(result, dtype)


def frexp(x: Any, out: Any = None) -> tuple[ndarray, ndarray]:
    """A mantissa of magnitude in [0.5, 1) and an int32 exponent, which `ldexp` turns into `x`."""
    x = as_float(x, "frexp")
    wide = arrays.converted(x, dtypes.FLOAT64)
    # Subnormal numbers show their exponent once they are scaled up.
    is_tiny = abs(wide) < sys.float_info.min
    bits = ops.bitcast(ops.where(is_tiny, wide * 2.0**_FRACTION_BITS, wide), dtype=dtypes.INT64)
    field = (bits >> _FRACTION_BITS) & _EXPONENT_MASK
    exponent = field - ops.where(is_tiny, _BIAS - 1 + _FRACTION_BITS, _BIAS - 1)
    exponent = ops.where((field == 0) | (field == _EXPONENT_MASK), 0, exponent)
    mantissa = arrays.converted(_times_power_of_two(wide, -exponent, x.dtype), x.dtype)
    return store_pair((mantissa, exponent.astype("int32")), out, "frexp")


def modf(x: Any, out: Any = None) -> tuple[ndarray, ndarray]:
    """The fractional and the whole part, both with the sign of `x`."""
    x = as_float(x, "modf")
    fraction = ops.fmod(ops.where(isinf(x), ops.sign(x), x), 1)
    return store_pair((fraction, ops.trunc(x)), out, "modf")


@predicate
def signbit(x: Any) -> ndarray:
    """Whether the sign bit is set, as it is in -0.0."""
    return ops.copysign(1, x) < 0


@unary
def spacing(x: Any) -> ndarray:
    """The step from `x` to the next float away from zero."""
    x = ops.stop_gradient(as_float(x, "spacing"))
    away = ops.where(x < 0, arrays.filled((), -math.inf, x.dtype), math.inf)
    return ops.nextafter(x, away) - x


def nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> ndarray:
    """Replace NaN and infinities, the latter by default with the largest finite numbers."""
    if not copy and not is_array(x):
        raise error.TypeError(f"nan_to_num: copy=False needs an array, got {type(x).__name__}")
    result = x = arrays.as_array(x, "nan_to_num")
    if not dtypes.is_float(x.dtype):
        return x.copy() if copy else x
    for infinity, given in ((math.inf, posinf), (-math.inf, neginf)):
        if given is None:
            given = ops.nextafter(arrays.filled((), infinity, x.dtype), 0)
        result = ops.where(x == infinity, in_dtype(given, x.dtype, "nan_to_num"), result)
    result = ops.where(isnan(x), in_dtype(nan, x.dtype, "nan_to_num"), result)
    return arrays.store(result, None if copy else x, "nan_to_num")
