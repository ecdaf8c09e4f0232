from collections.abc import Callable

from matrices import SIZE
from workloads import MLP_BATCH, MLP_LEARNING_RATE, MLP_SIZES, Host

import mlarr
from mlarr import autograd, gluon, nd, np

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


def comparable(result: np.ndarray) -> np.ndarray:
    return result.data if result.stype == "csr" else result


def _csr(parts: tuple[Host, ...]) -> np.ndarray:
    return nd.sparse.csr_matrix(parts[:3], (SIZE, SIZE)).as_np_ndarray()


def spmm(*inputs: Host) -> Work:
    a, b = _csr(inputs), np.array(inputs[3])
    return lambda: a @ b


spmv = spmm


def spmm_transposed(*inputs: Host) -> Work:
    a, b = _csr(inputs), np.array(inputs[3])
    return lambda: a.T @ b


def sparse_add(*inputs: Host) -> Work:
    a, b = _csr(inputs), _csr(inputs[3:])
    return lambda: computed(a + b)


def sparse_multiply(*inputs: Host) -> Work:
    a, b = _csr(inputs), _csr(inputs[3:])
    return lambda: computed(a * b)


def spgemm(*inputs: Host) -> Work:
    a, b = _csr(inputs), _csr(inputs[3:])
    return lambda: a @ b


def sddmm(*inputs: Host) -> Work:
    pattern, a, b = _csr(inputs).as_nd_ndarray(), nd.array(inputs[3]), nd.array(inputs[4])
    return lambda: nd.sparse.sddmm(a, b, pattern, transpose_b=True).as_np_ndarray()


def sparse_tanh(*inputs: Host) -> Work:
    a = _csr(inputs)
    return lambda: computed(np.tanh(a))


def sparse_row_sums(*inputs: Host) -> Work:
    a = _csr(inputs)
    return lambda: a.sum(axis=1)
