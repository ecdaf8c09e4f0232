import collections
import copy
import threading

import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mlarr
from mlarr import autograd, np, profiler


def ramp(*shape):
    return numpy.arange(numpy.prod(shape), dtype="float32").reshape(shape)


class Counting:
    """A jitted function that counts its traces."""

    def __init__(self, function):
        self.traces = 0

        def counted(*args, **kwargs):
            self.traces += 1
            return function(*args, **kwargs)

        self.call = mlarr.jit(counted)


def test_a_chain_is_one_launch_and_equals_eager():
    def chain(a, b):
        return np.tanh(a * b + 2) * a + 1

    a, b = np.array(ramp(5, 7) / 30), np.array(ramp(7))
    compiled = mlarr.jit(chain)
    compiled(a, b)
    before = profiler.counters()
    result = compiled(a, b)
    assert profiler.counters() == before | {"launches": before["launches"] + 1}
    assert_array_equal(result, chain(a, b))


def test_nested_arguments_and_results():
    Pair = collections.namedtuple("Pair", "low high")

    @mlarr.jit
    def spread(data, *, names):
        x = data["x"][0]
        return {names[0]: Pair(x - 1, x + data["step"]), names[1]: [None, "text", x.shape]}

    result = spread({"x": [ramp(3)], "step": 2}, names=("range", "rest"))
    assert_array_equal(result["range"].high, ramp(3) + 2)
    assert result["rest"] == [None, "text", (3,)]


def test_second_shape_is_the_last_to_compile():
    def function(x):
        rows = x.reshape(x.shape[0], -1)[1:]
        return rows.sum(axis=1) / x.shape[0], np.arange(x.shape[0] * 2), x.shape[0] + 1

    counting = Counting(function)
    for size in (4, 6, 9, 1, 2, 30):
        x = np.array(ramp(size, 2, 3))
        for compiled, eager in zip(counting.call(x), function(x), strict=True):
            assert_allclose(compiled, eager, rtol=1e-6)
    assert counting.traces == 2


def test_python_branch_on_a_size_is_guarded():
    counting = Counting(lambda x: x + 1 if x.shape[0] > 4 else x - 1)
    for size in (5, 6, 3, 7, 4, 2):
        assert_array_equal(counting.call(np.zeros(size)), [1 if size > 4 else -1] * size)
    assert counting.traces == 3


def test_python_loop_over_a_size_traces_each_size():
    total = mlarr.jit(lambda x: sum(x[i] for i in range(len(x))))
    assert [total(np.ones(size)).item() for size in (2, 3, 4, 3)] == [2, 3, 4, 3]


def test_generic_trace_is_not_used_where_sizes_broadcast_or_differ():
    add = mlarr.jit(lambda a, b: a + b)
    for left, right in [(3, 3), (5, 5), (4, 1), (1, 6), (7, 7)]:
        assert_array_equal(add(ramp(left), ramp(right)), ramp(left) + ramp(right))
    with pytest.raises(ValueError, match=r"add: .*\(4,\) and \(5,\)"):
        add(ramp(4), ramp(5))


def test_floats_are_inputs_and_keep_the_dtype():
    counting = Counting(lambda x, rate: x * (1 - rate / 3))
    x = np.ones(3, "float16")
    for rate in (0.5, 0.25, 7.0):
        result = counting.call(x, rate)
        assert result.dtype == np.float16
        assert_array_equal(result, x * (1 - rate / 3))
    assert counting.traces == 1


def test_float_that_python_tests_is_compiled_in():
    function = mlarr.jit(lambda x, limit: x if limit > 0 else -x)
    assert [function(np.ones(()), limit).item() for limit in (1.0, -1.0, 2.0)] == [1, -1, 1]


def test_equal_static_arguments_of_other_types_trace_again():
    scale = mlarr.jit(lambda x, factor: x * factor)
    mask = np.ones(2, "bool")
    assert [scale(mask, factor).dtype for factor in (True, 1)] == [np.bool_, np.int64]


def test_captured_array_is_read_on_each_call_and_gets_a_gradient():
    weight = np.array([1, 2])
    weight.attach_grad()
    scaled = mlarr.jit(lambda x: x * weight)
    assert_array_equal(scaled(np.ones(2)), [1, 2])
    weight[0] = 5
    with autograd.record():
        result = scaled(np.array([3, 4]))
    result.backward()
    assert_array_equal(result, [15, 8])
    assert_array_equal(weight.grad, [3, 4])


def test_writes_reach_arguments_views_and_captured_arrays():
    calls = np.zeros(())

    def function(x):
        row, before = x[1], x * 1
        row[0] = -1
        x *= 2
        calls[...] = calls + 1
        return row, before

    for run in (function, mlarr.jit(function)):
        whole = np.array(ramp(2, 2, 2))
        row, before = run(whole[1])
        assert_array_equal(whole, [[[0, 1], [2, 3]], [[8, 10], [-2, 14]]])
        assert_array_equal(row, [-2, 14])
        assert_array_equal(before, [[4, 5], [6, 7]])
    assert calls == 2


def test_arguments_that_share_memory_see_each_others_writes():
    def function(a, b):
        a += 1
        return b * 1

    compiled = mlarr.jit(function)
    assert_array_equal(compiled(np.zeros(2), np.zeros(2)), [0, 0])
    x = np.zeros(2)
    assert_array_equal(compiled(x, x), [1, 1])
    assert_array_equal(compiled(x, x[:]), [2, 2])


def test_random_draws_advance_as_in_eager_code():
    def draw():
        return np.random.uniform(size=4)

    np.random.seed(3)
    eager = [draw().tolist() for _ in range(3)]
    np.random.seed(3)
    compiled = mlarr.jit(draw)
    assert [compiled().tolist() for _ in range(3)] == eager
    assert eager[0] != eager[1]


def test_shape_that_depends_on_data():
    counting = Counting(lambda x: x[x > 0] * 2)
    assert_array_equal(counting.call(np.array([1, -2, 3])), [2, 6])
    assert counting.call(np.array([-1, -2, -3])).shape == (0,)
    assert counting.traces == 1
    mismatch = mlarr.jit(lambda x: x[x > 0] + x[:2])
    assert_array_equal(mismatch(np.array([1, -2, 3])), [2, 1])
    with pytest.raises(ValueError, match="add"):
        mismatch(np.array([1, 2, 3]))


def test_index_out_of_range_raises_and_writes_nothing():
    def function(x, index):
        x += 1
        return x[index]

    x = np.zeros(3)
    with pytest.raises(IndexError, match=r"index 7 .* size 3"):
        mlarr.jit(function)(x, np.array([7], "int32"))
    assert_array_equal(x, [0, 0, 0])


def test_values_are_known_only_if_they_come_from_constants():
    assert mlarr.jit(lambda x: x * int(np.ones(3).sum()))(np.ones(())) == 3
    with pytest.raises(mlarr.error.TracingError, match="not known while"):
        mlarr.jit(lambda x: x if x.sum() > 0 else -x)(np.ones(3))
    assert_array_equal(np.ones(2) + 1, [2, 2])


def test_array_that_escapes_its_trace_is_refused():
    kept = []
    mlarr.jit(lambda x: kept.append(x + 1))(np.ones(2))
    for use in (lambda x: x * 2, mlarr.jit(lambda x: x), np.ndarray.asnumpy):
        with pytest.raises(mlarr.error.TracingError):
            use(kept[0])


def test_unhashable_argument_is_named():
    with pytest.raises(TypeError, match=r"hashable.*set"):
        mlarr.jit(lambda x, options: x)(np.ones(2), {1})


def test_pause_inside_a_trace_stops_the_gradient():
    def function(x):
        with autograd.pause():
            constant = x * 2
        return constant * x

    for run in (function, mlarr.jit(function)):
        x = np.array([3.0])
        x.attach_grad()
        with autograd.record():
            y = run(x)
        y.backward()
        assert x.grad == 6
        assert mlarr.grad(run)(x) == mlarr.jit(mlarr.grad(run))(x) == 6


def test_whole_training_step_in_one_trace():
    weight = np.array([1.0, 2.0])
    weight.attach_grad()

    @mlarr.jit
    def step(x):
        with autograd.record():
            loss = (weight * weight * x).sum()
        loss.backward()
        weight[...] = weight - 0.25 * weight.grad
        return loss

    assert [step(np.ones(2)).item() for _ in range(2)] == [5, 1.25]
    assert_array_equal(weight.grad, [1, 2])


def test_methods_and_copies():
    class Scaler:
        def __init__(self, factor):
            self.factor = factor

        @mlarr.jit
        def apply(self, x):
            return x * self.factor

    assert [Scaler(factor).apply(np.ones(())).item() for factor in (2, 3)] == [2, 3]
    assert copy.deepcopy(mlarr.jit(abs))(np.array(-2)) == 2


def test_threads_trace_and_compute_at_once():
    shared = mlarr.jit(lambda x, n: x * n + 1)
    results = {}

    def work(n):
        results[n] = [(shared(np.ones(size), n) + n).sum().item() for size in (2, 3, 5000)]

    threads = [threading.Thread(target=work, args=(n,)) for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {n: [size * (2 * n + 1) for size in (2, 3, 5000)] for n in range(4)}


def test_a_dropped_function_frees_what_it_captured_at_once(live_bytes):
    def scaled_by(weight):
        return mlarr.jit(lambda x: x * weight)

    before = live_bytes()
    assert scaled_by(np.full(1000, 2.0))(np.ones(1000)).sum() == 2000
    assert live_bytes() == before


@pytest.mark.parametrize(
    "parts",
    [
        [numpy.s_[:, 4:], numpy.s_[:, :1], numpy.s_[:, 1:4]],
        [slice(0, 2), slice(2, 3), slice(3, 3), slice(3, 4)],
        [slice(0, 2), slice(3, 4)],
        [slice(0, 3), slice(2, 3), slice(3, 4)],
        [slice(0, 2), slice(0, 2)],
        [slice(0, 4, 2), slice(2, 4)],
        [numpy.s_[:2, :3], numpy.s_[2:, 3:]],
        [numpy.s_[:2], numpy.s_[:, 2:]],
    ],
    ids=["split", "empty part", "gap", "overlap", "twice", "stride", "corners", "two axes"],
)
def test_gradients_of_slices_add_up(parts):
    def loss(x):
        return sum((x[part] * x[part]).sum() * (number + 1) for number, part in enumerate(parts))

    x, expected = ramp(4, 6), numpy.zeros((4, 6))
    for number, part in enumerate(parts):
        expected[part] += 2 * (number + 1) * x[part]
    assert_array_equal(mlarr.jit(mlarr.grad(loss))(x), expected)
