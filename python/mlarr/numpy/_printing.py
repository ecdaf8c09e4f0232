"""Arrays as text, in NumPy's style and with its print options."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy

from mlarr import error
from mlarr._core import dtypes

if TYPE_CHECKING:
    from mlarr.numpy import ndarray


def _traced(array: ndarray) -> str:
    return f"<traced {array.dtype} array of shape {array.shape}>"


def array_repr(array: ndarray) -> str:
    if array._lazy is not None:
        return _traced(array)
    text = "array(" + numpy.array2string(array.asnumpy(), separator=", ", prefix="array(")
    if array.size == 0 and array.ndim > 1:
        text += f", shape={array.shape}"
    is_implied = array.dtype in (dtypes.default_float(), dtypes.BOOL) and array.size > 0
    return text + (")" if is_implied else f", dtype={array.dtype})")


def array_str(array: ndarray) -> str:
    return _traced(array) if array._lazy is not None else str(array.asnumpy())


def array_format(array: ndarray, spec: str) -> str:
    if not spec:
        return str(array)
    if array.ndim:
        raise error.TypeError(f"format: {spec!r} needs a 0-d array, got shape {array.shape}")
    return format(array.item(), spec)
