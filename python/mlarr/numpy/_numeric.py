"""Conversions that numerical functions share. `op` is the name that errors give."""

from __future__ import annotations

from typing import Any

from mlarr import _runtime, error
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import is_array
from mlarr._core.dtypes import DType
from mlarr._graph.size import Size
from mlarr.numpy._ndarray import ndarray


def as_float(x: Any, op: str) -> ndarray:
    """`x` as an array of floats. Integers and bools become the default float."""
    x = arrays.as_array(x, op)
    return arrays.converted(x, dtypes.float_for(x.dtype))


def as_double(x: Any, op: str) -> ndarray:
    """`x` in float64. Python's floats keep all their digits."""
    if isinstance(x, Size) or is_array(x):
        return arrays.converted(arrays.as_array(x, op), dtypes.FLOAT64)
    if isinstance(x, list | tuple) and arrays.holds_arrays(x):
        rows = [as_double(item, op) for item in x]
        return arrays.as_array(rows, op)
    return arrays.from_host(arrays.read_host(x, dtypes.FLOAT64, op), op)


def widened(x: ndarray) -> ndarray:
    """`x` in float32 or float64, so that a formula of several steps rounds to 16 bits once."""
    return arrays.converted(x, dtypes.promote(x.dtype, dtypes.FLOAT32))


def _promotion_kind(operand: Any) -> Any:
    if isinstance(operand, Size):
        return 0
    if not is_array(operand):
        return operand
    is_number = operand._lazy is not None and operand._lazy.read().weak
    return operand.dtype.type(0).item() if is_number else operand.dtype


def common_dtype(*operands: Any, op: str, like: _runtime.Op = ops.divide) -> DType:
    """The dtype in which the op `like` would compute on these arrays and numbers."""
    kinds = [_promotion_kind(arrays.as_operand(operand, op)) for operand in operands]
    return _runtime.operand_dtypes(like, kinds)[0]


def in_dtype(x: Any, dtype: DType, op: str) -> ndarray:
    """`x` as an array of `dtype`. A Python number is rounded only once."""
    x = arrays.as_operand(x, op)
    return arrays.converted(x, dtype) if is_array(x) else arrays.filled((), x, dtype)


def vector(x: ndarray, op: str, name: str) -> ndarray:
    if x.ndim != 1:
        raise error.ValueError(f"{op}: {name} must have one axis, got shape {x.shape}")
    return x


def flat(x: ndarray) -> ndarray:
    return arrays.reshaped(x, (x.size,))


def column(x: ndarray) -> ndarray:
    return arrays.reshaped(x, (x.size, 1))


def window(x: ndarray, axis: int, start: Any, length: Any) -> ndarray:
    """`length` positions of `axis`, from `start` on."""
    offsets = [start if each == axis else 0 for each in range(x.ndim)]
    sizes = [length if each == axis else size for each, size in enumerate(x.shape)]
    return ops.slice(x, offsets=offsets, sizes=sizes, strides=(1,) * x.ndim)
