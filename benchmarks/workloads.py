"""What is timed: each workload's inputs, its peers, and the speed that mlarr must reach."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import models
import numpy
from matrices import DRAWS, SIZE, WIDTH, Host, csr, dense

Shape = tuple[int, ...]
Inputs = Callable[[], list[Host]]

# call:     so small that no engine on a CPU has anything to wait for
# eager:    mlarr runs op by op; the peers that compile still do
# compiled: mlarr and MXNet compile too
# backward: compiled, then the gradient of each input; the last input is the cotangent
# recorded: the same, op by op
# train:    a step of SGD on a model of models.py
Mode = Literal["call", "eager", "compiled", "backward", "recorded", "train", "sparse"]

LIBRARIES = ("torch", "jax", "mxnet")
WITH_COMPILE = (*LIBRARIES, "torch_compile")


@dataclass(frozen=True)
class Workload:
    title: str
    # The engines have a function of this name, which takes `options` as keywords.
    function: str
    mode: Mode
    inputs: Inputs
    # The ratio is the time of the fastest of these over mlarr's.
    rivals: tuple[str, ...]
    target: float
    options: dict[str, Any] = field(default_factory=dict)
    # Of the largest value of each result.
    tolerance: float = 1e-5
    # Whether engines may choose the layout of the four-dimensional arrays.
    has_images: bool = False
    # Of the direct method. 0 if only memory bounds the work.
    flops: float = 0
    # The share of the peak FMA rate that mlarr must reach.
    peak_share: float = 0


Rows = Iterator[tuple[str, Workload]]


def _normal(*shapes: Shape, dtype: Any = "float32") -> Inputs:
    def inputs() -> list[Host]:
        random = numpy.random.default_rng(0)
        return [random.standard_normal(shape, dtype) for shape in shapes]

    return inputs


def _text(shape: Shape) -> str:
    return "×".join(map(str, shape))


def _overhead() -> Rows:
    one, two = _normal((2, 4)), _normal((8,), (8,))
    yield "small_add", Workload("a + b on 8 elements", "add", "call", two, ("numpy",), 0.7)
    yield "small_tanh", Workload("np.tanh on 8 elements", "tanh", "call", one, ("torch",), 1)
    title = "np.sum over an axis of 8 elements"
    yield "small_sum", Workload(title, "sum", "call", one, ("torch",), 1, {"axis": 1})
    title, three = "recorded a * b and backward, 8 elements", _normal((8,), (8,), (8,))
    yield "small_backward", Workload(title, "multiply", "recorded", three, ("torch",), 1)


def _elementwise() -> Rows:
    chains: dict[str, tuple[str, list[Shape]]] = {
        "chain": ("tanh(a*b+c)*a+1", [(8 << 20,)] * 3),
        "broadcast_chain": ("sigmoid(a*row+column)*a", [(2001, 1003), (1003,), (2001, 1)]),
        "transposed_chain": ("maximum(a*b.T+a, 0)", [(1501, 1999), (1999, 1501)]),
    }
    modes: tuple[Mode, ...] = ("eager", "compiled")
    for name, (formula, shapes) in chains.items():
        for mode in modes:
            title, rivals = f"{formula}, {_text(shapes[0])}, {mode}", (*WITH_COMPILE, "numpy")
            yield f"{name}:{mode}", Workload(title, name, mode, _normal(*shapes), rivals, 1.5)


def _norms() -> Rows:
    cases: dict[str, Shape] = {
        "softmax:wide": (4096, 1000),
        "softmax:odd": (20011, 77),
        "softmax:backward": (2048, 1000),
        "layer_norm:wide": (4096, 768),
        "layer_norm:odd": (10007, 131),
        "layer_norm:backward": (2048, 768),
        "batch_norm:forward": (16, 64, 56, 56),
        "batch_norm:backward": (15, 72, 37, 37),
    }
    for name, shape in cases.items():
        function, kind = name.split(":")
        shapes = [shape] if function == "softmax" else [shape, shape[1:2], shape[1:2]]
        title = f"{function.replace('_', ' ')}, {_text(shape)}"
        row = Workload(title, function, "compiled", _normal(*shapes), WITH_COMPILE, 1.2)
        row = replace(row, has_images=len(shape) == 4, tolerance=1e-4)
        yield name, _with_backward(row, shape) if kind == "backward" else row


def _with_backward(row: Workload, result: Shape) -> Workload:
    def inputs() -> list[Host]:
        return [*row.inputs(), numpy.random.default_rng(1).standard_normal(result, "float32")]

    title = f"{row.title}, and backward"
    return replace(row, title=title, mode="backward", inputs=inputs, flops=3 * row.flops)


def _movement() -> Rows:
    def row(title: str, function: str, shape: Shape, **options: Any) -> Workload:
        # For these, torch.compile calls the eager kernel.
        rivals = LIBRARIES if function in ("sort", "top_k", "cumsum") else WITH_COMPILE
        title, peers = f"{title}, {_text(shape)}", (*rivals, "numpy")
        return Workload(title, function, "eager", _normal(shape), peers, 1, options, 1e-4)

    def lookups() -> list[Host]:
        return [*_normal((50_000, 96))(), numpy.random.default_rng(1).integers(50_000, size=30_011)]

    matrix = (2003, 2049)
    yield "sum:all", row("sum of all", "sum", matrix, axis=None)
    yield "sum:rows", row("sum of each row", "sum", matrix, axis=1)
    yield "sum:columns", row("sum of each column", "sum", matrix, axis=0)
    yield "sum:middle", row("sum over the middle axis", "sum", (301, 257, 53), axis=1)
    yield "max:rows", row("max of each row", "max", (100_003, 37), axis=1)
    yield "argmax:rows", row("argmax of each row", "argmax", matrix, axis=1)
    yield "transpose:matrix", row("transpose", "transpose", matrix, axes=(1, 0))
    yield "transpose:nhwc", row("NCHW to NHWC", "transpose", (16, 67, 55, 55), axes=(0, 2, 3, 1))
    yield "gather", replace(row("30011 rows", "take", (50_000, 96)), inputs=lookups)
    yield "scan:rows", row("cumsum of each row", "cumsum", matrix, axis=1)
    yield "scan:columns", row("cumsum of each column", "cumsum", matrix, axis=0)
    yield "sort:rows", row("sort of each row", "sort", (509, 1001))
    yield "sort:long", row("sort", "sort", (500_009,))
    yield "top_k", row("top 10 of each row", "top_k", (127, 10_007), k=10)


def _products() -> Rows:
    def row(m: int, k: int, n: int, batch: Shape = (), turned: str = "", **more: Any) -> Workload:
        left, right = (k, m) if "a" in turned else (m, k), (n, k) if "b" in turned else (k, n)
        dtype = more.pop("dtype", "float32")
        title = " @ ".join(
            _text(batch + shape) + "ᵀ" * (name in turned)
            for name, shape in (("a", left), ("b", right))
        )
        return Workload(
            title if dtype == "float32" else f"{title}, {dtype}",
            "matmul",
            "compiled" if turned else "eager",
            _normal(batch + left, batch + right, dtype=dtype),
            # JAX has float64 only as a setting of the whole process.
            ("numpy", "torch", "mxnet", *["jax"] * (dtype == "float32")),
            1,
            {"turn_a": "a" in turned, "turn_b": "b" in turned},
            flops=2 * math.prod(batch) * m * k * n,
            **more,
        )

    yield "matmul:square", row(1024, 1024, 1024, peak_share=0.9)
    yield "matmul:odd", row(1001, 999, 1003)
    yield "matmul:small", row(127, 129, 131)
    yield "matmul:few_rows", row(16, 1024, 3000)
    yield "matmul:few_columns", row(4099, 768, 24)
    yield "matmul:one_row", row(1, 2048, 3001)
    yield "matmul:batched", row(128, 64, 128, (48,))
    yield "matmul:transposed_a", row(768, 1000, 512, turned="a")
    yield "matmul:transposed_b", row(128, 768, 3072, turned="b")
    yield "matmul:float64", row(768, 768, 768, dtype="float64")


def _convolutions() -> Rows:
    # The images, filters, their side, the stride, the groups, and whether to time backward too.
    cases: dict[str, tuple[Shape, int, int, int, int, bool]] = {
        "3x3": ((8, 64, 56, 56), 64, 3, 1, 1, True),
        "3x3_odd": ((5, 72, 29, 31), 100, 3, 1, 1, False),
        "3x3_deep": ((8, 256, 14, 14), 256, 3, 1, 1, False),
        "1x1": ((8, 256, 28, 28), 128, 1, 1, 1, True),
        "strided": ((8, 64, 56, 56), 128, 3, 2, 1, True),
        "depthwise": ((8, 144, 55, 55), 144, 3, 1, 144, True),
    }
    for name, (images, filters, side, stride, groups, has_backward) in cases.items():
        weight = (filters, images[1] // groups, side, side)
        result = (images[0], filters, *((size - 1) // stride + 1 for size in images[2:]))
        kind = "depthwise " * (groups > 1) + f"stride-{stride} " * (stride > 1)
        row = Workload(
            f"{kind}{side}×{side} convolution, {_text(images)}, {filters} filters",
            "convolution",
            "compiled",
            _normal(images, weight),
            LIBRARIES,
            1.3 if name.startswith("3x3") else 1,
            {"stride": stride, "groups": groups},
            tolerance=1e-4,
            has_images=True,
            flops=2 * math.prod(result) * math.prod(weight[1:]),
        )
        yield f"conv:{name}", row
        if has_backward:
            yield f"conv_backward:{name}", replace(_with_backward(row, result), target=1)


def _attention() -> Rows:
    def row(*shape: int) -> Workload:
        title, inputs = f"attention, {_text(shape)}", _normal(shape, shape, shape)
        flops = 4 * math.prod(shape) * shape[1]
        return Workload(title, "attention", "compiled", inputs, LIBRARIES, 1.1, flops=flops)

    yield "attention:long", row(8, 1024, 64)
    yield "attention:odd", row(48, 197, 48)
    yield "attention:backward", _with_backward(row(24, 256, 64), (24, 256, 64))


def _training() -> Rows:
    def row(title: str, name: str, target: float, rate: float, **more: Any) -> Workload:
        options = {"rate": rate, "momentum": 0 if name == "mlp" else 0.9}
        # torch.compile leaves the fused LSTM as it is.
        rivals = LIBRARIES if name == "lstm" else WITH_COMPILE
        inputs = getattr(models, name)
        return Workload(f"{title} step", name, "train", inputs, rivals, target, options, **more)

    yield "train:mlp", row("MLP 128×784-512-512-10", "mlp", 1.15, 0.05)
    # Rounding flips some ReLUs, and the steps magnify that.
    yield "train:resnet18", row("ResNet-18 8×3×224×224", "resnet18", 1.2, 0.001, tolerance=1e-3)
    yield "train:transformer", row("Transformer block 8×128×384", "transformer", 1.2, 0.05)
    yield "train:lstm", row("two-layer LSTM 35×32×256", "lstm", 1.2, 0.5)


def _sparse(law: str) -> Rows:
    def row(
        name: str, title: str, other: Inputs, target: float, *rivals: str, draws: int = DRAWS
    ) -> tuple[str, Workload]:
        def inputs() -> list[Host]:
            return csr(law, draws=draws) + other()

        rivals = rivals or ("scipy", "torch", "mxnet")
        return f"{name}:{law}", Workload(f"{title}, {law}", name, "sparse", inputs, rivals, target)

    # A product of two full-sized matrices would have forty million entries.
    few = DRAWS // 4
    yield row("spmv", "CSR × vector", lambda: dense(SIZE), 1.2)
    yield row("spmm", "CSR × dense", lambda: dense(SIZE, WIDTH), 1.3)
    yield row("spmm_transposed", "CSRᵀ × dense", lambda: dense(SIZE, WIDTH), 2)
    yield row("sparse_add", "CSR + CSR", lambda: csr(law, 1), 1.3)
    yield row("sparse_multiply", "CSR * CSR", lambda: csr(law, 1), 0.8)
    yield row("spgemm", "CSR × CSR", lambda: csr(law, 1, few), 0.8, "scipy", "torch", draws=few)
    yield row(
        "sddmm", "SDDMM", lambda: dense(SIZE, WIDTH) + dense(SIZE, WIDTH, seed=2), 0.8, "torch"
    )
    yield row("sparse_tanh", "tanh of CSR", list, 0.8)
    yield row("sparse_row_sums", "row sums of CSR", list, 0.8, "scipy", "mxnet")


GROUPS = {
    "overhead": dict(_overhead()),
    "elementwise": dict(_elementwise()),
    "norms": dict(_norms()),
    "movement": dict(_movement()),
    "products": dict(_products()),
    "convolutions": dict(_convolutions()),
    "attention": dict(_attention()),
    "training": dict(_training()),
    "sparse": dict(_sparse("uniform")) | dict(_sparse("power")),
}
WORKLOADS = {name: row for group in GROUPS.values() for name, row in group.items()}
