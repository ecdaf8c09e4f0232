from collections.abc import Callable
from typing import Any

import scipy
import scipy.sparse
from matrices import SIZE, Host

VERSION = f"SciPy {scipy.__version__}"

Work = Callable[[], Any]


def comparable(result: Any) -> Any:
    return result.sorted_indices().data if scipy.sparse.issparse(result) else result


def _csr(parts: tuple[Host, ...]) -> Any:
    return scipy.sparse.csr_matrix(parts[:3], (SIZE, SIZE))


def spmm(*inputs: Host) -> Work:
    a, b = _csr(inputs), inputs[3]
    return lambda: a @ b


spmv = spmm


def spmm_transposed(*inputs: Host) -> Work:
    a, b = _csr(inputs), inputs[3]
    return lambda: a.T @ b


def sparse_add(*inputs: Host) -> Work:
    a, b = _csr(inputs), _csr(inputs[3:])
    return lambda: a + b


def sparse_multiply(*inputs: Host) -> Work:
    a, b = _csr(inputs), _csr(inputs[3:])
    return lambda: a.multiply(b)


def spgemm(*inputs: Host) -> Work:
    a, b = _csr(inputs), _csr(inputs[3:])

    def work() -> Any:
        product = a @ b
        product.sort_indices()
        return product

    return work


def sparse_tanh(*inputs: Host) -> Work:
    return _csr(inputs).tanh


def sparse_row_sums(*inputs: Host) -> Work:
    a = _csr(inputs)
    return lambda: a.sum(axis=1).A1
