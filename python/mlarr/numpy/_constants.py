"""Numbers and dtypes by name."""

from __future__ import annotations

import builtins
import functools
import math
from typing import Any

import numpy

from mlarr._core import dtypes

__all__ = [
    "NAN",
    "NINF",
    "NZERO",
    "PINF",
    "PZERO",
    "NaN",
    "bfloat16",
    "bool",
    "bool_",
    "boolean_dtypes",
    "dtype",
    "e",
    "float16",
    "float32",
    "float64",
    "floating_dtypes",
    "inf",
    "int8",
    "int16",
    "int32",
    "int64",
    "integer_dtypes",
    "nan",
    "newaxis",
    "numeric_dtypes",
    "pi",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]


class NamedDType:
    """Both a dtype, as `np.float32` is in MXNet 2, and a scalar type, as it is in MXNet 1.

    NumPy's dtypes cannot be subclassed, but NumPy takes any object that has a `dtype` for one.
    """

    __module__ = "mlarr.numpy"

    def __init__(self, name: str) -> None:
        self.name = name

    @functools.cached_property
    def dtype(self) -> dtypes.DType:
        # On demand, since bfloat16 costs an import.
        return dtypes.as_dtype(self.name, "dtype")

    def __getattr__(self, name: str) -> Any:
        if name == "__numpy_dtype__":
            return self.dtype
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.dtype, name)

    def __call__(self, value: Any = 0) -> Any:
        """`value` as a NumPy scalar. An mlarr array is cast, and stays one."""
        is_ours = hasattr(value, "asnumpy")
        return value.astype(self.dtype) if is_ours else self.dtype.type(value)

    def __instancecheck__(self, value: object) -> builtins.bool:
        return isinstance(value, self.dtype.type)

    def __eq__(self, other: object) -> builtins.bool:
        # To NumPy, None means float64.
        return other is not None and self.dtype == other

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __reduce__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return repr(self.dtype)

    def __str__(self) -> str:
        return self.name


e, pi = math.e, math.pi
inf = PINF = math.inf
NINF = -math.inf
nan = NAN = NaN = math.nan
PZERO, NZERO = 0.0, -0.0
newaxis = None

dtype = numpy.dtype
bool = bool_ = NamedDType("bool")
int8, int16, int32, int64 = (NamedDType(f"int{bits}") for bits in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = (NamedDType(f"uint{bits}") for bits in (8, 16, 32, 64))
float16, float32, float64 = (NamedDType(f"float{bits}") for bits in (16, 32, 64))
bfloat16 = NamedDType("bfloat16")

boolean_dtypes = [bool_]
integer_dtypes = [int8, int16, int32, int64, uint8, uint16, uint32, uint64]
floating_dtypes = [float16, float32, float64]
numeric_dtypes = [*integer_dtypes, *floating_dtypes]
