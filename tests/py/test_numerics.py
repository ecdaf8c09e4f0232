"""Exact results, gradients at special points, and errors of the numerical functions."""

import math

import numpy
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import mlarr
from mlarr import error, np, npx

NAN, INF = math.nan, math.inf


def gradient(function, values):
    return mlarr.grad(lambda x: function(x).sum())(np.array(values)).tolist()


def any_floats(dtype, count=2000):
    """Random bit patterns, so that every exponent occurs, and some subnormal numbers."""
    unsigned = numpy.dtype(f"uint{8 * numpy.dtype(dtype).itemsize}")
    bits = numpy.random.default_rng(0).integers(0, numpy.iinfo(unsigned).max, count, unsigned)
    bits[:50] %= 999
    return bits.view(dtype)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_frexp_and_ldexp_are_exact_over_the_whole_range(dtype):
    x = any_floats(dtype)
    x = x[numpy.isfinite(x)]
    for actual, expected in zip(np.frexp(np.asarray(x)), numpy.frexp(x), strict=True):
        assert_array_equal(actual.asnumpy(), expected, strict=True)
    reach = 3 * numpy.finfo(dtype).maxexp
    shifts = numpy.random.default_rng(1).integers(-reach, reach, x.size, "int32")
    with numpy.errstate(over="ignore"):
        expected = numpy.ldexp(x, shifts)
    assert_array_equal(np.ldexp(np.asarray(x), np.asarray(shifts)).asnumpy(), expected, strict=True)


def test_i0_against_its_series_in_exact_arithmetic():
    def exact(x):
        numerator, denominator = x.as_integer_ratio()
        term = total = unit = 1 << 200
        for k in range(1, 40 + int(x)):
            term = term * numerator**2 // (2 * denominator * k) ** 2
            total += term
        return total / unit

    x = numpy.concatenate([numpy.linspace(0, 25, 400), numpy.linspace(25, 713.9, 50)])
    expected = numpy.array([exact(each) for each in x.tolist()])
    errors = abs(np.i0(np.asarray(x)).asnumpy() - expected) / numpy.spacing(expected)
    assert errors.max() <= 4
    assert_array_equal(np.i0(np.array([-INF, 100, NAN])).asnumpy(), [INF, INF, NAN])
    assert_allclose(gradient(np.i0, [0, 1e-3, -30]), scipy.special.i1([0, 1e-3, -30]), 1e-6)


def test_around_keeps_large_numbers():
    big = np.array([2**62 + 15, -25, 35], "int64")
    assert np.around(big, -1).tolist() == [round(each, -1) for each in big.tolist()]
    assert np.around(big, -30).tolist() == [0, 0, 0]
    assert np.around(np.array([60000, 1.25], "float16"), 3).tolist() == [60000, 1.25]
    assert np.around(np.array([1e308, 0.5], "float64"), 400).tolist() == [1e308, 0.5]


def test_narrow_dtype_rounds_the_sum_and_not_its_terms():
    assert np.sum(np.array([1000.25, -1000]), dtype="float16").item() == 0.25
    assert np.cumsum(np.ones(3000, "float16"))[-1].item() == 3000


def test_counts_and_weights_do_not_saturate():
    labels = np.zeros(3000, "int8")
    assert np.bincount(labels).tolist() == [3000]
    assert np.bincount(labels, np.ones(3000, "float16")).tolist() == [3000]
    assert np.average(np.array([1, 2], "int32")).item() == 1.5


def test_python_floats_meet_samples_as_they_were_written():
    assert np.quantile(np.arange(11), [0.3], method="higher").tolist() == [3]
    assert np.digitize(np.array([0.7]), [0, 0.7, 1]).tolist() == [2]
    assert np.histogram(np.array([0.7]), [0, 0.7, 1])[0].tolist() == [0, 1]
    assert np.histogram(np.array([0.1, 0.3]), 2, (0.1, 0.3))[0].tolist() == [1, 1]


def test_traced_float_arguments_promote_as_python_floats_do():
    def function(x, y):
        return np.logaddexp(x, y), np.heaviside(x, y), np.polyval(x, y), np.linspace(0, y, 2)

    x = np.ones(2, "float16")
    assert [r.dtype for r in mlarr.jit(function)(x, 0.5)] == [r.dtype for r in function(x, 0.5)]


@pytest.mark.parametrize(
    "function",
    [np.median, np.nanvar, np.trapz, np.diff, lambda x: np.bincount(x.astype("int32"))],
)
def test_sizes_may_depend_on_data(function):
    def of_positive(x):
        return function(x[x > 0])

    compiled = mlarr.jit(of_positive)
    for x in (np.array([3, -1, 1, 8]), np.zeros(4)):
        assert_allclose(compiled(x).asnumpy(), of_positive(x).asnumpy(), 1e-6)


def test_nanargmax_does_not_choose_nan_over_an_infinity():
    assert np.nanargmax(np.array([NAN, -INF])).item() == 1


def test_average_takes_weights_in_the_order_of_the_axes():
    a, weights = numpy.arange(24.0).reshape(2, 3, 4), numpy.arange(8.0).reshape(4, 2)
    expected = numpy.einsum("ijk,ki->j", a, weights) / weights.sum()
    assert_allclose(np.average(a, (2, 0), weights).asnumpy(), expected)


@pytest.mark.parametrize(
    ("function", "values", "expected"),
    [
        (lambda x: np.copysign(x, -3), [1.5, -2], [-1, 1]),
        (lambda x: np.where(x > 0, x, 9.0), [-1, 2], [0, 1]),
        (lambda x: np.prod(x, axis=1), [[2, 0, 3], [0, 5, 0]], [[0, 6, 0], [0, 0, 0]]),
        (np.max, [4, 1, 4], [0.5, 0, 0.5]),
        (lambda x: np.fmax(x, 1), [NAN, 1, 0], [0, 1, 0]),
        (lambda x: np.logaddexp(x, 0), [-INF, 0, INF], [0, 0.5, 1]),
        (lambda x: np.modf(x)[0], [0, 2, -0.5], [1, 1, 1]),
        (np.nan_to_num, [NAN, INF, 2], [0, 0, 1]),
        (np.nanmean, [1, NAN, 3], [0.5, 0, 0.5]),
        (np.nanvar, [1, NAN, 3], [-1, 0, 1]),
        (np.nanmedian, [1, NAN, 3], [0.5, 0, 0.5]),
        (np.spacing, [1], [0]),
        (npx.round_ste, [0.2, -2.5], [1, 1]),
        (npx.sign_ste, [0, -7], [1, 1]),
    ],
)
def test_gradient_at_special_points(function, values, expected):
    assert gradient(function, values) == expected


@pytest.mark.parametrize("remainder", [np.mod, np.fmod])
def test_remainder_of_integers_has_no_gradient(remainder):
    x = np.array([7, 9], "int32")
    x.attach_grad()
    with mlarr.autograd.record():
        y = remainder(x, 4) + 2 * x
    y.backward()
    assert x.grad.tolist() == [2, 2]


def test_results_go_to_out():
    x, first, second = np.array([2.5, NAN]), np.zeros(2), np.zeros(2)
    assert np.nan_to_num(x, copy=False, nan=7) is x
    np.modf(x, out=(first, second))
    assert (first.tolist(), second.tolist()) == ([0.5, 0], [2, 7])
    assert npx.add_n(first, second, first, out=first) is first
    assert np.clip(first, max=5, out=second).tolist() == second.tolist() == [3, 5]


def test_keywords_of_ufuncs_may_have_their_defaults():
    options = {"where": True, "casting": "same_kind", "order": "K", "dtype": None, "subok": True}
    assert np.add(np.ones(()), 2, **options).item() == 3


def ones(*shape):
    return np.ones(shape)


@pytest.mark.parametrize(
    ("function", "kind", "message"),
    [
        (lambda: np.sin(1, where=False), NotImplementedError, "sin: where must be True"),
        (lambda: np.add(1, 1, casting="odd"), TypeError, "add: casting .* 'odd'"),
        (lambda: np.add(1, 1, axis=0), TypeError, "add: .* 'axis'"),
        (lambda: np.isnan(ones(2), ones(2)), TypeError, "isnan: out .* float32"),
        (lambda: np.lcm(ones(2), 2), TypeError, "lcm: .* float32"),
        (lambda: np.around(ones(2), 0.5), TypeError, "around: decimals .* 0.5"),
        (lambda: np.isclose(ones(2), ones(3)), ValueError, r"isclose: .*\(2,\) and \(3,\)"),
        (lambda: np.select([ones(2)], [1]), TypeError, "select: .* float32"),
        (lambda: np.piecewise(ones(1), [[True]], [1, 2, 3]), ValueError, "piecewise: .* got 3"),
        (lambda: np.sum(ones(2), where=ones(3, 2)), ValueError, r"sum: where .*\(3, 2\)"),
        (lambda: np.var(ones(2), ddof=1, correction=2), ValueError, "var: .* 1 and 2"),
        (lambda: np.nanargmin(ones(2) * NAN), ValueError, "nanargmin: .* only NaN"),
        (lambda: np.average(ones(2, 3), 0, ones(3)), ValueError, r"average: .*\(3,\)"),
        (lambda: np.percentile(ones(2), 101), ValueError, "percentile: .* 0 and 100"),
        (lambda: np.quantile(ones(2), NAN), ValueError, "quantile: .* 0 and 1"),
        (lambda: np.quantile(ones(2), 0, method="odd"), ValueError, "quantile: .* 'odd'"),
        (lambda: np.cov(ones(2), ones(3)), ValueError, "cov: .* 2 and 3"),
        (lambda: np.cov(ones(2), fweights=[1, 0.5]), TypeError, "cov: fweights"),
        (lambda: np.correlate(ones(0), ones(2)), ValueError, "correlate: .* 0 and 2"),
        (lambda: np.diff(ones(2), -1), ValueError, "diff: .* -1"),
        (lambda: np.trapz(ones(3), ones(2)), ValueError, r"trapz: .*\(2,\)"),
        (lambda: np.interp(0, ones(2), ones(3)), ValueError, "interp: .* 2 and 3"),
        (lambda: np.interp(0, ones(2), ones(2), period=0), ValueError, "interp: period"),
        (lambda: np.digitize(0, [0, 2, 1]), ValueError, "digitize: bins"),
        (lambda: np.bincount([1, -2]), ValueError, "bincount: .* -2"),
        (lambda: np.bincount([2**63 - 1]), MemoryError, "bincount: .* too many"),
        (lambda: np.bincount(ones(2)), TypeError, "bincount: .* float32"),
        (lambda: np.histogram(ones(2), 0), ValueError, "histogram: bins .* 0"),
        (lambda: np.histogram(ones(2), [1, 0]), ValueError, "histogram: bins must ascend"),
        (lambda: np.histogram(ones(2) * NAN), ValueError, "histogram: .* finite"),
        (lambda: np.histogram(ones(2), weights=ones(3)), ValueError, r"histogram: .*\(3,\)"),
        (lambda: np.histogram2d(ones(2), ones(3)), ValueError, r"histogram2d: .*\[2, 3\]"),
        (lambda: np.linspace(0, 1, -1), ValueError, "linspace: .* -1"),
        (lambda: np.linspace(0, 1, 2.5), TypeError, "linspace: .* 2.5"),
        (lambda: np.poly(ones(2, 3)), ValueError, r"poly: .*\(2, 3\)"),
        (lambda: np.polyint(ones(2), 3, [1, 2]), ValueError, "polyint: .* got 2"),
        (lambda: np.pmt(0.1, 2, 3, when="soon"), ValueError, "pmt: .* 'soon'"),
        (lambda: npx.add_n(ones(2), ones(1)), ValueError, r"add_n: .*\(2,\), \(1,\)"),
    ],
)
def test_bad_input_names_the_function(function, kind, message):
    with pytest.raises(kind, match=message) as caught:
        function()
    assert isinstance(caught.value, error.MXNetError)


MAGNITUDES = {
    "abs": lambda xp, x: abs(x),
    "copysign": lambda xp, x: xp.copysign(x, 1),
    "where": lambda xp, x: xp.where(x > 0, x, 0 - x),
}


@pytest.mark.parametrize("on_gpu", [False, True])
@pytest.mark.parametrize("magnitude", MAGNITUDES.values(), ids=MAGNITUDES)
def test_a_magnitude_compared_with_zero(magnitude, on_gpu, request):
    """LLVM's optimizer would compare the signed number instead."""
    device = request.getfixturevalue("gpu") if on_gpu else None
    x = numpy.array([-3, -0.5, 0, 0.5, NAN, -INF], "float32")
    for name in ("maximum", "minimum"):

        def bounded(xp, x, name=name):
            return getattr(xp, name)(magnitude(xp, x), 0)

        ours = mlarr.jit(lambda x: bounded(np, x))(np.asarray(x, device=device))
        assert_array_equal(ours.asnumpy(), bounded(numpy, x))
