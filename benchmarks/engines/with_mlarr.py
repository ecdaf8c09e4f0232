from collections.abc import Callable

from workloads import MLP_BATCH, MLP_LEARNING_RATE, MLP_SIZES, Host

import mlarr
from mlarr import autograd, gluon, np

VERSION = f"mlarr {mlarr.__version__}"

Work = Callable[[], np.ndarray]


def computed(array: np.ndarray) -> np.ndarray:
    array.wait_to_read()
    return array


def small_add(*inputs: Host) -> Work:
    a, b = map(np.array, inputs)
    return lambda: a + b


def fused_chain(*inputs: Host) -> Work:
    a, b, c = map(np.array, inputs)
    chain = mlarr.jit(lambda a, b, c: np.tanh(a * b + c) * a + 1)
    return lambda: chain(a, b, c)


def eager_chain(*inputs: Host) -> Work:
    a, b, c = map(np.array, inputs)
    return lambda: computed(np.tanh(a * b + c) * a + 1)


def matmul(*inputs: Host) -> Work:
    a, b = map(np.array, inputs)
    return lambda: computed(a @ b)


def mlp_step(images: Host, labels: Host, *values: Host) -> Work:
    net = gluon.nn.HybridSequential()
    net.add(*(gluon.nn.Dense(units, "relu") for units in MLP_SIZES[1:-1]))
    net.add(gluon.nn.Dense(MLP_SIZES[-1]))
    net.initialize()
    for parameter, value in zip(net.collect_params().values(), values, strict=True):
        parameter.set_data(value)
    loss_of = gluon.loss.SoftmaxCrossEntropyLoss()
    net.hybridize()
    loss_of.hybridize()
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": MLP_LEARNING_RATE})
    x, y = np.asarray(images), np.asarray(labels)

    def step() -> np.ndarray:
        with autograd.record():
            loss = loss_of(net(x), y)
        loss.backward()
        trainer.step(MLP_BATCH)
        return loss.mean()

    return step
