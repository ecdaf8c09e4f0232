"""Views of callers' arrays and of the runtime's outputs as NumPy arrays."""

import ctypes
import functools
from typing import Any

import numpy as np

from . import _native
from ._errors import error

Array = np.ndarray[Any, np.dtype[Any]]

# From dlpack.h: where a DLManagedTensor keeps its type's code, and two such codes.
_DLPACK_CODE_OFFSET = 20
_DLPACK_UINT = 1
_DLPACK_BFLOAT = 4

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@functools.cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    if name != "bfloat16":
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError:
        raise error(TypeError, "NumPy has no bfloat16; install ml_dtypes to use it") from None
    return np.dtype(ml_dtypes.bfloat16)


class _BFloat16AsBits:
    """Relabels a DLPack export of bfloat16 as uint16, which NumPy can import."""

    def __init__(self, source: Any) -> None:
        self._source = source
        self.relabelled = False

    def __dlpack_device__(self) -> Any:
        return self._source.__dlpack_device__()

    def __dlpack__(self, **_options: Any) -> Any:
        # Without options a producer gives the unversioned struct, which consumers must accept.
        capsule = self._source.__dlpack__()
        address = _capsule_pointer(capsule, b"dltensor") + _DLPACK_CODE_OFFSET
        code = ctypes.c_uint8.from_address(address)
        self.relabelled = code.value == _DLPACK_BFLOAT
        if self.relabelled:
            code.value = _DLPACK_UINT
        return capsule


def _import_dlpack(value: Any) -> Array:
    try:
        return np.from_dlpack(value)
    except (BufferError, RuntimeError):
        wrapper = _BFloat16AsBits(value)
        array = np.from_dlpack(wrapper)
        return array.view(numpy_dtype("bfloat16")) if wrapper.relabelled else array


def view_input(value: object, label: str, dtype: np.dtype[Any]) -> Array:
    """View `value` without a copy, and check that it is `dtype` in either byte order."""
    if isinstance(value, (np.ndarray, np.generic)):
        array = np.asarray(value)
    elif hasattr(value, "__dlpack__"):
        try:
            array = _import_dlpack(value)
        except (BufferError, RuntimeError, TypeError, ValueError) as cause:
            raise error(TypeError, f"{label} cannot be read through DLPack: {cause}") from cause
    else:
        kind = type(value).__name__
        raise error(TypeError, f"{label} must be a NumPy or DLPack array of {dtype}, got {kind}")
    if array.dtype != dtype and array.dtype.name != dtype.name:
        raise error(TypeError, f"{label} must be {dtype}, got {array.dtype}")
    return array


def is_dense(array: Array) -> bool:
    """Whether compiled code can read `array` where it is."""
    flags = array.flags
    return flags.c_contiguous and flags.aligned and array.dtype.isnative


def make_dense(array: Array, label: str, dtype: np.dtype[Any]) -> Array:
    if is_dense(array):
        return array
    try:
        return array.astype(dtype, order="C")
    except MemoryError as cause:
        raise error(MemoryError, f"{label} needs a contiguous copy: {cause}") from None


class Owner:
    """Takes over an output, and frees it when the last array that views it is gone."""

    __slots__ = ("tensor",)

    # Module globals may be gone when the interpreter's exit frees the last array.
    _release = _native.tensor_release

    def __init__(self, tensor: _native.Tensor) -> None:
        self.tensor = _native.Tensor.from_buffer_copy(tensor)
        tensor.owner = None

    def __del__(self) -> None:
        self._release(self.tensor)

    def view(self, address: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        # The array interface cannot spell bfloat16, so every dtype arrives as its bits.
        return np.asarray(_Bits(self, address, shape, dtype.itemsize)).view(dtype)


class _Bits:
    __slots__ = ("__array_interface__", "_owner")

    def __init__(self, owner: Owner, address: int, shape: tuple[int, ...], item_size: int) -> None:
        self._owner = owner
        self.__array_interface__ = {
            "version": 3,
            "data": (address, False),
            "shape": shape,
            "typestr": f"<u{item_size}",
        }
