"""DLPack's devices and streams, as the array API standard specifies them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from mlarr import _runtime, error
from mlarr._core import arrays, dtypes, gpus, ops
from mlarr.device import gpu as gpu_numbered
from mlarr.device import resolved

if TYPE_CHECKING:
    from mlarr.numpy import ndarray

_HOST = (1, 0)
_CUDA, _CUDA_MANAGED = 2, 13
# 1 and 2 name the two default streams, in DLPack as in the driver.
_NO_STREAM, _LEGACY_STREAM = -1, 1


def device_of(array: ndarray) -> tuple[int, int]:
    gpu = gpus.place_of(array._device)
    return _HOST if gpu is None else (_CUDA, gpu.device_id)


def export(
    array: ndarray,
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """A capsule on the array's memory. On a GPU, `stream` waits until the values are there."""
    gpu = gpus.place_of(array._device)
    if gpu is not None and dl_device == _HOST:
        if copy is False:
            raise error.ValueError(f"__dlpack__: from {gpu} to the host needs a copy")
        gpu = None
    if gpu is None and stream is not None:
        raise error.ValueError(f"__dlpack__: the host has no streams, got {stream!r}")
    stream = _LEGACY_STREAM if stream is None else stream
    if not isinstance(stream, int) or not (stream == _NO_STREAM or 0 < stream < 2**64):
        raise error.ValueError(
            f"__dlpack__: stream must be None, -1, 1, 2 or a stream's handle, got {stream!r}"
        )
    source = arrays.transferred(arrays.computed(array.copy() if copy else array), gpu)
    # First, since exporting shared memory queues a copy of it.
    capsule = _runtime.export_dlpack(source).__dlpack__(
        max_version=max_version, dl_device=dl_device
    )
    if gpu is not None and stream != _NO_STREAM:
        _runtime.precede_stream(gpu, stream)
    return capsule


def import_from_gpu(source: Any, copy: bool | None) -> ndarray | None:
    """An array for a capsule or another library's array; None unless its memory is a GPU's."""
    has_device = hasattr(source, "__dlpack_device__")
    kind, number = (
        source.__dlpack_device__() if has_device else _runtime.device_of_capsule(source) or _HOST
    )
    if kind not in (_CUDA, _CUDA_MANAGED):
        return None
    gpu = resolved("from_dlpack", gpu_numbered(number))
    capsule = _capsule(source, _runtime.gpu_stream(gpu)) if has_device else source
    memory, first, shape, strides, is_writable = _runtime.import_from_gpu(capsule, gpu)
    is_dense = 0 in shape or all(
        size == 1 or stride == math.prod(shape[axis + 1 :])
        for axis, (size, stride) in enumerate(zip(shape, strides, strict=True))
    )
    if copy is False and not (is_dense and is_writable):
        raise error.ValueError("from_dlpack: the memory is read-only or strided")
    if is_dense:
        shared = _runtime.view(memory, 0, shape)
        return shared if is_writable and not copy else shared.copy()
    with gpus.computing_on(gpu):
        steps = (
            ops.iota(shape=shape, axis=axis, dtype=dtypes.INT64) * stride
            for axis, stride in enumerate(strides)
        )
        return ops.gather(memory, sum(steps, first), axis=0, mode="clip")


def _capsule(source: Any, stream: int) -> Any:
    try:
        return source.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        # Producers from before DLPack 1.0 take no version.
        return source.__dlpack__(stream=stream)
