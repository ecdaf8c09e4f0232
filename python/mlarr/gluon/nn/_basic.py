"""Dense layers and activations."""

from __future__ import annotations

import math
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._core.arguments import as_int, check_choice
from mlarr.gluon.block import HybridBlock
from mlarr.gluon.parameter import Parameter
from mlarr.initializer import Initializer
from mlarr.numpy_extension._activations import ACTIVATIONS


class Activation(HybridBlock):
    """Applies `npx.activation`."""

    def __init__(self, activation: str) -> None:
        super().__init__()
        check_choice(activation, ACTIVATIONS, "Activation", "activation")
        self._act_type = activation

    def forward(self, x: np.ndarray) -> np.ndarray:
        return npx.activation(x, self._act_type)

    def __repr__(self) -> str:
        return f"Activation({self._act_type})"


class Flatten(HybridBlock):
    """Joins all axes but the first."""

    def forward(self, x: np.ndarray) -> np.ndarray:
        return np.reshape(x, (x.shape[0], math.prod(x.shape[1:])))


class Dense(HybridBlock):
    """`activation(x @ weight.T + bias)`. With `in_units` 0, the first batch gives that size."""

    def __init__(
        self,
        units: int,
        activation: str | None = None,
        use_bias: bool = True,
        flatten: bool = True,
        dtype: Any = "float32",
        weight_initializer: Initializer | str | None = None,
        bias_initializer: Initializer | str | None = "zeros",
        in_units: int = 0,
    ) -> None:
        super().__init__()
        if as_int(units, "Dense", "units") < 1:
            raise error.ValueError(f"Dense: units must be positive, got {units}")
        self._units = units
        self._flatten = flatten
        self.weight = Parameter(
            "weight",
            shape=(units, in_units),
            dtype=dtype,
            init=weight_initializer,
            allow_deferred_init=True,
        )
        self.bias = None
        if use_bias:
            self.bias = Parameter("bias", shape=units, dtype=dtype, init=bias_initializer)
        self.act = None if activation is None else Activation(activation)

    def infer_shape(self, x: np.ndarray) -> None:
        self.weight.shape = (self._units, math.prod(x.shape[1:] if self._flatten else x.shape[-1:]))

    def forward(self, x: np.ndarray) -> np.ndarray:
        bias = None if self.bias is None else self.bias.data()
        result = npx.fully_connected(x, self.weight.data(), bias, flatten=self._flatten)
        return result if self.act is None else self.act(result)

    def __repr__(self) -> str:
        inputs = self.weight.shape[1] if self.weight.shape else -1
        return f"Dense({inputs} -> {self._units}, {self.act or 'linear'})"
