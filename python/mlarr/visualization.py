"""A symbol as a table."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from mlarr.symbol import Symbol
from mlarr.symbol._binding import is_complete
from mlarr.symbol._inference import Inference
from mlarr.symbol._nodes import Entry, ordered

__all__ = ["print_summary"]


def print_summary(
    symbol: Symbol,
    shape: Mapping[str, Any] | None = None,
    line_length: int = 120,
    positions: Sequence[float] = (0.44, 0.64, 0.74, 1.0),
) -> None:
    """Print each operator with its output's shape, its number of parameters, and what it reads.

    `shape` has those of the inputs. `positions` are the columns' ends, as shares or characters.
    """
    given = {name: tuple(sizes) for name, sizes in (shape or {}).items()}
    inference = Inference(symbol._heads, given)
    ends = [int(end * line_length if positions[-1] <= 1 else end) for end in positions]
    counted: dict[str, int] = {}

    def row(*cells: Any) -> None:
        line = ""
        for cell, end in zip(cells, ends, strict=True):
            line = f"{line}{cell} ".ljust(end)
        print(line.rstrip())

    def is_parameter(entry: Entry) -> bool:
        return (
            entry.node.op is None and entry.name not in given and not entry.name.endswith("label")
        )

    row("Layer (type)", "Output Shape", "Param #", "Previous Layer")
    print("=" * line_length)
    for node in ordered(symbol._heads):
        if node.op is not None:
            shapes = {e.name: inference.shape(e) for e in node.inputs if is_parameter(e)}
            sizes = {name: math.prod(s) for name, s in shapes.items() if is_complete(s)}
            counted |= sizes
            sources = ", ".join(e.node.name for e in node.inputs if e.name not in sizes)
            output = inference.shape(Entry(node))
            text = "x".join(map(str, output[1:])) if is_complete(output) else ""
            row(f"{node.name} ({node.op.name})", text, sum(sizes.values()), sources)
    print("=" * line_length)
    print(f"Total params: {sum(counted.values())}")
