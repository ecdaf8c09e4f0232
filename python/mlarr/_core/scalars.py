"""Python numbers as arguments for kernels."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy

from mlarr import _runtime

if TYPE_CHECKING:
    from mlarr._core.dtypes import DType
    from mlarr.numpy import ndarray


def number_as(number: float, dtype: DType) -> float:
    """The value that `number` has in `dtype`, in which a tiny float is zero."""
    return float(numpy.frombuffer(_runtime.scalar_bytes(number, dtype), dtype)[0])


def scalar_array(number: float, dtype: DType) -> ndarray:
    """A 0-d array that holds its value, even inside a trace. No kernel runs."""
    return _runtime.from_bytes(_runtime.scalar_bytes(number, dtype), (), dtype)
