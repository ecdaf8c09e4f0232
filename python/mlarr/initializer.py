"""First values for parameters."""

from __future__ import annotations

import math
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr._core.arguments import check_choice
from mlarr._core.registry import Registry

__all__ = [
    "Constant",
    "Initializer",
    "Normal",
    "One",
    "Uniform",
    "Xavier",
    "Zero",
    "create",
    "register",
]


class Initializer:
    """A subclass overrides `_init_weight`, which writes to the array."""

    def __call__(self, name: str, array: np.ndarray) -> None:
        self._init_weight(name, array)

    def _init_weight(self, name: str, array: np.ndarray) -> None:
        raise error.NotImplementedError(f"{type(self).__name__} must define _init_weight")


_registry = Registry[Initializer]("the initializer")
register = _registry.register


def create(initializer: Initializer | str, **options: Any) -> Initializer:
    """An initializer from its name, or `initializer` itself."""
    if isinstance(initializer, Initializer) and not options:
        return initializer
    return _registry.create(initializer, **options)  # type: ignore[arg-type]


@register
class Constant(Initializer):
    """A number, or an array that broadcasts."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def _init_weight(self, name: str, array: np.ndarray) -> None:
        array[...] = self.value


class Zero(Constant):
    def __init__(self) -> None:
        super().__init__(0)


class One(Constant):
    def __init__(self) -> None:
        super().__init__(1)


register(Zero, "zeros")
register(One, "ones")


@register
class Uniform(Initializer):
    """Uniform in [-scale, scale]."""

    def __init__(self, scale: float = 0.07) -> None:
        self.scale = scale

    def _init_weight(self, name: str, array: np.ndarray) -> None:
        array[...] = np.random.uniform(-self.scale, self.scale, array.shape, array.dtype)


@register
class Normal(Initializer):
    """Normal, with mean 0."""

    def __init__(self, sigma: float = 0.01) -> None:
        self.sigma = sigma

    def _init_weight(self, name: str, array: np.ndarray) -> None:
        array[...] = np.random.normal(0, self.sigma, array.shape, array.dtype)


@register
class Xavier(Initializer):
    """`Uniform` or `Normal` with the scale sqrt(magnitude / fan).

    The fan is the number of a unit's inputs ("in"), of its outputs ("out"), or their mean ("avg").
    """

    def __init__(
        self, rnd_type: str = "uniform", factor_type: str = "avg", magnitude: float = 3
    ) -> None:
        check_choice(rnd_type, ("uniform", "gaussian"), "Xavier", "rnd_type")
        check_choice(factor_type, ("avg", "in", "out"), "Xavier", "factor_type")
        self.rnd_type = rnd_type
        self.factor_type = factor_type
        self.magnitude = magnitude

    def _init_weight(self, name: str, array: np.ndarray) -> None:
        if array.ndim < 2:
            raise error.ValueError(f"Xavier: {name} needs two axes or more, got {array.shape}")
        fan_out, fan_in = (size * math.prod(array.shape[2:]) for size in array.shape[:2])
        fan = {"in": fan_in, "out": fan_out, "avg": (fan_in + fan_out) / 2}[self.factor_type]
        distribution = Uniform if self.rnd_type == "uniform" else Normal
        distribution(math.sqrt(self.magnitude / (fan or 1)))(name, array)
