"""An array's memory as bytes, for files and messages, which copy to and from it directly."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy

from mlarr import _runtime
from mlarr._core import arrays
from mlarr._core.arguments import Shape
from mlarr._core.dtypes import DType
from mlarr._deferred import cells

if TYPE_CHECKING:
    from mlarr.numpy import ndarray


def bytes_of(array: ndarray) -> memoryview:
    """The present values of a dense array. Later writes to the array do not show in them."""
    values = cells.on(cells.values_of(arrays.computed(array)), None)
    cells.compute(values)
    return _memory(_runtime.snapshot(values, values.shape)).toreadonly()


def allocate(shape: Shape, dtype: DType) -> tuple[ndarray, memoryview]:
    """A new array and its memory, which the caller fills before anyone uses the array."""
    array = _runtime.empty(shape, dtype)
    return array, _memory(array)


def _memory(array: ndarray) -> memoryview:
    # The buffer protocol would refuse bfloat16, and copy memory that arrays share.
    if not array.nbytes:
        return memoryview(bytearray())
    return numpy.asarray(_Window(array)).data


class _Window:
    """Shows NumPy an array's bytes, and keeps them alive."""

    def __init__(self, array: ndarray) -> None:
        self._array = array
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (array.nbytes,),
            "data": (_runtime.address(array), False),
        }
