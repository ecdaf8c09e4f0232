"""Loops and branches of symbols, and the operators that MXNet kept in `contrib`."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from mlarr import attribute, error
from mlarr import name as names
from mlarr._classic import expose, find
from mlarr._core.arguments import as_int
from mlarr._jit import trees
from mlarr.base import _as_list
from mlarr.symbol._compose import single_entry
from mlarr.symbol._control_operators import CONTROL_OPERATORS
from mlarr.symbol._functions import function_for
from mlarr.symbol._nodes import Entry, Heads, Node, ordered, rebuilt, serials, variables
from mlarr.symbol.symbol import Symbol

_OWN = ("cond", "foreach", "while_loop")
__getattr__, __dir__ = expose(globals(), function_for, "_contrib_")


class _Nest:
    """The symbols in nested lists, and where they were."""

    def __init__(self, tree: Any, op: str, role: str) -> None:
        def spread(item: Any) -> Any:
            is_many = isinstance(item, list | tuple) or (isinstance(item, Symbol) and len(item) > 1)
            return [*map(spread, item)] if is_many else item

        leaves, self._structure = trees.flatten([] if tree is None else spread(tree))
        self.entries = [single_entry(leaf, op, role) for leaf in leaves]
        self._kinds = [*map(type, leaves)]

    def holding(self, entries: Sequence[Entry]) -> Any:
        symbols = [kind([entry]) for kind, entry in zip(self._kinds, entries, strict=True)]
        return trees.unflatten(self._structure, symbols)


class _Builder:
    """A node whose subgraphs are the operators that are applied from now on."""

    def __init__(self, op: str, name: str) -> None:
        self._op = CONTROL_OPERATORS[op]
        self._name = names.current().get(None, name)
        self._start = next(serials)
        # The node's inputs, by the name of their variable in the subgraphs.
        self._inputs: dict[str, Entry] = {}
        self._subgraphs: list[Heads] = []

    def stand_ins(self, entries: Heads) -> list[Entry]:
        """A variable for each, whatever else stands for it."""
        labels = [
            f"{self._name}_{self._start}_{len(self._inputs) + i}" for i in range(len(entries))
        ]
        self._inputs.update(zip(labels, entries, strict=True))
        return [Entry(Node(label)) for label in labels]

    def add_subgraph(self, heads: Heads) -> list[int]:
        """Return the position of each of its variables among the node's inputs."""

        def is_inside(node: Node) -> bool:
            return node.op is not None and node.serial > self._start

        used = {*heads, *(e for n in ordered(heads, is_inside) if is_inside(n) for e in n.inputs)}

        def cut(node: Node, _: Heads) -> Heads | None:
            if is_inside(node):
                return None
            if node.op is None:
                self._inputs.setdefault(node.name, Entry(node))
                return [Entry(Node(node.name))]
            return [self.stand_ins([e])[0] if e in used else e for e in node.entries()]

        # MXNet gives each output memory of its own, and so needs a node for each.
        outputs: list[Entry] = []
        for entry in rebuilt(heads, cut, is_inside):
            is_shared = entry.node.op is None or entry in outputs
            label = f"{self._name}_output{len(outputs)}"
            outputs.append(Entry(Node(label, find("_copy"), {}, [entry])) if is_shared else entry)
        self._subgraphs.append(outputs)
        positions = dict(zip(self._inputs, itertools.count()))
        return [positions[name] for name in variables(outputs)]

    @property
    def input_count(self) -> int:
        return len(self._inputs)

    def finish(self, **attributes: Any) -> list[Entry]:
        count = self.input_count + len(self._subgraphs)
        texts = self._op.format({**attributes, "num_args": count})
        inputs, notes = list(self._inputs.values()), attribute.current().get(None)
        return Node(self._name, self._op, texts, inputs, notes, self._subgraphs).entries()


def _step(returned: Any, states: _Nest, op: str) -> tuple[_Nest, _Nest]:
    if not isinstance(returned, list | tuple) or len(returned) != 2:
        raise error.ValueError(
            f"{op}: a step must return its outputs and the next states, got {returned!r}"
        )
    outputs, following = _Nest(returned[0], op, "an output"), _Nest(returned[1], op, "a state")
    if len(following.entries) != len(states.entries):
        raise error.ValueError(
            f"{op}: a step turns {len(states.entries)} states into {len(following.entries)}"
        )
    return outputs, following


def foreach(
    body: Callable[[Any, Any], Any], data: Any, init_states: Any, name: str = "foreach"
) -> tuple[Any, Any]:
    """A node that runs `outputs, states = body(rows, states)` along the first axis of `data`."""
    rows, states = _Nest(data, name, "data"), _Nest(init_states, name, "a state")
    builder = _Builder("_foreach", name)
    arguments = [nest.holding(builder.stand_ins(nest.entries)) for nest in (rows, states)]
    outputs, following = _step(body(*arguments), states, name)
    positions = builder.add_subgraph(outputs.entries + following.entries)
    if len(positions) < builder.input_count:
        raise error.AssertionError(f"{name}: the body must use all data and every state")
    places = [*map(positions.index, range(builder.input_count))]
    first, second = len(rows.entries), len(rows.entries) + len(states.entries)
    count = len(outputs.entries)
    results = builder.finish(
        num_outputs=count + len(states.entries),
        num_out_data=count,
        in_data_locs=places[:first],
        in_state_locs=places[first:second],
        remain_locs=places[second:],
    )
    return outputs.holding(results[:count]), following.holding(results[count:])


def while_loop(
    cond: Callable[..., Any],
    func: Callable[..., Any],
    loop_vars: Any,
    max_iterations: int | None = None,
    name: str = "while_loop",
) -> tuple[Any, Any]:
    """A node that runs `outputs, loop_vars = func(*loop_vars)` while `cond(*loop_vars)` holds."""
    states = _Nest(_as_list(loop_vars), name, "a loop variable")
    if max_iterations is None or not states.entries:
        raise error.ValueError(f"{name}: needs max_iterations, and at least one loop variable")
    builder = _Builder("_while_loop", name)
    arguments = states.holding(builder.stand_ins(states.entries))
    cond_positions = builder.add_subgraph([single_entry(cond(*arguments), name, "the condition")])
    outputs, following = _step(func(*arguments), states, name)
    positions = builder.add_subgraph(outputs.entries + following.entries)
    unused = [number for number in range(len(states.entries)) if number not in positions]
    if unused:
        raise error.ValueError(f"{name}: func must use every loop variable, but skips {unused}")
    count = len(outputs.entries)
    results = builder.finish(
        max_iterations=as_int(max_iterations, name, "max_iterations"),
        num_outputs=count + len(states.entries),
        num_out_data=count,
        cond_input_locs=cond_positions,
        func_input_locs=positions,
        func_var_locs=[*map(positions.index, range(len(states.entries)))],
    )
    return outputs.holding(results[:count]), states.holding(results[count:])


def cond(
    pred: Symbol, then_func: Callable[[], Any], else_func: Callable[[], Any], name: str = "cond"
) -> Any:
    """A node that gives `then_func()` if `pred` is not zero, and otherwise `else_func()`."""
    builder = _Builder("_cond", name)
    cond_positions = builder.add_subgraph([single_entry(pred, name, "pred")])
    first, second = (_Nest(branch(), name, "a result") for branch in (then_func, else_func))
    if len(first.entries) != len(second.entries):
        raise error.ValueError(
            f"{name}: the branches give {len(first.entries)} and {len(second.entries)} outputs"
        )
    results = builder.finish(
        num_outputs=len(first.entries),
        cond_input_locs=cond_positions,
        then_input_locs=builder.add_subgraph(first.entries),
        else_input_locs=builder.add_subgraph(second.entries),
    )
    return first.holding(results)
