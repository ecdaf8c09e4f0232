"""Dense layers and lookups."""

from __future__ import annotations

import math
from typing import Any

from mlarr import error
from mlarr._core import arrays, ops
from mlarr._core.arguments import as_axis, check_choice
from mlarr._graph.size import is_one
from mlarr.numpy import ndarray

__all__ = ["fully_connected", "pick", "stop_gradient"]


def fully_connected(
    x: Any,
    weight: Any,
    bias: Any = None,
    num_hidden: int | None = None,
    no_bias: bool | None = None,
    flatten: bool = True,
) -> ndarray:
    """`x @ weight.T + bias`, over all but the first axis of `x`, or else over its last."""
    x, weight = arrays.as_array(x, "fully_connected"), arrays.as_array(weight, "fully_connected")
    if num_hidden is not None and weight.shape[:1] != (num_hidden,):
        raise error.ValueError(
            f"fully_connected: num_hidden is {num_hidden}, but the weight has shape {weight.shape}"
        )
    if no_bias is not None and bool(no_bias) != (bias is None):
        given = "no" if bias is None else "a"
        raise error.ValueError(f"fully_connected: no_bias is {no_bias}, but {given} bias is given")
    if flatten and x.ndim not in (0, 2):
        x = arrays.reshaped(x, (x.shape[0], math.prod(x.shape[1:])))
    return ops.fully_connected(x, weight) if bias is None else ops.fully_connected(x, weight, bias)


def pick(
    data: Any, index: Any, axis: int = -1, mode: str = "clip", keepdims: bool = False
) -> ndarray:
    """One element of each line along `axis`. An index out of range is clipped or wrapped."""
    check_choice(mode, ("clip", "wrap"), "pick", "mode")
    data, index = arrays.as_array(data, "pick"), arrays.as_array(index, "pick")
    axis = as_axis(axis, data.ndim, "pick")
    if index.ndim == data.ndim and is_one(index.shape[axis]):
        index = arrays.reshaped(index, index.shape[:axis] + index.shape[axis + 1 :])
    picked = ops.pick(data, index, axis=axis, mode=mode)
    if not keepdims:
        return picked
    return arrays.reshaped(picked, (*picked.shape[:axis], 1, *picked.shape[axis:]))


def stop_gradient(data: Any) -> ndarray:
    """`data`, as a constant to differentiation."""
    return ops.stop_gradient(data)
