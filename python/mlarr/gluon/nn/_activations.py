"""Activations as layers."""

from __future__ import annotations

from typing import Any

from mlarr import error, initializer
from mlarr import numpy_extension as npx
from mlarr._core.arguments import check_choice
from mlarr.gluon.block import on_np
from mlarr.gluon.nn._layer import Init, Layer
from mlarr.numpy import ndarray
from mlarr.numpy_extension._activations import ACTIVATIONS

__all__ = ["ELU", "GELU", "SELU", "Activation", "LeakyReLU", "PReLU", "SiLU", "Swish"]


class Activation(Layer):
    """One of relu, sigmoid, tanh, softrelu, softsign, log_sigmoid and mish."""

    def __init__(self, activation: str, **kwargs: Any) -> None:
        check_choice(activation, ACTIVATIONS, "Activation", "activation")
        self._act_type = activation
        super().__init__(**kwargs)

    def _alias(self) -> str:
        return self._act_type

    def _settings(self) -> list[Any]:
        return [self._act_type]

    @on_np
    def forward(self, x: ndarray) -> ndarray:
        return npx.activation(x, act_type=self._act_type)


class Activated(Layer):
    """A layer that may end in an activation, `act`."""

    def _end_with(self, activation: str | None) -> None:
        with self._child_scope():
            self.act = Activation(activation, prefix=f"{activation}_") if activation else None

    def _activate(self, x: ndarray) -> ndarray:
        return x if self.act is None else self.act(x)


class LeakyReLU(Layer):
    """Multiplies negative inputs by `alpha`."""

    def __init__(self, alpha: float, **kwargs: Any) -> None:
        if not alpha >= 0:
            raise error.AssertionError(f"LeakyReLU: alpha must not be negative, got {alpha}")
        super().__init__(**kwargs)
        self._alpha = alpha

    def _settings(self) -> list[Any]:
        return [self._alpha]

    @on_np
    def forward(self, x: ndarray) -> ndarray:
        return npx.leaky_relu(x, act_type="leaky", slope=self._alpha)


class PReLU(Layer):
    """Multiplies negative inputs by a learned `alpha`: one in all, or one for each channel."""

    def __init__(self, alpha_initializer: Init = None, in_channels: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        init = alpha_initializer or initializer.Constant(0.25)
        self.alpha = self._learned("alpha", (self._positive(in_channels, "in_channels"),), init)

    @on_np
    def forward(self, x: ndarray) -> ndarray:
        return npx.leaky_relu(x, gamma=self.alpha.data(), act_type="prelu")


class ELU(Layer):
    """`alpha * expm1(x)` for negative inputs."""

    def __init__(self, alpha: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._alpha = alpha

    def _settings(self) -> list[Any]:
        return [self._alpha]

    @on_np
    def forward(self, x: ndarray) -> ndarray:
        return npx.leaky_relu(x, act_type="elu", slope=self._alpha)


class SELU(Layer):
    """An `ELU` that is scaled to keep a mean of 0 and a variance of 1."""

    @on_np
    def forward(self, x: ndarray) -> ndarray:
        return npx.leaky_relu(x, act_type="selu")


class GELU(Layer):
    """`x` times the normal distribution function, through "erf" or approximated by "tanh"."""

    def __init__(self, approximation: str = "erf", **kwargs: Any) -> None:
        check_choice(approximation, ("erf", "tanh"), "GELU", "approximation")
        super().__init__(**kwargs)
        self._act_type = "gelu" if approximation == "erf" else "gelu_tanh"

    @on_np
    def forward(self, x: ndarray) -> ndarray:
        return npx.leaky_relu(x, act_type=self._act_type)


class Swish(Layer):
    """`x * sigmoid(beta * x)`."""

    def __init__(self, beta: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._beta = beta

    @on_np
    def forward(self, x: ndarray) -> ndarray:
        return x * npx.activation(x if self._beta == 1 else self._beta * x, "sigmoid")


class SiLU(Swish):
    """`x * sigmoid(x)`."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(1.0, **kwargs)
