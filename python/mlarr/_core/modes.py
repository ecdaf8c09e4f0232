"""What the calling thread is doing: training or predicting, and tracing or computing."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from mlarr import _runtime

if TYPE_CHECKING:
    from mlarr._graph.trace import Trace


class _Modes(threading.local):
    training = False
    trace: Trace | None = None
    # The path of the block that is running, with the profiler's scopes.
    layer = ""


current = _Modes()
# The MXNet version whose defaults hold where 1.x and 2.0 conflict. `compat` sets it.
mxnet_api = 2


@contextlib.contextmanager
def tracing(trace: Trace | None) -> Iterator[None]:
    """Send ops to `trace`; with None, compute them even inside a traced function."""
    outer, current.trace = current.trace, trace
    _runtime.set_tracing(trace is not None)
    try:
        yield
    finally:
        current.trace = outer
        _runtime.set_tracing(outer is not None)


class Scope:
    """Sets recording and training for a block. None leaves a mode as it is."""

    def __init__(self, recording: bool | None, training: bool | None = None) -> None:
        self._recording = recording
        self._training = training
        self._outer: list[tuple[bool, bool]] = []

    def __call__[**P, R](self, function: Callable[P, R]) -> Callable[P, R]:
        """Decorate a function. Each call has a scope of its own, so threads may share it."""

        @functools.wraps(function)
        def scoped(*args: P.args, **kwargs: P.kwargs) -> R:
            with Scope(self._recording, self._training):
                return function(*args, **kwargs)

        return scoped

    def __enter__(self) -> None:
        self._outer.append((_runtime.is_recording(), current.training))
        if self._recording is not None:
            _runtime.set_recording(self._recording)
        if self._training is not None:
            current.training = self._training

    def __exit__(self, *exception: object) -> None:
        recording, training = self._outer.pop()
        if self._recording is not None:
            _runtime.set_recording(recording)
        if self._training is not None:
            current.training = training
