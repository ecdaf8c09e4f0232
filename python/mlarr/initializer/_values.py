"""Initializers that fill an array from a formula or a distribution."""

from __future__ import annotations

import math
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr._core import dtypes
from mlarr._core.arguments import check_choice
from mlarr._core.arrays import unwrapped
from mlarr.initializer._base import Initializer, alias, register


def _require_axes(initializer: Initializer, name: str, array: Any, least: int) -> None:
    if array.ndim < least:
        raise error.ValueError(
            f"{type(initializer).__name__}: {name} needs {least} axes or more, got {array.shape}"
        )


def _draw(array: Any, is_uniform: bool, scale: float) -> None:
    dtype = dtypes.float_for(unwrapped(array).dtype)
    if is_uniform:
        unwrapped(array)[...] = np.random.uniform(-scale, scale, array.shape, dtype)
    else:
        unwrapped(array)[...] = np.random.normal(0, scale, array.shape, dtype)


@alias("zeros")
class Zero(Initializer):
    """Fills a weight with zeros."""

    _init_weight = Initializer._init_zero


@alias("ones")
class One(Initializer):
    """Fills a weight with ones."""

    _init_weight = Initializer._init_one


@register
class Constant(Initializer):
    """A number, or an array that broadcasts."""

    def __init__(self, value: Any) -> None:
        super().__init__(value=value)
        self.value = value

    def _init_weight(self, name: str, arr: Any) -> None:
        unwrapped(arr)[...] = unwrapped(self.value)


@register
class Uniform(Initializer):
    """Uniform in [-scale, scale]."""

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)
        self.scale = scale

    def _init_weight(self, name: str, arr: Any) -> None:
        _draw(arr, True, self.scale)


@register
class Normal(Initializer):
    """Normal, with mean 0."""

    def __init__(self, sigma: float = 0.01) -> None:
        super().__init__(sigma=sigma)
        self.sigma = sigma

    def _init_weight(self, name: str, arr: Any) -> None:
        _draw(arr, False, self.sigma)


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
        super().__init__(rnd_type=rnd_type, factor_type=factor_type, magnitude=magnitude)
        self.rnd_type = rnd_type
        self.factor_type = factor_type
        self.magnitude = float(magnitude)

    def _init_weight(self, name: str, arr: Any) -> None:
        _require_axes(self, name, arr, 2)
        fan_out, fan_in = (size * math.prod(arr.shape[2:]) for size in arr.shape[:2])
        fan = {"in": fan_in, "out": fan_out, "avg": (fan_in + fan_out) / 2}[self.factor_type]
        _draw(arr, self.rnd_type == "uniform", math.sqrt(self.magnitude / (fan or 1)))


@register
class MSRAPrelu(Xavier):
    """He's normal initialization, for rectifiers with the negative `slope`."""

    def __init__(self, factor_type: str = "avg", slope: float = 0.25) -> None:
        super().__init__("gaussian", factor_type, 2 / (1 + slope**2))
        self._kwargs = {"factor_type": factor_type, "slope": slope}


@register
class Orthogonal(Initializer):
    """`scale` times a random matrix, with the first axis as rows, that is orthonormal."""

    def __init__(self, scale: float = 1.414, rand_type: str = "uniform") -> None:
        check_choice(rand_type, ("uniform", "normal"), "Orthogonal", "rand_type")
        super().__init__(scale=scale, rand_type=rand_type)
        self.scale = scale
        self.rand_type = rand_type

    def _init_weight(self, name: str, arr: Any) -> None:
        _require_axes(self, name, arr, 1)
        noise = np.zeros((arr.shape[0], math.prod(arr.shape[1:])), "float64")
        _draw(noise, self.rand_type == "uniform", 1)
        is_tall = noise.shape[0] >= noise.shape[1]
        basis, triangle = np.linalg.qr(noise if is_tall else noise.T)
        # The factorization's choice of signs would bias the result.
        basis = basis * np.where(np.diagonal(triangle) < 0, -self.scale, self.scale)
        unwrapped(arr)[...] = np.reshape(basis if is_tall else basis.T, arr.shape)


@register
class Bilinear(Initializer):
    """Kernels with which a transposed convolution interpolates linearly along two axes."""

    def _init_weight(self, name: str, arr: Any) -> None:
        _require_axes(self, name, arr, 2)
        rows, columns = map(_tent, arr.shape[-2:])
        unwrapped(arr)[...] = np.outer(rows, columns)


def _tent(size: int) -> np.ndarray:
    factor = (size + 1) // 2
    centre = factor - (1 + factor % 2) / 2
    return 1 - abs(np.arange(size, dtype="float64") - centre) / factor


@register
class LSTMBias(Initializer):
    """Zeros, and `forget_bias` for the forget gate, which is the second of four."""

    def __init__(self, forget_bias: float = 1.0) -> None:
        super().__init__(forget_bias=forget_bias)
        self.forget_bias = forget_bias

    def _init_weight(self, name: str, arr: Any) -> None:
        _require_axes(self, name, arr, 1)
        self._init_zero(name, arr)
        units = arr.shape[0] // 4
        unwrapped(arr)[units : 2 * units] = self.forget_bias
