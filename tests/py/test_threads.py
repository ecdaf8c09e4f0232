"""Many Python threads at once. ThreadSanitizer runs these too."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
from numpy.testing import assert_array_equal

import mlarr
import mlarr_runtime
from mlarr import aot, autograd, gluon, np

THREADS = 8


def at_once(work):
    barrier, interval = threading.Barrier(THREADS), sys.getswitchinterval()

    def start(number):
        barrier.wait()
        return work(number)

    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(THREADS) as pool:
            return list(pool.map(start, range(THREADS)))
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize("hybridized", [False, True])
def test_each_thread_trains_as_it_would_alone(hybridized):
    def train(number):
        net = gluon.nn.HybridSequential()
        net.add(gluon.nn.Dense(64, "tanh", in_units=48), gluon.nn.Dense(1, in_units=64))
        net.initialize(mlarr.init.Constant(0.01 * (number + 1)))
        net.hybridize(hybridized)
        trainer = gluon.Trainer(net.collect_params(), "adam")
        x = np.asarray(numpy.random.default_rng(number).normal(size=(512, 48)), "float32")
        for _ in range(10):
            with autograd.record():
                loss = np.square(net(x) - x[:, :1]).mean()
            loss.backward()
            trainer.step(1)
        return net[0].weight.data().asnumpy()

    for number, weight in enumerate(at_once(train)):
        assert_array_equal(weight, train(number))


def test_threads_force_one_deferred_array_and_write_their_own_rows():
    source = np.arange(THREADS * 2**17).reshape(THREADS, -1) % 7
    shared, target = source * 2 + 1, np.zeros(source.shape)

    def work(number):
        target[number] = shared[number] + number
        return shared.max().item()

    assert at_once(work) == [13] * THREADS
    assert_array_equal(target.asnumpy(), source.asnumpy() * 2 + 1 + numpy.arange(THREADS)[:, None])


def test_threads_draw_different_numbers():
    draws = at_once(lambda _: [np.random.uniform(dtype="float64").item() for _ in range(50)])
    assert len({each for own in draws for each in own}) == THREADS * 50


def test_threads_call_one_artifact_with_state(tmp_path):
    total = np.zeros(2**16)

    def add(x):
        total[...] += x
        return total.max()

    aot.export(add, [np.ones(2**16)], tmp_path / "sum.mlarr", targets="cpu")
    model, ones = mlarr_runtime.load(tmp_path / "sum.mlarr"), numpy.ones(2**16, "float32")
    seen = at_once(lambda _: [model(ones).item() for _ in range(20)])
    assert sorted(each for own in seen for each in own) == list(range(1, THREADS * 20 + 1))
