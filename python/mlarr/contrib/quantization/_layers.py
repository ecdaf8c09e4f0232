"""Rewrites the layers of a graph to compute on integers.

A layer stays the same operator, on casts from integers; the compiler has kernels for that form.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from mlarr import error, symbol
from mlarr import numpy as np
from mlarr._core import arrays, dtypes
from mlarr.numpy import ndarray
from mlarr.symbol._nodes import Entry, Heads, Node, ordered, rebuilt
from mlarr.symbol.symbol import Symbol

# It includes 0.
type Range = tuple[float, float]

_apply = Symbol._apply

_LARGEST_INT8, _STEPS_OF_UINT8 = 127, 255
# It and its inverse are ordinary float32 numbers.
_SMALLEST_STEP = 1e-30
# With fewer filters, the compiler does not put a convolution's channels last.
_FEWEST_FILTERS = 8


def step_for(limits: Range, is_symmetric: bool) -> float:
    """The distance between neighbouring quantized values."""
    low, high = limits
    step = max(-low, high) / _LARGEST_INT8 if is_symmetric else (high - low) / _STEPS_OF_UINT8
    return max(step, _SMALLEST_STEP)


class Layer:
    """A dense, convolution or embedding node."""

    def __init__(self, node: Node) -> None:
        assert node.op is not None
        self.node, self.operator = node, node.op.name
        self.settings = node.op.parse(node.attributes)
        self.input, self.weight_name = node.inputs[0], node.inputs[1].name
        self.is_lookup = self.operator == "Embedding"
        self.is_convolution = self.operator == "Convolution"

    @property
    def names(self) -> set[str]:
        """The node's name, its weight's, and that of the block that holds the weight."""
        stems = {self.weight_name.removesuffix(end) for end in (".weight", "_weight")}
        return {self.node.name, *stems}

    @property
    def has_integer_kernel(self) -> bool:
        if not self.is_convolution:
            return True
        is_grouped = self.settings.get("num_group", 1) > 1
        return not is_grouped and self.settings["num_filter"] >= _FEWEST_FILTERS

    @property
    def channel_shape(self) -> tuple[int, ...]:
        """Lines a vector up with the result's channels, or with the rows of a table."""
        if self.is_convolution and not (self.settings.get("layout") or "").endswith("C"):
            return (-1, *(1,) * len(self.settings["kernel"]))
        return (-1, 1) if self.is_lookup else (-1,)


def find_layers(heads: Heads, parameters: Mapping[str, ndarray]) -> list[Layer]:
    """Those whose weight is a dense float32 parameter."""

    def qualifies(node: Node) -> bool:
        if node.op is None or node.op.name not in ("FullyConnected", "Convolution", "Embedding"):
            return False
        source = node.inputs[1].node
        weight = parameters.get(source.name) if source.op is None else None
        if weight is None or arrays.storage_of(weight):
            return False
        return weight.dtype == dtypes.FLOAT32 and weight.size > 0

    return [Layer(node) for node in ordered(heads) if qualifies(node)]


@dataclasses.dataclass
class Rewriter:
    parameters: dict[str, ndarray]
    is_symmetric: bool
    is_per_channel: bool
    # Without them, each sample is scaled by its own range.
    ranges: Mapping[str, Range] | None

    def rewritten(self, heads: Heads, layers: Sequence[Layer]) -> Heads:
        """The new graph. Its integer weights and their scales join `parameters`."""
        chosen = {layer.node: layer for layer in layers}
        weights = {name: self._store(name) for name in dict.fromkeys(x.weight_name for x in layers)}

        def replace(node: Node, inputs: Heads) -> Heads | None:
            if node not in chosen:
                return None
            layer = chosen[node]
            integers, scales = weights[layer.weight_name]
            scales = _apply("Reshape", scales, shape=layer.channel_shape)
            rewrite = self._lookup if layer.is_lookup else self._product
            (result,) = rewrite(layer, [Symbol([x]) for x in inputs], integers, scales)._heads
            return dataclasses.replace(result.node, name=node.name).entries()

        return rebuilt(heads, replace)

    def _store(self, name: str) -> tuple[Symbol, Symbol]:
        """Variables for a weight's integers, and for the scale of each of its rows."""
        weight = self.parameters[name]
        rows = weight.reshape(len(weight), -1)
        largest = abs(rows).max(axis=1, keepdims=True)
        if not np.isfinite(overall := largest.max()):
            raise error.ValueError(f"quantization: the weight {name!r} holds {float(overall)}")
        if not self.is_per_channel:
            largest = np.broadcast_to(overall, largest.shape)
        scales = np.maximum(largest / _LARGEST_INT8, _SMALLEST_STEP)
        integers = np.rint(rows / scales).astype("int8").reshape(weight.shape)
        return self._add(f"{name}_quantize", integers), self._add(f"{name}_scale", scales.ravel())

    def _add(self, name: str, array: ndarray) -> Symbol:
        while name in self.parameters:
            name += "_"
        array.wait_to_read()
        self.parameters[name] = array
        return symbol.var(name, shape=array.shape, dtype=array.dtype)

    def _lookup(
        self, layer: Layer, inputs: Sequence[Symbol], table: Symbol, scales: Symbol
    ) -> Symbol:
        rows = _copy_of(layer, [inputs[0], table], dtype="int8", sparse_grad="False")
        factors = _apply("Embedding", inputs[0], scales, layer.settings["input_dim"], 1)
        return _apply("broadcast_mul", rows.astype("float32"), factors)

    def _product(
        self, layer: Layer, inputs: Sequence[Symbol], weight: Symbol, scales: Symbol
    ) -> Symbol:
        data, _, *bias = inputs
        if not layer.is_convolution and layer.settings.get("flatten", True):
            data = _apply("Flatten", data)
        if self.ranges is None:
            step = self._own_step(layer, data)
            steps = _apply("broadcast_mul", data, 1 / step)
        else:
            steps, size = self._in_steps(data, self.ranges[layer.input.name])
            scales = scales * size
        # Less their zero point, the 256 levels need a ninth bit. Padding then stays 0.
        integers = _apply("rint", steps).astype("int16")
        result = _copy_of(layer, [x.astype("float32") for x in (integers, weight)], no_bias="True")
        result = _apply("broadcast_mul", result, scales)
        if self.ranges is None:
            result = _apply("broadcast_mul", result, step)
        for vector in bias:
            shifts = _apply("Reshape", vector, shape=layer.channel_shape)
            result = _apply("broadcast_add", result, shifts)
        return result

    def _in_steps(self, data: Symbol, limits: Range) -> tuple[Symbol, float]:
        """`data` in units of a step, clipped to the levels that there are; and that step."""
        step = step_for(limits, self.is_symmetric)
        lowest = -_LARGEST_INT8 if self.is_symmetric else round(limits[0] / step)
        highest = _LARGEST_INT8 if self.is_symmetric else lowest + _STEPS_OF_UINT8
        return _apply("clip", data * (1 / step), lowest, highest), step

    def _own_step(self, layer: Layer, data: Symbol) -> Any:
        """`step_for` each image or row, so that the rest of the batch does not change it."""
        over = {"axis": 0 if layer.is_convolution else -1, "exclude": layer.is_convolution}

        def largest(x: Symbol) -> Any:
            return _apply("relu", _apply("max", x, keepdims=True, **over))

        if self.is_symmetric:
            step = largest(_apply("abs", data)) / _LARGEST_INT8
        else:
            step = (largest(data) + largest(-data)) / _STEPS_OF_UINT8
        return symbol.maximum(step, _SMALLEST_STEP)


def _copy_of(layer: Layer, inputs: Sequence[Symbol], **attributes: str) -> Symbol:
    node = layer.node
    entries: list[Entry] = [each._heads[0] for each in inputs]
    texts = {**node.attributes, **attributes}
    return Symbol(Node(f"quantized_{node.name}", node.op, texts, entries).entries())
