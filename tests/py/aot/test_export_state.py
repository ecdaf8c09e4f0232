"""Arrays that a model writes: counters, random keys and whole training steps."""

import os
import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
from artifact_helpers import refused
from export_helpers import BATCH, exported, sample, weight
from numpy.testing import assert_allclose, assert_array_equal

import mlarr
import mlarr_runtime
from mlarr import aot, autograd, gluon, np

ONE = numpy.ones((), "int64")


@pytest.fixture
def counter(path):
    """Adds `steps[index]` to two totals, which another entry point subtracts."""
    total, twin, steps = np.zeros(2000), np.zeros(2000), np.array([0, 1, 10])

    def add(index):
        total[...] += steps[index]
        twin[...] += steps[index]
        return total[0]

    entries = {"add": aot.Entry(add, [ONE]), "gap": aot.Entry(lambda: abs(total - twin).max(), [])}
    aot.export_entries(entries, path, "cpu", state={"total": total})
    assert not total.any()
    return mlarr_runtime.load(path)


def test_state_lasts_from_call_to_call_and_belongs_to_one_load(counter, path):
    assert [counter(ONE), counter(ONE + 1), mlarr_runtime.load(path)(ONE)] == [1, 11, 1]
    assert [str(spec) for spec in counter.state] == [
        "total: float32[2000]",
        "state0: float32[2000]",
    ]
    counter.get_state()["total"][0] = 99
    with refused(IndexError, "index 3"):
        counter(ONE + 2)
    assert_array_equal(counter.get_state()["total"], numpy.full(2000, 11))


def test_state_is_set_whole_or_not_at_all(counter):
    fives = numpy.full(4000, 5, "float32")[::2]
    for values, builtin, message in [
        ({"total": fives, "state0": fives[:9]}, ValueError, "'state0' must have shape (2000,)"),
        ({"total": fives, "state0": numpy.ones(2000)}, TypeError, "must be float32, got float64"),
        ({"total": fives, "totals": fives}, ValueError, "no state named 'totals'"),
        ([fives], TypeError, "expected a dict"),
    ]:
        with refused(builtin, re.escape(message)):
            counter.set_state(values)
    assert counter.entry("gap")() == 0
    counter.set_state({"total": fives})
    assert (counter(ONE), counter.entry("gap")()) == (6, 5)


def test_saving_and_pickling_keep_the_state(counter, path):
    original, copy = path.read_bytes(), path.with_name("copy")
    counter.save(copy)
    assert copy.read_bytes() == original
    counter(ONE)
    path.chmod(0o600)
    counter.save(path)
    assert (counter(ONE), mlarr_runtime.load(path)(ONE)) == (2, 2)
    assert pickle.loads(pickle.dumps(counter))(ONE) == 3
    with refused(FileNotFoundError, "cannot save '.*absent/model'"):
        counter.save(path.with_name("absent") / "model")
    with refused(IsADirectoryError, "cannot save"):
        counter.save(path.parent)
    assert sorted(os.listdir(path.parent)) == ["copy", path.name]
    assert path.stat().st_mode & 0o777 == 0o600


def test_threads_lose_no_write_and_see_no_half_of_one(counter):
    gap = counter.entry("gap")
    with ThreadPoolExecutor(6) as pool:
        totals, gaps = zip(*pool.map(lambda _: (counter(ONE), gap()), range(600)), strict=True)
    assert sorted(totals) == [*range(1, 601)] and not any(gaps)


def test_named_weights_can_be_replaced(path):
    w = weight(3)
    model = exported(lambda x: x * np.exp(w), [np.ones(3)], path, state={"w": w})
    model.set_state({"w": numpy.zeros(3, "float32")})
    assert_array_equal(model(sample(3)), sample(3))


def test_what_no_call_reads_is_not_state(path):
    scratch, kept = np.zeros(3), np.zeros(3)

    def function(x):
        scratch[...] = x * 2
        kept[...] = scratch + 1

    model = exported(function, [np.ones(3)], path, state={"kept": kept})
    assert model(sample(3)) == ()
    assert [*model.get_state()] == ["kept"]
    assert_allclose(model.get_state()["kept"], sample(3) * 2 + 1)


def test_refusals(path):
    whole = np.zeros(4)
    half = whole[:2]
    with pytest.raises(ValueError, match="overlaps another"):
        exported(lambda: half.__iadd__(1) + whole[:2], [], path)
    with pytest.raises(ValueError, match="state has 'w', which no entry point uses"):
        exported(abs, [np.ones(1)], path, state={"w": whole})
    with pytest.raises(TypeError, match="must be an array, a parameter"):
        exported(abs, [np.ones(1)], path, state={"w": 1})


def test_random_numbers_follow_the_seed(path):
    def draw():
        return np.random.normal(size=5) + np.random.uniform(size=5)

    model = exported(draw, [], path)
    assert (model() != mlarr_runtime.load(path)()).all()
    model.seed(-7)
    mlarr.random.seed(-7)
    assert_allclose(model(), draw().asnumpy(), rtol=1e-6)
    model.save(path)
    expected = draw().asnumpy()
    assert_allclose([model(), mlarr_runtime.load(path)()], [expected] * 2, rtol=1e-6)


@pytest.mark.parametrize(
    "optimizer, settings", [("sgd", {"momentum": 0.9, "wd": 0.01}), ("adam", {})]
)
def test_an_exported_step_trains_as_the_trainer_does(path, optimizer, settings):
    mlarr.random.seed(0)
    net = gluon.nn.HybridSequential()
    net.add(gluon.nn.Dense(6, use_bias=False), gluon.nn.BatchNorm(), gluon.nn.Dropout(0.25))
    net.add(gluon.nn.Dense(2, "tanh"))
    net.initialize()
    trainer = gluon.Trainer(net.collect_params(), optimizer, {"learning_rate": 0.05, **settings})

    def step(x, y):
        with autograd.record():
            loss = ((net(x) - y) ** 2).sum()
        loss.backward()
        trainer.step(x.shape[0])
        return loss

    x, y = np.ones((2, 3)), np.ones((2, 2))
    entries = {
        "train": aot.Entry(step, [x, y], {0: {0: "batch"}, 1: {0: "batch"}}),
        "predict": aot.Entry(net, [x], BATCH),
    }
    aot.export_entries(entries, path, "cpu", state={"trainer": trainer})
    train = mlarr_runtime.load(path)
    train.seed(1)
    mlarr.random.seed(1)
    for size in (5, 9, 4, 7):
        if size == 4:
            trainer.set_learning_rate(0.01)
            train.set_state({"trainer.learning_rate": numpy.array(0.01)})
        x, y = sample(size, 3), sample(size, 2) - 1
        assert_allclose(train(x, y), step(np.array(x), np.array(y)).item(), rtol=1e-4)
    assert_allclose(train.entry("predict")(x), net(np.array(x)).asnumpy(), rtol=1e-3, atol=1e-5)
    state = train.get_state()
    for name, parameter in net.collect_params().items():
        assert_allclose(state[name], parameter.data().asnumpy(), rtol=1e-3, atol=1e-5)
