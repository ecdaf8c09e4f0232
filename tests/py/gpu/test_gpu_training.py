"""Gluon, optimizers and stores give on GPUs what they give on the host."""

import numpy
import pytest
from numpy.testing import assert_allclose

import mlarr
from mlarr import autograd, cpu, gluon, nd, np
from mlarr.gluon import nn

DATA = numpy.random.default_rng(0).normal(size=(4, 3)).astype("float32")


def train(devices, optimizer, hybridize):
    mlarr.random.seed(0)
    net = nn.HybridSequential()
    net.add(nn.Dense(4, activation="relu"), nn.Dropout(0.25), nn.Dense(1))
    net.initialize(device=devices)
    net.hybridize(hybridize)
    trainer = gluon.Trainer(net.collect_params(), optimizer, {"learning_rate": 0.1})
    for _ in range(2):
        with autograd.record():
            parts = gluon.utils.split_and_load(np.array(DATA), devices)
            losses = [np.square(net(part) - 1) for part in parts]
        autograd.backward(losses)
        trainer.step(len(DATA))
    return net


def assert_same_parameters(net, expected):
    pairs = zip(net.collect_params().values(), expected.collect_params().values(), strict=True)
    for parameter, reference in pairs:
        for replica in parameter.list_data():
            assert_allclose(replica.asnumpy(), reference.list_data()[0].asnumpy(), 1e-4, 1e-6)


@pytest.mark.parametrize(("optimizer", "hybridize"), [("sgd", False), ("adam", True)])
def test_training(gpu, optimizer, hybridize):
    net = train([gpu], optimizer, hybridize)
    assert_same_parameters(net, train([cpu()], optimizer, hybridize))
    assert net[0].weight.grad().device == gpu


def test_training_on_two_gpus_saving_and_moving(emulator, tmp_path):
    net = train([mlarr.gpu(0), mlarr.gpu(1)], "sgd", True)
    expected = train([cpu(0), cpu(1)], "sgd", True)
    assert_same_parameters(net, expected)
    net.save_parameters(tmp_path / "net.params")
    net.reset_device(cpu())
    assert_same_parameters(net, expected)
    expected.load_parameters(tmp_path / "net.params", device=mlarr.gpu(1))
    assert expected[0].weight.data().device == mlarr.gpu(1)
    assert_same_parameters(net, expected)


def test_a_block_refuses_data_on_another_device(gpu):
    net = nn.Dense(2, in_units=3)
    net.initialize(device=gpu)
    with pytest.raises(mlarr.MXNetError, match=r"cpu\(0\) and gpu\(0\)"):
        net(np.array(DATA))


def test_a_sparse_gradient_updates_only_its_rows(gpu):
    tables = []
    for device in (gpu, cpu()):
        net = nn.Embedding(5, 2, sparse_grad=True)
        net.initialize(mlarr.init.One(), device)
        trainer = gluon.Trainer(net.collect_params(), "sgd", {"lazy_update": True, "wd": 0.1})
        with autograd.record():
            loss = net(np.array([3, 1, 3], device=device))
        loss.backward()
        trainer.step(1)
        tables.append(net.weight.data().asnumpy())
    assert_allclose(*tables, rtol=1e-6)
    assert (tables[0][:, 0] != 1).tolist() == [False, True, False, True, False]


def test_a_store_sums_over_devices(emulator):
    devices = [mlarr.gpu(0), mlarr.gpu(1), cpu()]
    store = mlarr.kv.create("device")
    store.init(3, nd.zeros(4))
    store.push(3, [nd.full(4, 1 + number, device) for number, device in enumerate(devices)])
    pulled = [nd.zeros(4, device) for device in devices]
    store.pull(3, out=pulled)
    assert [(each.context, each.asnumpy().tolist()) for each in pulled] == [
        (device, [6] * 4) for device in devices
    ]
