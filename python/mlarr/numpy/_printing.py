"""Arrays as text, in NumPy's style and with its print options."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy

from mlarr import error
from mlarr._core import dtypes

if TYPE_CHECKING:
    from mlarr.numpy import ndarray


__all__ = ["get_printoptions", "printoptions", "set_printoptions"]


def set_printoptions(
    precision: int | None = None, threshold: int | None = None, **options: Any
) -> None:
    """Set NumPy's print options, which mlarr's arrays follow too."""
    numpy.set_printoptions(precision, threshold, **options)


get_printoptions = numpy.get_printoptions
printoptions = numpy.printoptions


def _traced(array: ndarray) -> str:
    return f"<traced {array.dtype} array of shape {array.shape}>"


def array_repr(array: ndarray) -> str:
    if array._lazy is not None:
        return _traced(array)
    details = [f"shape={array.shape}"] if array.size == 0 and array.ndim > 1 else []
    is_implied = array.dtype == dtypes.default_float() or (
        array.dtype == dtypes.BOOL and array.size
    )
    details += [] if is_implied else [f"dtype={array.dtype}"]
    values = numpy.array2string(array.__array__(), separator=", ", prefix="array(", suffix=")")
    return f"array({', '.join([values, *details])})"


def array_str(array: ndarray) -> str:
    return _traced(array) if array._lazy is not None else str(array.__array__())


def array_format(array: ndarray, spec: str) -> str:
    if not spec:
        return str(array)
    if array.ndim:
        raise error.TypeError(f"format: {spec!r} needs a 0-d array, got shape {array.shape}")
    return format(array.item(), spec)
