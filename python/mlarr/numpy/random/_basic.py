"""The uniform and normal distributions, and random orders."""

from __future__ import annotations

import math
from typing import Any

from mlarr import error
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import Shape, as_shape, is_array
from mlarr._core.dtypes import DType, as_dtype
from mlarr.device import Device, check_device
from mlarr.numpy._ndarray import ndarray
from mlarr.random import next_key

__all__ = ["normal", "permutation", "uniform"]


def unit_uniform(shape: Shape, dtype: DType) -> ndarray:
    """Uniform in [0, 1)."""
    return ops.random_uniform(next_key(), shape=shape, dtype=dtype)


def unit_normal(shape: Shape, dtype: DType) -> ndarray:
    """By the Box-Muller transform."""
    wide = dtypes.promote(dtype, dtypes.FLOAT32)
    radius = ops.sqrt(-2 * ops.log(1 - unit_uniform(shape, wide)))
    return arrays.converted(radius * ops.cos(2 * math.pi * unit_uniform(shape, wide)), dtype)


def _prepare(op: str, size: Any, dtype: Any, *parameters: Any) -> tuple[Shape, DType, list[Any]]:
    """The shape and dtype of a draw, and its parameters as operands that broadcast to them."""
    dtype = as_dtype(dtype, op)
    if not dtypes.is_float(dtype):
        raise error.TypeError(f"{op}: dtype must be a float type, got {dtype}")
    operands = [arrays.as_operand(each, op) for each in parameters]
    operands = [arrays.converted(each, dtype) if is_array(each) else each for each in operands]
    shapes = [each.shape for each in operands if is_array(each)]
    shape = arrays.broadcast_shapes(shapes, op) if size is None else as_shape(size, op)
    if arrays.broadcast_shapes([*shapes, shape], op) != shape:
        raise error.ValueError(f"{op}: parameters of shapes {shapes} do not fit size {shape}")
    return shape, dtype, operands


def uniform(
    low: Any = 0.0,
    high: Any = 1.0,
    size: Any = None,
    dtype: Any = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Uniform between `low` and `high`."""
    check_device("uniform", device, ctx)
    shape, dtype, (low, high) = _prepare("uniform", size, dtype, low, high)
    return arrays.store(unit_uniform(shape, dtype) * (high - low) + low, out, "uniform")


def normal(
    loc: Any = 0.0,
    scale: Any = 1.0,
    size: Any = None,
    dtype: Any = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Normal, with mean `loc` and standard deviation `scale`."""
    check_device("normal", device, ctx)
    shape, dtype, (loc, scale) = _prepare("normal", size, dtype, loc, scale)
    if is_array(scale):
        is_valid = ~(scale < 0).any()
        arrays.require(is_valid, error.ValueError, "normal: scale must not be negative")
    elif scale < 0:
        raise error.ValueError(f"normal: scale must not be negative, got {scale}")
    return arrays.store(unit_normal(shape, dtype) * scale + loc, out, "normal")


def permutation(x: Any) -> ndarray:
    """The rows of `x`, or the integers below it, in a random order."""
    rows = arrays.as_array(x, "permutation") if hasattr(x, "__len__") else None
    shape = rows.shape[:1] if rows is not None and rows.ndim else as_shape(x, "permutation")
    ranks = ops.random_bits(next_key(), shape=shape, dtype=dtypes.UINT64)
    order = ops.argsort(ranks, axis=0, descending=False)
    return rows[order] if rows is not None and rows.ndim else order
