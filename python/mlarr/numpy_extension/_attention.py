"""The two products of multi-head attention, on interleaved projections.

Projections are (length, batch, heads * parts * width): each head holds its queries, keys and
values, or those of them that the op's arguments name, side by side. Attention maps are
(batch * heads, query length, key length).
"""

from __future__ import annotations

from typing import Any

from mlarr import error
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import as_int
from mlarr.numpy import ndarray
from mlarr.numpy_extension._layer_support import nameable, with_axes

__all__ = [
    "interleaved_matmul_encdec_qk",
    "interleaved_matmul_encdec_valatt",
    "interleaved_matmul_selfatt_qk",
    "interleaved_matmul_selfatt_valatt",
]


class _Projections:
    def __init__(self, data: Any, heads: int, parts: int, op: str) -> None:
        data = with_axes(data, ("length", "batch", "features"), op, "projections")
        self.op = op
        self.heads = as_int(heads, op, "heads")
        self.length, self.batch, features = data.shape
        if self.heads < 1 or features % (self.heads * parts) != 0:
            raise error.ValueError(
                f"{op}: shape {data.shape} does not hold {parts} projection(s) of {heads} head(s)"
            )
        self.width = features // (self.heads * parts)
        self._rows = (self.length, self.batch * self.heads)
        self._data = arrays.reshaped(data, (*self._rows, parts * self.width))

    def part(self, number: int, axes: tuple[int, int, int] = (1, 0, 2)) -> ndarray:
        """A matrix for each head of each sample: (length, width), unless `axes` transpose it."""
        offsets, sizes = (0, 0, number * self.width), (*self._rows, self.width)
        part = ops.slice(self._data, offsets=offsets, sizes=sizes, strides=(1, 1, 1))
        return ops.transpose(part, axes=axes)

    def score(self, keys: _Projections, number: int, out: ndarray | None) -> ndarray:
        """The scaled products of the first part with part `number` of `keys`."""
        if (self.batch, self.width) != (keys.batch, keys.width):
            raise error.ValueError(
                f"{self.op}: queries and keys need one batch size and head width, got"
                f" {(self.batch, self.width)} and {(keys.batch, keys.width)}"
            )
        queries = self.part(0)
        scale = ops.sqrt(arrays.filled((), self.width, dtypes.FLOAT64))
        queries = queries / arrays.converted(scale, dtypes.float_for(queries.dtype))
        return arrays.store(ops.matmul(queries, keys.part(number, (1, 2, 0))), out, self.op)

    def weigh(self, number: int, attention: Any, out: ndarray | None) -> ndarray:
        """The sums of part `number` that `attention` weighs, with the heads side by side."""
        attention = with_axes(attention, ("batch * heads", "queries", "keys"), self.op, "attention")
        matrices, queries, keys = attention.shape
        if (keys, matrices) != self._rows:
            raise error.ValueError(
                f"{self.op}: attention must have shape ({self._rows[1]}, queries, {self.length}),"
                f" got {attention.shape}"
            )
        sums = ops.transpose(ops.matmul(attention, self.part(number)), axes=(1, 0, 2))
        result = arrays.reshaped(sums, (queries, self.batch, self.heads * self.width))
        return arrays.store(result, out, self.op)


@nameable
def interleaved_matmul_selfatt_qk(
    queries_keys_values: Any, heads: int, out: ndarray | None = None
) -> ndarray:
    """Self-attention's scores: `queries @ keys.T / sqrt(width)` for each head."""
    projections = _Projections(queries_keys_values, heads, 3, "interleaved_matmul_selfatt_qk")
    return projections.score(projections, 1, out)


@nameable
def interleaved_matmul_selfatt_valatt(
    queries_keys_values: Any, attention: Any, heads: int, out: ndarray | None = None
) -> ndarray:
    """Self-attention's result: `attention @ values`, as (length, batch, heads * width)."""
    projections = _Projections(queries_keys_values, heads, 3, "interleaved_matmul_selfatt_valatt")
    return projections.weigh(2, attention, out)


@nameable
def interleaved_matmul_encdec_qk(
    queries: Any, keys_values: Any, heads: int, out: ndarray | None = None
) -> ndarray:
    """The scores of a decoder's queries against an encoder's keys, divided by `sqrt(width)`."""
    op = "interleaved_matmul_encdec_qk"
    keys = _Projections(keys_values, heads, 2, op)
    return _Projections(queries, heads, 1, op).score(keys, 0, out)


@nameable
def interleaved_matmul_encdec_valatt(
    keys_values: Any, attention: Any, heads: int, out: ndarray | None = None
) -> ndarray:
    """An encoder's values weighed by `attention`, as (query length, batch, heads * width)."""
    projections = _Projections(keys_values, heads, 2, "interleaved_matmul_encdec_valatt")
    return projections.weigh(1, attention, out)
