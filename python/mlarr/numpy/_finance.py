"""Present values and payments of annuities. Results are float64; money paid out is negative.

`rate` is the interest per period and `nper` the number of periods; `pv` and `fv` are the present
and the future value, and `pmt` the payment in each period, which falls `when` it ends or begins.
"""

from __future__ import annotations

import math
from typing import Any

import mlarr
from mlarr import error
from mlarr import numpy as np
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import check_choice
from mlarr.numpy._creation import positions
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._numeric import as_double, vector

__all__ = ["mirr", "npv", "pmt", "ppmt", "pv", "rate"]

_TIMINGS = {"end": 0, "begin": 1}
# Half the width of the chord that `rate` follows.
_CHORD = 1e-6


def _timing(when: Any, op: str) -> Any:
    if isinstance(when, list | tuple):
        return [_timing(each, op) for each in when]
    if isinstance(when, str):
        check_choice(when, _TIMINGS, op, "when")
        return _TIMINGS[when]
    return when


def _terms(op: str, *amounts: Any, when: Any) -> list[ndarray]:
    terms = [as_double(each, op) for each in (*amounts, _timing(when, op))]
    arrays.broadcast_shapes([term.shape for term in terms], op)
    is_timing = np.all((terms[-1] == 0) | (terms[-1] == 1))
    arrays.require(is_timing, error.ValueError, f"{op}: when must be 'end', 0, 'begin' or 1")
    return terms


def _growth(rate: ndarray, nper: ndarray, when: ndarray) -> tuple[ndarray, ndarray]:
    """What 1 today, and 1 in each period, are worth after `nper` periods."""
    compounded = (1 + rate) ** nper
    # expm1 keeps the digits of a small rate. At 0 the start of the series takes over.
    is_small = abs(rate) < 0.5
    gain = ops.expm1(nper * ops.log1p(ops.where(is_small, rate, 0)))
    annuity = ops.where(is_small, gain, compounded - 1) / ops.where(rate == 0, 1, rate)
    annuity = ops.where(rate == 0, nper + nper * (nper - 1) / 2 * rate, annuity)
    return compounded, annuity * (1 + rate * when)


def _payment(rate: ndarray, nper: ndarray, pv: ndarray, fv: ndarray, when: ndarray) -> ndarray:
    compounded, annuity = _growth(rate, nper, when)
    return -(fv + pv * compounded) / annuity


def pv(rate: Any, nper: Any, pmt: Any, fv: Any = 0, when: Any = "end") -> ndarray:
    """The present value of the payments and the future value."""
    rate, nper, pmt, fv, when = _terms("pv", rate, nper, pmt, fv, when=when)
    compounded, annuity = _growth(rate, nper, when)
    return -(fv + pmt * annuity) / compounded


def pmt(rate: Any, nper: Any, pv: Any, fv: Any = 0, when: Any = "end") -> ndarray:
    """The payment in each period, of principal and interest."""
    return _payment(*_terms("pmt", rate, nper, pv, fv, when=when))


def ppmt(rate: Any, per: Any, nper: Any, pv: Any, fv: Any = 0, when: Any = "end") -> ndarray:
    """The part of the payment of period `per`, counted from 1, that repays principal."""
    rate, per, nper, pv, fv, when = _terms("ppmt", rate, per, nper, pv, fv, when=when)
    payment = _payment(rate, nper, pv, fv, when)
    compounded, annuity = _growth(rate, per - 1, when)
    interest = -(pv * compounded + payment * annuity) * rate / (1 + rate * when)
    # A first payment in advance comes before any interest.
    return ops.where(per < 1, math.nan, payment - ops.where((when == 1) & (per == 1), 0, interest))


def rate(
    nper: Any,
    pmt: Any,
    pv: Any,
    fv: Any,
    when: Any = "end",
    guess: Any = None,
    tol: float | None = None,
    maxiter: int = 100,
) -> ndarray:
    """The interest per period, searched from `guess` (0.1) until a step is below `tol` (1e-6).

    It is NaN where `maxiter` steps do not get there.
    """
    terms = _terms("rate", nper, pmt, pv, fv, 0.1 if guess is None else guess, when=when)
    nper, pmt, pv, fv, guess, when = terms
    tolerance = 1e-6 if tol is None else tol

    def balance(rate: ndarray) -> ndarray:
        compounded, annuity = _growth(rate, nper, when)
        return fv + pv * compounded + pmt * annuity

    def improve(rate: ndarray, _: ndarray) -> tuple[None, list[ndarray]]:
        rise = balance(rate + _CHORD) - balance(rate - _CHORD)
        step = balance(rate) * (2 * _CHORD) / rise
        return None, [rate - step, abs(step)]

    def is_moving(_: ndarray, step: ndarray) -> ndarray:
        return np.any(step >= tolerance)

    shape = arrays.broadcast_shapes([term.shape for term in terms], "rate")
    start = [arrays.filled(shape, each, dtypes.FLOAT64) for each in (guess, math.inf)]
    _, (found, step) = mlarr.npx.while_loop(is_moving, improve, start, maxiter, name="rate")
    return ops.where(step < tolerance, found, math.nan)


def _discounted(rate: ndarray, values: ndarray) -> ndarray:
    growth = arrays.reshaped(1 + rate, (*rate.shape, 1))
    return np.sum(values / growth ** positions(values.size, dtypes.FLOAT64), axis=-1)


def npv(rate: Any, values: Any) -> ndarray:
    """The net present value, at each rate, of one cash flow per period from now on."""
    return _discounted(as_double(rate, "npv"), vector(as_double(values, "npv"), "npv", "values"))


def mirr(values: Any, finance_rate: Any, reinvest_rate: Any) -> ndarray:
    """The modified internal rate of return; NaN unless there are both costs and gains."""
    values = vector(as_double(values, "mirr"), "mirr", "values")
    finance_rate, reinvest_rate = (as_double(x, "mirr") for x in (finance_rate, reinvest_rate))
    gains = _discounted(reinvest_rate, ops.maximum(values, 0))
    costs = -_discounted(finance_rate, ops.minimum(values, 0))
    result = (gains / costs) ** (1 / as_double(values.size - 1, "mirr")) * (1 + reinvest_rate) - 1
    return ops.where(np.any(values > 0) & np.any(values < 0), result, math.nan)
