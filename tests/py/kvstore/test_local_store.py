"""The `local` and `device` stores, and custom ones."""

import numpy
import pytest
from numpy.testing import assert_allclose

import mlarr as mx
from mlarr import autograd, error, nd, np

SHAPE = (4, 3)
RAMP = numpy.arange(12, dtype="float32").reshape(SHAPE)


def pulled(store, key, shape=SHAPE):
    out = np.zeros(shape)
    store.pull(key, out)
    return out.asnumpy()


def rows(*numbers):
    return np.array(RAMP).retain(list(numbers))


@pytest.mark.parametrize("make", [np.array, nd.array])
@pytest.mark.parametrize("keys", [[3, numpy.int64(0)], ["w", "b"]])
def test_push_replaces_each_value_by_its_sum(make, keys):
    store = mx.kv.create("device")
    store.init(keys, [make(RAMP), make(-RAMP)])
    assert_allclose(pulled(store, keys[1]), -RAMP)
    store.push([*keys, keys[0]], [[make(RAMP)] * 2, make(RAMP + 1), make(RAMP)])
    outs = [make(RAMP), make(RAMP), make(RAMP)]
    store.pull(keys, [outs[:2], outs[2]])
    assert_allclose([x.asnumpy() for x in outs], [3 * RAMP, 3 * RAMP, RAMP + 1])


def test_the_store_shares_nothing_with_its_arguments():
    store, first, pushed, out = mx.kv.create(), np.array(RAMP), np.ones(SHAPE), np.zeros(SHAPE)
    store.broadcast(0, first, out)
    first += 1
    out += 1
    assert_allclose(pulled(store, 0), RAMP)
    store.push(0, pushed)
    pushed += 1
    assert_allclose(pulled(store, 0), 1)


def test_pushpull_sums_across_devices_and_is_not_recorded():
    store = mx.kv.create()
    store.init(0, np.zeros(SHAPE))
    values = [np.array(RAMP, device=mx.cpu(i)) * i for i in range(3)]
    devices = [x.device for x in values]
    values[1].attach_grad()
    with autograd.record():
        store.pushpull(0, values)
    assert_allclose([x.asnumpy() for x in values], [3 * RAMP] * 3)
    assert [x.device for x in values] == devices


def test_row_sparse_values():
    store = mx.kv.create()
    store.init("table", rows(1))
    store.push("table", [rows(0, 3), rows(3)])
    expected = RAMP * [[1], [0], [0], [2]]
    assert_allclose(pulled(store, "table"), expected)
    outs = [rows(2), rows(2)]
    store.pull("table", outs)
    assert outs[0].indices.tolist() == [2]
    store.row_sparse_pull("table", outs, row_ids=[np.array([[3, 1], [3, 3]]), np.array([0])])
    assert [x.indices.tolist() for x in outs] == [[1, 3], [0]]
    assert_allclose(outs[0].asnumpy() + outs[1].asnumpy(), expected)
    store.row_sparse_pull("table", outs, row_ids=np.zeros(0))
    assert [x.indices.size for x in outs] == [0, 0]
    store.pull("table", outs, ignore_sparse=False)
    assert outs[1].stype == "row_sparse"
    assert_allclose(outs[1].asnumpy(), expected)


@pytest.mark.parametrize("make", [np.array, nd.array])
def test_updater_gets_arrays_of_the_kind_that_was_stored(make):
    def halve_and_add(key, pushed, stored):
        assert key == "w" and type(pushed) is type(stored) is type(make(RAMP))
        stored[:] = stored / 2 + pushed

    store = mx.kv.create()
    store.init("w", make(RAMP))
    store._set_updater(halve_and_add)
    store.push("w", [np.ones(SHAPE), nd.ones(SHAPE)])
    assert_allclose(pulled(store, "w"), RAMP / 2 + 2)


def test_optimizer_resumes_from_its_states(tmp_path):
    def fresh(value):
        store = mx.kv.create()
        store.init("w", np.array(value))
        store.set_optimizer(mx.optimizer.SGD(learning_rate=0.5, momentum=0.5))
        return store

    path, first = tmp_path / "states", fresh(RAMP)
    first.push("w", [np.ones(SHAPE)] * 2)
    first.save_optimizer_states(path)
    second = fresh(pulled(first, "w"))
    second.load_optimizer_states(path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(error.ValueError, match=r"states'.*truncated"):
        second.load_optimizer_states(path)
    second.push("w", np.ones(SHAPE))
    assert_allclose(pulled(second, "w"), RAMP - 1 - (0.5 + 0.5))


@pytest.mark.parametrize(("kind", "threshold"), [("2bit", 0.5), ("2bit", 2), ("1bit", 0.25)])
def test_compression_carries_each_devices_error_over(kind, threshold):
    store = mx.kv.create("device")
    store.set_gradient_compression({"type": kind, "threshold": threshold})
    store.init(0, np.zeros(SHAPE))
    owed = numpy.zeros((2, *SHAPE))
    for gradients in numpy.random.default_rng(0).integers(-8, 9, (6, *owed.shape)) / 4:
        owed += gradients
        if kind == "2bit":
            sent = threshold * numpy.sign(owed) * (abs(owed) >= threshold)
        else:
            sent = numpy.where(owed > threshold, 1, -1)
        owed -= sent
        store.push(0, [np.array(x, "float32") for x in gradients])
        assert_allclose(pulled(store, 0), sent.sum(axis=0))


def ones(*shape):
    return np.ones(shape or SHAPE)


BAD_CALLS = {
    "key 7 is unknown": lambda kv, out: kv.push([0, 7], [ones(), ones()]),
    "key 8 is unknown": lambda kv, out: kv.pull([0, 8], [out, out]),
    "all integers or all strings": lambda kv, out: kv.init([2, "a"], [ones(), ones()]),
    "got 'a' after 0": lambda kv, out: kv.pushpull("a", ones(), out),
    "an integer or a string": lambda kv, out: kv.push(0.0, ones()),
    "only once": lambda kv, out: kv.broadcast([2, 1], [ones(), ones()], [out, out]),
    r"\(4, 3\), but value has \(3,\)": lambda kv, out: kv.push([0, 1], [ones(), ones(3)]),
    r"but out has \(3,\)": lambda kv, out: kv.pushpull(0, ones(), [out, ones(3)]),
    "a list for 2 keys": lambda kv, out: kv.push([0, 1], [ones()]),
    "must be mlarr arrays": lambda kv, out: kv.push(0, [ones(), RAMP]),
    "got NoneType": lambda kv, out: kv.pull(0),
    "cannot go into int32": lambda kv, out: kv.pull(0, [out, out.astype("int32")]),
    "got csr": lambda kv, out: kv.push(0, ones().tostype("csr")),
    "must be row_sparse": lambda kv, out: kv.row_sparse_pull(1, out, row_ids=ones(1)),
    "row_ids has 4": lambda kv, out: kv.row_sparse_pull(1, rows(), row_ids=ones(1) * 4),
    "row_ids has nan": lambda kv, out: kv.row_sparse_pull(1, rows(), row_ids=ones(1) * np.nan),
    "but 2 row_ids": lambda kv, out: kv.row_sparse_pull(1, rows(), row_ids=[ones(1)] * 2),
    "positive": lambda kv, out: kv.set_gradient_compression({"type": "2bit", "threshold": 0}),
    "'3bit'": lambda kv, out: kv.set_gradient_compression({"type": "3bit"}),
    "call set_optimizer": lambda kv, out: kv.save_optimizer_states("states"),
    "use 'dist_sync'": lambda kv, out: mx.kv.create("dist_async"),
    "got 'nccl'": lambda kv, out: mx.kv.create("nccl"),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_bad_call_changes_nothing(message):
    store, out = mx.kv.create("device"), np.zeros(SHAPE)
    store.init([0, 1], [np.array(RAMP), rows(0, 1, 2, 3)])
    with pytest.raises(error.MXNetError, match=message):
        BAD_CALLS[message](store, out)
    assert not out.any()
    store.init(2, np.array(RAMP))
    assert_allclose([pulled(store, key) for key in range(3)], [RAMP] * 3)


def test_custom_store(monkeypatch):
    monkeypatch.setattr(mx.kv.KVStoreBase, "kv_registry", dict(mx.kv.KVStoreBase.kv_registry))

    @mx.kv.KVStoreBase.register
    class Mine(mx.kv.TestStore):
        pass

    store, values = mx.kv.create("MINE"), [np.array(RAMP), nd.ones(SHAPE)]
    assert isinstance(store, Mine) and not store.is_capable("optimizer")
    store.pushpull("any", values)
    assert_allclose([x.asnumpy() for x in values], [RAMP + 1] * 2)
    with pytest.raises(NotImplementedError, match="set_optimizer: Mine"):
        store.set_optimizer(None)
