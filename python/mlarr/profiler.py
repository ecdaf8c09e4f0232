"""What the compiler and the runtime have done in this process."""

from mlarr import _runtime
from mlarr._core import gpus
from mlarr.device import Device, resolved

__all__ = ["counters", "memory"]


def counters() -> dict[str, int]:
    """`compiles`, `cache_hits` (kernels read from the disk cache) and `launches`."""
    return _runtime.counters()


def memory(device: Device | None = None) -> dict[str, int]:
    """`live_bytes` and `peak_bytes` of arrays, and `cached_bytes` that the allocator keeps.

    Those are the host's, unless `device` is a GPU.
    """
    return _runtime.memory(None if device is None else gpus.place_of(resolved("memory", device)))
