"""The process's random state: a seed, and the number of the next stream.

Each draw uses a stream of its own, in which an element depends only on its position. The state is
an array, so a traced function reads and advances it on every call.
"""

from __future__ import annotations

import functools
import os
import threading
from typing import TYPE_CHECKING, Any

import numpy

from mlarr._core import arrays, gpus, modes, ops
from mlarr._core.arguments import as_int
from mlarr.device import Device, check_device

if TYPE_CHECKING:
    from mlarr.numpy import ndarray

__all__ = ["seed"]

_lock = threading.RLock()
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


def _key(seed: int, stream: int) -> ndarray:
    return arrays.from_host(numpy.array([seed % 2**64, stream], "uint64"), "seed")


@functools.cache
def _state_and_step() -> tuple[ndarray, ndarray]:
    return _key(int.from_bytes(os.urandom(8)), 0), _key(0, 1)


def _is_state(array: ndarray) -> bool:
    return array is _state_and_step()[0]


def seed(seed_state: int, device: Any = "all", ctx: Any = "all") -> None:
    """Make the draws that follow repeatable, whatever the number of threads."""
    check_device("seed", *(each for each in (device, ctx) if each != "all"))
    with _lock:
        arrays.overwrite(_state_and_step()[0], _key(as_int(seed_state, "seed", "the seed"), 0))


def next_key(device: Device | None = None) -> ndarray:
    """A key for `mlarr.random_bits` that no other draw gets, for a draw on `device`."""
    with _lock:
        state, step = _state_and_step()
        key = arrays.reshaped(state, state.shape)
        with modes.Scope(recording=False):
            arrays.overwrite(state, ops.add(state, step))
    return key if device is None or not gpus.place_of(device) else arrays.put(key, device)


def __getattr__(name: str) -> Any:
    """The samplers of `nd.random` are also here."""
    if not name.startswith("_"):
        from mlarr.ndarray import random

        if name in random.__all__:
            return getattr(random, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
