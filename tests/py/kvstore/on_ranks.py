"""What test_distributed_store.py runs on every rank: on_ranks.py SCENARIO."""

import os
import signal
import sys
import time

import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mlarr as mx
from mlarr import autograd, error, gluon, nd, np
from mlarr.kvstore import _collectives, _distributed, _shards

RANK, SIZE = (store := mx.kv.create("dist_sync")).rank, store.num_workers
TABLE = (11, 3)


def everyones(shape, seed=0):
    """Small integers for each rank. Every rank knows them all, and so the right answer."""
    return numpy.random.default_rng(seed).integers(0, 4, (SIZE, *shape)).astype("float32")


def few_rows(seed):
    """As `everyones`, with most rows zero, and all of the last rank's."""
    values = everyones(TABLE, seed) * (everyones((TABLE[0], 1), seed + 1) < 2)
    values[-1] = 0
    return values


def pulled(store, key, shape=TABLE):
    out = np.empty(shape)
    store.pull(key, out)
    return out.asnumpy()


def check_dense_sums():
    store = mx.kv.create("dist_device_sync")
    shapes = [(), (0, 2), (3,), (40, 5), (7,), (5, 2), (9,), (15,), (15,), (15,), (15,), (15,)]
    dtypes = ["float32"] * 4 + ["float16", "int64", "bfloat16"] + ["float32"] * 5
    keys = list(range(len(shapes)))
    values = [everyones(shape, key) for key, shape in enumerate(shapes)]
    mine = [np.array(x[RANK], dtype) for x, dtype in zip(values, dtypes, strict=True)]
    outs = [np.zeros_like(x) for x in mine]
    store.broadcast(keys, mine, outs)
    for out, value in zip(outs, values, strict=True):
        assert_array_equal(out.asnumpy(), value[0])
    store.pushpull(keys, [[x, x] for x in mine], outs)
    for out, x, value in zip(outs, mine, values, strict=True):
        assert_array_equal(out.asnumpy(), 2 * value.sum(axis=0))
        assert_array_equal(x.asnumpy(), value[RANK])
        assert out.dtype == x.dtype


def check_sparse_gradients_of_a_dense_key():
    store, values = mx.kv.create("dist_sync"), few_rows(0)
    store.init("w", np.zeros(TABLE))
    gradient = np.array(values[RANK]).tostype("row_sparse")
    store.pushpull("w", gradient)
    assert_array_equal(gradient.asnumpy(), values.sum(axis=0))
    assert_array_equal(gradient.indices.asnumpy(), numpy.flatnonzero(values.any(axis=(0, 2))))


def check_sharded_table():
    store, first = mx.kv.create("dist_sync"), everyones(TABLE) + 1
    store.init("table", nd.array(first[RANK]).tostype("row_sparse"))
    assert len(store._entries["table"].value) == len(range(RANK, TABLE[0], SIZE))
    store._set_updater(lambda key, gradient, stored: stored.__iadd__(gradient))
    expected, out = first[0], nd.sparse.zeros("row_sparse", TABLE)
    for step in range(3):
        values = few_rows(step)
        expected += values.sum(axis=0)
        store.push("table", nd.array(values[RANK]).tostype("row_sparse"))
        # Ranks pull different numbers of times, and some not at all.
        for turn in range((RANK + step) % 3):
            ids = [10, RANK, turn, 10, 7, 5, 3, 1, 9]
            store.row_sparse_pull("table", out, row_ids=nd.array(ids))
            assert out.indices.asnumpy().tolist() == sorted(set(ids))
            assert_array_equal(out.data.asnumpy(), expected[sorted(set(ids))])
    assert_array_equal(pulled(store, "table"), expected)


def check_compression():
    for kind, step in (("2bit", 1.5), ("1bit", 1)):
        store, shapes = mx.kv.create("dist_sync"), [(5,), (3, 2)]
        store.set_gradient_compression({"type": kind, "threshold": 1.5})
        store.init([0, 1], [np.zeros(shape) for shape in shapes])
        owed = [numpy.zeros((SIZE, *shape)) for shape in shapes]
        for turn in range(4):
            values = [everyones(shape, turn) * 2 - 3 for shape in shapes]
            store.push([0, 1], [np.array(x[RANK]) for x in values])
            for key, shape in enumerate(shapes):
                owed[key] += values[key]
                two_bits = numpy.sign(owed[key]) * (abs(owed[key]) >= 1.5)
                sent = step * (two_bits if kind == "2bit" else numpy.where(owed[key] > 1.5, 1, -1))
                owed[key] -= sent
                assert_allclose(pulled(store, key, shape), sent.sum(axis=0))


def trained(store, shard, optimizer, options, steps=3):
    """The weights of a model with dense and sparse gradients, and a sparse table."""
    lookups = [
        gluon.nn.Embedding(*TABLE, sparse_grad=True),
        gluon.contrib.nn.SparseEmbedding(*TABLE),
    ]
    dense = gluon.nn.Dense(1, in_units=TABLE[1])
    parameters = [*(lookup.weight for lookup in lookups), dense.weight, dense.bias]
    generator = numpy.random.default_rng(0)
    for parameter in parameters:
        # Only rank 0's first values may count.
        first = generator.normal(size=parameter.shape) + (shard.start or 0)
        parameter.initialize(mx.init.Constant(np.array(first, "float32")))
    trainer = gluon.Trainer(parameters, optimizer, options, kvstore=store)
    for _ in range(steps):
        ids = np.array(generator.integers(0, TABLE[0], (2, 8))[:, shard], "int64")
        with autograd.record():
            table_rows = lookups[1](ids[1])
            loss = np.tanh(dense(lookups[0](ids[0]) * table_rows)).sum()
        loss.backward()
        trainer.step(8)
    return [parameter._reduce().asnumpy() for parameter in parameters]


def check_shards_of_a_batch_train_as_the_whole_batch_does():
    for optimizer, options in (
        ("sgd", {"momentum": 0.9, "wd": 0.1}),
        ("adam", {"lazy_update": True}),
    ):
        options["learning_rate"] = 0.1
        alone = trained("local", slice(None), optimizer, options)
        together = trained("dist_sync", slice(RANK, None, SIZE), optimizer, options)
        for got, expected in zip(together, alone, strict=True):
            assert_allclose(got, expected, rtol=1e-5, atol=1e-6)


def check_optimizer_states_suit_any_number_of_ranks():
    def step(store, seed):
        mine = few_rows(seed)[RANK] if store.num_workers > 1 else few_rows(seed).sum(axis=0)
        store.push(["table", "w"], [np.array(mine).tostype("row_sparse"), np.array(mine)])

    def restored(name, source=None):
        store = mx.kv.create(name)
        store.set_optimizer(mx.optimizer.Adam(0.1, lazy_update=True))
        table, w = (pulled(source, key) if source else numpy.ones(TABLE, "f4") for key in keys)
        store.init(keys, [np.array(table).tostype("row_sparse"), np.array(w)])
        if source:
            source.save_optimizer_states(f"{RANK}.states")
            store.load_optimizer_states(f"{RANK}.states")
        return store

    keys = ["table", "w"]
    unbroken, resumed = restored("local"), None
    for seed, name in enumerate(["dist_sync", "local", "dist_sync"]):
        resumed = restored(name, resumed)
        step(resumed, seed)
        step(unbroken, seed)
    for key in keys:
        assert_allclose(pulled(resumed, key), pulled(unbroken, key), rtol=1e-5)
    resumed.set_optimizer(mx.optimizer.LAMB())
    with pytest.raises(NotImplementedError, match="LAMB needs the norm"):
        step(resumed, 0)


def check_trainer_with_a_sparse_parameter_refuses_a_load():
    parameters = gluon.ParameterDict()
    table = parameters.get("table", shape=TABLE, stype="row_sparse")
    parameters.initialize(init="ones")
    trainer = gluon.Trainer(parameters, "sgd", kvstore=store)
    parameters.save(f"{RANK}.params")
    assert table.row_sparse_data(nd.arange(4)).asnumpy().sum() == 4 * TABLE[1]
    assert trainer._kv_initialized and trainer._update_on_kvstore
    with pytest.raises(RuntimeError, match="distributed"):
        parameters.load(f"{RANK}.params")


def check_mistakes_are_shared():
    store, is_last = mx.kv.create("dist_sync"), RANK == SIZE - 1
    last = f"rank {SIZE - 1}"
    with pytest.raises(error.ValueError, match=rf"shape \(2,\).*{last} has .* shape \(3,\)"):
        store.init("w", np.ones(3 if is_last else 2))
    store.init(["w", "table"], [np.ones(2), np.ones(TABLE).tostype("row_sparse")])
    with pytest.raises(error.ValueError, match=r"but value has \(3,\)"):
        store.push("w", np.ones(3 if is_last else 2))
    with pytest.raises(error.ValueError, match="'absent' is unknown"):
        store.push("absent" if is_last else "w", np.ones(2))
    with pytest.raises(error.ValueError, match=f"rank 0 is at push, but {last} is at barrier"):
        store.barrier() if is_last else store.push("w", np.ones(2))
    with pytest.raises(error.MXNetError, match="unknown"):
        store.pull("absent", np.ones(TABLE).tostype("row_sparse"), ignore_sparse=False)
    with pytest.raises(error.MXNetError, match="must be row_sparse"):
        store.row_sparse_pull("table", np.ones(TABLE), row_ids=np.ones(1))
    assert (pulled(store, "w", 2) == 1).all() and (pulled(store, "table") == 1).all()


def check_pull_after_the_others_have_left():
    """The last check: only rank 0 has anything more to do."""
    store = mx.kv.create("dist_sync")
    store.init(0, np.array(everyones(TABLE)[RANK]).tostype("row_sparse"))
    if RANK == 0:
        assert_array_equal(pulled(store, 0), everyones(TABLE)[0])


def checks():
    # So that small arrays take the paths of huge ones: several pieces, buckets and questions.
    # Four ranks also send two-bit gradients as many would.
    _collectives.PIECE, _collectives._SMALL, _collectives._WINDOW = 128, 64, 256
    _shards._MOST_ROWS_ASKED, _distributed._MOST_GATHERED_BITS = 2, 4
    names = [name for name in globals() if name.startswith("check_")]
    for name in names:
        globals()[name]()
    print(f"rank {RANK} of {SIZE} passed {len(names)} checks", flush=True)


def huge():
    count = 2**31 + 5
    value = np.zeros(count, "uint8")
    value[-1] = RANK + 1
    store.init(0, value)
    store.pushpull(0, value)
    assert value[-2:].tolist() == [0, SIZE * (SIZE + 1) // 2]


def fault(fail):
    store.init(0, np.ones(2))
    if RANK == 1:
        fail()
    store.push(0, np.ones(2))
    print("the push returned", flush=True)


SCENARIOS = {
    "checks": checks,
    "huge": huge,
    "raises": lambda: fault(lambda: {}["a lost key"]),
    "dies": lambda: fault(lambda: os.kill(os.getpid(), signal.SIGKILL)),
    "leaves": lambda: fault(sys.exit),
    "hangs": lambda: fault(lambda: time.sleep(600)),
}
SCENARIOS[sys.argv[1]]()
