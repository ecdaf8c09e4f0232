"""The body of a function, a loop or a branch, while it is traced."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mlarr._graph.graph import Graph, Operation, Value, prune

if TYPE_CHECKING:
    from mlarr._graph.cells import Cell


@dataclass(eq=False)
class Region:
    parent: Region | None
    operations: list[Operation] = field(default_factory=list)
    arguments: list[Value] = field(default_factory=list)
    # What each outer cell that the region writes held before it, and, once it is closed, after it.
    before: dict[Cell, Value] = field(default_factory=dict)
    after: dict[Cell, Value] = field(default_factory=dict)
    # The values that Python code has computed with while the region was open.
    evaluated: set[Value] = field(default_factory=set)
    is_open: bool = True

    def outward(self) -> Iterator[Region]:
        region: Region | None = self
        while region is not None:
            yield region
            region = region.parent

    def definer(self, value: Value) -> Region:
        """This region or the one around it in which `value` was made."""
        return next(
            region
            for region in self.outward()
            if region.parent is None
            or value in region.arguments
            or any(value in operation.results for operation in region.operations)
        )

    def close(self) -> None:
        """Undo the writes to outer cells. They become results of the loop or branch."""
        self.is_open = False
        for cell, value in self.before.items():
            self.after[cell], cell.value = cell.value, value

    def as_graph(self, arguments: Sequence[Value], outputs: Sequence[Value]) -> Graph:
        """The graph's inputs are `arguments`, and then the outer values that it uses."""
        operations = prune(self.operations, outputs)
        made = {result for operation in operations for result in operation.results}
        used = [operand for operation in operations for operand in operation.operands]
        captures = [value for value in (*used, *outputs) if value not in made]
        return Graph([*dict.fromkeys([*arguments, *captures])], operations, outputs)
