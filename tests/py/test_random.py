"""Random numbers: counters and seeds, gradients, arguments and errors."""

import math

import numpy
import pytest
from scipy import special

import mlarr
from mlarr import autograd, error, np, npx
from mlarr._core import ops
from mlarr.random import next_key

random = np.random


def test_philox_gives_its_published_answer():
    bits = ops.random_bits(np.zeros(2, "uint64"), shape=(1,), dtype=numpy.dtype("uint64"))
    assert bits.asnumpy().tolist() == [0xE169C58D6627E8D5]


def draw_each_kind(x, scale):
    return [
        random.uniform(x, 9, size=(3, *x.shape)),
        random.normal(x, scale),
        random.weibull(x),
        random.gamma(x, scale, dtype="float64"),
        random.randint(x.shape[0], size=x.shape),
        random.poisson(x * 5),
        random.multinomial(50, x / x.sum()),
        random.choice(x, 9, p=x),
    ]


def test_jit_draws_what_eager_calls_draw_and_anew_on_each_call():
    x = np.array([0.3, 0.5, 1, 1.5, 2, 3, 4])
    runs = []
    for function in draw_each_kind, mlarr.jit(draw_each_kind):
        random.seed(3)
        runs.append([[each.asnumpy().tolist() for each in function(x, 0.1)] for _ in range(2)])
    assert runs[0] == runs[1]
    assert all(first != second for first, second in zip(*runs[1], strict=True))


@pytest.mark.parametrize("sampler", [random.normal, random.gamma, random.poisson])
def test_an_element_depends_only_on_its_position(sampler):
    random.seed(1)
    whole = sampler(20, size=100_000).asnumpy()
    random.seed(1)
    assert (sampler(20, size=(3, 7)).asnumpy().ravel() == whole[:21]).all()
    random.seed(1)
    part = mlarr.jit(lambda: sampler(20, size=(1000, 100))[900:, 3])()
    assert (part.asnumpy() == whole[90_003::100]).all()


def test_samplers_end_on_any_parameters():
    wild = np.array([math.nan, math.inf, -math.inf, -1, -0.0, 5e-324, 1e308], "float64")
    options = {"shape": wild.shape, "dtype": wild.dtype}
    nan = math.nan
    numpy.testing.assert_array_equal(
        ops.random_poisson(next_key(), wild, **options), [nan, math.inf, nan, nan, 0, 0, 1e308]
    )
    numpy.testing.assert_allclose(
        ops.random_log_gamma(next_key(), wild, **options),
        [nan, math.inf, nan, nan, nan, -math.inf, math.log(1e308)],
    )
    numpy.testing.assert_array_equal(
        ops.random_binomial(next_key(), wild, np.ones_like(wild), **options),
        [nan, nan, nan, nan, 0, 0, 1e308],
    )
    numpy.testing.assert_array_equal(
        ops.random_binomial(next_key(), np.ones_like(wild), wild, **options),
        [nan, nan, nan, nan, 0, 0, nan],
    )
    slopes = ops.log_gamma_slope(wild.reshape(-1, 1), wild).asnumpy()
    assert numpy.isnan(slopes[0]).all()


def gradients(sampler, *parameters, **options):
    arrays = [np.array(each, "float64") for each in parameters]
    for array in arrays:
        array.attach_grad()
    random.seed(2)
    with autograd.record():
        draws = sampler(*arrays, **options)
    draws.backward()
    return draws.asnumpy(), [array.grad.asnumpy() for array in arrays]


@pytest.mark.parametrize("sampler", [random.uniform, random.normal, random.laplace])
def test_gradients_agree_with_differences_under_one_seed(sampler):
    parameters = [numpy.array([[0.5], [1.0]]), numpy.array([2.0, 3, 4])]
    options = {"size": (5, 2, 3), "dtype": "float64"}
    draws, slopes = gradients(sampler, *parameters, **options)
    for position, axes in enumerate([(0, 2), (0, 1)]):
        moved = list(parameters)
        moved[position] = moved[position] + 0.25
        expected = (gradients(sampler, *moved, **options)[0] - draws).sum(axes) / 0.25
        numpy.testing.assert_allclose(slopes[position].ravel(), expected)


@pytest.mark.parametrize("alpha", [0.02, 0.5, 1, 2, 30.5, 9000, 11_000])
def test_gamma_gradient_keeps_the_quantile(alpha):
    draws, (slopes,) = gradients(random.gamma, [alpha] * 3000, dtype="float64")
    lower, upper = special.gammainc(alpha, draws), special.gammaincc(alpha, draws)

    def log_quantile(a):
        from_below, from_above = special.gammaincinv(a, lower), special.gammainccinv(a, upper)
        return numpy.log(numpy.where(lower < upper, from_below, from_above))

    step = 3e-5 * alpha
    expected = (log_quantile(alpha + step) - log_quantile(alpha - step)) / (2 * step)
    numpy.testing.assert_allclose(slopes / draws, expected, rtol=1e-7)


def test_multivariate_normal_has_gradients():
    mean, cov = numpy.array([1.0, 2]), numpy.array([[2.0, 0.5], [0.5, 1]])
    change = numpy.array([[1.0, -2], [-2, 3]])
    sampler = mlarr.jit(lambda mean, cov: random.multivariate_normal(mean, cov, 5))
    _, (by_mean, by_cov) = gradients(sampler, mean, cov)
    assert by_mean.tolist() == [5, 5]
    ahead, behind = (gradients(sampler, mean, cov + s * change)[0].sum() for s in (1e-6, -1e-6))
    assert (by_cov * change).sum() == pytest.approx((ahead - behind) / 2e-6)


def test_an_indefinite_covariance_is_refused_unless_allowed():
    arguments = [0, 0], [[1, 0], [0, -0.01]]
    with pytest.raises(error.ValueError, match="cov must be symmetric and positive semidefinite"):
        random.multivariate_normal(*arguments)
    with pytest.warns(RuntimeWarning, match="positive semidefinite"):
        random.multivariate_normal(*arguments, check_valid="warn")
    for options in {"check_valid": "ignore"}, {"tol": 0.1}:
        assert random.multivariate_normal(*arguments, **options)[1] == 0


def test_categorical_log_probability_has_a_gradient():
    p = [0.25, 0.75]
    logs, (slopes,) = gradients(lambda p: npx.random.categorical(p, 50, get_prob=True)[1], p)
    numpy.testing.assert_allclose(slopes, [numpy.isclose(logs, math.log(q)).sum() / q for q in p])


@pytest.mark.parametrize(
    "fill",
    [
        lambda out: random.uniform(out=out),
        lambda out: random.gumbel(np.zeros(3), out=out),
        lambda out: random.poisson(1e9, out=out),
        lambda out: random.choice(np.arange(6, dtype="float64"), replace=False, out=out),
    ],
)
def test_out_gives_the_shape_and_dtype(fill):
    out = np.zeros((2, 3), "float64")
    assert fill(out) is out
    assert len(numpy.unique(out.asnumpy())) == 6


def test_single_and_empty_draws():
    assert random.rand().shape == random.randint(3).shape == random.choice(3).shape == ()
    assert random.gamma(np.ones((0, 2))).shape == (0, 2)
    assert random.choice(0, size=0).shape == random.permutation(0).shape == (0,)
    assert random.multinomial(5, [], size=2).shape == (2, 0)
    assert random.multinomial(5, [0.3]).asnumpy().tolist() == [5]
    assert npx.random.categorical(np.ones((0, 4)), shape=2).shape == (0, 2)
    assert random.uniform(2, 2).item() == random.normal(2, 0).item() == 2
    assert math.isnan(random.gamma(math.nan).item())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: random.normal(0, -1), "normal: scale must not be negative, got -1"),
        (lambda: random.lognormal(0, [1, -1, -2]), "sigma must not be negative, got 2 value"),
        (lambda: random.gamma(0), "gamma: shape must be positive, got 0"),
        (lambda: random.f(1, np.zeros(1)), "f: dfden must be positive"),
        (lambda: random.uniform([0, 1], size=3), r"low of shape \(2,\) .* size \(3,\)"),
        (lambda: random.uniform([0, 1], [1, 2, 3]), "uniform: shapes"),
        (lambda: random.rand(2, -1), "rand: sizes must not be negative"),
        (lambda: random.randn(3, out=np.zeros((2, 3))), r"out is float32 of shape \(2, 3\)"),
        (lambda: random.randint(3, 3), "low must be less than high, got 3 and 3"),
        (lambda: random.randint([1, 5], 3), "low must be less than high"),
        (lambda: random.randint(np.zeros(1, "uint64"), dtype="uint64"), "less than high"),
        (lambda: random.randint(257, dtype="uint8"), "high - 1 must fit uint8, got 256"),
        (lambda: random.randint(2.5), "high must be whole, got 2.5"),
        (lambda: random.poisson(math.nan), "poisson: lam must be from 0"),
        (lambda: random.poisson(1e19), "poisson: lam must be from 0"),
        (lambda: random.binomial(-1, 0.5), "binomial: n must be from 0"),
        (lambda: random.multinomial(3, [0.9, 0.9, 0]), "must not exceed 1"),
        (lambda: random.choice(0), "choice: cannot take 1 of 0"),
        (lambda: random.choice(2, 3, replace=False), "cannot take 3 of 2 without replacement"),
        (lambda: random.choice(2, 2, replace=False, p=[1, 0]), "p has 1 positive"),
        (lambda: random.choice(3, p=[0.5, 0.5]), r"p must have shape \(3,\), got \(2,\)"),
        (lambda: random.choice(2, p=[-1, 2]), "p must be finite and not negative"),
        (lambda: random.choice(2, p=[0, 0]), "the sum of p must be positive"),
        (lambda: random.multivariate_normal([0, 0], [[1, 9], [0, 1]]), "must be symmetric"),
        (lambda: random.multivariate_normal([0, 0], [[1]]), r"got \(2,\) and \(1, 1\)"),
        (lambda: npx.random.bernoulli(0.5, 0.5), "got both"),
        (lambda: npx.random.bernoulli(1.5), "prob must be from 0 to 1, got 1.5"),
        (lambda: npx.random.categorical([0.5, 0.6]), "last axis must be 1"),
        (lambda: npx.random.categorical([1 / 300] * 300, dtype="uint8"), "300 categories"),
        (lambda: mlarr.jit(random.exponential)(np.array([-1])), "scale must not be negative"),
    ],
)
def test_bad_values(call, message):
    with pytest.raises(error.ValueError, match=message):
        call()


@pytest.mark.parametrize(
    "call",
    [
        lambda: random.normal(dtype="int32"),
        lambda: random.normal("mean"),
        lambda: random.uniform(out=numpy.zeros(2)),
        lambda: random.randint(3, dtype="float32"),
        lambda: random.permutation(2.5),
        lambda: random.shuffle([1, 2]),
    ],
)
def test_bad_types(call):
    with pytest.raises(error.TypeError):
        call()
