"""Where memory is and where kernels run: on a GPU's `Device`, or on the host, which is None."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from mlarr import _runtime

if TYPE_CHECKING:
    from mlarr.device import Device

type Place = Device | None

# The GPUs that have been used, with their bytes of memory. While there is none, all is on the host.
opened: dict[Device, int] = {}


def place_of(device: Device | None) -> Place:
    return device if device is not None and device.device_type == "gpu" else None


@contextlib.contextmanager
def computing_on(gpu: Place) -> Iterator[None]:
    """Run kernels there, even if no operand is there. With None, their operands decide."""
    outer = _runtime.choose_device(gpu)
    try:
        yield
    finally:
        _runtime.choose_device(outer)
