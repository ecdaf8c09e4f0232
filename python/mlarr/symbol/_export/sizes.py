"""Nodes for shapes that are not fixed. MXNet's operators take such sizes from other arrays."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from mlarr import _runtime
from mlarr._core import dtypes
from mlarr._core.arguments import Shape
from mlarr._core.dtypes import DType
from mlarr._graph.size import Size, SizeScope, Terms, evaluate, same_size, symbols_in
from mlarr.symbol.symbol import Symbol

apply = Symbol._apply

# Beyond any bound that a program states.
_LARGE = 2**40


class Untranslatable(Exception):
    """MXNet's operators cannot say this."""


def _is_fixed(size: Any) -> bool:
    return not isinstance(size, Size)


def _value(size: Any, symbols: Mapping[int, int]) -> int:
    return evaluate(size.terms, symbols) if isinstance(size, Size) else size


def _codes(source: Shape, target: Shape) -> list[int] | None:
    """For `Reshape`, in which 0 keeps the size at its place, and -1 is what is left."""
    codes = [
        size if _is_fixed(size) else 0 if i < len(source) and same_size(source[i], size) else -1
        for i, size in enumerate(target)
    ]
    return codes if codes.count(-1) < 2 else None


class Sizes:
    def __init__(self, scope: SizeScope) -> None:
        self._scope = scope
        # An array and its axis for each size.
        self._sources: dict[Terms, tuple[Symbol, int]] = {}

    def nested(self) -> Sizes:
        """For a subgraph, whose arrays nothing outside can use."""
        inner = copy.copy(self)
        inner._sources = dict(self._sources)
        return inner

    def note(self, symbol: Symbol, shape: Shape) -> None:
        for axis, size in enumerate(shape):
            if isinstance(size, Size):
                self._sources.setdefault(size.terms, (symbol, axis))

    def _source(self, terms: Terms) -> tuple[Symbol, int]:
        if terms not in self._sources:
            raise Untranslatable("a size that no array has")
        return self._sources[terms]

    def value(self, size: Size) -> Symbol:
        """The size as an int64 array of shape (1,)."""

        def read(terms: Terms) -> Symbol:
            symbol, axis = self._source(terms)
            return apply("slice_axis", apply("shape_array", symbol), 0, axis, axis + 1)

        if size.terms in self._sources:
            return read(size.terms)
        constant, products = size.terms
        total = apply("_full", shape=(1,), dtype="int64", value=constant)
        for factor, atoms in products:
            term = apply("_full", shape=(1,), dtype="int64", value=factor)
            for atom in atoms:
                term *= read((0, ((1, (atom,)),)))
            total += term  # type: ignore[operator]
        return total

    def filled(self, shape: Shape, value: float, dtype: DType) -> Symbol:
        if dtype == dtypes.BOOL:
            return self.filled(shape, value, dtypes.FLOAT32).astype(dtype)
        seed = tuple(size if _is_fixed(size) else 1 for size in shape)
        if any(size == 0 for size in seed):
            return apply("_npi_zeros", shape=seed, dtype=dtype)
        result = apply("_full", shape=seed or (1,), dtype=dtype, value=value)
        return self.broadcast(result, seed, shape) if shape else self.reshape(result, (1,), ())

    def reshape(self, symbol: Symbol, source: Shape, target: Shape) -> Symbol:
        if len(source) == len(target) and all(map(same_size, source, target)):
            return symbol
        if not target or any(same_size(size, 0) for size in target):
            if not all(map(_is_fixed, target)):
                raise Untranslatable("an empty array whose shape varies")
            return apply("_np_reshape", symbol, newshape=target)
        if (codes := _codes(source, target)) is not None:
            return apply("Reshape", symbol, shape=codes)
        if (codes := _codes(source[::-1], target[::-1])) is not None:
            return apply("Reshape", symbol, shape=codes[::-1], reverse=True)
        return apply("reshape_like", symbol, self.filled(target, 0, dtypes.FLOAT32))

    def broadcast(self, symbol: Symbol, source: Shape, target: Shape) -> Symbol:
        padded = (1,) * (len(target) - len(source)) + source
        symbol = self.reshape(symbol, source, padded)
        growing = {
            i: b for i, (a, b) in enumerate(zip(padded, target, strict=True)) if not same_size(a, b)
        }
        fixed = {axis: size for axis, size in growing.items() if _is_fixed(size)}
        if fixed:
            symbol = apply("broadcast_axis", symbol, axis=[*fixed], size=[*fixed.values()])
        for axis in sorted(growing.keys() - fixed.keys()):
            model, model_axis = self._source(growing[axis].terms)
            symbol = apply(
                "broadcast_like", symbol, model, lhs_axes=(axis,), rhs_axes=(model_axis,)
            )
        return symbol

    def positions(self, size: Any, dtype: DType) -> Symbol:
        """0, 1, ... before `size`."""
        if _is_fixed(size):
            return apply("_arange", start=0, stop=size, dtype=dtype)
        return apply("_contrib_arange_like", self.filled((size,), 0, dtypes.FLOAT64)).astype(dtype)

    def slice(self, symbol: Symbol, shape: Shape, window: Mapping[str, Shape]) -> Symbol:
        axes = [*zip(shape, window["offsets"], window["sizes"], window["strides"], strict=True)]
        for axis, (whole, offset, size, stride) in enumerate(axes):
            if same_size(offset, 0) and stride == 1 and (like := self._limit(whole, size)):
                rank = len(shape)
                model = self.filled(
                    (*(1,) * axis, like, *(1,) * (rank - axis - 1)), 0, dtypes.FLOAT32
                )
                symbol = apply("slice_like", symbol, model, axes=(axis,))
                axes[axis] = (size, 0, size, 1)
        bounds = self._bounds(axes)
        is_whole = all(bound in (None, 1) for bound in bounds["step"]) and not any(
            bound is not None for bound in (*bounds["begin"], *bounds["end"])
        )
        return symbol if is_whole else apply("slice", symbol, **bounds)

    def bounds(self, shape: Shape, window: Mapping[str, Shape]) -> dict[str, Shape]:
        """The attributes of `slice` for a window."""
        return self._bounds(
            [*zip(shape, window["offsets"], window["sizes"], window["strides"], strict=True)]
        )

    def _limit(self, whole: Any, size: Any) -> Size | None:
        """The size of another array at which a slice ends, as in `table[: len(words)]`."""
        if _is_fixed(size) or same_size(size, whole):
            return None
        own = set() if _is_fixed(whole) else set(symbols_in(whole.terms))
        if self._scope.hint(size) is None or self._scope.hint(whole) is None:
            return None
        for symbol in set(symbols_in(size.terms)) - own:
            if all(
                _value(size, trial) in (trial[symbol], min(trial[symbol], _value(whole, trial)))
                for trial in self._trials()
            ):
                return self._scope.wrap(_runtime.SizeExpr.symbol(symbol))
        return None

    def _trials(self) -> list[dict[int, int]]:
        """Values for the symbols: huge ones, and those near the example's that the trace allows."""
        hints, guards = self._scope.hints, self._scope.guards
        near = [{symbol: hint + more for symbol, hint in hints.items()} for more in range(9)]
        allowed = [trial for trial in near if all(guard.holds(trial) for guard in guards)]
        return [{symbol: _LARGE * (symbol + 1) for symbol in hints}, *allowed]

    def _bounds(self, axes: Sequence[tuple[Any, Any, Any, int]]) -> dict[str, Shape]:
        cuts = [self._cut(*axis) for axis in axes]
        return {
            "begin": tuple(cut.start for cut in cuts),
            "end": tuple(cut.stop for cut in cuts),
            "step": tuple(cut.step for cut in cuts),
        }

    def _cut(self, whole: Any, offset: Any, size: Any, stride: int) -> Any:
        """The slice with fixed bounds that is this window, whatever the sizes are."""

        def at(values: Mapping[int, int]) -> tuple[int, range]:
            length, first, count = (_value(each, values) for each in (whole, offset, size))
            return length, range(first, first + count * stride, stride)

        if any(self._scope.hint(each) is None for each in (whole, offset, size)):
            if same_size(offset, 0) and same_size(size, whole) and stride == 1:
                return slice(None, None, 1)
            raise Untranslatable("a slice whose size depends on data")
        examples = [*map(at, self._trials())]
        length, taken = examples[0]

        def relative(bound: int) -> int:
            return bound - length if not _is_fixed(whole) and bound > length // 2 else bound

        direction = 1 if stride > 0 else -1
        start = None if taken.start == (0 if stride > 0 else length - 1) else relative(taken.start)
        # The end may lie anywhere after the last element, within one stride.
        for slack in range(min(abs(stride), 64)):
            end = taken.stop - direction * slack
            cut = slice(start, relative(end) if 0 <= end < length else None, stride)
            if all(range(n)[cut] == want for n, want in examples):
                return cut
        if _is_fixed(whole) and _is_fixed(offset) and _is_fixed(size):
            end = offset + (size - 1) * stride + direction
            return slice(offset, end if end >= 0 else None, stride)
        raise Untranslatable("a slice whose bounds vary")
