"""The three recurrences, whatever linear maps feed them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._core.arguments import Shape, check_choice
from mlarr.base import _as_list
from mlarr.gluon.block import on_np
from mlarr.gluon.nn._layer import Init, Layer
from mlarr.gluon.rnn._cell import HybridRecurrentCell, Inferring, States
from mlarr.numpy import ndarray
from mlarr.numpy_extension._activations import ACTIVATIONS

type Activation = str | Callable[[ndarray], ndarray]


def _apply(activation: Activation, x: ndarray) -> ndarray:
    return npx.activation(x, act_type=activation) if isinstance(activation, str) else activation(x)


class GatedCell(Inferring, HybridRecurrentCell, Layer):
    """Maps the input ("i2h") and the first state ("h2h") to `_gates` blocks of channels."""

    _gates: int
    _states = 1
    _channel_axis = 1

    def _make_parameters(self, input_shape: Shape, state_shape: Shape, *inits: Init) -> None:
        """`inits` are those of the two weights and then of the two biases."""
        shapes = (input_shape, state_shape, input_shape[:1], input_shape[:1])
        names = ("i2h_weight", "h2h_weight", "i2h_bias", "h2h_bias")
        self.i2h_weight, self.h2h_weight, self.i2h_bias, self.h2h_bias = map(
            self._learned, names, shapes, inits
        )

    def _use(self, activation: Activation, recurrent_activation: Activation = "sigmoid") -> None:
        for each in (activation, recurrent_activation):
            if not callable(each):
                check_choice(each, ACTIVATIONS, type(self).__name__, "activation")
        self._activation = activation
        self._recurrent_activation = recurrent_activation

    def _info(self, shape: Shape, layout: str) -> dict[str, Any]:
        return {"shape": shape, "dtype": self.h2h_weight.dtype, "__layout__": layout}

    def _split(self, joined: ndarray) -> list[ndarray]:
        return list(np.split(joined, self._gates, axis=self._channel_axis))

    def _gate(self, x: ndarray) -> ndarray:
        return _apply(self._recurrent_activation, x)

    @on_np
    def forward(self, inputs: ndarray, states: Any) -> tuple[ndarray, States]:
        states = _as_list(states)
        if len(states) != self._states:
            raise error.ValueError(
                f"{type(self).__name__}: needs {self._states} state(s), got {len(states)}"
            )
        following = self._advance(*self._products(inputs, states[0]), *states)
        return following[0], following

    def _products(self, inputs: ndarray, state: ndarray) -> tuple[ndarray, ndarray]:
        raise NotImplementedError

    def _advance(self, driven: ndarray, recurrent: ndarray, *states: ndarray) -> States:
        raise NotImplementedError


class Elman(GatedCell):
    _gates = 1

    def _advance(self, driven: ndarray, recurrent: ndarray, *states: ndarray) -> States:
        return [_apply(self._activation, driven + recurrent)]


class LongShortTerm(GatedCell):
    _gates, _states = 4, 2

    def _advance(self, driven: ndarray, recurrent: ndarray, *states: ndarray) -> States:
        admit, keep, candidate, emit = self._split(driven + recurrent)
        admitted = self._gate(admit) * _apply(self._activation, candidate)
        memory = self._gate(keep) * states[1] + admitted
        return [self._gate(emit) * _apply(self._activation, memory), memory]


class GatedRecurrent(GatedCell):
    _gates = 3

    def _advance(self, driven: ndarray, recurrent: ndarray, *states: ndarray) -> States:
        reset, keep, candidate = self._split(driven)
        from_reset, from_keep, from_candidate = self._split(recurrent)
        candidate = candidate + self._gate(reset + from_reset) * from_candidate
        candidate = _apply(self._activation, candidate)
        return [candidate + self._gate(keep + from_keep) * (states[0] - candidate)]
