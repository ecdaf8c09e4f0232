"""The programs that gpu_pack.py exports: small ones to check, and large ones to time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy

import mlarr
from mlarr import np, npx


class Input(NamedTuple):
    shape: tuple[int, ...]
    dtype: str = "float32"
    # Integers are drawn from [0, bound), and floats from a normal distribution.
    bound: int = 0


class Program(NamedTuple):
    function: Callable[..., Any]
    inputs: list[Input]
    # Of an element's error, relative to the largest expected element.
    tolerance: float = 2e-5
    # For a program that is timed: the kind of its target, and the shapes of its large inputs.
    kind: str | None = None
    large: list[tuple[int, ...]] | None = None


def floats(*shapes: tuple[int, ...], dtype: str = "float32") -> list[Input]:
    return [Input(shape, dtype) for shape in shapes]


def _functions(x: Any) -> tuple[Any, ...]:
    positive = np.abs(x) + 0.5
    signed = (np.exp(x), np.sin(x), np.tanh(x), np.arctan(x), npx.erf(x), np.rint(x))
    return (*signed, np.log(positive), np.sqrt(positive), positive**x, npx.gammaln(positive))


def _convolution(x: Any, w: Any) -> Any:
    return npx.convolution(x, w, kernel=(3, 3), pad=(1, 1), num_filter=w.shape[0], no_bias=True)


def _pooling(x: Any) -> tuple[Any, ...]:
    kinds = ("max", "avg")
    return tuple(npx.pooling(x, kernel=(3, 3), stride=(2, 2), pool_type=each) for each in kinds)


def _attention(q: Any, k: Any, v: Any) -> Any:
    return npx.softmax(q @ k.swapaxes(-1, -2) / q.shape[-1] ** 0.5, axis=-1) @ v


def _gelu(x: Any) -> Any:
    return 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


def _gradient(function: Callable[..., Any], count: int) -> Callable[..., Any]:
    return mlarr.grad(lambda *inputs: np.square(function(*inputs)).sum(), tuple(range(count)))


def _with_matrix(function: Callable[[Any, Any], Any]) -> Callable[[Any], Any]:
    dense = numpy.random.default_rng(0).normal(size=(150, 90))
    matrix = np.array(dense * (dense > 1.2)).tostype("csr")
    return lambda x: function(matrix, x)


def _in_bfloat16(a: Any, b: Any) -> Any:
    return (a.astype("bfloat16") @ b.astype("bfloat16")).astype("float32")


def _scan_rows(rows: Any, state: Any) -> Any:
    return npx.foreach(lambda row, before: (np.tanh(row + before),) * 2, rows, state)[0]


def _draws(x: Any) -> tuple[Any, ...]:
    return np.random.uniform(size=x.shape) + x, np.random.normal(size=x.shape)


_ROWS, _VECTOR, _SQUARE = (37, 1000), (10_007,), (8192, 8192)
_LONG = (1 << 26,)
_IMAGES = floats((2, 8, 13, 13), (16, 8, 3, 3))
_TABLE = [Input((50, 24)), Input((300,), "int32", 50)]
_FACTORS = ((70, 96), (96, 50))

PROGRAMS = {
    "functions": Program(_functions, floats(_VECTOR)),
    "functions_float64": Program(_functions, floats((1003,), dtype="float64"), 1e-12),
    "integers": Program(
        lambda a, b: (a // (b + 1), a % (b + 1), a * b, a < b), [Input(_VECTOR, "int64", 999)] * 2
    ),
    "broadcast": Program(lambda a, b: np.where(a > b, a, b * 2), floats((33, 1, 65), (17, 1))),
    "transpose": Program(lambda x: x.transpose(2, 0, 1)[::2], floats((19, 33, 65))),
    "column_sums": Program(lambda x: (x.sum(0), x.var(0)), floats(_ROWS)),
    "extremes": Program(lambda x: (x.max(), x.argmax(1), x.argmin(0)), floats(_ROWS)),
    "cumsum": Program(lambda x: (x.cumsum(), x.cumsum(0)), floats(_ROWS), 2e-4),
    "sort": Program(lambda x: (np.sort(x), np.argsort(x), npx.topk(x, k=5)), floats((3, 2500))),
    "mask": Program(lambda x: x[x > 0], floats(_VECTOR)),
    "gather": Program(lambda table, rows: table[rows], _TABLE),
    "scatter": Program(_gradient(lambda table, rows: table[rows], 1), _TABLE),
    "random": Program(_draws, floats(_VECTOR)),
    "matmul_float32": Program(np.matmul, floats(*_FACTORS)),
    "matmul_bfloat16": Program(_in_bfloat16, floats(*_FACTORS), 1e-2),
    "convolution": Program(_convolution, _IMAGES),
    "convolution_gradient": Program(_gradient(_convolution, 2), _IMAGES),
    "pooling": Program(_pooling, _IMAGES[:1]),
    "attention_gradient": Program(_gradient(_attention, 3), floats(*[(2, 20, 16)] * 3), 2e-4),
    "loop": Program(_scan_rows, floats((9, 40), (40,))),
    "spmv": Program(_with_matrix(np.dot), floats((90,))),
    "spmm": Program(_with_matrix(np.dot), floats((90, 20))),
    "add": Program(np.add, floats(_VECTOR, _VECTOR), kind="memory", large=[_LONG] * 2),
    "sum": Program(np.sum, floats(_VECTOR), 1e-3, "memory", [_LONG]),
    "row_sums": Program(lambda x: x.sum(1), floats(_ROWS), kind="memory", large=[_SQUARE]),
    "softmax": Program(npx.softmax, floats(_ROWS), kind="memory", large=[(1 << 16, 1024)]),
    "layer_norm": Program(
        npx.layer_norm,
        floats(_ROWS, _ROWS[1:], _ROWS[1:]),
        kind="memory",
        large=[(1 << 16, 1024), (1024,), (1024,)],
    ),
    "gelu": Program(_gelu, floats(_VECTOR), kind="fused", large=[_LONG]),
    "squared_error": Program(
        lambda a, b: np.square(a - b).mean(1),
        floats(_ROWS, _ROWS),
        kind="fused",
        large=[_SQUARE] * 2,
    ),
    "matmul_float16": Program(
        np.matmul, floats(*_FACTORS, dtype="float16"), 3e-3, "matmul", [(4096, 4096)] * 2
    ),
}
