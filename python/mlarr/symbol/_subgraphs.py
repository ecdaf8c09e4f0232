"""Which of a loop's or a branch's inputs each variable of its subgraphs stands for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mlarr import error
from mlarr.symbol._nodes import Heads, variables


class Body(NamedTuple):
    heads: Heads
    # For each variable, a position among the node's inputs.
    positions: dict[str, int]
    # The first inputs are loop data, of which the body sees one row.
    rows: int = 0


def bodies(settings: Mapping[str, Any], input_count: int) -> list[Body]:
    """The subgraphs of a node, from its parsed attributes."""
    subgraphs: Sequence[Heads] = settings["subgraphs"]
    rows = len(settings.get("in_data_locs", ()))
    if "remain_locs" in settings:
        places = [*settings["in_data_locs"], *settings["in_state_locs"], *settings["remain_locs"]]
        is_complete = sorted(places, key=str) == sorted(range(input_count), key=str)
        locations = [sorted(range(input_count), key=places.__getitem__)] if is_complete else []
    else:
        keys = ("cond_input_locs", "func_input_locs", "then_input_locs", "else_input_locs")
        locations = [settings[key] for key in keys if key in settings]
    names = [list(variables(heads)) for heads in subgraphs]
    if [*map(len, names)] != [*map(len, locations)] or not all(
        position in range(input_count) for positions in locations for position in positions
    ):
        raise error.ValueError(f"the subgraphs' inputs {names} do not fit the node's attributes")
    return [
        Body(heads, dict(zip(inputs, positions, strict=True)), rows)
        for heads, inputs, positions in zip(subgraphs, names, locations, strict=True)
    ]
