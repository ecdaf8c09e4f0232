"""The graph behind a symbol. Nothing here recurses, so a graph may be of any depth."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from mlarr._classic import Operator

serials = itertools.count()

# Notes that MXNet's users may spell without the underscores.
RESERVED_NOTES = (
    *("ctx_group", "lr_mult", "wd_mult"),
    *("force_mirroring", "mirror_stage", "profiler_scope"),
)
# The note with the sizes that an exported graph needs of an input.
FIXED_SHAPE = "__fixed_shape__"
# A storage type's position is the number that a variable's note gives it.
STYPE_NUMBERS = ("default", "row_sparse", "csr")


class Entry(NamedTuple):
    """One output of a node."""

    node: Node
    number: int = 0

    @property
    def name(self) -> str:
        node = self.node
        return node.name if node.op is None else f"{node.name}_{node.outputs[self.number]}"


type Heads = Sequence[Entry]


@dataclasses.dataclass(eq=False, repr=False, slots=True)
class Node:
    """An operator's call, or a variable. Variables with one name are one input."""

    name: str
    op: Operator | None = None
    attributes: Mapping[str, str] = dataclasses.field(default_factory=dict)
    inputs: Heads = ()
    # What MXNet also calls attributes, but no operator reads.
    notes: dict[str, str] = dataclasses.field(default_factory=dict)
    subgraphs: Sequence[Heads] = ()
    outputs: Sequence[str] = dataclasses.field(init=False)
    serial: int = dataclasses.field(init=False, default_factory=serials.__next__)

    def __post_init__(self) -> None:
        self.outputs = ("",) if self.op is None else self.op.output_names(self.attributes)

    def entries(self) -> list[Entry]:
        return [Entry(self, number) for number in range(len(self.outputs))]

    def input_names(self) -> list[str]:
        return [] if self.op is None else self.op.input_names(self.attributes, len(self.inputs))

    def arguments(self) -> Mapping[str, Any]:
        """What the operator takes besides its inputs."""
        if not self.subgraphs:
            return self.attributes
        return {**self.attributes, "subgraphs": self.subgraphs}


def is_note(key: str) -> bool:
    return key.startswith("__") and key.endswith("__")


def ordered(heads: Iterable[Entry], enters: Callable[[Node], bool] = bool) -> list[Node]:
    """Every node after its inputs, in MXNet's order. Only nodes that it `enters` have inputs."""
    seen: set[Node] = set()
    nodes: list[Node] = []
    stack: list[tuple[Node | None, Iterator[Entry]]] = [(None, iter(heads))]
    while stack:
        node, remaining = stack[-1]
        following = next((entry.node for entry in remaining if entry.node not in seen), None)
        if following is not None:
            seen.add(following)
            stack.append((following, iter(following.inputs if enters(following) else ())))
            continue
        stack.pop()
        if node is not None:
            nodes.append(node)
    return nodes


def variables(heads: Heads) -> dict[str, Node]:
    found: dict[str, Node] = {}
    for node in ordered(heads):
        if node.op is None:
            found.setdefault(node.name, node)
    return found


def auxiliary_names(heads: Heads) -> set[str]:
    """The variables that an operator keeps its state in."""
    return {
        entry.node.name
        for node in ordered(heads)
        if node.op is not None and node.op.auxiliary
        for name, entry in zip(node.input_names(), node.inputs, strict=True)
        if name in node.op.auxiliary_names(node.attributes) and entry.node.op is None
    }


def optional_labels(heads: Heads) -> set[str]:
    """The variables that only loss heads read, which predict without them."""
    labels, others = set[str](), {entry.name for entry in heads}
    for node in ordered(heads):
        for role, entry in zip(node.input_names(), node.inputs, strict=True):
            is_label = role == "label" and node.op is not None and node.op.name.endswith("Output")
            (labels if is_label and entry.node.op is None else others).add(entry.name)
    return labels - others


def rebuilt(
    heads: Heads,
    replace: Callable[[Node, Heads], Heads | None] = lambda node, inputs: None,
    enters: Callable[[Node], bool] = bool,
) -> list[Entry]:
    """A copy of a graph. From a node and its new inputs, `replace` may give other outputs."""
    copies: dict[Node, Heads] = {}
    for node in ordered(heads, enters):
        inputs = [copies[source][number] for source, number in node.inputs if enters(node)]
        copies[node] = (
            replace(node, inputs)
            or dataclasses.replace(node, inputs=inputs, notes=dict(node.notes)).entries()
        )
    return [copies[node][number] for node, number in heads]
