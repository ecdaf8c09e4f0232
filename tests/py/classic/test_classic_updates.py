"""The optimizers' steps as operators, against their formulas in NumPy."""

import numpy
import pytest
from classic_rows import between, values
from numpy.testing import assert_allclose, assert_array_equal

from mlarr import _classic, nd
from mlarr._core import modes

WEIGHT, GRADIENT = values(3, 2), values(3, 2)
STATES = [between(0.5, 1, 3, 2), between(0.1, 0.3, 3, 2), between(0.1, 0.3, 3, 2)]
SHARED = {"lr": 0.1, "wd": 0.2, "rescale_grad": 0.5, "clip_gradient": 0.6}
CLIPPED = (GRADIENT / 2).clip(-0.6, 0.6)
G, W = CLIPPED + 0.2 * WEIGHT, WEIGHT


def mix(old, new, share):
    return share * old + (1 - share) * new


def momentum(old):
    return [W + (new := 0.8 * old - 0.1 * G), new]


def nesterov(old):
    return [W + 0.8 * (new := 0.8 * old - 0.1 * G) - 0.1 * G, new]


def signum(old):
    return [0.97 * W + 0.1 * numpy.sign(new := mix(old, -G, 0.8)), new]


def adam(mean, squares, g=G):
    mean, squares = mix(mean, g, 0.9), mix(squares, g * g, 0.999)
    return [W - 0.1 * mean / squares**0.5, mean, squares]


def adagrad(old):
    return [W - 0.1 * G / (new := old + G * G) ** 0.5, new]


def rmsprop(old):
    return [(W - 0.1 * G / (new := mix(old, G * G, 0.7)) ** 0.5).clip(-1, 1), new]


def centered(squares, mean, delta):
    squares, mean = mix(squares, G * G, 0.95), mix(mean, G, 0.95)
    delta = 0.8 * delta - 0.1 * G / (squares - mean**2) ** 0.5
    return [W + delta, squares, mean, delta]


def ftrl(z, old):
    new = old + CLIPPED**2
    z = z + CLIPPED - (new**0.5 - old**0.5) * W / 0.1
    return [(numpy.sign(z) * 0.01 - z) / ((1 + new**0.5) / 0.1 + 0.2), z, new]


def ftml(old, squares, z):
    squares = mix(squares, G * G, 0.5)
    new = (1 - 0.6**2) / 0.1 * (squares / (1 - 0.5**2)) ** 0.5
    z = mix(z, G, 0.6) - (new - 0.6 * old) * W
    return [-z / new, new, squares, z]


UPDATES = {
    "sgd_update": (lambda: [W - 0.1 * G], {}),
    "sgd_mom_update": (momentum, {"momentum": 0.8}),
    "nag_mom_update": (nesterov, {"momentum": 0.8}),
    "signsgd_update": (lambda: [0.98 * W - 0.1 * numpy.sign(CLIPPED)], {}),
    "signum_update": (signum, {"momentum": 0.8, "wd_lh": 0.3}),
    "adam_update": (adam, {}),
    "_sparse_adagrad_update": (adagrad, {}),
    "rmsprop_update": (rmsprop, {"gamma1": 0.7, "clip_weights": 1}),
    "rmspropalex_update": (centered, {"gamma2": 0.8}),
    "ftrl_update": (ftrl, {}),
    "ftml_update": (ftml, {"t": 2, "beta2": 0.5}),
}
MIXED = ["mp_sgd_update", "mp_sgd_mom_update", "mp_nag_mom_update"]


def states_of(name):
    return STATES[: len(_classic.find(name).inputs) - 2]


@pytest.mark.parametrize("name", UPDATES)
def test_follows_its_formula(name):
    reference, options = UPDATES[name]
    update = getattr(nd._internal if name.startswith("_") else nd, name)
    weight, gradient, *states = map(nd.array, (WEIGHT, GRADIENT, *states_of(name)))
    result = update(weight, gradient, *states, **SHARED, **options)
    for actual, expected in zip([result, *states], reference(*states_of(name)), strict=True):
        assert_allclose(actual.asnumpy(), expected, 1e-5, 1e-6)
    assert_array_equal(weight.asnumpy(), WEIGHT)


def test_mxnet_1_clips_the_decay_too(monkeypatch):
    monkeypatch.setattr(modes, "mxnet_api", 1)
    result = nd.adam_update(*map(nd.array, (WEIGHT, GRADIENT, *STATES[:2])), **SHARED)
    expected = adam(*STATES[:2], (GRADIENT / 2 + 0.2 * W).clip(-0.6, 0.6))[0]
    assert not numpy.allclose(expected, adam(*STATES[:2])[0], 1e-4)
    assert_allclose(result.asnumpy(), expected, 1e-5, 1e-6)


@pytest.mark.parametrize("name", MIXED)
def test_mixed_precision_steps_on_the_wide_weight(name):
    plain = name.removeprefix("mp_")
    reference, options = UPDATES[plain]
    weight, wide = nd.array(WEIGHT, dtype="float16"), nd.array(WEIGHT)
    states = [*map(nd.array, states_of(plain)), wide]
    getattr(nd, name)(weight, nd.array(GRADIENT), *states, out=weight, **SHARED, **options)
    assert_allclose(wide.asnumpy(), reference(*states_of(plain))[0], 1e-5, 1e-6)
    assert_array_equal(weight.asnumpy(), wide.asnumpy().astype("float16"), strict=True)


@pytest.mark.parametrize("stype", ["default", "row_sparse"])
@pytest.mark.parametrize("lazy", [True, False])
def test_a_lazy_update_leaves_other_rows_alone(stype, lazy):
    gradient = nd.sparse.row_sparse_array(([[10, 20]], [1]), shape=(3, 2))
    weight, velocity = nd.ones((3, 2)).tostype(stype), nd.zeros((3, 2), stype=stype)
    nd.sgd_mom_update(weight, gradient, velocity, lr=0.5, wd=1, lazy_update=lazy, out=weight)
    others = [1, 1] if lazy else [0.5, 0.5]
    assert weight.stype == stype and weight.asnumpy().tolist() == [others, [-4.5, -9.5], others]
    assert_array_equal(velocity.asnumpy(), weight.asnumpy() - 1)


def test_every_update_is_tested():
    assert {name for name in _classic.OPERATORS if name.endswith("_update")} - {
        name for name in _classic.OPERATORS if name.startswith("_np")
    } == {*UPDATES, *MIXED}
