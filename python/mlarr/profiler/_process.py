"""MXNet's profiler: one profile for the whole process."""

from __future__ import annotations

import atexit
import json
import os
import warnings
from typing import Any, NamedTuple

from mlarr import _runtime, error
from mlarr._core import events
from mlarr._core.arguments import check_choice
from mlarr._core.events import Kind, Record
from mlarr.profiler._profile import Profile, Statistics, aligned
from mlarr.profiler._trace import TraceFile

_SORT_KEYS = {"total": "Total", "avg": "Avg", "min": "Min", "max": "Max", "count": "Count"}


class _Config(NamedTuple):
    filename: str | os.PathLike[str] = "profile.json"
    # What to leave out.
    skipped: frozenset[Kind] = frozenset()
    samples_memory: bool = True
    # In seconds. With None, only `dump` and the end of the process write the file.
    dump_period: float | None = 1.0
    has_statistics: bool = False


class _ProcessProfile(Profile):
    def __init__(self) -> None:
        super().__init__()
        self.config = _Config()
        self.is_running = False
        # Whether the next run starts the file anew.
        self.is_finished = False
        self._file: TraceFile | None = None
        self._next_dump = 0.0
        self._live_bytes = -1

    def configure(self, config: _Config) -> None:
        with self._lock:
            if os.fspath(config.filename) != os.fspath(self.config.filename):
                self.write_rest()
                self._file = None
            self.config = config

    def start(self) -> None:
        """The same as `set_state("run")`."""
        with self._lock:
            if self.is_finished:
                self._file, self.is_finished = None, False
        super().start()

    def _add(self, record: Record) -> None:
        if record.kind in self.config.skipped:
            return
        super()._add(record)
        if self.config.samples_memory and record.kind in (Kind.EAGER, Kind.GRAPH):
            self._sample_memory(record)
        if self.config.dump_period is not None and events.now() > self._next_dump:
            self._next_dump = events.now() + 1e9 * self.config.dump_period
            self.write()

    def _sample_memory(self, launch: Record) -> None:
        before, self._live_bytes = self._live_bytes, _runtime.memory()["live_bytes"]
        if self._live_bytes != before:
            sample = "live bytes", launch.start + launch.amount, self._live_bytes, launch.thread
            super()._add(Record(Kind.COUNTER, *sample, domain="memory"))

    def write(self) -> None:
        with self._lock:
            self._file = self._file or TraceFile(self.config.filename)
            self._file.add(self._records)
            self._records = []

    def write_rest(self) -> None:
        if self._records:
            self.write()

    def aggregates(self, reset: bool) -> dict[str, dict[str, dict[str, dict[str, float]]]]:
        """Times in milliseconds and counters in thousands, by category and name."""
        merged: dict[tuple[bool, str, str], Statistics] = {}
        with self._lock:
            for key, each in self._of_kinds(*set(Kind) - {Kind.MARKER}):
                group = key.kind is Kind.COUNTER, key.domain or key.kind.value, key.name
                total = merged.setdefault(group, Statistics())
                total.merge(each.count, each.total, each.least, each.most)
            if reset:
                self._statistics = {}
        sections: dict[str, Any] = {"Time": {}, "Memory": {}}
        for (is_counter, category, name), each in merged.items():
            amounts = {"Min": each.least, "Max": each.most, "Avg": each.total / each.count}
            amounts = amounts if is_counter else {"Total": each.total, **amounts}
            scaled = {key: value / (1e3 if is_counter else 1e6) for key, value in amounts.items()}
            section = sections["Memory" if is_counter else "Time"]
            section.setdefault(category, {})[name] = {"Count": each.count, **scaled}
        return sections


_profile = _ProcessProfile()
atexit.register(_profile.write_rest)


def _forget_in_child() -> None:
    """A forked worker would otherwise write into its parent's file."""
    events.listeners = ()
    _runtime.set_profiling(False)
    _profile.__init__()  # type: ignore[misc]


os.register_at_fork(after_in_child=_forget_in_child)


def _check_process(profile_process: str, op: str) -> None:
    """MXNet also has "server", but stores here have no servers."""
    check_choice(profile_process, ("worker",), op, "profile_process")


def set_config(
    *,
    filename: str | os.PathLike[str] = "profile.json",
    profile_all: bool = False,
    profile_symbolic: bool = True,
    profile_imperative: bool = True,
    profile_memory: bool = True,
    profile_api: bool = True,
    continuous_dump: bool = True,
    dump_period: float = 1.0,
    aggregate_stats: bool = False,
    profile_process: str = "worker",
) -> None:
    """Choose what is recorded, and the file of the trace. What is not given takes its default.

    "symbolic" is compiled graphs, "imperative" eager ops, "memory" the bytes of live arrays, and
    "api" compiling. `continuous_dump` adds to the file every `dump_period` seconds, and on `stop`.
    `aggregate_stats` lets `dumps` give a table.
    """
    _check_process(profile_process, "set_config")
    if not dump_period > 0:
        raise error.ValueError(f"set_config: dump_period must be positive, got {dump_period}")
    if not os.path.isdir(os.path.dirname(os.path.abspath(filename))) or os.path.isdir(filename):
        raise error.ValueError(f"set_config: cannot write a file at {os.fspath(filename)!r}")
    wanted = {
        Kind.GRAPH: profile_symbolic,
        Kind.STEP: profile_symbolic,
        Kind.EAGER: profile_imperative,
        Kind.COMPILE: profile_api,
    }
    skipped = frozenset(kind for kind, is_on in wanted.items() if not (is_on or profile_all))
    period = dump_period if continuous_dump else None
    _profile.configure(
        _Config(filename, skipped, profile_memory or profile_all, period, aggregate_stats)
    )


def set_state(state: str = "stop", profile_process: str = "worker") -> None:
    """`state` is "run" or "stop"."""
    check_choice(state, ("run", "stop"), "set_state", "state")
    _check_process(profile_process, "set_state")
    _profile.is_running = state == "run"
    if _profile.is_running:
        _profile.start()
        return
    _profile.stop()
    if _profile.config.dump_period is not None:
        _profile.write_rest()


def start() -> None:
    set_state("run")


def stop() -> None:
    """The same as `set_state("stop")`."""
    set_state("stop")


def pause(profile_process: str = "worker") -> None:
    """Record nothing until `resume`."""
    _check_process(profile_process, "pause")
    _profile.stop()


def resume(profile_process: str = "worker") -> None:
    """Go on after `pause`, if the state is "run"."""
    _check_process(profile_process, "resume")
    if _profile.is_running:
        _profile.start()


def dump(finished: bool = True, profile_process: str = "worker") -> None:
    """Add what is new to the trace. If `finished`, also stop; a later run starts the file anew."""
    _check_process(profile_process, "dump")
    if finished:
        stop()
        _profile.is_finished = True
    _profile.write()


def dumps(
    reset: bool = False, format: str = "table", sort_by: str = "total", ascending: bool = False
) -> str:
    """The count and the times of each name so far, as a "table" or as "json".

    It is empty unless `set_config` asked for `aggregate_stats`. `reset` starts the sums anew.
    """
    check_choice(format, ("table", "json"), "dumps", "format")
    check_choice(sort_by, _SORT_KEYS, "dumps", "sort_by")
    sections, column = _profile.aggregates(reset), _SORT_KEYS[sort_by]
    if not _profile.config.has_statistics:
        return ""
    for section in sections.values():
        for category, rows in section.items():
            # Counters have no total.
            order = sorted(rows, key=lambda name: rows[name].get(column, rows[name]["Max"]))
            section[category] = {name: rows[name] for name in order[:: 1 if ascending else -1]}
    units = {"Time": "ms", "Memory": "kB"}
    if format == "json":
        return json.dumps({**sections, "Unit": units}, indent=2)
    tables = []
    for title, section in sections.items():
        for category, rows in section.items():
            _, *columns = next(iter(rows.values()))
            lines = [[category, "Count", *(f"{each} ({units[title]})" for each in columns)]]
            for name, row in rows.items():
                lines.append([name, str(row["Count"]), *(f"{row[each]:.4f}" for each in columns)])
            tables.append("\n".join(aligned(lines, range(1, 6))))
    return "\n\n".join(tables)


def _deprecated(old: str, new: str) -> None:
    warnings.warn(f"profiler.{old} is deprecated; use profiler.{new}", stacklevel=3)


def profiler_set_config(mode: str = "symbolic", filename: str = "profile.json") -> None:
    """An old form of `set_config`."""
    _deprecated("profiler_set_config", "set_config")
    check_choice(mode, ("symbolic", "all"), "profiler_set_config", "mode")
    set_config(filename=filename, profile_all=mode == "all")


def profiler_set_state(state: str = "stop") -> None:
    """An old name of `set_state`."""
    _deprecated("profiler_set_state", "set_state")
    set_state(state)


def dump_profile() -> None:
    """An old name of `dump`."""
    _deprecated("dump_profile", "dump")
    dump()
