"""Softmax and its logarithm, over whole lines or a part of each."""

from __future__ import annotations

import math
from typing import Any

from mlarr import _runtime, error
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import as_axis
from mlarr.numpy import ndarray
from mlarr.numpy_extension._layer_support import nameable, widened, with_shape

__all__ = ["log_softmax", "masked_log_softmax", "masked_softmax", "softmax"]


def _cooled(data: ndarray, temperature: Any, name: str) -> ndarray:
    if temperature is None or (type(temperature) in arrays.NUMBERS and temperature == 1):
        return data
    return widened(data, name)[0] / temperature


def _where_kept(op: _runtime.Op, data: ndarray, kept: ndarray, axis: int, fill: float) -> ndarray:
    # A line that keeps nothing is all NaN inside, which `where` stops in both directions.
    return ops.where(kept, op(ops.where(kept, data, -math.inf), axis=axis), fill)


def _up_to_length(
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
    if not dtypes.is_float(dtype):
        raise error.TypeError(f"{op.name}: dtype must be a float type, got {dtype}")
    data = _cooled(arrays.converted(data, dtypes.promote(data.dtype, dtype)), temperature, op.name)
    if length is None:
        if use_length:
            raise error.ValueError(f"{op.name}: use_length needs a length")
        return arrays.converted(op(data, axis=axis), dtype)

    before, after = data.shape[:axis], data.shape[axis + 1 :]
    length = arrays.as_array(length, op.name)
    # MXNet gives the length of a lone line the shape (1,).
    if data.ndim > 1 or length.shape != (1,):
        length = with_shape(length, (*before, *after), op.name, "length")
    limits = arrays.reshaped(arrays.converted(length, dtypes.INT64), (*before, 1, *after))
    line = (data.shape[axis], *(1,) * len(after))
    kept = ops.iota(shape=line, axis=0, dtype=dtypes.INT64) < limits
    return arrays.converted(_where_kept(op, data, kept, axis, 0), dtype)


@nameable
def softmax(
    data: Any,
    length: Any = None,
    axis: int = -1,
    temperature: float | None = None,
    use_length: bool = False,
    dtype: Any = None,
) -> ndarray:
    """Softmax of `data / temperature`. With `length`, over that many elements, and 0 after them."""
    return _up_to_length(ops.softmax, data, axis, length, temperature, use_length, dtype)


@nameable
def log_softmax(
    data: Any,
    axis: int = -1,
    length: Any = None,
    temperature: float | None = None,
    use_length: bool = False,
    dtype: Any = None,
) -> ndarray:
    """The logarithm of `softmax`, computed without overflow; 0 after `length`."""
    return _up_to_length(ops.log_softmax, data, axis, length, temperature, use_length, dtype)


def _masked(
    op: _runtime.Op, data: Any, mask: Any, axis: int, temperature: float, fill: float
) -> ndarray:
    name = f"masked_{op.name}"
    data, mask = arrays.as_array(data, name), arrays.as_array(mask, name)
    axis, dtype = as_axis(axis, data.ndim, name), dtypes.float_for(data.dtype)
    if arrays.broadcast_shapes([data.shape, mask.shape], name) != data.shape:
        raise error.ValueError(
            f"{name}: a mask of shape {mask.shape} does not broadcast to data of shape {data.shape}"
        )
    data = _cooled(arrays.converted(data, dtype), temperature, name)
    return arrays.converted(_where_kept(op, data, mask, axis, fill), dtype)


def masked_softmax(
    data: Any, mask: Any, axis: int = -1, temperature: float = 1.0, normalize: bool = True
) -> ndarray:
    """Softmax over the elements where `mask` is true, and 0 elsewhere.

    `normalize=False` promises data that is small enough for `exp`; the result is the same.
    """
    return _masked(ops.softmax, data, mask, axis, temperature, 0)


def masked_log_softmax(
    data: Any, mask: Any, axis: int = -1, temperature: float = 1.0, normalize: bool = True
) -> ndarray:
    """The logarithm of `masked_softmax`: minus infinity where `mask` is false."""
    return _masked(ops.log_softmax, data, mask, axis, temperature, -math.inf)
