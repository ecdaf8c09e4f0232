import operator
from functools import partial
from typing import Any

import numpy
from matrices import Host
from workloads import Workload

from engines import Work, listed

VERSION = f"NumPy {numpy.__version__}"
LAYOUTS = ("NCHW",)


def _top_k(x: Host, k: int) -> Host:
    return numpy.sort(numpy.partition(x, -k)[..., -k:])[..., ::-1]


_OPS: dict[str, Any] = {
    "add": operator.add,
    "chain": lambda a, b, c: numpy.tanh(a * b + c) * a + 1,
    "broadcast_chain": lambda a, row, column: a / (1 + numpy.exp(-(a * row + column))),
    "transposed_chain": lambda a, b: numpy.maximum(a * b.T + a, 0),
    "transpose": lambda x, axes: x.transpose(axes).copy(),
    "take": partial(numpy.take, axis=0),
    "top_k": _top_k,
    "matmul": lambda a, b, turn_a, turn_b: (a.T if turn_a else a) @ (b.T if turn_b else b),
}


def prepare(workload: Workload, inputs: list[Host], layout: str, device: str) -> Work:
    function = _OPS.get(workload.function) or getattr(numpy, workload.function)
    return partial(function, *inputs, **workload.options)


def comparable(result: Any, layout: str) -> list[Host]:
    return listed(result)
