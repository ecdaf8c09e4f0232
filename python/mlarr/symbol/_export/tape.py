"""The symbol for what autograd has recorded. The tape holds programs, which are translated."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from mlarr import error
from mlarr._autodiff import backward, nodes
from mlarr._core import arrays, modes
from mlarr._core.arguments import Shape
from mlarr._deferred.calls import DeferredCall
from mlarr._graph.graph import Graph, Operation, Value
from mlarr._graph.size import Size, SizeScope, evaluate
from mlarr.symbol._export.sizes import Sizes, Untranslatable
from mlarr.symbol._export.translation import translate
from mlarr.symbol._functions import var
from mlarr.symbol.symbol import Symbol

if TYPE_CHECKING:
    from mlarr.numpy import ndarray

# A symbol and its shape, which is None for a variable, whose axes a kernel may have merged.
type _Result = tuple[Symbol, Shape | None]


def _with_sizes(graph: Graph, symbols: Mapping[int, int]) -> Graph:
    """The graph with a number for each symbolic size."""
    values: dict[Value, Value] = {}

    def fixed(item: Any) -> Any:
        match item:
            case Size():
                return evaluate(item.terms, symbols)
            case Value():
                return values.setdefault(item, Value(item.dtype, fixed(item.shape)))
            case Operation():
                attributes = {key: fixed(value) for key, value in item.attributes.items()}
                operands, results = fixed(item.operands), fixed(item.results)
                return dataclasses.replace(
                    item, operands=operands, attributes=attributes, results=results
                )
            case Graph():
                return Graph(fixed(item.inputs), fixed(item.operations), fixed(item.outputs))
            case tuple() | list():
                return tuple(map(fixed, item))
        return item

    try:
        return fixed(graph)
    except KeyError:
        raise Untranslatable("a size that depends on data") from None


class _Replay:
    def __init__(self) -> None:
        self._results: dict[nodes.Node, list[_Result]] = {}
        self._sizes = Sizes(SizeScope())
        self._variables = 0

    def _variable(self) -> _Result:
        self._variables += 1
        return var(f"var{self._variables - 1}"), None

    def _result(self, node: nodes.Node, number: int) -> _Result:
        if node not in self._results:
            self._results[node] = [self._variable()]
        return self._results[node][number]

    def read(self, source: nodes.Source | None, shape: Shape) -> Symbol:
        symbol, has = self._variable() if source is None else self._result(*source)
        # No shape is (-1,), so a variable is always reshaped, which also checks its size.
        return self._sizes.reshape(symbol, (-1,) if has is None else has, shape)

    def visit(self, node: nodes.Node) -> None:
        if isinstance(node, DeferredCall):
            assert node._step is not None
            with modes.Scope(recording=True):
                self._results[node] = self._call(node._recorded_again(node._step)[0])
        elif isinstance(node, nodes.Copy) and node.sources[0] is not None:
            origin, number = node.sources[0]
            self._results[node] = [self._result(origin, number)]
        elif isinstance(node, nodes.KernelCall):
            self._results[node] = self._call(node)
        elif not isinstance(node, nodes.Variable | nodes.Copy):
            raise Untranslatable("a Function, or an op that has no gradient")

    def _input(self, source: nodes.Source | None, argument: ndarray) -> Symbol:
        # A kernel gets Python's numbers as arrays, so the tape cannot tell the two apart.
        if source is None and argument.size == 1:
            value = arrays.to_host(argument).item() * 1
            return self._sizes.filled(argument.shape, value, argument.dtype)
        return self.read(source, argument.shape)

    def _call(self, call: Any) -> list[_Result]:
        graph = call._program.graph
        pairs = [*zip(graph.sizes, call._sizes, strict=True)]
        for value, argument in zip(graph.inputs, call._arguments, strict=True):
            pairs += zip(value.shape, argument.shape, strict=True)
        sizes = {a.symbol: b for a, b in pairs if isinstance(a, Size)}
        graph = _with_sizes(graph, {key: size for key, size in sizes.items() if key is not None})
        inputs = [*map(self._input, call.sources, call._arguments)]
        outputs = translate(graph, inputs, self._sizes)
        return [(symbol, value.shape) for symbol, value in zip(outputs, graph.outputs, strict=True)]


def recorded_symbol(array: ndarray) -> Symbol:
    backward.check_recorded([array], "get_symbol")
    replay = _Replay()
    try:
        for node in backward.reachable([array._source], "get_symbol"):
            replay.visit(node)
        return replay.read(array._source, array.shape)
    except Untranslatable as cause:
        raise error.NotImplementedError(f"get_symbol: MXNet has no operator for {cause}") from None
