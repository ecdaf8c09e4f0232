import copy
import pickle

import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax

import mlarr
from mlarr import autograd, gluon, np, profiler
from mlarr.gluon import nn


def mlp(*, hybrid):
    np.random.seed(0)
    net = nn.HybridSequential()
    net.add(nn.Dense(6, activation="relu"), nn.Dense(3))
    net.initialize(mlarr.init.Xavier())
    net.hybridize(hybrid)
    return net


def batch(size=5):
    return np.array(numpy.random.default_rng(size).normal(size=(size, 2, 2)))


def test_hybridized_block_matches_eager_values_and_gradients():
    results = []
    for hybrid in (False, True):
        net = mlp(hybrid=hybrid)
        with autograd.record():
            loss = gluon.loss.SoftmaxCELoss()(net(batch()), np.array([0, 1, 2, 1, 0]))
        loss.backward()
        assert list(net.collect_params()) == ["0.weight", "0.bias", "1.weight", "1.bias"]
        results.append([loss, *(each.grad() for each in net.collect_params().values())])
    for eager, hybridized in zip(*results, strict=True):
        assert abs(eager).max() > 0
        assert_allclose(hybridized, eager, rtol=1e-5, atol=1e-6)


def test_hybridized_step_is_two_launches_and_stops_compiling():
    net = mlp(hybrid=True)

    def step(size):
        x, head = batch(size), np.ones((size, 3))
        before = profiler.counters()
        with autograd.record():
            y = net(x)
        y.backward(head)
        return {name: count - before[name] for name, count in profiler.counters().items()}

    step(5), step(7)
    assert step(9) == step(1) == {"compiles": 0, "cache_hits": 0, "launches": 2}


def test_hybridized_block_sees_new_values_dtypes_and_members():
    net = mlp(hybrid=True)
    x = batch()
    net(x)
    net[1].weight.set_data(np.zeros((3, 6)))
    net[1].bias.set_data([1, 2, 3])
    assert_array_equal(net(x)[0], [1, 2, 3])
    net[1].cast("float64")
    assert net(x).dtype == np.float64
    net[1].act = nn.Activation("softsign")
    assert_allclose(net(x)[0], [1 / 2, 2 / 3, 3 / 4])
    net.add(nn.Activation("tanh"))
    assert_allclose(net(x)[0], numpy.tanh([1 / 2, 2 / 3, 3 / 4]))


def test_hybridized_block_that_returns_its_parameter():
    class Constant(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.value = gluon.Parameter("value", shape=(2,), init="ones")

        def forward(self, x):
            return self.value.data()

    block = Constant()
    block.initialize()
    block.hybridize()
    with autograd.record():
        result = block(np.zeros(2)) * np.array([4, -1])
    result.backward()
    assert_array_equal(block.value.grad(), [4, -1])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_copy_of_a_block_has_parameters_of_its_own(duplicate):
    net = mlp(hybrid=True)
    expected = net(batch())
    twin = duplicate(net)
    net[1].weight.data()[...] = 0
    with autograd.record():
        result = twin(batch())
    result.backward()
    assert_allclose(result, expected, rtol=1e-6)
    assert_array_equal(twin[1].bias.grad(), [5, 5, 5])


def test_parameter_errors_say_what_to_do():
    layer = nn.Dense(3)
    with pytest.raises(mlarr.MXNetError, match="initialize"):
        layer(np.ones((2, 4)))
    layer.initialize()
    with pytest.raises(gluon.parameter.DeferredInitializationError, match="pass a batch"):
        layer.weight.data()
    layer(np.ones((2, 4)))
    with pytest.raises(ValueError, match=r"fully_connected: .*\(2, 5\) and \(3, 4\)"):
        layer(np.ones((2, 5)))
    with pytest.raises(ValueError, match=r"has shape \(3, 4\), but got \(4, 3\)"):
        layer.weight.set_data(np.ones((4, 3)))


def test_losses():
    scores, labels = numpy.random.default_rng(0).normal(size=(4, 3)) * 100, [2, 0, 1, 1]
    expected = -log_softmax(scores, 1)[range(4), labels]
    pred, one_hot = np.asarray(scores), np.asarray(numpy.eye(3)[labels])
    assert_allclose(gluon.loss.SoftmaxCELoss()(pred, np.array(labels)), expected, atol=1e-12)
    weighted = gluon.loss.SoftmaxCELoss(sparse_label=False, weight=2)
    assert_allclose(weighted(pred, one_hot, np.full((4, 1), 3)), 6 * expected, atol=1e-12)
    assert_allclose(gluon.loss.L2Loss()(pred, pred + 2), [2] * 4)


def sgd_reference(weight, gradients, rate, momentum=0.0):
    velocity = 0
    for gradient in gradients:
        velocity = momentum * velocity - rate * gradient(weight)
        weight = weight + velocity
    return weight


def adam_reference(weight, gradients, rate, beta1=0.9, beta2=0.999):
    mean = variance = 0
    for step, gradient in enumerate(gradients, 1):
        mean = beta1 * mean + (1 - beta1) * gradient(weight)
        variance = beta2 * variance + (1 - beta2) * gradient(weight) ** 2
        corrected = rate * (1 - beta2**step) ** 0.5 / (1 - beta1**step)
        weight = weight - corrected * mean / (variance**0.5 + 1e-8)
    return weight


@pytest.mark.parametrize(
    "name, options, reference",
    [
        ("sgd", {}, sgd_reference),
        ("sgd", {"momentum": 0.9}, sgd_reference),
        ("adam", {"beta1": 0.8}, adam_reference),
    ],
)
def test_trainer_follows_the_formula(name, options, reference):
    start = numpy.array([1.0, -2.0, 30.0])
    weight = gluon.Parameter(shape=3, dtype="float64", lr_mult=0.5, init=mlarr.init.Constant(start))
    weight.initialize()
    settings = {"learning_rate": 0.2, "wd": 0.01, "clip_gradient": 4, **options}
    trainer = gluon.Trainer([weight, weight], name, settings)
    for step in range(4):
        compiles = profiler.counters()["compiles"]
        with autograd.record():
            loss = weight.data() ** 2
        loss.backward()
        trainer.step(step + 1)
    assert profiler.counters()["compiles"] == compiles
    gradients = [lambda w, n=n: (2 * w / n).clip(-4, 4) + 0.01 * w for n in (1, 2, 3, 4)]
    assert_allclose(weight.data(), reference(start, gradients, 0.1, **options), rtol=1e-12)


def test_trainer_refuses_a_stale_gradient_and_changes_nothing():
    used, unused = (gluon.Parameter(name, shape=2, init="ones") for name in ("used", "unused"))
    used.initialize(), unused.initialize()
    trainer = gluon.Trainer([used, unused], "sgd", {"learning_rate": 1, "wd": 1})
    with autograd.record():
        loss = used.data() * 2
    loss.backward()
    with pytest.raises(mlarr.MXNetError, match="unused"):
        trainer.step(1)
    trainer.step(1, ignore_stale_grad=True)
    assert (used.data().tolist(), unused.data().tolist()) == ([-2, -2], [1, 1])
    with pytest.raises(ValueError, match=r"'adam', .* got 'adom'"):
        gluon.Trainer([used], "adom")


def test_initializers_have_their_scales():
    np.random.seed(0)
    for initializer, deviation in [
        (mlarr.init.Uniform(0.3), 0.3 / 3**0.5),
        (mlarr.init.Normal(2), 2),
        (mlarr.init.Xavier(), (1 / 200) ** 0.5),
        (mlarr.init.Xavier("gaussian", "in", 2), (2 / 300) ** 0.5),
    ]:
        weight = gluon.Parameter(shape=(100, 300), init=initializer)
        weight.initialize()
        assert weight.data().std().item() == pytest.approx(deviation, 0.02)
