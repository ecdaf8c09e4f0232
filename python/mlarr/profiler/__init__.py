"""Where a program's time goes, and what the compiler and the runtime have done."""

from mlarr import _runtime
from mlarr._core import gpus
from mlarr.device import Device, resolved
from mlarr.profiler._annotations import Counter, Domain, Event, Frame, Marker, Task, scope
from mlarr.profiler._process import (
    dump,
    dump_profile,
    dumps,
    pause,
    profiler_set_config,
    profiler_set_state,
    resume,
    set_config,
    set_state,
    start,
    stop,
)
from mlarr.profiler._profile import Profile, Row

__all__ = [
    "Counter",
    "Domain",
    "Event",
    "Frame",
    "Marker",
    "Profile",
    "Row",
    "Task",
    "counters",
    "dump",
    "dump_profile",
    "dumps",
    "memory",
    "pause",
    "profiler_set_config",
    "profiler_set_state",
    "resume",
    "scope",
    "set_config",
    "set_state",
    "start",
    "stop",
]


def counters() -> dict[str, int]:
    """`compiles`, `cache_hits` (kernels read from the disk cache) and `launches`."""
    return _runtime.counters()


def memory(device: Device | None = None) -> dict[str, int]:
    """`live_bytes` and `peak_bytes` of arrays, and `cached_bytes` that the allocator keeps.

    Those are the host's, unless `device` is a GPU.
    """
    return _runtime.memory(None if device is None else gpus.place_of(resolved("memory", device)))
