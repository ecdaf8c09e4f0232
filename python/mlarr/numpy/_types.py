"""Questions about dtypes and shapes. None reads an array's values, but `min_scalar_type`."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy

from mlarr import error
from mlarr._core import arrays, dtypes
from mlarr._core.arguments import Shape, as_axes, check_choice, is_array
from mlarr._core.dtypes import DType

__all__ = [
    "can_cast",
    "finfo",
    "iinfo",
    "min_scalar_type",
    "ndim",
    "promote_types",
    "result_type",
    "shape",
    "size",
]

_BFLOAT16_MAX = (2 - 2.0**-7) * 2.0**127


class FloatLimits(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType

    @property
    def tiny(self) -> float:
        return self.smallest_normal


class IntegerLimits(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


def _dtype_of(value: Any, op: str) -> DType:
    """The dtype that `value` has or names."""
    if value is None:
        raise error.TypeError(f"{op}: expected an array or a dtype, got None")
    has_one = is_array(value) or isinstance(value, numpy.ndarray | numpy.generic)
    return dtypes.as_dtype(value.dtype if has_one else value, op)


def finfo(dtype: Any) -> FloatLimits:
    """The limits of a float dtype, or of an array's, as Python numbers."""
    dtype = _dtype_of(dtype, "finfo")
    if not dtypes.is_float(dtype):
        raise error.ValueError(f"finfo: expected a float dtype, got {dtype}")
    if dtype.name == "bfloat16":
        # A float32 without its last 16 bits. NumPy's `finfo` does not know it.
        return FloatLimits(16, 2.0**-7, _BFLOAT16_MAX, -_BFLOAT16_MAX, 2.0**-126, dtype)
    limits = numpy.finfo(dtype)
    eps, largest, tiny = float(limits.eps), float(limits.max), float(limits.tiny)
    return FloatLimits(limits.bits, eps, largest, -largest, tiny, dtype)


def iinfo(dtype: Any) -> IntegerLimits:
    """The limits of an integer dtype, or of an array's."""
    dtype = _dtype_of(dtype, "iinfo")
    if not dtypes.is_integer(dtype):
        raise error.ValueError(f"iinfo: expected an integer dtype, got {dtype}")
    limits = numpy.iinfo(dtype)
    return IntegerLimits(limits.bits, limits.max, limits.min, dtype)


def can_cast(from_: Any, to: Any, casting: Any = "safe") -> bool:
    """Whether NumPy's rule `casting` allows a cast from a dtype, or an array's, to another."""
    check_choice(casting, ("no", "equiv", "safe", "same_kind", "unsafe"), "can_cast", "casting")
    return bool(numpy.can_cast(_dtype_of(from_, "can_cast"), _dtype_of(to, "can_cast"), casting))


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The dtype in which mlarr's ops combine these arrays, dtypes and Python numbers."""
    if not arrays_and_dtypes:
        raise error.ValueError("result_type: needs at least one array or dtype")
    operands: list[Any] = [
        each if type(each) in arrays.NUMBERS else _dtype_of(each, "result_type")
        for each in arrays_and_dtypes
    ]
    result = dtypes.promote(*operands)
    # As in MXNet and the array API, which leave uint64 with a signed integer undefined.
    if dtypes.is_float(result) and not any(dtypes.is_float(dtypes.promote(x)) for x in operands):
        listed = ", ".join(map(str, operands))
        raise error.TypeError(f"result_type: no integer dtype holds all of {listed}")
    return result


def promote_types(type1: Any, type2: Any) -> DType:
    """The dtype in which mlarr's ops combine arrays of two dtypes."""
    return dtypes.promote(_dtype_of(type1, "promote_types"), _dtype_of(type2, "promote_types"))


def min_scalar_type(a: Any) -> DType:
    """The smallest dtype whose range holds a number. An array with axes gives its own dtype."""
    if is_array(a) and a.ndim:
        return a.dtype
    host = a.item() if is_array(a) else arrays.read_host(a, None, "min_scalar_type")
    return dtypes.as_dtype(numpy.min_scalar_type(host), "min_scalar_type")


def _shape_of(a: Any, op: str) -> Shape:
    return tuple(a.shape) if hasattr(a, "shape") else arrays.as_array(a, op).shape


def shape(a: Any) -> Shape:
    """The size of each axis."""
    return _shape_of(a, "shape")


def ndim(a: Any) -> int:
    """The number of axes."""
    return len(_shape_of(a, "ndim"))


def size(a: Any, axis: Any = None) -> int:
    """The number of elements, in all or along `axis`."""
    sizes = _shape_of(a, "size")
    return math.prod(sizes[each] for each in as_axes(axis, len(sizes), "size"))
