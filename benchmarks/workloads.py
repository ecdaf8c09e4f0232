"""What is timed: each workload's inputs, its peers, and the speed that mlarr must reach.

An engine has a function of the workload's name, up to any colon. It takes the inputs as NumPy
arrays and returns a function that does the work once and returns its result. The engine's
`comparable`, if it has one, turns a sparse result into its sorted values.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy
from matrices import DRAWS, SIZE, WIDTH, Host, csr, dense

MLP_SIZES = (784, 512, 512, 10)
MLP_BATCH = 128
MLP_LEARNING_RATE = 0.05


def _normal(*shapes: tuple[int, ...]) -> list[Host]:
    rng = numpy.random.default_rng(0)
    return [rng.standard_normal(shape, "float32") for shape in shapes]


def _mlp() -> list[Host]:
    """Images, labels, and then each layer's weight and bias."""
    layers = list(zip(MLP_SIZES[1:], MLP_SIZES, strict=False))
    images, *weights = _normal((MLP_BATCH, MLP_SIZES[0]), *layers)
    inputs = [images, numpy.arange(MLP_BATCH) % MLP_SIZES[-1]]
    for weight in weights:
        inputs += [weight / weight.shape[1] ** 0.5, numpy.zeros(len(weight), "float32")]
    return inputs


@dataclass(frozen=True)
class Workload:
    title: str
    inputs: Callable[[], list[Host]]
    # The ratio is the time of the fastest of these over mlarr's.
    rivals: tuple[str, ...]
    target: float
    # Timed too, for comparison.
    others: tuple[str, ...] = ()


WORKLOADS = {
    "small_add": Workload(
        "a + b on 8 elements, eager", lambda: _normal((8,), (8,)), ("torch",), 1.0, ("numpy",)
    ),
    "fused_chain": Workload(
        "jitted tanh(a*b+c)*a+1, 8M elements",
        lambda: _normal(*[(8 << 20,)] * 3),
        ("jax",),
        1.0,
        ("torch", "numpy"),
    ),
    "eager_chain": Workload(
        "eager tanh(a*b+c)*a+1, 8M elements",
        lambda: _normal(*[(8 << 20,)] * 3),
        ("jax",),
        1.3,
        ("torch", "numpy"),
    ),
    "matmul": Workload(
        "float32 matmul 1024^3", lambda: _normal(*[(1024, 1024)] * 2), ("numpy",), 0.85, ("torch",)
    ),
    "mlp_step": Workload("MLP training step, 128x784-512-512-10", _mlp, ("torch", "jax"), 0.8),
}


def _sparse_workloads(law: str) -> dict[str, Workload]:
    def row(
        title: str, other: Callable[[], list[Host]], target: float, *rivals: str, draws: int = DRAWS
    ) -> Workload:
        def inputs() -> list[Host]:
            return csr(law, draws=draws) + other()

        return Workload(f"{title}, {law}", inputs, rivals or ("scipy", "torch", "mxnet"), target)

    # A product of two full-sized matrices would have forty million entries.
    few = DRAWS // 4
    return {
        "spmv": row("CSR × vector", lambda: dense(SIZE), 1.2),
        "spmm": row("CSR × dense", lambda: dense(SIZE, WIDTH), 1.3),
        "spmm_transposed": row("CSRᵀ × dense", lambda: dense(SIZE, WIDTH), 2),
        "sparse_add": row("CSR + CSR", lambda: csr(law, 1), 1.3),
        "sparse_multiply": row("CSR * CSR", lambda: csr(law, 1), 0.8),
        "spgemm": row("CSR × CSR", lambda: csr(law, 1, few), 0.8, "scipy", "torch", draws=few),
        "sddmm": row(
            "SDDMM", lambda: dense(SIZE, WIDTH) + dense(SIZE, WIDTH, seed=2), 0.8, "torch"
        ),
        "sparse_tanh": row("tanh of CSR", list, 0.8),
        "sparse_row_sums": row("row sums of CSR", list, 0.8, "scipy", "mxnet"),
    }


for _law in ("uniform", "power"):
    WORKLOADS.update({f"{name}:{_law}": each for name, each in _sparse_workloads(_law).items()})
