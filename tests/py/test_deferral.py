import contextlib
import os
import signal
import subprocess
import sys
import threading

import numpy
import pytest
from deferring import deferring
from numpy.testing import assert_allclose, assert_array_equal

import mlarr
from mlarr import autograd, np, npx, profiler
from mlarr._deferred import limits

LARGE = 1 << 20
# As float32, 4 TiB: a test that stored it would fail with MemoryError.
HUGE = (1 << 38, 4)


class Change:
    """What the counters gain within a block."""

    def __enter__(self):
        self._before = profiler.counters()
        return self

    def __exit__(self, *exception):
        after = profiler.counters()
        vars(self).update({name: after[name] - self._before[name] for name in after})


def ramp(size=LARGE):
    return np.asarray(numpy.arange(size, dtype="float32") % 7)


def test_chain_is_one_kernel_and_stores_only_its_result(live_bytes):
    a, b, c = ramp(), ramp(), ramp()
    before = live_bytes()
    with Change() as change:
        result = np.tanh(a * b + c) * a + 1
        result.wait_to_read()
    assert (change.launches, live_bytes() - before) == (1, result.nbytes)
    assert mlarr.set_deferral(False)
    try:
        with Change() as change:
            unfused = np.tanh(a * b + c) * a + 1
    finally:
        mlarr.set_deferral(True)
    assert change.launches == 5
    assert_array_equal(result, unfused)


def test_new_size_or_scalar_compiles_nothing():
    (ramp() * 2 + 1).sum()
    x = ramp(LARGE + 5)
    with Change() as change:
        total = (x * 3 + 4).sum()
    assert (change.launches, change.compiles, change.cache_hits) == (1, 0, 0)
    assert total.item() == pytest.approx((x.asnumpy() * 3.0 + 4).sum(dtype="float64"))


def test_transpose_folds_into_a_product():
    a, b = ramp().reshape(1024, -1), ramp(1024 * 3).reshape(1024, 3)
    with Change() as change:
        product = a.T @ b
    assert change.launches == 1
    assert_array_equal(product, a.asnumpy().T @ b.asnumpy())


def test_write_to_an_input_leaves_the_expression():
    host = numpy.ones(LARGE, "float32")
    own, adopted, exported = np.asarray(host), np.from_dlpack(host), np.asarray(host)
    results = [own + 1, adopted + 1, exported + 1]
    own[0] = host[0] = numpy.from_dlpack(exported)[0] = 5
    assert [x[0].item() for x in (own, adopted, exported, *results)] == [5, 5, 5, 2, 2, 2]


def test_elements_writes_and_gradients_of_an_array_that_could_never_be_stored():
    x = np.ones(HUGE)
    row = x[-1]
    x[-1][2] = -3
    x.attach_grad()
    with autograd.record():
        y = abs(x) * x
    y.backward()
    assert row.tolist() == [1, 1, -3, 1]
    assert y[-1].tolist() == [1, 1, -9, 1]
    assert (x.grad[-1, 2], x.grad[2**37 + 1, 2]) == (6, 2)


def test_row_of_a_huge_normalization_and_its_gradient_match_a_small_one():
    def last_rows(rows):
        x = np.ones((rows, 4))
        x[-1] = [1, 2, 4, 8]
        x.attach_grad()
        with autograd.record():
            y = npx.layer_norm(x, np.arange(4), np.ones(4))
        y.backward()
        return y[-1].asnumpy(), x.grad[-1].asnumpy()

    assert_allclose(last_rows(HUGE[0]), last_rows(2), rtol=1e-5)


def test_summary_reads_only_the_corners():
    x = np.zeros(HUGE)
    x[-1] = 7
    assert str(x).endswith("[0. 0. 0. 0.]\n [7. 7. 7. 7.]]")
    assert "..." in repr(x)


def test_result_that_cannot_fit_raises_and_stays_usable():
    x = np.ones(HUGE) * 2
    with pytest.raises(MemoryError, match=str(x.nbytes)):
        x.wait_to_read()
    assert x[5, 1] == 2


def test_errors_come_at_the_call():
    with pytest.raises(ValueError, match="add: "):
        np.ones(HUGE) + np.ones(3)
    with pytest.raises(IndexError, match="index 4 "):
        np.ones(HUGE)[:, np.array([0, 4], "int32")]


@pytest.mark.parametrize("steps", [1000, pytest.param(10**6, marks=pytest.mark.large)])
def test_long_loop_bounds_the_graph_and_the_compiles(steps):
    x = ramp()
    with Change() as change:
        for step in range(steps):
            x = x + step % 2
        first = x[0].item()
    assert first == steps // 2
    assert change.compiles <= 4 and steps / 100 < change.launches < steps / 10


def test_value_that_is_read_again_and_again_is_stored(live_bytes):
    x = ramp()
    y, before = np.exp(x), live_bytes()
    with Change() as change:
        totals = {y.sum().item() for _ in range(5)}
    assert live_bytes() - before == y.nbytes
    assert (len(totals), change.launches) == (1, 6)


def test_dead_inputs_are_not_held(live_bytes):
    before, total = live_bytes(), np.zeros(LARGE)
    for _ in range(20):
        total = total + ramp()
    samples = [(ramp(4 * LARGE) * 2)[::8] for _ in range(4)]
    assert live_bytes() - before <= 5 * total.nbytes + sum(each.nbytes for each in samples)
    assert total[1] == 20


def test_expression_too_big_to_store_keeps_its_inputs(monkeypatch):
    a, b = ramp(), ramp()
    monkeypatch.setattr(limits, "_capacity", 4 * a.nbytes)
    with Change() as change:
        total = a + b
    assert (change.launches, total[2:3].item()) == (0, 4)


def test_second_derivative_of_large_arrays():
    x = ramp()
    x.attach_grad()
    with autograd.record():
        (slope,) = autograd.grad((x * x * x).sum(), x, create_graph=True)
    slope.backward()
    assert_allclose(x.grad, 6 * x.asnumpy())


def test_jit_and_waitall_compute_deferred_arrays():
    captured = ramp() + 1
    assert mlarr.jit(lambda x: (x * captured)[3])(ramp() * 2) == 24
    waiting = ramp() * 3
    npx.waitall()
    with Change() as change:
        assert waiting.asnumpy()[1] == 3
    assert change.launches == 0


def test_environment_turns_it_off():
    program = "from mlarr import np; assert np.ones(1 << 20)._deferred is None"
    subprocess.run(
        [sys.executable, "-c", program], env=os.environ | {"MLARR_DEFER": "0"}, check=True
    )


@contextlib.contextmanager
def interrupted_soon():
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        yield


def test_ctrl_c_ends_a_serial_loop():
    @mlarr.jit
    def count_to(limit):
        start = np.zeros((), "int64")
        return npx.while_loop(lambda n: n < limit, lambda n: ([], n + 1), start, 1 << 50)[1]

    count_to(np.array(2, "int64"))
    with interrupted_soon():
        count_to(np.array(1 << 50, "int64"))


def test_ctrl_c_ends_a_kernel_that_would_run_for_hours():
    def total(size):
        return np.sin(np.arange(size, dtype="float64")).sum()

    total(1 << 25)
    with interrupted_soon():
        total(1 << 38)
    assert total(2).item() == pytest.approx(numpy.sin(1))


@pytest.mark.parametrize("shape", [(7, 5, 40), (3, 300), (300,)])
def test_top_k_of_a_stored_huge_array_selects_in_blocks(shape):
    host = numpy.random.default_rng(0).standard_normal(shape).astype("float32")
    order = numpy.argsort(-host, axis=-1, kind="stable")[..., :2]
    x = np.array(host)
    x.attach_grad()
    with deferring(limits.Limits(huge=128)):
        with autograd.record():
            values, positions = npx.topk(x, k=2, ret_typ="both", dtype="int64")
        values.backward()
    assert_array_equal(positions, order)
    assert_array_equal(values, numpy.take_along_axis(host, order, -1))
    assert_array_equal(x.grad, host >= values.asnumpy()[..., 1:])


def test_top_k_keeps_no_keys_for_all_of_a_huge_input():
    program = (
        "import numpy; from mlarr import np, npx, profiler\n"
        "x = np.asarray(numpy.ones((1 << 12, 1 << 16), 'int8'))\n"
        "npx.topk(x, k=2).wait_to_read()\n"
        "print(profiler.memory()['peak_bytes'] / x.nbytes)"
    )
    assert float(subprocess.check_output([sys.executable, "-c", program])) < 2
