"""What happened when, for the profiles that are running."""

from __future__ import annotations

import contextlib
import enum
import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from mlarr._core import modes
from mlarr._core.frames import Location, user_location

# In nanoseconds, on the clock that the runtime reads too.
now = time.monotonic_ns


class Kind(enum.Enum):
    EAGER = "operator"
    # A compiled graph whose steps have records of their own.
    GRAPH = "graph"
    STEP = "step"
    COMPILE = "compile"
    # The rest come from users.
    SPAN = "span"
    COUNTER = "counter"
    MARKER = "marker"


class Record(NamedTuple):
    kind: Kind
    name: str
    start: int
    # The duration, or a counter's value.
    amount: int
    thread: int
    layer: str = ""
    location: Location | None = None
    domain: str = ""
    # How far a marker reaches.
    reach: str = ""


# Replaced and never changed, so that threads may read it without a lock.
listeners: tuple[Callable[[Record], None], ...] = ()


def here(kind: Kind, name: str, start: int, amount: int, domain: str = "") -> Record:
    """A record of the calling thread, at its layer and line."""
    thread = threading.get_native_id()
    return Record(kind, name, start, amount, thread, modes.current.layer, user_location(), domain)


def send(record: Record) -> None:
    for listener in listeners:
        listener(record)


@contextlib.contextmanager
def timing(kind: Kind, name: str, domain: str = "") -> Iterator[None]:
    start = now()
    try:
        yield
    finally:
        if listeners:
            send(here(kind, name, start, now() - start, domain))
