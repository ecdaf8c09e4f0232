"""Devices, and arrays that stay on a GPU between calls. A device is its MlarrDevice here."""

import ctypes
import re
from typing import Any

import numpy as np

from . import _dlpack, _native
from ._arrays import Array, Owner, is_dense, make_dense, view_capsule
from ._errors import error

HOST = 0
_DEVICE = re.compile(r"cpu(?:\(0\))?|gpu(?::(\d{1,9})|\((\d{1,9})\))?", re.ASCII)


def read_device(device: object, op: str) -> int:
    match = _DEVICE.fullmatch(str(device))
    if match is None:
        raise error(
            ValueError, f"{op}: device must be 'cpu', 'gpu' or 'gpu:NUMBER', got {device!r}"
        )
    return HOST if match[0].startswith("cpu") else 1 + int(match[1] or match[2] or 0)


def device_name(device: int) -> str:
    return "cpu" if device == HOST else f"gpu:{device - 1}"


def _read_gpu(device: object, op: str) -> int:
    if (number := read_device(device, op)) == HOST:
        raise error(ValueError, f"{op}: device must be a GPU, got {device!r}")
    return number


class GpuArray:
    """A row-major array in a GPU's memory. Models and DLPack's consumers take it without a copy."""

    __slots__ = ("_device", "_is_foreign", "_memory")

    def __init__(self, memory: Array, device: int, is_foreign: bool = False) -> None:
        # NumPy describes the memory and keeps it alive, but must never read it.
        self._memory = memory
        self._device = device
        self._is_foreign = is_foreign

    @property
    def shape(self) -> tuple[int, ...]:
        return self._memory.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._memory.dtype

    @property
    def device(self) -> str:
        return device_name(self._device)

    def numpy(self) -> Array:
        """A copy on the host, once the GPU has computed the values."""
        return _copy(self._memory, self._device, HOST)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise error(ValueError, f"NumPy cannot have an array on {self.device} without a copy")
        return np.asarray(self.numpy(), dtype)

    def __repr__(self) -> str:
        return f"<mlarr_runtime.GpuArray {self.dtype}{list(self.shape)} on {self.device}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return to_gpu, (self.numpy(), self.device)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _dlpack.CUDA, self._device - 1

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """An unversioned capsule, which every consumer must accept."""
        if dl_device not in (None, self.__dlpack_device__()):
            raise error(BufferError, f"this array is on {self.device}; numpy() copies it")
        memory = _copy(self._memory, self._device, self._device) if copy else self._memory
        # The legacy default stream, which is None or 1, waits by itself; -1 asks for no wait.
        if stream not in (None, 1, -1):
            _native.check(_native.gpu_synchronize(self._device))
        is_bfloat16 = self.dtype.name == "bfloat16"
        capsule = (memory.view("uint16") if is_bfloat16 else memory).__dlpack__()
        tensor = _dlpack.tensor_in(capsule)
        tensor.device_type, tensor.device_id = self.__dlpack_device__()
        if is_bfloat16:
            tensor.code = _dlpack.BFLOAT
        return capsule


def view_on_gpu(value: Any, label: str, dtype: np.dtype[Any]) -> GpuArray | None:
    """`value` without a copy, checked to be `dtype`; None unless it is on a GPU."""
    if not isinstance(value, GpuArray):
        kind, number = getattr(value, "__dlpack_device__", lambda: (_dlpack.CPU, 0))()
        if kind not in (_dlpack.CUDA, _dlpack.CUDA_MANAGED):
            return None
        value = _import(value, label, number + 1)
    if value.dtype != dtype:
        raise error(TypeError, f"{label} must be {dtype}, got {value.dtype}")
    return value


def _import(value: Any, label: str, device: int) -> GpuArray:
    stream = ctypes.c_void_p()
    _native.check(_native.gpu_stream(device, stream))
    try:
        capsule = value.__dlpack__(stream=stream.value)
        _dlpack.tensor_in(capsule).device_type = _dlpack.CPU
        array = GpuArray(view_capsule(capsule), device, is_foreign=True)
    except (BufferError, RuntimeError, TypeError, ValueError) as cause:
        raise error(TypeError, f"{label} cannot be read through DLPack: {cause}") from cause
    if not is_dense(array._memory):
        raise error(ValueError, f"{label} is on a GPU, and so must be contiguous")
    return array


def _copy(memory: Array, source: int, target: int) -> Array:
    shape = (ctypes.c_int64 * memory.ndim)(*memory.shape)
    code = _native.dtype_code(memory.dtype.name)
    tensor = _native.Tensor(memory.ctypes.data, shape, memory.ndim, code, None, source)
    copy = _native.Tensor()
    _native.check(_native.tensor_copy(tensor, target, copy))
    return Owner(copy).view(copy.data, memory.shape, memory.dtype)


def to_gpu(array: Any, device: str = "gpu") -> GpuArray:
    """A copy of a NumPy array or a `GpuArray`, for calls that should move nothing to the GPU."""
    target = _read_gpu(device, "to_gpu")
    if isinstance(array, GpuArray):
        return GpuArray(_copy(array._memory, array._device, target), target)
    host = np.asarray(array)
    dtype = host.dtype.newbyteorder("=")
    dense = make_dense(host, "to_gpu: the array", dtype)
    return GpuArray(_copy(dense, HOST, target), target)


def num_gpus() -> int:
    """How many GPUs the NVIDIA driver offers; 0 if there is no driver."""
    count = ctypes.c_int32()
    _native.check(_native.gpu_count(count))
    return count.value


def synchronize(device: str = "gpu") -> None:
    """Wait for the calls that were queued on a GPU, and raise if one of them failed."""
    _native.check(_native.gpu_synchronize(_read_gpu(device, "synchronize")))
