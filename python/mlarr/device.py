"""Devices. Arrays live in the host's memory, so `cpu` is the one that can be used.

An array that was made for a device, or inside `with device:`, is *placed*, and so are the results
of ops on it. Any other array reads as `cpu(0)` and may meet an array of any device.
"""

from __future__ import annotations

import threading
from typing import Any

from mlarr import _runtime, error
from mlarr._core.arguments import as_int, check_choice

__all__ = [
    "Context",
    "Device",
    "cpu",
    "cpu_pinned",
    "current_context",
    "current_device",
    "gpu",
    "num_gpus",
]

# Data loaders put batches there.
_READ_BY_ALL = ("cpu_pinned", "cpu_shared")


class _Entered(threading.local):
    def __init__(self) -> None:
        self.devices: list[Device] = []


_entered = _Entered()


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
        check_device("Device", self)
        _entered.devices.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.devices.pop()


def cpu(device_id: int = 0) -> Device:
    """The host. Each `device_id` counts as a device of its own, on the same cores and memory."""
    return Device("cpu", device_id)


def cpu_pinned(device_id: int = 0) -> Device:
    """The host. With no GPU to copy to, pinned memory is ordinary memory."""
    return Device("cpu_pinned", device_id)


def gpu(device_id: int = 0) -> Device:
    return Device("gpu", device_id)


def num_gpus() -> int:
    """How many GPUs mlarr can use: none, since it generates only CPU code."""
    return 0


def current_device() -> Device:
    """The device of the innermost `with device:`, or else `cpu(0)`."""
    return _entered.devices[-1] if _entered.devices else HOST


def check_device(op: str, *devices: Any) -> None:
    """Refuse a `device` or `ctx` argument that arrays cannot go to."""
    for device in devices:
        if device is None:
            continue
        if not isinstance(device, Device):
            raise error.TypeError(f"{op}: expected a device such as mlarr.cpu(), got {device!r}")
        if device.device_type == "gpu":
            raise error.NotImplementedError(f"{op}: {device} is not available; use cpu()")


def placed[A: _runtime.Array](array: A, op: str, *devices: Any) -> A:
    """Put a new array on the first of `devices` that is given, or else on the entered one."""
    for device in (*devices, *_entered.devices[-1:]):
        if device is not None:
            check_device(op, *devices)
            # The dispatcher compares devices by identity first.
            array._device = _interned.setdefault(device, device)
            break
    return array


def _join(op: str, first: Device, second: Device) -> Device:
    """Where an op on arrays of two devices puts its result. Any device reads pinned memory."""
    if first == second or second.device_type in _READ_BY_ALL:
        return first
    if first.device_type in _READ_BY_ALL:
        return second
    raise error.ValueError(
        f"{op}: the arrays must be on one device, got {first} and {second}; use to_device()"
    )


HOST = cpu()
_interned = {HOST: HOST}
_runtime.configure(join_devices=_join)

Context = Device
current_context = current_device
