"""Element types. They are NumPy's dtype objects; bfloat16 is that of ml_dtypes."""

from typing import Any

import numpy

from mlarr import _runtime, error

type DType = numpy.dtype[Any]

BOOL = numpy.dtype("bool")
INT64 = numpy.dtype("int64")
UINT64 = numpy.dtype("uint64")
FLOAT32 = numpy.dtype("float32")
FLOAT64 = numpy.dtype("float64")

NAMES = _runtime.DTYPE_NAMES

default_float = _runtime.default_float


def bfloat16() -> DType:
    # Few programs need it, and the import is slow.
    import ml_dtypes

    return numpy.dtype(ml_dtypes.bfloat16)


class _DTypes(dict[int, DType]):
    def __missing__(self, code: int) -> DType:
        name = _runtime.DTYPE_NAMES[code]
        return self.setdefault(code, bfloat16() if name == "bfloat16" else numpy.dtype(name))


class _Codes(dict[DType, int]):
    def __missing__(self, dtype: DType) -> int:
        return self.setdefault(dtype, _runtime.DTYPE_NAMES.index(dtype.name))


_dtypes, _codes = _DTypes(), _Codes()
_runtime.configure(dtypes=_dtypes, dtype_codes=_codes)


def as_dtype(dtype: Any, op: str, default: DType | None = None) -> DType:
    """The dtype that `dtype` names. None means `default`, or else the default float."""
    if dtype is None:
        return default_float() if default is None else default
    if isinstance(dtype, str) and dtype == "bfloat16":
        return bfloat16()
    try:
        return _dtypes[_codes[numpy.dtype(dtype)]]
    except (TypeError, ValueError, SyntaxError):
        names = ", ".join(_runtime.DTYPE_NAMES)
        raise error.TypeError(f"{op}: dtype must be one of {names}, got {dtype!r}") from None


def is_float(dtype: DType) -> bool:
    return dtype.kind not in "biu"


def is_integer(dtype: DType) -> bool:
    return dtype.kind in "iu"


def float_for(dtype: DType) -> DType:
    """The dtype of a result that need not be whole."""
    return dtype if is_float(dtype) else default_float()


def promote(*operands: DType | float) -> DType:
    """The dtype in which arrays of these dtypes, and these Python numbers, meet."""
    return _runtime.operand_dtypes(_runtime.OPS["concatenate"], operands)[0]
