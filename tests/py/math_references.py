"""Math functions in long double, which has 11 more bits than float64."""

import ctypes
import decimal

import numpy as np
import scipy.special

LONG = np.longdouble
PI = 4 * np.arctan(LONG(1))


class _LongDouble(ctypes.c_longdouble):
    """As a subclass, ctypes does not round it to a Python float."""


def _from_libm(name):
    function = getattr(ctypes.CDLL("libm.so.6"), name)
    function.restype = _LongDouble

    def apply(x):
        results = [function(_LongDouble.from_buffer_copy(value.tobytes())) for value in x]
        return np.frombuffer(b"".join(map(bytes, results)), LONG)

    return apply


erf, erfc, gamma, gammaln = map(_from_libm, ["erfl", "erfcl", "tgammal", "lgammal"])


def erfinv(x):
    """SciPy's float64 result, after a step of Newton's method."""
    a = abs(x)
    y = scipy.special.erfinv(a.astype(np.float64)).astype(LONG)
    residual = np.where(a < 0.5, erf(y) - a, 1 - a - erfc(y))
    return np.copysign(np.where(a == 1, y, y - residual * np.exp(y * y) * np.sqrt(PI) / 2), x)


def _positive_digamma(value):
    """In decimal arithmetic, because long double cancels near the root."""
    if not 0 < value < np.inf:
        return scipy.special.digamma(float(value))
    with decimal.localcontext(prec=40):
        numerator, denominator = value.as_integer_ratio()
        x = decimal.Decimal(numerator) / denominator
        u = 1 / (x + 100)
        series = u / 2 + u**2 / 12 - u**4 / 120 + u**6 / 252 - u**8 / 240 + u**10 / 132
        series += -691 * u**12 / 32760 + u**14 / 12 - 3617 * u**16 / 8160
        return LONG(str(-u.ln() - series - sum(1 / (x + k) for k in range(100))))


def digamma(x):
    direct = np.array([_positive_digamma(value) for value in np.where(x < 0, 1 - x, x)], LONG)
    offset = x - np.rint(x)
    reflected = np.where(offset == 0, np.inf, direct - PI / np.tan(PI * offset))
    return np.where(x <= 0, reflected, direct)


def trigamma(x):
    positive = np.where(x < 0, 1 - x, x)
    u = 1 / (positive + 100)
    series = u + u**2 / 2 + u**3 / 6 - u**5 / 30 + u**7 / 42 - u**9 / 30
    direct = series + sum(1 / (positive + k) ** 2 for k in reversed(range(100)))
    return np.where(x < 0, (PI / np.sin(PI * (x - np.rint(x)))) ** 2 - direct, direct)
