import json
import pickle

import numpy
import pytest
from make_optimizer_steps import PATH, cases, final_weight
from numpy.testing import assert_allclose, assert_array_equal

import mlarr
from mlarr import lr_scheduler, nd, np, optimizer, profiler
from mlarr._core import modes


def updater(name, **options):
    return optimizer.get_updater(optimizer.create(name, **options))


@pytest.mark.parametrize("case, name, options", [pytest.param(*x, id=x[0]) for x in cases()])
def test_steps_agree_with_mxnets(case, name, options, monkeypatch):
    monkeypatch.setattr(modes, "mxnet_api", 1 if case.startswith("old") else 2)
    weight, start = final_weight(mlarr, name, options)
    expected = json.loads(PATH.read_text())[case]
    assert_allclose(weight - start, expected - start, rtol=2e-4, atol=3e-7)


def test_one_kernel_serves_all_shapes_and_few_launches_all_weights():
    def step(shapes):
        weights = [np.array(numpy.ones(shape)) for shape in shapes]
        gradients = [np.array(numpy.full(shape, n)) for n, shape in enumerate(shapes)]
        update = updater("sgd", learning_rate=0.5)
        before = profiler.counters()
        update([*range(len(shapes))], gradients, weights)
        after = profiler.counters()
        for n, weight in enumerate(weights):
            assert_array_equal(weight, 1 - n / 2)
        return {name: after[name] - before[name] for name in after}

    step([(2, 3)] * 33)
    shapes = [(), (1,), (0, 2), *((n, 2, 3) for n in range(1, 64))]
    assert step(shapes) == {"compiles": 0, "cache_hits": 0, "launches": 3}


def test_langevin_noise_has_the_rate_as_its_variance():
    mlarr.random.seed(0)
    weights = [np.zeros(20000), np.zeros(20000)]
    updater("sgld", learning_rate=0.25)([0, 1], [np.full(20000, 8.0)] * 2, weights)
    assert (weights[0].mean().item(), weights[0].var().item()) == pytest.approx((-1, 0.25), 0.03)
    assert abs(numpy.corrcoef(*weights)[0, 1]) < 0.03


def test_nadam_steps_do_not_depend_on_the_number_of_weights():
    weights = [np.ones(size) for size in (1, 2, 2)]
    update = updater("nadam")
    for _ in range(2):
        update([0, 1, 2], [np.ones_like(each) for each in weights], weights)
    assert weights[0][0] == weights[1][0] == weights[2][0] < 1


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_master_copy_keeps_small_steps_and_follows_writes(dtype):
    weight, gradient = np.ones(2, dtype), np.ones(2, dtype)
    update = updater("sgd", learning_rate=2**-13, multi_precision=True)
    for _ in range(64):
        update(0, gradient, weight)
    assert weight.tolist() == [1 - 2**-7] * 2
    weight[0] = 4
    update(0, gradient, weight)
    assert weight.tolist() == [4, 1 - 2**-7]


@pytest.mark.parametrize("stype", ["default", "row_sparse"])
@pytest.mark.parametrize(
    "name, options, is_lazy",
    [
        ("adam", {"lazy_update": True, "wd": 0.5}, True),
        ("adam", {"wd": 0.5}, False),
        ("groupadagrad", {}, True),
    ],
)
def test_sparse_gradient_updates_its_rows_or_all(name, options, is_lazy, stype):
    gradient = np.array([[1, 2], [0, 0], [-3, 4]])
    expected, weight = np.ones((3, 2)), np.ones((3, 2)).tostype(stype)
    dense, sparse = updater(name, **options), updater(name, **options)
    for _ in range(2):
        dense(0, gradient, expected)
        sparse(0, gradient.tostype("row_sparse"), weight)
    expected[1] = 1 if is_lazy else expected[1]
    assert weight.stype == stype
    assert_allclose(weight.asnumpy(), expected, rtol=1e-6)


class Singly(optimizer.Optimizer):
    def create_state(self, index, weight):
        return nd.zeros(weight.shape, weight.context)

    def update(self, index, weight, grad, state):
        self._update_count(index)
        state += grad.reshape((0,))
        weight -= self._get_lr(index) * state


class ByLists(Singly):
    update = optimizer.Optimizer.update

    def step(self, indices, weights, grads, states):
        for member in zip(indices, weights, grads, states, strict=True):
            Singly.update(self, *member)


class Extending(optimizer.SGD):
    def __init__(self, **options):
        super().__init__(momentum=1, **options)

    def update(self, index, weight, grad, state):
        super().update(index, weight, grad.reshape((0,)), state)


class ByRule(optimizer.Optimizer):
    def create_state(self, index, weight):
        return np.zeros_like(weight)

    @staticmethod
    def rule(weight, gradient, total, rate):
        total += gradient
        weight -= rate * total


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("kind", [Singly, ByLists, Extending, ByRule])
def test_own_optimizer_in_each_style(kind, dtype):
    own = kind(learning_rate=1, multi_precision=True, param_idx2name={1: "b"})
    own.set_lr_mult({"b": 2})
    update, weights = optimizer.get_updater(own), [np.zeros(2, dtype), np.zeros(2, dtype)]
    for _ in range(2):
        update([0, 1], [np.ones(2, dtype)] * 2, weights)
    assert ([each.tolist() for each in weights], own.num_update) == ([[-3, -3], [-6, -6]], 2)


def test_saved_states_continue_the_run():
    first, second = updater("adam", beta1=0.5), updater("adam")
    weight = nd.array([1, 2])
    first("w", nd.array([3, -1]), weight)
    second.set_states(first.get_states(dump_optimizer=True))
    twin = weight.as_in_context(mlarr.cpu(1))
    first("w", nd.array([1, 5]), weight)
    second("w", nd.array([1, 5]), twin)
    assert_array_equal(twin, weight)


def test_bad_states_are_refused():
    update = updater("adam")
    update(0, np.ones(2), np.ones(2))
    good = update.get_states()
    for data, cause in [
        (pickle.dumps({0: None}), "pickle"),
        (good[:-30], "truncated"),
        (good.replace(b'"version": 1', b'"version": 2'), "newer mlarr"),
        (good.replace(b'"counts"', b'"amount"'), "damaged"),
        (updater("sgd").get_states(), "'SGD', but the optimizer is 'Adam'"),
    ]:
        with pytest.raises(mlarr.error.ValueError, match=cause):
            update.set_states(data)
    assert update.get_states() == good


def test_bad_arguments_are_refused_before_any_update():
    update, weight = updater("sgd"), np.ones(2)
    with pytest.raises(ValueError, match=r"weight 1 has shape \(2,\), its gradient \(3,\)"):
        update([0, 1], [np.ones(2), np.ones(3)], [weight, np.ones(2)])
    assert (weight.tolist(), update.optimizer.num_update) == ([1, 1], 0)
    with pytest.raises(mlarr.error.TypeError, match=r"Adam: unknown options \['momentum'\]"):
        optimizer.create("adam", momentum=0.9)
    with pytest.raises(mlarr.error.TypeError, match="learning_rate must be a number, got '1e-3'"):
        optimizer.create("adam", learning_rate="1e-3")


WARM = {"base_lr": 8, "warmup_steps": 2, "warmup_begin_lr": 2}
SCHEDULES = [
    (lr_scheduler.FactorScheduler(2, 0.5, 1.5, **WARM), [2, 5, 8, 4, 4, 2, 2, 1.5]),
    (lr_scheduler.MultiFactorScheduler([3, 4], 0.5, **WARM), [2, 5, 8, 8, 4, 2, 2, 2]),
    (lr_scheduler.PolyScheduler(6, final_lr=4, **WARM), [2, 5, 8, 6.25, 5, 4.25, 4, 4]),
    (lr_scheduler.CosineScheduler(5, **WARM, warmup_mode="constant"), [2, 2, 8, 6, 2, 0, 0, 0]),
]


@pytest.mark.parametrize("schedule, rates", SCHEDULES)
def test_schedule_on_numbers_and_arrays(schedule, rates):
    assert_allclose([schedule(n) for n in range(7, -1, -1)], rates[::-1], atol=1e-12)
    assert_allclose(mlarr.jit(schedule)(np.arange(8, dtype="float64")), rates, atol=1e-12)


def test_an_explicit_rate_wins_over_a_default():
    def rate(base_lr, **options):
        schedule = lr_scheduler.CosineScheduler(9, base_lr)
        return optimizer.Adam(lr_scheduler=schedule, **options).learning_rate

    assert (rate(None), rate(2), rate(2, learning_rate=3)) == (0.001, 2, 3)
