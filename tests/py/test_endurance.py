"""What a process holds stays bounded, however long it runs."""

import gc
import multiprocessing
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

import mlarr
from mlarr import autograd, gluon, np


def long_run(count):
    return pytest.param(count, marks=pytest.mark.large)


def resident_megabytes():
    return int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def mapping_count():
    return Path("/proc/self/maps").read_text().count("\n")


def held_before_and_after(steps, hybridized):
    net = gluon.nn.HybridSequential()
    net.add(
        gluon.nn.Dense(8, "relu"), gluon.nn.BatchNorm(), gluon.nn.Dropout(0.1), gluon.nn.Dense(3)
    )
    net.initialize()
    net.hybridize(hybridized)
    trainer, loss_of = gluon.Trainer(net.collect_params(), "adam"), gluon.loss.SoftmaxCELoss()

    def held_after(count):
        for step in range(count):
            x = np.random.uniform(size=(4 + step % 3, 5))
            with autograd.record():
                loss = loss_of(net(x), x.argmax(1) % 3)
            loss.backward()
            trainer.set_learning_rate(1e-3 / (1 + step))
            trainer.step(len(x))
        del x, loss
        gc.collect()
        return mlarr.profiler.memory()["live_bytes"], sys.getallocatedblocks(), resident_megabytes()

    return held_after(300), held_after(steps // 3 * 3)


@pytest.mark.parametrize("hybridized", [False, True])
@pytest.mark.parametrize("steps", [2000, long_run(100_000)])
def test_memory_is_flat_over_many_training_steps(steps, hybridized):
    # The counters cover the whole process, where what other tests left may be freed at any time.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        before, after = pool.submit(held_before_and_after, steps, hybridized).result()
    assert after[0] == before[0]
    assert after[1] < before[1] + 500
    assert after[2] < before[2] + 4


@pytest.mark.parametrize("count", [200, long_run(50_000)])
def test_distinct_kernels_do_not_pile_up_mappings(count):
    x, function = np.zeros((), "int32"), mlarr.jit(lambda x, number: x + number)

    def mappings_after(numbers):
        for number in numbers:
            assert function(x, number).item() == number
        return mapping_count()

    before = mappings_after(range(100))
    assert mappings_after(range(100, count)) < before + 50
