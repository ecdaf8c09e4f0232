from collections.abc import Callable

import numpy
from workloads import Host

VERSION = f"NumPy {numpy.__version__} (OpenBLAS)"


def small_add(a: Host, b: Host) -> Callable[[], Host]:
    return lambda: a + b


def fused_chain(a: Host, b: Host, c: Host) -> Callable[[], Host]:
    return lambda: numpy.tanh(a * b + c) * a + 1


eager_chain = fused_chain


def matmul(a: Host, b: Host) -> Callable[[], Host]:
    return lambda: a @ b
