import warnings
from collections.abc import Callable
from typing import Any

import torch
from matrices import SIZE, Host

VERSION = f"PyTorch {torch.__version__}"

Work = Callable[[], Any]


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
