"""Activations and softmax."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from mlarr import _runtime, error
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import as_axis, check_choice
from mlarr.numpy import ndarray
from mlarr.numpy._ufunc import unary

__all__ = ["activation", "erf", "log_softmax", "relu", "sigmoid", "softmax"]

relu = unary(ops.relu)
sigmoid = unary(ops.sigmoid)
erf = unary(ops.erf)

ACTIVATIONS: dict[str, Callable[[ndarray], ndarray]] = {
    "relu": ops.relu,
    "sigmoid": ops.sigmoid,
    "tanh": ops.tanh,
    "softrelu": ops.softrelu,
    "softsign": lambda x: x / (1 + abs(x)),
    "log_sigmoid": lambda x: -ops.softrelu(-x),
    "mish": lambda x: x * ops.tanh(ops.softrelu(x)),
}


def activation(data: Any, act_type: str = "relu") -> ndarray:
    """One of relu, sigmoid, tanh, softrelu, softsign, log_sigmoid and mish."""
    check_choice(act_type, ACTIVATIONS, "activation", "act_type")
    return ACTIVATIONS[act_type](arrays.as_array(data, "activation"))


def _normalize(
    op: _runtime.Op,
    data: Any,
    axis: int,
    length: Any,
    temperature: float | None,
    use_length: bool,
    dtype: Any,
) -> ndarray:
    data = arrays.as_array(data, op.name)
    axis = as_axis(axis, data.ndim, op.name)
    dtype = dtypes.as_dtype(dtype, op.name, dtypes.float_for(data.dtype))
    data = arrays.converted(data, dtypes.promote(data.dtype, dtype))
    if temperature is not None:
        data = data / temperature
    if length is None:
        if use_length:
            raise error.ValueError(f"{op.name}: use_length needs a length")
        return arrays.converted(op(data, axis=axis), dtype)

    limits = arrays.reshaped(
        arrays.as_array(length, op.name), (*data.shape[:axis], 1, *data.shape[axis + 1 :])
    )
    inside = ops.iota(shape=data.shape, axis=axis, dtype=dtypes.INT64) < limits
    # A line of length 0 is all zeros and not all -inf, which would give NaN.
    outside = arrays.converted(ops.where(limits > 0, -math.inf, 0.0), data.dtype)
    result = op(ops.where(inside, data, outside), axis=axis)
    return arrays.converted(ops.where(inside, result, 0), dtype)


def softmax(
    data: Any,
    length: Any = None,
    axis: int = -1,
    temperature: float | None = None,
    use_length: bool = False,
    dtype: Any = None,
) -> ndarray:
    """Softmax along `axis`. With `length`, over that many elements, and 0 after them."""
    return _normalize(ops.softmax, data, axis, length, temperature, use_length, dtype)


def log_softmax(
    data: Any,
    axis: int = -1,
    length: Any = None,
    temperature: float | None = None,
    use_length: bool = False,
    dtype: Any = None,
) -> ndarray:
    """The logarithm of `softmax`, computed without overflow; 0 after `length`."""
    return _normalize(ops.log_softmax, data, axis, length, temperature, use_length, dtype)
