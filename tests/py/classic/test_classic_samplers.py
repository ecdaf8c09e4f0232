"""The samplers of `nd.random`: their distributions, and how they take their arguments."""

import numpy
import pytest
from scipy import stats

import mlarr
from mlarr import _classic, nd

COUNT = 20_000
DISTRIBUTIONS = {
    "uniform": ((1, 3), stats.uniform(1, 2)),
    "normal": ((1, 3), stats.norm(1, 3)),
    "gamma": ((2, 3), stats.gamma(2, scale=3)),
    "exponential": ((4,), stats.expon(scale=1 / 4)),
    "poisson": ((4,), stats.poisson(4)),
    "binomial": ((9, 0.3), stats.binom(9, 0.3)),
    "negative_binomial": ((3, 0.4), stats.nbinom(3, 0.4)),
    "generalized_negative_binomial": ((2, 0.5), stats.nbinom(2, 0.5)),
}


@pytest.fixture(autouse=True)
def seeded():
    mlarr.random.seed(0)


def assert_follows(samples, distribution):
    values = samples.asnumpy().ravel()
    assert values.size == COUNT
    # The Kolmogorov distance of a true sample passes 2 / sqrt(n) once in 1,500 times.
    for point in distribution.ppf(numpy.linspace(0.05, 0.95, 10)):
        assert abs((values <= point).mean() - distribution.cdf(point)) < 2 / COUNT**0.5


@pytest.mark.parametrize("kind", DISTRIBUTIONS)
def test_each_form_follows_its_distribution(kind):
    parameters, distribution = DISTRIBUTIONS[kind]
    assert_follows(getattr(nd, f"random_{kind}")(*parameters, COUNT), distribution)
    assert_follows(getattr(nd.random, f"{kind}_like")(nd.zeros(COUNT), *parameters), distribution)
    rows = getattr(nd, f"sample_{kind}")(*(nd.full(2, x) for x in parameters), shape=COUNT // 2)
    assert rows.shape == (2, COUNT // 2) and rows.dtype is numpy.float32
    assert_follows(rows, distribution)


def test_every_sampler_is_tested():
    names = {each.name for each in _classic.OPERATORS.values() if "_pdf_" not in each.name}
    samplers = {name for name in names if name.startswith(("_random_", "_sample_"))}
    kinds = {name.split("_", 2)[2].removesuffix("_like") for name in samplers}
    assert kinds == {*DISTRIBUTIONS, "randint", "multinomial"}


def test_the_functions_of_nd_random():
    assert_follows(nd.random.exponential(4, COUNT), stats.expon(scale=4))
    assert_follows(mlarr.random.randn(2, COUNT // 2, loc=1), stats.norm(1))
    assert_follows(nd.random.generalized_negative_binomial(3, 0, shape=COUNT), stats.poisson(3))
    whole = nd.random.randint(-2, 5, COUNT)
    assert whole.dtype is numpy.int32 and nd.random.uniform().shape == (1,)
    assert_follows(whole, stats.randint(-2, 5))
    out = nd.zeros(COUNT, dtype="float64")
    assert nd.random.normal(out=out) is out
    assert_follows(out, stats.norm())


def test_multinomial_has_the_meanings_of_both_versions():
    chances = nd.array([0.25, 0.75])
    drawn, logs = nd.random.multinomial(chances, COUNT, get_prob=True)
    assert_follows(drawn, stats.bernoulli(0.75))
    numpy.testing.assert_allclose(logs.exp().asnumpy(), chances[drawn].asnumpy(), 1e-6)
    counts = nd.random.multinomial(nd.array([9]), chances[None], COUNT)
    assert_follows(counts[0, :, 1], stats.binom(9, 0.75))


def test_shuffle_moves_whole_rows():
    rows = nd.arange(40).reshape(20, 2)
    mixed = nd.random.shuffle(rows).asnumpy().tolist()
    assert mixed != sorted(mixed) == rows.asnumpy().tolist()


def test_bad_parameters():
    with pytest.raises(TypeError, match="all numbers or all arrays"):
        nd.random.uniform(nd.zeros(2), 1)
    with pytest.raises(ValueError, match="p must be above 0"):
        nd.random.negative_binomial(2, 0)
    with pytest.raises(ValueError, match="scale must be positive, got 0"):
        nd.random.exponential(0)
