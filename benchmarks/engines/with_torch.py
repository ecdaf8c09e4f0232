import warnings
from collections.abc import Callable
from typing import Any

import torch
from matrices import SIZE
from workloads import MLP_LEARNING_RATE, Host

VERSION = f"PyTorch {torch.__version__}"

Work = Callable[[], Any]


def small_add(*inputs: Host) -> Work:
    a, b = map(torch.tensor, inputs)
    return lambda: a + b


def fused_chain(*inputs: Host) -> Work:
    a, b, c = map(torch.tensor, inputs)
    return lambda: torch.tanh(a * b + c) * a + 1


eager_chain = fused_chain


def matmul(*inputs: Host) -> Work:
    a, b = map(torch.tensor, inputs)
    return lambda: a @ b


def mlp_step(images: Host, labels: Host, *values: Host) -> Work:
    layers = []
    for weight, bias in zip(values[::2], values[1::2], strict=True):
        layer = torch.nn.Linear(*weight.shape[::-1])
        layer.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
        layers += [layer, torch.nn.ReLU()]
    net = torch.nn.Sequential(*layers[:-1])
    optimizer = torch.optim.SGD(net.parameters(), MLP_LEARNING_RATE)
    x, y = torch.tensor(images), torch.tensor(labels)

    def step() -> Any:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(net(x), y)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def comparable(result: Any) -> Any:
    if result.layout == torch.strided:
        return result
    # A product's columns come in any order.
    entries = result.to_sparse_coo()
    return torch.sparse_coo_tensor(entries._indices(), entries._values()).coalesce().values()


def _csr(parts: tuple[Host, ...]) -> Any:
    warnings.filterwarnings("ignore", "Sparse")
    return torch.sparse_csr_tensor(*map(torch.tensor, parts[2::-1]), (SIZE, SIZE))


def spmm(*inputs: Host) -> Work:
    a, b = _csr(inputs), torch.tensor(inputs[3])
    return lambda: a @ b


spmv = spmm


def spmm_transposed(*inputs: Host) -> Work:
    a, b = _csr(inputs), torch.tensor(inputs[3])
    return lambda: a.t() @ b


def sparse_add(*inputs: Host) -> Work:
    a, b = _csr(inputs), _csr(inputs[3:])
    return lambda: a + b


def sparse_multiply(*inputs: Host) -> Work:
    a, b = _csr(inputs), _csr(inputs[3:])
    return lambda: a * b


def spgemm(*inputs: Host) -> Work:
    a, b = _csr(inputs), _csr(inputs[3:])
    return lambda: a @ b


def sddmm(*inputs: Host) -> Work:
    pattern, a, b = _csr(inputs), torch.tensor(inputs[3]), torch.tensor(inputs[4])
    return lambda: torch.sparse.sampled_addmm(pattern, a, b.T, beta=0)


def sparse_tanh(*inputs: Host) -> Work:
    return _csr(inputs).tanh
