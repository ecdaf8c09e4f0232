"""What a program adds to a profile about itself."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Self

from mlarr import error
from mlarr._core import events, modes
from mlarr._core.arguments import check_choice
from mlarr._core.events import Kind
from mlarr.profiler._trace import REACHES


def _checked(name: str, op: str) -> str:
    if not isinstance(name, str):
        raise error.TypeError(f"{op}: the name must be a string, got {name!r}")
    return name


@contextlib.contextmanager
def scope(name: str = "<unk>:", append_mode: bool = True) -> Iterator[str]:
    """Put `name` in the layer of the ops in a block, after any outer names if `append_mode`."""
    outer, name = modes.current.layer, _checked(name, "scope").removesuffix(":")
    is_appended = append_mode and outer not in ("", "<unk>:")
    modes.current.layer = f"{outer.removesuffix(':')}:{name}:" if is_appended else f"{name}:"
    try:
        with events.timing(Kind.SPAN, name, "scope"):
            yield modes.current.layer
    finally:
        modes.current.layer = outer


class _Named:
    def __init__(self, name: str) -> None:
        self.name = _checked(name, type(self).__name__)

    def __str__(self) -> str:
        return self.name


class Domain(_Named):
    """A category of tasks, frames, counters and markers."""

    def new_task(self, name: str) -> Task:
        return Task(self, name)

    def new_frame(self, name: str) -> Frame:
        return Frame(self, name)

    def new_counter(self, name: str, value: int | None = None) -> Counter:
        return Counter(self, name, value)

    def new_marker(self, name: str) -> Marker:
        return Marker(self, name)


class _InDomain(_Named):
    def __init__(self, domain: Domain, name: str) -> None:
        super().__init__(name)
        if not isinstance(domain, Domain):
            raise error.TypeError(f"{type(self).__name__}: expected a Domain, got {domain!r}")
        self.domain = domain


class Task(_InDomain):
    """The time from `start` to `stop`, or inside `with`."""

    _start: int | None = None

    def start(self) -> None:
        self._start = events.now()

    def stop(self) -> None:
        start, self._start = self._start, None
        if start is None:
            raise error.MXNetError(f"stop: {self.name!r} has not started")
        if events.listeners:
            duration = events.now() - start
            events.send(events.here(Kind.SPAN, self.name, start, duration, self.domain.name))

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


class Frame(Task):
    """A task that is one turn of a loop."""


class Event(Task):
    """A task in the domain "event"."""

    def __init__(self, name: str) -> None:
        super().__init__(Domain("event"), name)


class Counter(_InDomain):
    """An integer that a trace plots over time."""

    def __init__(self, domain: Domain, name: str, value: int | None = None) -> None:
        super().__init__(domain, name)
        self.value = 0
        if value is not None:
            self.set_value(value)

    def set_value(self, value: int) -> None:
        self.value = int(value)
        if events.listeners:
            domain = self.domain.name
            events.send(events.here(Kind.COUNTER, self.name, events.now(), self.value, domain))

    def increment(self, delta: int = 1) -> None:
        self.set_value(self.value + int(delta))

    def decrement(self, delta: int = 1) -> None:
        self.set_value(self.value - int(delta))

    def __iadd__(self, delta: int) -> Self:
        self.increment(delta)
        return self

    def __isub__(self, delta: int) -> Self:
        self.decrement(delta)
        return self


class Marker(_InDomain):
    """An instant."""

    def mark(self, scope: str = "process") -> None:
        """`scope` says across which tracks a trace draws it."""
        check_choice(scope, REACHES, "mark", "scope")
        if events.listeners:
            record = events.here(Kind.MARKER, self.name, events.now(), 0, self.domain.name)
            events.send(record._replace(reach=scope))
