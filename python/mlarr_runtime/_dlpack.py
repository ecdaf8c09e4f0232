"""The labels of a DLPack capsule. Changing them lets NumPy carry what it does not know."""

import ctypes
from typing import Any

# From dlpack.h.
CPU, CUDA, CUDA_MANAGED = 1, 2, 13
UINT, BFLOAT = 1, 4


class TensorHead(ctypes.Structure):
    """How the struct of an unversioned capsule starts."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
    )


_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def tensor_in(capsule: object) -> TensorHead:
    return TensorHead.from_address(_capsule_pointer(capsule, b"dltensor"))


class Offer:
    """A capsule in the form that NumPy takes."""

    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return CPU, 0

    def __dlpack__(self, **_options: Any) -> Any:
        return self._capsule
