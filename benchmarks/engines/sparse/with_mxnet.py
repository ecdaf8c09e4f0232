from collections.abc import Callable
from typing import Any

import mxnet
import numpy
from matrices import SIZE, Host
from mxnet import nd

VERSION = f"MXNet {mxnet.__version__}"

Work = Callable[[], Any]


def comparable(result: Any) -> Host:
    if result.stype != "csr":
        return result.asnumpy()
    # MXNet leaves spare room, does not sort a row's entries, and stores the zeros of a product.
    indptr = result.indptr.asnumpy()
    rows = numpy.repeat(numpy.arange(SIZE), numpy.diff(indptr))
    data = result.data.asnumpy()[numpy.lexsort((result.indices.asnumpy()[: len(rows)], rows))]
    return data[data != 0]


def _csr(parts: tuple[Host, ...]) -> Any:
    return nd.sparse.csr_matrix(parts[:3], (SIZE, SIZE))


def _waiting(work: Work) -> Work:
    def finished() -> Any:
        result = work()
        result.wait_to_read()
        return result

    return finished


def spmv(*inputs: Host) -> Work:
    a, b = _csr(inputs), nd.array(inputs[3][:, None])
    return _waiting(lambda: nd.dot(a, b).reshape(-1))


def spmm(*inputs: Host) -> Work:
    a, b = _csr(inputs), nd.array(inputs[3])
    return _waiting(lambda: nd.dot(a, b))


def spmm_transposed(*inputs: Host) -> Work:
    a, b = _csr(inputs), nd.array(inputs[3])
    return _waiting(lambda: nd.dot(a, b, transpose_a=True))


def sparse_add(*inputs: Host) -> Work:
    a, b = _csr(inputs), _csr(inputs[3:])
    return _waiting(lambda: a + b)


def sparse_multiply(*inputs: Host) -> Work:
    a, b = _csr(inputs), _csr(inputs[3:])
    return _waiting(lambda: a * b)


def sparse_tanh(*inputs: Host) -> Work:
    return _waiting(_csr(inputs).tanh)


def sparse_row_sums(*inputs: Host) -> Work:
    a = _csr(inputs)
    return _waiting(lambda: a.sum(axis=1))
