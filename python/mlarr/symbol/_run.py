"""Applies a graph's operators to arrays, usually to those of a trace."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from mlarr import error
from mlarr._classic.attributes import read_literal
from mlarr._core import arrays
from mlarr._core.arguments import Shape
from mlarr.symbol._inference import Inference, apply_node, open_shape
from mlarr.symbol._nodes import FIXED_SHAPE, Entry, Heads, Node, ordered

if TYPE_CHECKING:
    from mlarr.numpy import ndarray


def _check_fixed_sizes(variable: Node, shape: Shape) -> None:
    """An export may have built sizes into the graph, whose results for others would be wrong."""
    fixed = read_literal(variable.notes.get(FIXED_SHAPE))
    if isinstance(fixed, tuple) and (
        len(fixed) != len(shape)
        or any(a != -1 and a != b for a, b in zip(fixed, shape, strict=True))
    ):
        raise error.ValueError(
            f"the graph was exported for {variable.name!r} of shape {fixed}, where -1 is any size;"
            f" got {shape}"
        )


def run(heads: Heads, inputs: Mapping[str, ndarray]) -> list[ndarray]:
    """The outputs, from an array for each variable that is not one of the `optional_labels`."""
    nodes = ordered(heads)
    fills = [node for node in nodes if open_shape(node)]
    shapes = {}
    if fills:
        inference = Inference(
            heads,
            {name: array.shape for name, array in inputs.items()},
            {name: array.dtype for name, array in inputs.items()},
        )
        for node in fills:
            # A size of 0 that nothing explains means what it says.
            shapes[node] = [0 if size is None else size for size in inference.shape(Entry(node))]

    values: dict[Node, list[Any]] = {}
    for node in nodes:
        if node.op is None and node.name not in inputs:
            values[node] = [None]
        elif node.op is None:
            values[node] = [inputs[node.name]]
            _check_fixed_sizes(node, inputs[node.name].shape)
        else:
            operands = [values[source][number] for source, number in node.inputs]
            values[node] = apply_node(node, operands, shapes.get(node))
    results = [values[node][number] for node, number in heads]
    return [arrays.as_array(result, "Symbol") for result in results]
