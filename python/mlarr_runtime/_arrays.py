"""Views of callers' arrays and of the runtime's outputs as NumPy arrays."""

import functools
from typing import Any

import numpy as np

from . import _dlpack, _native
from ._errors import error

Array = np.ndarray[Any, np.dtype[Any]]


@functools.cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    if name != "bfloat16":
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError:
        raise error(TypeError, "NumPy has no bfloat16; install ml_dtypes to use it") from None
    return np.dtype(ml_dtypes.bfloat16)


def _import_dlpack(value: Any) -> Array:
    try:
        return np.from_dlpack(value)
    except (BufferError, RuntimeError):
        # Without options a producer gives the unversioned struct, which consumers must accept.
        return view_capsule(value.__dlpack__())


def view_capsule(capsule: object) -> Array:
    """Take over an unversioned capsule, even of bfloat16, which NumPy cannot import."""
    tensor = _dlpack.tensor_in(capsule)
    is_bfloat16 = tensor.code == _dlpack.BFLOAT
    if is_bfloat16:
        tensor.code = _dlpack.UINT
    array = np.from_dlpack(_dlpack.Offer(capsule))
    return array.view(numpy_dtype("bfloat16")) if is_bfloat16 else array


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
            # NumPy would take a null address, which an empty array on a GPU has, for none at all.
            "data": (address or 256, False),
            "shape": shape,
            "typestr": f"<u{item_size}",
        }
