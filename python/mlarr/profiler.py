"""What the compiler and the runtime have done in this process."""

from mlarr import _runtime

__all__ = ["counters", "memory"]


def counters() -> dict[str, int]:
    """`compiles`, `cache_hits` (kernels read from the disk cache) and `launches`."""
    return _runtime.counters()


def memory() -> dict[str, int]:
    """`live_bytes` and `peak_bytes` of arrays, and `cached_bytes` that the allocator keeps."""
    return _runtime.memory()
