"""Cells on vectors. With `input_size` 0, the first step gives that size."""

from __future__ import annotations

import math
from typing import Any

from mlarr import numpy_extension as npx
from mlarr._core.arguments import Shape
from mlarr.gluon.nn._layer import Init, size_of
from mlarr.gluon.rnn._cell import States
from mlarr.gluon.rnn._gates import Activation, Elman, GatedCell, GatedRecurrent, LongShortTerm
from mlarr.numpy import ndarray

__all__ = ["GRUCell", "LSTMCell", "LSTMPCell", "RNNCell"]


class _DenseCell(GatedCell):
    _projection_size: int | None = None

    def __init__(
        self,
        hidden_size: int,
        i2h_weight_initializer: Init = None,
        h2h_weight_initializer: Init = None,
        i2h_bias_initializer: Init = "zeros",
        h2h_bias_initializer: Init = "zeros",
        input_size: int = 0,
        activation: Activation = "tanh",
        recurrent_activation: Activation = "sigmoid",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._hidden_size = self._positive(hidden_size, "hidden_size")
        self._output_size = self._projection_size or self._hidden_size
        self._rows = self._gates * self._hidden_size
        self._use(activation, recurrent_activation)
        self._make_parameters(
            (self._rows, input_size),
            (self._rows, self._output_size),
            i2h_weight_initializer,
            h2h_weight_initializer,
            i2h_bias_initializer,
            h2h_bias_initializer,
        )

    def _alias(self) -> str:
        ours = next(kind for kind in type(self).__mro__ if kind.__module__ == __name__)
        return ours.__name__.removesuffix("Cell").lower()

    def _settings(self) -> list[Any]:
        return [f"{size_of(self.i2h_weight, 1)} -> {self._output_size}", self._activation]

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        sizes = (self._output_size, self._hidden_size)[: self._states]
        return [self._info((batch_size, size), "NC") for size in sizes]

    def infer_shape(self, *args: Any) -> None:
        if isinstance(args[0], int):
            super().infer_shape(*args)
        else:
            self._expect((math.prod(args[0].shape[1:]),), args)

    def _expect(self, shape: Shape | None, call: tuple[Any, ...]) -> Shape | None:
        if shape is not None:
            self.i2h_weight.shape = (self._rows, shape[-1])
        return (self._output_size,)

    def _products(self, inputs: ndarray, state: ndarray) -> tuple[ndarray, ndarray]:
        sides = (inputs, self.i2h_weight, self.i2h_bias), (state, self.h2h_weight, self.h2h_bias)
        driven, recurrent = (
            npx.fully_connected(x, weight.data(), bias.data(), num_hidden=self._rows, no_bias=False)
            for x, weight, bias in sides
        )
        return driven, recurrent


class RNNCell(Elman, _DenseCell):
    """`h = activation(i2h(x) + h2h(h))`."""

    def __init__(
        self,
        hidden_size: int,
        activation: Activation = "tanh",
        i2h_weight_initializer: Init = None,
        h2h_weight_initializer: Init = None,
        i2h_bias_initializer: Init = "zeros",
        h2h_bias_initializer: Init = "zeros",
        input_size: int = 0,
        **kwargs: Any,
    ) -> None:
        weights = i2h_weight_initializer, h2h_weight_initializer
        biases = i2h_bias_initializer, h2h_bias_initializer
        super().__init__(hidden_size, *weights, *biases, input_size, activation, **kwargs)


class LSTMCell(LongShortTerm, _DenseCell):
    """Long short-term memory. Its gates are input, forget, new and output; its states h and c."""


class GRUCell(GatedRecurrent, _DenseCell):
    """A gated recurrent unit. Its gates are reset, update and new; the reset follows `h2h`."""


class LSTMPCell(LongShortTerm, _DenseCell):
    """An `LSTMCell` whose output, and first state, `h2r_weight` projects to `projection_size`."""

    def __init__(
        self,
        hidden_size: int,
        projection_size: int,
        i2h_weight_initializer: Init = None,
        h2h_weight_initializer: Init = None,
        h2r_weight_initializer: Init = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        self._projection_size = size = self._positive(projection_size, "projection_size")
        weights = i2h_weight_initializer, h2h_weight_initializer
        super().__init__(hidden_size, *weights, *args, **kwargs)
        self.h2r_weight = self._learned("h2r_weight", (size, hidden_size), h2r_weight_initializer)

    def _advance(self, driven: ndarray, recurrent: ndarray, *states: ndarray) -> States:
        output, memory = super()._advance(driven, recurrent, *states)
        options: Any = {"num_hidden": self._output_size, "no_bias": True}
        return [npx.fully_connected(output, self.h2r_weight.data(), **options), memory]
