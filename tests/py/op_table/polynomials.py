"""Polynomials, and the financial functions, whose references keep an account period by period."""

import numpy
import scipy.optimize

from op_table.reductions import same
from op_table.rows import between, call, given, positive, values
from op_table.statistics import DOUBLES, row

RATES = between(0.01, 0.9, 3)
FLOWS = given([-5, 1, -1, 4, 3])


def balance(rate, periods, payment, start, when):
    for _ in range(periods):
        early = payment if when == "begin" else 0
        start = (start + early) * (1 + rate) + payment - early
    return start


def pv(rate, nper, payment, fv=0, when="end"):
    return -(fv + balance(rate, nper, payment, 0, when)) / balance(rate, nper, 0, 1, when)


def pmt(rate, nper, start, fv=0, when="end"):
    return -(fv + balance(rate, nper, 0, start, when)) / balance(rate, nper, 1, 0, when)


def ppmt(rate, per, nper, start, fv=0, when="end"):
    payment = pmt(rate, nper, start, fv, when)

    def after_payment(number):
        if when == "end" or number == 0:
            return balance(rate, number, payment, start, when)
        return balance(rate, number - 1, payment, start, when) + payment

    return after_payment(per) - after_payment(per - 1)


@numpy.vectorize
def rate(nper, payment, start, fv, when="end"):
    def left_over(guess):
        return balance(guess, nper, payment, start, when) + fv

    if left_over(-0.5) * left_over(1) > 0:
        return numpy.nan
    return scipy.optimize.brentq(left_over, -0.5, 1, xtol=1e-15)


def npv(rate, flows):
    return numpy.polyval(flows[::-1], 1 / (1 + rate))


def mirr(flows, finance_rate, reinvest_rate):
    final_gains = numpy.polyval(flows.clip(0, None), 1 + reinvest_rate)
    ratio = final_gains / -npv(finance_rate, flows.clip(None, 0))
    return ratio ** (1 / (len(flows) - 1)) - 1


def annuity(reference, *calls):
    return row(reference.__name__, *calls, reference=reference, **DOUBLES)


def ascending(namespace, result):
    return namespace.sort(result)


CASES = [
    row(
        "polyval",
        call(values(4), values(2, 3)),
        call(values(3), 2),
        call(values(3, 2), values(2)),
        call(values(0), values(2)),
        dtypes=("float32", "int32"),
        result_dtype=same,
        grad_order=2,
    ),
    row("polyadd", call(values(2), values(4)), call(values(3), values())),
    row("polysub", call(values(2), values(4)), call(values(3), values(3))),
    row(
        "polymul",
        call(values(3), values(4)),
        call(given([0, 0, 2, 0]), values(2)),
        call(given([0, 0]), values(2)),
    ),
    row(
        "polydiv",
        call(values(4), positive(3)),
        call(given([1, 0, -1]), given([1, 1])),
        call(values(2), positive(3)),
        call(values(2), positive(1)),
        tracing="static",
    ),
    row("polyint", call(values(3), 2, values(2)), call(values(3), 2, 5), call(values(3))),
    row(
        "roots",
        call(given([2, -3, -11, 6])),
        call(given([0, 0, 1, -1, 0, 0])),
        call(given([3])),
        canonical=ascending,
    ),
    row(
        "polyfit",
        call(values(7), values(7), 2, w=positive(7), cov=True),
        call(values(7), values(7, 2), 1, cov="unscaled"),
        call(values(7), values(7, 2), 1, w=positive(7), cov=True),
        call(values(7), values(7), 3, full=True),
        canonical=lambda namespace, results: [namespace.asarray(x, "float64") for x in results],
        **DOUBLES,
    ),
    row("poly", call(values(3)), call(values(3, 3)), tracing="static"),
    row(
        "vander",
        call(values(4)),
        call(given([0, -2, 3]), 4, True),
        call(values(2), 0),
        dtypes=("float32", "int32"),
    ),
    annuity(pv, call(RATES, 7, values(3), values(), "begin"), call(given([0, 1e-12]), 7, 2)),
    annuity(pmt, call(given([0, 0.1]), 7, values(2), 3), call(RATES, 7, 100, 0, "begin")),
    annuity(
        ppmt,
        call(RATES, 3, 7, values(3), 1),
        *(call(RATES, per, 7, 100, 5, "begin") for per in (1, 2)),
    ),
    annuity(
        rate,
        call(10, between(-20, -12, 3), between(90, 100), given(1), "begin"),
        call(360, given([-500, 500]), 1e5, 0),
    ),
    annuity(npv, call(RATES, FLOWS), call(0.1, FLOWS)),
    annuity(mirr, call(FLOWS, RATES, 0.2)),
]
