"""When an op is deferred, and when an expression may wait no longer."""

from __future__ import annotations

import dataclasses
import os

from mlarr import _runtime
from mlarr._core import gpus
from mlarr._core.arguments import check_choice


@dataclasses.dataclass(frozen=True)
class Limits:
    # From so many elements on, fusion gains more than the Python around it costs.
    large: int = 2**19
    # From so many on, computing the whole costs about as much as compiling a kernel for a part.
    huge: int = 2**24
    # Ops in an expression, and in one that is too big to compute unless it must be.
    most_ops: int = 48
    most_ops_if_big: int = 512
    # How many times its own size an expression's inputs may be.
    most_held: int = 4
    # How many parts of an expression are computed one by one before all of it is.
    most_reads: int = 8


DEFAULT = Limits()
OFF = Limits(large=2**63 - 1, huge=2**63 - 1)

current = DEFAULT


def use(limits: Limits) -> Limits:
    """Put `limits` in force, and return those that were."""
    global current
    before, current = current, limits
    _runtime.defer_from(limits.large)
    return before


def set_deferral(enabled: bool) -> bool:
    """Turn deferral on or off for the process, and return whether it was on.

    With it off, every op computes its whole result before it returns. `MLARR_DEFER=0` starts a
    process that way.
    """
    return use(DEFAULT if enabled else OFF) is not OFF


_capacity = _runtime.memory_capacity()


def _capacity_of(gpu: gpus.Place) -> int:
    return _capacity if gpu is None else gpus.opened[gpu]


def is_affordable(size: int, gpu: gpus.Place) -> bool:
    """Whether so many bytes may be stored just to save time."""
    return size <= _capacity_of(gpu) // 8


def is_possible(size: int, gpu: gpus.Place) -> bool:
    return size <= _capacity_of(gpu) // 2


def memory_is_short(gpu: gpus.Place) -> bool:
    return _runtime.memory(gpu)["live_bytes"] > _capacity_of(gpu) // 4


_setting = os.environ.get("MLARR_DEFER") or "1"
check_choice(_setting, ("0", "1"), "import", "MLARR_DEFER")
set_deferral(_setting == "1")
