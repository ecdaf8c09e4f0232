"""Where each weight and bias lies in the one vector of parameters that `rnn` takes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from mlarr import error
from mlarr._core import arrays, ops
from mlarr._core.arguments import Shape, as_int, check_choice
from mlarr.numpy import ndarray

GATES = {"rnn_relu": 1, "rnn_tanh": 1, "gru": 3, "lstm": 4}


def _positive(value: Any, name: str) -> int:
    number = as_int(value, "rnn", name)
    if number < 1:
        raise error.ValueError(f"rnn: {name} must be positive, got {number}")
    return number


class Packing(NamedTuple):
    """The fields are the keywords of `rnn` that decide the layout."""

    mode: str
    num_layers: int
    state_size: int
    bidirectional: bool
    projection_size: int | None

    @classmethod
    def checked(
        cls, mode: Any, layers: Any, size: Any, bidirectional: Any, projection_size: Any = None
    ) -> Packing:
        check_choice(mode, GATES, "rnn", "mode")
        sizes = _positive(layers, "num_layers"), _positive(size, "state_size")
        projection = _positive(projection_size, "projection_size") if projection_size else None
        return cls(mode, *sizes, bool(bidirectional), projection)

    @property
    def cells(self) -> list[str]:
        """The first layer has the forward cell "l0" and the backward cell "r0"."""
        sides = "lr" if self.bidirectional else "l"
        return [f"{side}{layer}" for layer in range(self.num_layers) for side in sides]

    @property
    def output_size(self) -> int:
        return self.projection_size or self.state_size

    def state_shapes(self, batch: Any) -> list[Shape]:
        sizes = (self.output_size, self.state_size)[: 2 if self.mode == "lstm" else 1]
        return [(len(self.cells), batch, size) for size in sizes]

    def shapes(self, input_size: Any) -> dict[str, Shape]:
        """By name and in order: the weights of all cells, and then their biases."""
        rows, joined = GATES[self.mode] * self.state_size, self.output_size << self.bidirectional
        weights: dict[str, Shape] = {}
        biases: dict[str, Shape] = {}
        for cell in self.cells:
            weights[f"{cell}_i2h_weight"] = rows, input_size if cell[1:] == "0" else joined
            weights[f"{cell}_h2h_weight"] = rows, self.output_size
            if self.projection_size:
                weights[f"{cell}_h2r_weight"] = self.projection_size, self.state_size
            biases[f"{cell}_i2h_bias"] = biases[f"{cell}_h2h_bias"] = (rows,)
        return weights | biases

    def size(self, input_size: Any) -> Any:
        return sum(map(math.prod, self.shapes(input_size).values()))

    def input_size(self, packed: ndarray, name: str) -> Any:
        """The one for which the vector has the size of `packed`."""
        per_input, spare = self.size(1) - self.size(0), packed.size - self.size(0)
        if packed.ndim != 1 or spare < 0 or spare % per_input != 0:
            raise error.ValueError(f"rnn: {name} of shape {packed.shape} does not fit {self}")
        return spare // per_input

    def split(self, packed: ndarray, name: str = "parameters") -> dict[str, ndarray]:
        parts, start = {}, 0
        for key, shape in self.shapes(self.input_size(packed, name)).items():
            size = math.prod(shape)
            part = ops.slice(packed, offsets=(start,), sizes=(size,), strides=(1,))
            parts[key] = arrays.reshaped(part, shape)
            start += size
        return parts

    def joined(self, parts: Mapping[str, ndarray], prefix: str = "") -> ndarray:
        first = parts["l0_i2h_weight"]
        shapes = self.shapes(first.shape[-1] if first.ndim else 0)
        for key, shape in shapes.items():
            if parts[key].shape != shape:
                raise error.ValueError(
                    f"rnn: {prefix}{key} must have shape {shape}, got {parts[key].shape}"
                )
        return arrays.concatenate([parts[key].reshape(-1) for key in shapes], 0)
