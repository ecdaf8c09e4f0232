"""Translates a traced graph to symbols, op by op."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy

from mlarr import error
from mlarr import name as names
from mlarr._core import dtypes
from mlarr._core.arguments import Shape
from mlarr._graph.graph import Graph, Operation, Value
from mlarr.symbol import contrib
from mlarr.symbol._export import layer_rules  # noqa: F401  (adds to the rules)
from mlarr.symbol._export.rules import MOVES, RULES
from mlarr.symbol._export.sizes import Sizes, Untranslatable, apply
from mlarr.symbol._functions import Group
from mlarr.symbol._nodes import Node
from mlarr.symbol.symbol import Symbol

# A symbol or a constant number; or why there is none, which matters only if an output needs it.
type Translated = Symbol | float | Untranslatable


def _as_symbol(item: Translated, value: Value, sizes: Sizes) -> Symbol:
    if isinstance(item, Untranslatable):
        raise item
    return item if isinstance(item, Symbol) else sizes.filled((), item * 1, value.dtype)


class Call:
    """An operation, as a rule sees it. Its items are the attributes."""

    def __init__(self, operation: Operation, items: Sequence[Translated], sizes: Sizes) -> None:
        self.name, self.attributes = operation.name, operation.attributes
        self.operands, self.results = operation.operands, operation.results
        self.result = operation.results[0]
        self.items, self.sizes = items, sizes

    def __getitem__(self, attribute: str) -> Any:
        return self.attributes[attribute]

    def array(self, position: int) -> Symbol:
        return _as_symbol(self.items[position], self.operands[position], self.sizes)

    def number(self, position: int) -> Any:
        """The operand if it is a constant, and otherwise None."""
        item = self.items[position]
        return item * 1 if isinstance(item, int | float) else None

    def shape(self, position: int) -> Shape:
        return self.operands[position].shape

    def reshaped(self, symbol: Symbol, shape: Shape) -> Symbol:
        """A symbol of that shape, in the result's."""
        return self.sizes.reshape(symbol, shape, self.result.shape)


def translate(graph: Graph, inputs: Sequence[Translated], sizes: Sizes) -> list[Symbol]:
    items: dict[Value, Translated] = {}

    def define(values: Sequence[Value], given: Sequence[Translated]) -> None:
        items.update(zip(values, given, strict=True))
        for value, item in zip(values, given, strict=True):
            if isinstance(item, Symbol):
                sizes.note(item, value.shape)

    define(graph.inputs, inputs)
    for operation in graph.operations:
        # MXNet has no counterpart for a check, and finds data-dependent sizes by itself.
        if operation.results:
            call = Call(operation, [items[operand] for operand in operation.operands], sizes)
            try:
                define(operation.results, _results(call))
            except Untranslatable as cause:
                if not getattr(cause, "__notes__", None) and operation.location:
                    cause.add_note("{}, line {}".format(*operation.location))
                define(operation.results, [cause] * len(operation.results))
    return [_as_symbol(items[output], output, sizes) for output in graph.outputs]


def _results(call: Call) -> Sequence[Translated]:
    if call.name in MOVES and call.result.dtype == dtypes.BOOL:
        flags = [value.dtype == dtypes.BOOL for value in call.operands]
        call.items = [
            call.array(i).astype("int32") if is_flag else call.items[i]
            for i, is_flag in enumerate(flags)
        ]
        return [RULES[call.name](call).astype("bool")]
    if call.name in RULES:
        return [RULES[call.name](call)]
    if call.name in _STRUCTURES:
        return _STRUCTURES[call.name](call)
    raise Untranslatable(f"the op {call.name!r}")


def _constant(call: Call) -> list[Translated]:
    return [numpy.frombuffer(call["bits"], call.result.dtype, 1)[0].item()]


def _node(call: Call) -> list[Symbol]:
    inputs = [call.array(position)._heads[0] for position in range(len(call.operands))]
    name = call["name"] or names.current().get(None, call["op"].name.lower())
    node = Node(name, call["op"], call["texts"], inputs, {}, call["subgraphs"])
    return list(Symbol(node.entries()))


def _cond(call: Call) -> Any:
    first, second = call["branches"]
    split = 1 + len(first.inputs)
    return contrib.cond(
        _as_flag(call.array(0), call.sizes),
        lambda: translate(first, call.items[1:split], call.sizes.nested()),
        lambda: translate(second, call.items[split:], call.sizes.nested()),
    )


def _as_flag(condition: Symbol, sizes: Sizes) -> Symbol:
    # MXNet takes no other dtype as a condition.
    return sizes.reshape(condition.astype("float32"), (), (1,))


def _loop(call: Call) -> list[Symbol]:
    count, varying = call["states"], call["states"] + call["inputs"]
    states = [*map(call.array, range(count))]

    def step(rows: Sequence[Symbol], current: Sequence[Symbol]) -> tuple[Any, Any]:
        sizes, body = call.sizes.nested(), call["body"]
        pairs = zip(rows, body.inputs[count:varying], strict=True)
        rows = [row if value.shape else sizes.reshape(row, (1,), ()) for row, value in pairs]
        results = translate(body, [*current, *rows, *call.items[varying:]], sizes)
        # MXNet needs the body to read every state.
        used = set(Group(results).list_inputs())
        return results[count:], [
            new if old.name in used else apply("_identity_with_attr_like_rhs", new, old)
            for new, old in zip(results[:count], current, strict=True)
        ]

    if not call["conditional"] and not call["reverse"] and call["inputs"]:
        try:
            stacks, finals = contrib.foreach(
                step, [*map(call.array, range(count, varying))], states
            )
        except error.AssertionError:
            raise Untranslatable("a loop that does not read its data") from None
    elif call["conditional"] and not call["inputs"] and isinstance(call["length"], int):
        stacks, finals = contrib.while_loop(
            lambda *current: _as_flag(current[0], call.sizes),
            lambda *current: step((), current),
            states,
            call["length"],
        )
    else:
        raise Untranslatable("this kind of loop")
    return [*finals, *stacks]


_STRUCTURES: Mapping[str, Any] = {
    "constant": _constant,
    "node": _node,
    "cond": _cond,
    "loop": _loop,
}
