"""Seeded Kolmogorov-Smirnov and chi-square tests of every sampler."""

import itertools
import math

import numpy
import pytest
from scipy import special, stats

from mlarr import np, npx

COUNT = 200_000
# A right sampler fails one of these tests for about one seed in a thousand.
LEVEL = 1e-5


@pytest.fixture(autouse=True)
def seeded():
    npx.random.seed(seed=5)


def assert_follows(draws, cdf):
    values = numpy.asarray(draws).astype("float64").ravel()
    assert numpy.isfinite(values).all()
    assert stats.kstest(values, cdf).pvalue > LEVEL


def assert_frequencies(observed, probabilities):
    observed, probabilities = numpy.ravel(observed), numpy.ravel(probabilities)
    possible = probabilities > 0
    assert not observed[~possible].any()
    expected = probabilities[possible] / probabilities.sum() * observed.sum()
    assert stats.chisquare(observed[possible], expected).pvalue > LEVEL


def assert_counts_follow(draws, distribution):
    """In bins of about equal probability, and finer ones in the tails."""
    quantiles = [1e-4, 1e-3, *numpy.linspace(0.01, 0.99, 50), 1 - 1e-3, 1 - 1e-4]
    edges = numpy.unique(distribution.ppf(quantiles))
    observed = numpy.bincount(numpy.searchsorted(edges, draws), minlength=len(edges) + 1)
    assert_frequencies(observed, numpy.diff([0, *distribution.cdf(edges), 1]))


CONTINUOUS = [
    (np.random.uniform, (-3, 5), stats.uniform(-3, 8)),
    (np.random.uniform, (5, -3), stats.uniform(-3, 8)),
    (np.random.uniform, (-3e38, 3e38), stats.uniform(-3e38, 6e38)),
    (np.random.random_sample, (), stats.uniform()),
    (np.random.normal, (2, 3), stats.norm(2, 3)),
    (np.random.lognormal, (1, 0.5), stats.lognorm(0.5, scale=math.e)),
    (np.random.exponential, (2,), stats.expon(scale=2)),
    (np.random.rayleigh, (2,), stats.rayleigh(scale=2)),
    (np.random.gumbel, (1, 2), stats.gumbel_r(1, 2)),
    (np.random.logistic, (1, 2), stats.logistic(1, 2)),
    (np.random.laplace, (1, 2), stats.laplace(1, 2)),
    (np.random.weibull, (0.7,), stats.weibull_min(0.7)),
    (np.random.pareto, (3,), stats.lomax(3)),
    (np.random.power, (2.5,), stats.powerlaw(2.5)),
    *((np.random.gamma, (a, 2), stats.gamma(a, scale=2)) for a in (0.2, 0.99, 1, 1.5, 40, 1e6)),
    (np.random.chisquare, (3,), stats.chi2(3)),
    (np.random.beta, (0.5, 2), stats.beta(0.5, 2)),
    (np.random.f, (3, 7), stats.f(3, 7)),
]


@pytest.mark.parametrize(("sampler", "parameters", "distribution"), CONTINUOUS)
def test_continuous_distribution(sampler, parameters, distribution):
    draws = sampler(*parameters, size=COUNT)
    assert (draws.shape, draws.dtype) == ((COUNT,), "float32")
    assert_follows(draws, distribution.cdf)


def test_float64_draws_have_all_their_digits():
    for sampler, distribution in (np.random.rand, stats.uniform), (np.random.randn, stats.norm):
        draws = sampler(100, COUNT // 100, dtype="float64").asnumpy()
        assert_follows(draws, distribution.cdf)
        assert len(numpy.unique(draws)) == COUNT


def test_tails_of_float32_draws():
    count = 20 * COUNT
    beyond = numpy.abs(np.random.normal(size=count).asnumpy())
    assert_follows(beyond[beyond > 3.5], stats.truncnorm(3.5, math.inf).cdf)
    assert stats.binomtest(int((beyond > 3.5).sum()), count, 2 * stats.norm.sf(3.5)).pvalue > LEVEL
    times = np.random.exponential(size=count).asnumpy()
    assert_follows(times[times > 8], stats.expon(8).cdf)
    # A uniform of 24 bits would leave only whole numbers here.
    short = times[times < 1e-5].astype("float64") * 2**24
    assert_follows(short % 1, stats.uniform.cdf)


def test_gamma_with_extreme_shapes():
    draws = np.random.gamma(1e20, size=COUNT, dtype="float64").asnumpy()
    assert_follows((draws - 1e20) / 1e10, stats.norm.cdf)
    # Both gamma variates underflow, yet their ratio has a distribution.
    draws = np.random.beta(1e-6, 3e-6, size=COUNT).asnumpy()
    assert not numpy.isnan(draws).any()
    assert_frequencies([(draws > 0.5).sum(), (draws <= 0.5).sum()], [0.25, 0.75])


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_uniform_leaves_out_high(dtype):
    step = float(numpy.finfo(dtype).eps)
    draws = np.random.uniform(1, 1 + 3 * step, size=COUNT, dtype=dtype).asnumpy()
    assert set(numpy.unique(draws)) == {1, 1 + step, 1 + 2 * step}


def test_float16_uniform_gives_each_value_its_interval():
    edges = numpy.linspace(0, 1, 301).astype("float16").astype("float64")
    draws = np.random.rand(10 * COUNT, dtype="float16").asnumpy().astype("float64")
    assert_frequencies(numpy.histogram(draws, edges)[0], numpy.diff(edges))


def test_array_parameters_broadcast():
    loc, scale = numpy.array([[0.0], [10]]), numpy.array([1.0, 2, 3])
    draws = npx.random.normal_n(loc, scale, batch_shape=COUNT // 6)
    assert draws.shape == (COUNT // 6, 2, 3)
    assert_follows((draws.asnumpy() - loc) / scale, stats.norm.cdf)
    draws = npx.random.uniform_n(loc, loc + scale, batch_shape=(COUNT // 6,)).asnumpy()
    assert_follows((draws - loc) / scale, stats.uniform.cdf)
    draws = np.random.gamma(loc + 0.5, scale, size=(COUNT // 6, 2, 3)).asnumpy()
    assert_follows(special.gammainc(loc + 0.5, draws / scale), stats.uniform.cdf)


def test_multivariate_normal():
    mean = numpy.array([1.0, -2])
    regular, singular = [[4, -1.5], [-1.5, 1]], [[1, 3], [3, 9]]
    alone = np.random.multivariate_normal(mean.tolist(), regular, size=COUNT)
    assert (alone.shape, alone.dtype) == ((COUNT, 2), "float32")
    both = np.random.multivariate_normal(mean, [regular, singular], size=COUNT).asnumpy()
    for draws, cov in (alone.asnumpy(), regular), (both[:, 0], regular), (both[:, 1], singular):
        for direction in numpy.array([[1, 0], [0, 1], [1, 2]]):
            spread = math.sqrt(direction @ cov @ direction)
            assert_follows(draws @ direction, stats.norm(mean @ direction, spread).cdf)
    numpy.testing.assert_allclose(both[:, 1] @ [3, -1], 5, atol=1e-6)


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (-7, 5, "int64"),
        (-128, 128, "int8"),
        (-(2**63), 2**63, "int64"),
        # A remainder would favour the first third, and a product every third value.
        (0, 3 * 2**62, "uint64"),
        (2**64 - 12, 2**64, "uint64"),
    ],
)
def test_randint_is_unbiased(low, high, dtype):
    draws = np.random.randint(low, high, size=COUNT, dtype=dtype)
    assert draws.dtype == dtype
    offsets = draws.asnumpy().astype(object) - low
    assert offsets.min() >= 0 and offsets.max() < high - low
    bins = math.gcd(high - low, 12)
    for classes in offsets % bins, offsets * bins // (high - low):
        assert_frequencies(numpy.bincount(classes.astype(int), minlength=bins), [1] * bins)


def test_randint_with_array_bounds():
    draws = np.random.randint([0, 10], [[12], [13]], size=(1000, 2, 2)).asnumpy()
    assert draws.min(axis=0).tolist() == [[0, 10], [0, 10]]
    assert draws.max(axis=0).tolist() == [[11, 11], [12, 12]]


@pytest.mark.parametrize("rate", [0.01, 1, 9.99, 10, 17.5, 1000, 1e6])
def test_poisson(rate):
    draws = np.random.poisson(rate, size=5 * COUNT)
    assert draws.dtype == "int64"
    assert_counts_follow(draws.asnumpy(), stats.poisson(rate))


def test_poisson_at_extreme_rates():
    assert not np.random.poisson(0, size=100).asnumpy().any()
    draws = np.random.poisson(1e18, size=5 * COUNT).asnumpy()
    assert_follows((draws - 10**18) / 1e9, stats.norm.cdf)


def test_poisson_as_floats():
    draws = npx.scalar_poisson(lam=4, shape=(2, COUNT))
    assert (draws.shape, draws.dtype) == ((2, COUNT), "float32")
    assert_counts_follow(draws.asnumpy().ravel(), stats.poisson(4))
    draws = npx.tensor_poisson(np.array([2, 40]), shape=COUNT)
    for row, rate in zip(draws.asnumpy(), (2, 40), strict=True):
        assert_counts_follow(row, stats.poisson(rate))


@pytest.mark.parametrize(
    ("n", "p"), [(1, 0.3), (19, 0.5), (20, 0.5), (50, 0.79), (10**9, 3e-9), (10**9, 0.4)]
)
def test_binomial(n, p):
    assert_counts_follow(np.random.binomial(n, p, size=5 * COUNT).asnumpy(), stats.binom(n, p))


def assert_multinomial(draws, n, p):
    outcomes = [k for k in itertools.product(range(n + 1), repeat=len(p)) if sum(k) == n]
    observed = [(draws == outcome).all(axis=1).sum() for outcome in outcomes]
    assert sum(observed) == len(draws)
    assert_frequencies(observed, stats.multinomial(n, p).pmf(outcomes))


def test_multinomial():
    p = [0.125, 0, 0.375, 0.25, 0.25]
    draws = np.random.multinomial(3, [*p[:-1], 0], size=COUNT // 4)
    assert draws.dtype == "int64"
    assert_multinomial(draws.asnumpy(), 3, p)
    draws = npx.random.multinomial([2, 4], [p, p[::-1]], shape=COUNT // 4).asnumpy()
    assert_multinomial(draws[0], 2, p)
    assert_multinomial(draws[1], 4, p[::-1])
    counts = np.random.multinomial(10**15, p).asnumpy()
    assert counts.sum() == 10**15
    assert_frequencies(counts, p)


def test_categorical():
    p = numpy.array([[0, 0.1, 0.2, 0.3, 0.4], [0.5, 0, 0.25, 0.25, 0]])
    draws, log_p = npx.random.categorical(p, shape=COUNT, get_prob=True)
    assert (draws.shape, draws.dtype) == ((2, COUNT), "int32")
    for row, logs, expected in zip(draws.asnumpy(), log_p.asnumpy(), p, strict=True):
        assert_frequencies(numpy.bincount(row, minlength=5), expected)
        numpy.testing.assert_allclose(logs, numpy.log(expected[row]))


def test_bernoulli():
    p = numpy.array([0, 0.001, 0.7, 1])
    for given in {"prob": p}, {"logit": special.logit(p)}:
        ones = npx.random.bernoulli(**given, size=(COUNT, 4)).asnumpy().sum(axis=0)
        assert (ones[0], ones[3]) == (0, COUNT)
        for count, chance in zip(ones[1:3], p[1:3], strict=True):
            assert stats.binomtest(int(count), COUNT, chance).pvalue > LEVEL


def test_choice_with_replacement():
    assert_frequencies(numpy.bincount(np.random.choice(7, COUNT).asnumpy()), [1] * 7)
    draws = np.random.choice([[0, 5], [1, 6], [2, 7]], COUNT, p=[3, 0, 1]).asnumpy()
    assert (draws[:, 1] == draws[:, 0] + 5).all()
    assert_frequencies(numpy.bincount(draws[:, 0]), [3, 0, 1])


def shuffled():
    x = np.arange(3, dtype="int64")
    assert np.random.shuffle(x) is None
    return x


@pytest.mark.parametrize(
    ("draw", "p"),
    [
        (lambda: np.random.permutation(3), [1 / 3] * 3),
        (lambda: np.random.permutation([0, 1, 2]), [1 / 3] * 3),
        (shuffled, [1 / 3] * 3),
        (lambda: np.random.choice(3, 2, replace=False), [1 / 3] * 3),
        (lambda: np.random.choice(3, 2, replace=False, p=[0.6, 0.3, 0.1]), [0.6, 0.3, 0.1]),
    ],
)
def test_orders(draw, p):
    np.random.seed(6)
    observed, expected = numpy.zeros((3, 3)), numpy.zeros((3, 3))
    for _ in range(2000):
        observed[tuple(draw().asnumpy()[:2])] += 1
    for first, second in itertools.permutations(range(3), 2):
        expected[first, second] = p[first] * p[second] / (1 - p[first])
    assert_frequencies(observed, expected)
