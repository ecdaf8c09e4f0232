"""Tells a trace when the blocks and parameters that it read have changed."""

from __future__ import annotations

import weakref

from mlarr._core import modes
from mlarr._graph.trace import Trace

# Counts the changes of all blocks and parameters. While it stands, a check costs one comparison.
epoch = 0


def advance() -> None:
    global epoch
    epoch += 1


class Versioned:
    _version = 0

    def _changed(self) -> None:
        self._version += 1
        advance()

    def _depend(self) -> None:
        """Make the running trace, if there is one, stale at the next change."""
        trace = modes.current.trace
        if trace is None:
            return
        if trace not in _reads:
            _reads[trace] = _Reads()
            trace.conditions.append(_reads[trace].are_current)
        _reads[trace].versions[id(self)] = (weakref.ref(self), self._version)


class _Reads:
    def __init__(self) -> None:
        # Weak, because a block holds its traces.
        self.versions: dict[int, tuple[weakref.ref[Versioned], int]] = {}
        self._checked = -1

    def are_current(self) -> bool:
        now = epoch
        if self._checked != now and all(
            (read := reference()) is None or read._version == seen
            for reference, seen in self.versions.values()
        ):
            self._checked = now
        return self._checked == now


_reads: weakref.WeakKeyDictionary[Trace, _Reads] = weakref.WeakKeyDictionary()
