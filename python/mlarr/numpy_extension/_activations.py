"""Activations."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from mlarr import error
from mlarr._core import arrays, modes, ops
from mlarr._core.arguments import check_choice
from mlarr.numpy import ndarray
from mlarr.numpy._ufunc import unary
from mlarr.numpy_extension._layer_support import along, nameable, widened
from mlarr.random import next_key

__all__ = ["activation", "erf", "leaky_relu", "relu", "sigmoid", "smooth_l1", "softsign"]

relu = unary(ops.relu)
sigmoid = unary(ops.sigmoid)
erf = unary(ops.erf)

# These keep a mean of 0 and a variance of 1 (Klambauer et al., 2017).
_SELU_SCALE, _SELU_SLOPE = 1.0507009873554805, 1.6732632423543772


@unary
def softsign(x: Any) -> ndarray:
    """`x / (1 + |x|)`, element by element."""
    x, dtype = widened(x, "softsign")
    return arrays.converted(x / (1 + abs(x)), dtype)


def _log_sigmoid(x: ndarray) -> ndarray:
    x, dtype = widened(x, "activation")
    return arrays.converted(-ops.softrelu(-x), dtype)


def _mish(x: ndarray) -> ndarray:
    x, dtype = widened(x, "activation")
    return arrays.converted(x * ops.tanh(ops.softrelu(x)), dtype)


ACTIVATIONS: dict[str, Callable[[ndarray], ndarray]] = {
    "relu": ops.relu,
    "sigmoid": ops.sigmoid,
    "tanh": ops.tanh,
    "softrelu": ops.softrelu,
    "softsign": softsign,
    "log_sigmoid": _log_sigmoid,
    "mish": _mish,
}


@nameable
def activation(data: Any, act_type: str = "relu") -> ndarray:
    """One of relu, sigmoid, tanh, softrelu, softsign, log_sigmoid and mish."""
    check_choice(act_type, ACTIVATIONS, "activation", "act_type")
    return ACTIVATIONS[act_type](arrays.as_array(data, "activation"))


def _elu(x: ndarray, slope: float) -> ndarray:
    # Without the minimum, a large x would overflow and turn its gradient into NaN.
    return ops.where(x > 0, x, slope * ops.expm1(ops.minimum(x, 0)))


def _gelu(x: ndarray) -> ndarray:
    return 0.5 * x * (1 + ops.erf(x * math.sqrt(0.5)))


def _gelu_tanh(x: ndarray) -> ndarray:
    # (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for a negative u.
    return x * ops.sigmoid(math.sqrt(8 / math.pi) * x * (1 + 0.044715 * x * x))


_WITHOUT_SLOPE: dict[str, Callable[[ndarray], ndarray]] = {
    "selu": lambda x: _SELU_SCALE * _elu(x, _SELU_SLOPE),
    "gelu": _gelu,
    "gelu_erf": _gelu,
    "gelu_tanh": _gelu_tanh,
}


def _learned_slopes(x: ndarray, gamma: Any) -> ndarray:
    slopes = given = arrays.as_array(gamma, "leaky_relu")
    if slopes.ndim == 1 and x.ndim > 1:
        slopes = along(slopes, 1, x.ndim)
    if arrays.broadcast_shapes([x.shape, slopes.shape], "leaky_relu") != x.shape:
        raise error.ValueError(
            f"leaky_relu: gamma of shape {given.shape} does not fit data of shape {x.shape}"
        )
    return slopes


def _random_slopes(x: ndarray, low: float, high: float) -> Any:
    if not low <= high:
        raise error.ValueError(f"leaky_relu: lower_bound {low} is above upper_bound {high}")
    if not modes.current.training:
        return (low + high) / 2
    return low + (high - low) * ops.random_uniform(
        next_key(x._device), shape=x.shape, dtype=x.dtype
    )


@nameable
def leaky_relu(
    data: Any,
    gamma: Any = None,
    act_type: str = "leaky",
    slope: float = 0.25,
    lower_bound: float = 0.125,
    upper_bound: float = 0.334,
) -> ndarray:
    """A rectifier that lets some of a negative input through.

    "leaky" multiplies it by `slope`, "prelu" by `gamma` (a vector runs along axis 1), and "rrelu"
    by a uniform number between the bounds, or by their mean outside training. "elu" gives
    `slope * expm1(x)`. There are also "selu", "gelu" (or "gelu_erf") and "gelu_tanh".
    """
    op = "leaky_relu"
    check_choice(act_type, ("leaky", "prelu", "rrelu", "elu", *_WITHOUT_SLOPE), op, "act_type")
    if (act_type == "prelu") != (gamma is not None):
        raise error.ValueError(f"{op}: 'prelu' and no other type takes gamma, got {act_type!r}")
    x, dtype = widened(data, op)
    if act_type in _WITHOUT_SLOPE:
        result = _WITHOUT_SLOPE[act_type](x)
    elif act_type == "elu":
        result = _elu(x, slope)
    else:
        slopes: Any = slope if gamma is None else _learned_slopes(x, gamma)
        if act_type == "rrelu":
            slopes = _random_slopes(x, lower_bound, upper_bound)
        result = ops.where(x > 0, x, x * slopes)
    return arrays.converted(result, dtype)


@nameable
def smooth_l1(data: Any, scalar: float = 1.0, out: ndarray | None = None) -> ndarray:
    """`(scalar * x)**2 / 2` where `|x| < 1 / scalar**2`, and beyond it lines of slope 1."""
    x, dtype = widened(data, "smooth_l1")
    curvature = scalar * scalar
    corner = 1 / curvature if curvature else math.inf
    size = abs(x)
    inner = ops.minimum(ops.maximum(x, -corner), corner)
    result = ops.where(size > corner, size - corner / 2, curvature / 2 * inner * inner)
    return arrays.store(arrays.converted(result, dtype), out, "smooth_l1")
