"""Numbers and dtypes by name."""

import math

import numpy

__all__ = [
    "bool",
    "bool_",
    "dtype",
    "e",
    "float16",
    "float32",
    "float64",
    "inf",
    "int8",
    "int16",
    "int32",
    "int64",
    "nan",
    "newaxis",
    "pi",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]

e, inf, nan, pi = math.e, math.inf, math.nan, math.pi
newaxis = None

dtype = numpy.dtype
bool = bool_ = dtype("bool")
int8, int16, int32, int64 = (dtype(f"int{bits}") for bits in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = (dtype(f"uint{bits}") for bits in (8, 16, 32, 64))
float16, float32, float64 = (dtype(f"float{bits}") for bits in (16, 32, 64))
