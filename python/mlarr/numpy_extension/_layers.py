"""Dense layers, lookups and dropout."""

from __future__ import annotations

import math
from typing import Any

from mlarr import error
from mlarr._core import arrays, dtypes, modes, ops
from mlarr._core.arguments import Axes, as_axes, check_choice
from mlarr._sparse import products
from mlarr.numpy import ndarray
from mlarr.numpy_extension._layer_support import (
    check_stated,
    nameable,
    non_negative,
    optional_bias,
    widened,
    with_axes,
)
from mlarr.random import next_key

__all__ = ["dropout", "embedding", "fully_connected"]


@nameable
def fully_connected(
    x: Any,
    weight: Any,
    bias: Any = None,
    num_hidden: int | None = None,
    no_bias: bool | None = None,
    flatten: bool = True,
) -> ndarray:
    """`x @ weight.T + bias`, over all but the first axis of `x`, or else over its last."""
    op = "fully_connected"
    x, weight = arrays.as_array(x, op), with_axes(weight, ("units", "inputs"), op, "the weight")
    check_stated(num_hidden, weight.shape[0], weight, op, "num_hidden")
    if flatten and x.ndim not in (0, 2):
        x = arrays.reshaped(x, (x.shape[0], math.prod(x.shape[1:])))
    return ops.fully_connected(x, weight, *optional_bias(bias, no_bias, op))


@nameable
def embedding(
    data: Any,
    weight: Any,
    input_dim: int | None = None,
    output_dim: int | None = None,
    dtype: Any = None,
    sparse_grad: bool = False,
) -> ndarray:
    """The row of `weight` for each index in `data`. An index out of range is clipped.

    With `sparse_grad` the weight's gradient is row_sparse, and costs only the rows that are read.
    """
    op = "embedding"
    weight = with_axes(weight, ("input_dim", "output_dim"), op, "the weight")
    check_stated(input_dim, weight.shape[0], weight, op, "input_dim")
    check_stated(output_dim, weight.shape[1], weight, op, "output_dim")
    indices = arrays.as_array(data, op)
    if sparse_grad:
        rows = products.lookup(weight, indices)
    else:
        rows = ops.gather(weight, indices, axis=0, mode="clip")
    return arrays.converted(rows, dtypes.as_dtype(dtype, op, weight.dtype))


@nameable
def dropout(
    data: Any, p: float = 0.5, mode: str = "training", axes: Axes = None, cudnn_off: bool = False
) -> ndarray:
    """Zero each element with probability `p`, and divide the others by `1 - p`.

    It acts in training, or with mode "always". Elements along `axes` share one draw.
    """
    check_choice(mode, ("training", "always"), "dropout", "mode")
    p = non_negative(p, "dropout", "p")
    if p > 1:
        raise error.ValueError(f"dropout: p must be between 0 and 1, got {p}")
    data = arrays.as_array(data, "dropout")
    shared = () if axes is None else as_axes(axes, data.ndim, "dropout")
    if p == 0 or not (mode == "always" or modes.current.training):
        return arrays.reshaped(data, data.shape)
    shape = tuple(1 if axis in shared else size for axis, size in enumerate(data.shape))
    kept = ops.random_uniform(next_key(data._device), shape=shape, dtype=dtypes.FLOAT32) >= p
    wide, dtype = widened(data, "dropout")
    return arrays.converted(ops.where(kept, wide * (1 / (1 - p) if p < 1 else 0), 0), dtype)
