"""Devices: the host, and NVIDIA GPUs.

An array that was made for a device, or inside `with device:`, is *placed*, and so are the results
of ops on it. Any other array reads as `cpu(0)`. It may meet an array of any CPU device, and, if
mlarr itself made it, as it does the constants of a composition, one of a GPU too.
"""

from __future__ import annotations

import os
import sys
import threading
from typing import TYPE_CHECKING, Any

from mlarr import _runtime, error
from mlarr._core import arrays, gpus, modes
from mlarr._core.arguments import as_int, check_choice

if TYPE_CHECKING:
    from mlarr.numpy import ndarray

__all__ = [
    "Context",
    "Device",
    "allow_tf32",
    "cpu",
    "cpu_pinned",
    "current_context",
    "current_device",
    "gpu",
    "gpu_memory_info",
    "num_gpus",
]

# Data loaders put batches there.
_READ_BY_ALL = ("cpu_pinned", "cpu_shared")
# The modules through which a program's request for a new array passes.
_CREATORS = (
    *("mlarr.numpy._creation", "mlarr.numpy._grids", "mlarr.numpy._index_arrays"),
    *("mlarr.numpy._interchange", "mlarr.numpy._text", "mlarr.numpy.random."),
    *("mlarr.ndarray.", "mlarr._classic.creation", "mlarr._classic.sampling"),
    "mlarr._classic.table",
)


class _Entered(threading.local):
    def __init__(self) -> None:
        self.devices: list[Device] = []


_entered = _Entered()
# Asking the driver would be slow, and would keep forked children from using it.
_may_have_gpus = bool(os.environ.get("MLARR_CUDA_DRIVER")) or any(
    map(os.path.exists, ("/dev/nvidiactl", "/dev/dxg"))
)


class Device:
    """A place for arrays. `with device:` makes it the default."""

    def __init__(self, device_type: str | Device, device_id: int = 0) -> None:
        if isinstance(device_type, Device):
            device_id, device_type = device_type.device_id, device_type.device_type
        check_choice(device_type, ("cpu", *_READ_BY_ALL, "gpu"), "Device", "device_type")
        self.device_type: str = device_type
        self.device_id: int = as_int(device_id, "Device", "device_id")
        if self.device_id < 0:
            raise error.ValueError(f"Device: device_id must not be negative, got {device_id}")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and (
            self.device_id == other.device_id and self.device_type == other.device_type
        )

    def __hash__(self) -> int:
        return hash((self.device_type, self.device_id))

    def __repr__(self) -> str:
        return f"{self.device_type}({self.device_id})"

    def __enter__(self) -> Device:
        _entered.devices.append(resolved("Device", self))
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.devices.pop()

    def empty_cache(self) -> None:
        """Give back the memory that this device's allocator keeps for later arrays."""
        _runtime.release_cached_memory(gpus.place_of(resolved("empty_cache", self)))


def cpu(device_id: int = 0) -> Device:
    """The host. Each `device_id` counts as a device of its own, on the same cores and memory."""
    return Device("cpu", device_id)


def cpu_pinned(device_id: int = 0) -> Device:
    """Ordinary memory of the host, which ops on any device may read."""
    return Device("cpu_pinned", device_id)


def gpu(device_id: int = 0) -> Device:
    """An NVIDIA GPU. It is opened when it is first used."""
    return Device("gpu", device_id)


def num_gpus() -> int:
    """How many GPUs the NVIDIA driver offers; 0 if there is no driver."""
    global _may_have_gpus
    count = _runtime.gpu_count()
    _may_have_gpus |= count > 0
    return count


def gpu_memory_info(device_id: int = 0) -> tuple[int, int]:
    """The free and the total bytes of a GPU. What mlarr's allocator keeps is not free."""
    return _runtime.gpu_memory_info(resolved("gpu_memory_info", gpu(device_id)))


def allow_tf32(enabled: bool) -> bool:
    """Let float32 products on GPUs round their factors to 11 bits, and return whether they did.

    Matrix products and convolutions then use the tensor cores. This holds for the process, which
    `MLARR_TF32=1` starts that way.
    """
    return _runtime.set_tf32(bool(enabled))


def current_device() -> Device:
    """The device of the innermost `with device:`, or else `cpu(0)`."""
    return _entered.devices[-1] if _entered.devices else HOST


def resolved(op: str, device: Any) -> Device:
    """The one object that arrays carry for a usable device, so that identity compares them."""
    if not isinstance(device, Device):
        raise error.TypeError(f"{op}: expected a device such as mlarr.cpu(), got {device!r}")
    if device is UNSPECIFIED:
        return device
    if (known := _interned.get(device)) is not None:
        return known
    with _interning:
        if device.device_type == "gpu" and device not in _interned:
            _open(op, device)
        return _interned.setdefault(device, device)


def _open(op: str, device: Device) -> None:
    global _may_have_gpus
    try:
        _runtime.open_gpu(device, min(device.device_id, sys.maxsize))
    except error.MXNetError as cause:
        raise type(cause)(f"{op}: {cause}") from None
    gpus.opened[device] = _runtime.gpu_memory_info(device)[1]
    _may_have_gpus = True


def check_device(op: str, *devices: Any) -> None:
    """Refuse a `device` or `ctx` argument that arrays cannot go to."""
    for device in devices:
        if device is not None:
            resolved(op, device)


def chosen_device(op: str, *devices: Any) -> Device | None:
    """The first of `devices` that is given, or else the entered one."""
    for device in devices:
        if device is not None:
            check_device(op, *devices[1:])
            return resolved(op, device)
    return _entered.devices[-1] if _entered.devices else None


def chosen_gpu(op: str, *devices: Any) -> gpus.Place:
    """Where a new array should be computed."""
    return gpus.place_of(chosen_device(op, *devices)) if _may_have_gpus else None


def placed(array: ndarray, op: str, *devices: Any) -> ndarray:
    """A new array on the first of `devices` that is given, or else on the entered one."""
    for device in devices:
        if device is not None:
            return arrays.put(array, chosen_device(op, *devices))
    if _entered.devices:
        return arrays.put(array, _entered.devices[-1])
    if _may_have_gpus and array._device is None and _is_asked_by_program():
        return arrays.put(array, UNSPECIFIED)
    return array


def _is_asked_by_program() -> bool:
    """Whether the caller of `placed` serves code outside mlarr, and not a composition."""
    frame: Any = sys._getframe(2)
    while frame and (module := frame.f_globals.get("__name__", "")).startswith(_CREATORS):
        frame = frame.f_back
    return modes.current.trace is None and not (frame and module.startswith("mlarr."))


def join(op: str, first: Device, second: Device) -> Device:
    """Where an op on arrays of two devices puts its result. Any device reads pinned memory."""
    if second.device_type in _READ_BY_ALL:
        return first
    if first.device_type in _READ_BY_ALL:
        return second
    if first.device_type == second.device_type:
        if first is UNSPECIFIED:
            return second
        if second is UNSPECIFIED or first == second:
            return first
    raise error.ValueError(
        f"{op}: the arrays must be on one device, got {first} and {second}; use to_device()"
    )


HOST = cpu()
# The device of an array that a program made without naming one, where a GPU might meet it.
UNSPECIFIED = cpu()
_interned = {HOST: HOST}
_interning = threading.Lock()
os.register_at_fork(
    before=_interning.acquire, after_in_parent=_interning.release, after_in_child=_interning.release
)
_runtime.configure(join_devices=join, host=HOST)

_setting = os.environ.get("MLARR_TF32") or "0"
check_choice(_setting, ("0", "1"), "import", "MLARR_TF32")
allow_tf32(_setting == "1")

Context = Device
current_context = current_device
