import copy
import os
import pickle

import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mlarr
from mlarr import autograd, cpu, gluon, nd, np, profiler

DEVICES = [cpu(0), cpu(1)]


def parameter(devices=None, shape=2, **options):
    weight = gluon.Parameter(shape=shape, init="ones", **options)
    weight.initialize(device=devices)
    return weight


def differentiate(weight, *slopes):
    """Give each replica that has a slope the gradient `slope * weight`."""
    for replica, slope in zip(weight.list_data(), slopes, strict=False):
        with autograd.record():
            loss = replica * replica * (slope / 2)
        loss.backward()


def values(weight):
    return [replica.tolist() for replica in weight.list_data()]


@pytest.mark.parametrize(
    "options",
    [{}, {"update_on_kvstore": False}, {"kvstore": "local"}, {"kvstore": "teststore"}],
    ids=str,
)
def test_two_devices_step_as_one_with_the_summed_gradient(options):
    single, double = parameter(), parameter(DEVICES)
    trainers = [gluon.Trainer([single], "adam"), gluon.Trainer([double], "adam", **options)]
    for slope in (1, -4, 2):
        differentiate(single, slope + 3)
        differentiate(double, slope, 3)
        for trainer in trainers:
            trainer.step(2)
    assert values(double) == values(single) * 2 != [[1, 1]] * 2
    assert [each.optimizer.num_update for each in trainers] == [3, 3]


def test_gradients_can_be_changed_between_sum_and_update():
    weight = parameter(DEVICES)
    trainer = gluon.Trainer([weight], "sgd", {"learning_rate": 1}, update_on_kvstore=False)
    differentiate(weight, 1, 2)
    trainer.allreduce_grads()
    for gradient in weight.list_grad():
        gradient[1] = 8
    trainer.update(2)
    assert values(weight) == [[-0.5, -3]] * 2
    with pytest.raises(AssertionError, match="update_on_kvstore=False"):
        gluon.Trainer([weight], "sgd").allreduce_grads()


@pytest.mark.parametrize("update_on_kvstore", [False, True])
def test_a_stale_gradient_on_one_device_counts_as_zero(update_on_kvstore):
    weight = parameter(DEVICES)
    trainer = gluon.Trainer(
        [weight], "sgd", {"learning_rate": 1}, "device", None, update_on_kvstore
    )
    differentiate(weight, 1, 2)
    trainer.step(1)
    differentiate(weight, 1)
    with pytest.raises(UserWarning, match=r"no gradient on cpu\(1\)"):
        trainer.step(1)
    trainer.step(2, ignore_stale_grad=True)
    assert values(weight) == [[-1, -1]] * 2


def test_compression_rounds_gradients_even_on_one_device():
    weight = parameter()
    compression = {"type": "2bit", "threshold": 0.25}
    trainer = gluon.Trainer([weight], "sgd", {"learning_rate": 1}, compression_params=compression)
    differentiate(weight, 9)
    trainer.step(1)
    assert values(weight) == [[0.75, 0.75]]


@pytest.mark.parametrize("as_object", [False, True])
def test_new_values_reach_the_store_and_momentum_stays(as_object):
    weight = parameter(DEVICES)
    store = mlarr.kv.create("local") if as_object else "local"
    trainer = gluon.Trainer([weight], "sgd", {"learning_rate": 1, "momentum": 0.5}, store)
    differentiate(weight, 1, 1)
    trainer.step(1)
    weight.set_data([8, 9])
    differentiate(weight, 0, 0)
    trainer.step(1)
    assert values(weight) == [[7, 8]] * 2


def test_trainer_follows_a_cast_and_new_devices():
    weight = parameter()
    settings = {"learning_rate": 0.25, "momentum": 0.5, "multi_precision": True}
    trainer = gluon.Trainer([weight], "sgd", settings)
    differentiate(weight, 2)
    trainer.step(1)
    weight.reset_device(DEVICES)
    differentiate(weight, 1, 1)
    trainer.step(1)
    assert values(weight) == [[0, 0]] * 2
    weight.cast("float16")
    weight.set_data([1, 2])
    differentiate(weight, 1, 1)
    trainer.step(1)
    assert values(weight) == [[0.5, 1]] * 2


def test_counts_move_with_the_states_to_another_device():
    moved, still = parameter(), parameter()
    for weight, device in ((moved, cpu(1)), (still, cpu(0))):
        trainer = gluon.Trainer([weight], "adam")
        run(weight, trainer, [1, 2])
        weight.reset_device(device)
        run(weight, trainer, [-3])
    assert values(moved) == values(still)


def test_row_sparse_parameter_keeps_all_rows_in_the_store(tmp_path):
    params = gluon.ParameterDict()
    table = params.get("table", shape=(3, 1), stype="row_sparse", grad_stype="row_sparse")
    params.initialize(mlarr.init.Constant([[1], [2], [3]]), DEVICES)
    with pytest.raises(RuntimeError, match="needs a Trainer"):
        table.row_sparse_data(nd.array([0]))
    trainer = gluon.Trainer(params, "sgd", {"learning_rate": 1})
    with pytest.raises(RuntimeError, match="has a Trainer"):
        gluon.Trainer(params, "sgd")
    for rows in table.list_row_sparse_data(nd.array([2, 0])):
        assert isinstance(rows, nd.sparse.RowSparseNDArray)
        assert rows.indices.asnumpy().tolist() == [0, 2]
        with autograd.record():
            loss = nd.Embedding(nd.array([2, 2]), rows, input_dim=3, output_dim=1, sparse_grad=True)
        loss.backward()
    trainer.step(1)
    params.save(tmp_path / "table.params")
    table.row_sparse_data(np.array([0]))
    twin = copy.deepcopy(table)
    del trainer
    for each in (table, twin):
        successor = gluon.Trainer([each], "sgd")
        assert each.row_sparse_data(np.arange(3)).asnumpy().tolist() == [[1], [2], [-1]]
        del successor
    assert nd.load(tmp_path / "table.params")["table"].asnumpy().tolist() == [[1], [2], [-1]]


def run(weight, trainer, slopes):
    for slope in slopes:
        differentiate(weight, slope, slope)
        trainer.step(1)


@pytest.mark.parametrize("devices, on_store", [(None, None), (DEVICES, True), (DEVICES, False)])
def test_training_resumes_from_saved_states(devices, on_store, tmp_path):
    def start(**settings):
        weight = parameter(devices)
        schedule = mlarr.lr_scheduler.FactorScheduler(1, 0.5)
        settings["lr_scheduler"] = schedule
        return weight, gluon.Trainer([weight], "adam", settings, update_on_kvstore=on_store)

    weight, trainer = start(learning_rate=0.5, beta1=0.5)
    run(weight, trainer, [1, -3])
    trainer.save_states(tmp_path / "run.states")
    twin, resumed = start()
    resumed.load_states(tmp_path / "run.states")
    twin.set_data(weight.data())
    run(weight, trainer, [2, 1])
    run(twin, resumed, [2, 1])
    assert values(twin) == values(weight)
    assert resumed.learning_rate == 0.5 / 8


def test_a_copy_of_a_trainer_trains_its_own_parameters_alike():
    weight = parameter(lr_mult=3)
    trainer = gluon.Trainer([weight], "adam")
    run(weight, trainer, [1])
    twin, other = pickle.loads(pickle.dumps((weight, trainer)))
    run(weight, trainer, [-2])
    run(twin, other, [-2])
    assert values(twin) == values(weight)


def test_bad_state_files_change_nothing(tmp_path):
    weight, other = parameter(), parameter(shape=3)
    trainer, foreign = (gluon.Trainer([each], "adam") for each in (weight, other))
    run(weight, trainer, [1])
    run(other, foreign, [1, 1])
    trainer.save_states(tmp_path / "before")
    foreign.save_states(tmp_path / "foreign")
    (tmp_path / "pickled").write_bytes(pickle.dumps(os.getcwd))
    (tmp_path / "cut").write_bytes((tmp_path / "before").read_bytes()[:60])
    nd.save(tmp_path / "weights", {"weight": weight.data()})
    causes = {"foreign": r"shape \(3,\)", "pickled": "pickle", "cut": "trunc", "weights": "not an"}
    for name, cause in causes.items():
        with pytest.raises(mlarr.error.ValueError, match=f"load_states: .*{name}': .*{cause}"):
            trainer.load_states(tmp_path / name)
    trainer.save_states(tmp_path / "after")
    assert (tmp_path / "after").read_bytes() == (tmp_path / "before").read_bytes()


@pytest.mark.parametrize("is_scheduled", [False, True])
@pytest.mark.parametrize("name", ["adam", "nadam", "lbsgd"])
def test_a_whole_step_compiles_to_one_launch(name, is_scheduled):
    def train(transform):
        weight = parameter(lr_mult=2)
        schedule = mlarr.lr_scheduler.CosineScheduler(9, 0.5, warmup_steps=2)
        trainer = gluon.Trainer([weight], name, {"lr_scheduler": schedule} if is_scheduled else {})

        def step(x):
            with autograd.record():
                loss = (weight.data() * x) ** 2
            loss.backward()
            trainer.step(x.shape[0])

        compiled, batches = transform(step), [np.array([n, 1 - n]) for n in range(1, 7)]
        for x in batches[:3]:
            compiled(x)
        step(batches[3])
        compiled(batches[4])
        if not is_scheduled:
            trainer.set_learning_rate(0.03)
        before = profiler.counters()
        compiled(batches[5])
        spent = [profiler.counters()[key] - before[key] for key in ("launches", "cache_hits")]
        return weight.data(), trainer.optimizer.num_update, spent

    expected, actual = train(lambda step: step), train(mlarr.jit)
    assert_allclose(actual[0], expected[0], rtol=1e-5)
    assert actual[1:] == (6, [1, 0])


def test_sparse_gradient_updates_only_its_rows():
    layer = gluon.nn.Embedding(4, 1, sparse_grad=True, weight_initializer="ones")
    layer.initialize()
    settings = {"learning_rate": 0.25, "wd": 1, "lazy_update": True}
    trainer = gluon.Trainer(layer.collect_params(), "sgd", settings)
    with autograd.record():
        loss = layer(np.array([3, 1, 3]))
    loss.backward()
    trainer.step(1)
    assert_array_equal(layer.weight.data().ravel(), [1, 0.5, 1, 0.25])
