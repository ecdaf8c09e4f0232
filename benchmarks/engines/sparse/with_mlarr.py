from collections.abc import Callable

from matrices import SIZE, Host

from engines import with_mlarr
from mlarr import nd, np

VERSION = with_mlarr.VERSION

Work = Callable[[], np.ndarray]


def computed(array: np.ndarray) -> np.ndarray:
    array.wait_to_read()
    return array


def comparable(result: np.ndarray) -> Host:
    return (result.data if result.stype == "csr" else result).asnumpy()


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
