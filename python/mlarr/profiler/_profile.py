"""A recording of what ran, with its table and its trace."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from mlarr._core.arguments import as_size, check_choice
from mlarr._core.events import Kind, Record
from mlarr._core.frames import Location
from mlarr.profiler import _launches
from mlarr.profiler._trace import TraceFile, source_of

# A trace keeps the first so many. Tables count all.
MOST_RECORDS = 1_000_000

_COLUMNS = {
    "kernel": ("name", "layer", "source"),
    "op": ("name",),
    "layer": ("layer",),
    "line": ("source",),
}


@dataclass(slots=True)
class Statistics:
    count: int = 0
    total: int = 0
    least: float = float("inf")
    most: float = -float("inf")

    def merge(self, count: int, total: int, least: float, most: float) -> None:
        self.count += count
        self.total += total
        self.least, self.most = min(self.least, least), max(self.most, most)


class Key(NamedTuple):
    kind: Kind
    domain: str
    name: str
    layer: str
    location: Location | None


class Row(NamedTuple):
    """What a table does not tell apart is empty. `source` is "file:line"."""

    seconds: float
    calls: int
    name: str = ""
    layer: str = ""
    source: str = ""


class Profile:
    """Records the kernels of all threads, inside `with` or between `start` and `stop`."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._records: list[Record] = []
        self._statistics: dict[Key, Statistics] = {}
        self._dropped = 0

    def start(self) -> None:
        _launches.subscribe(self._add, True)

    def stop(self) -> None:
        _launches.subscribe(self._add, False)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _add(self, record: Record) -> None:
        key = Key(record.kind, record.domain, record.name, record.layer, record.location)
        with self._lock:
            if key not in self._statistics:
                self._statistics[key] = Statistics()
            self._statistics[key].merge(1, record.amount, record.amount, record.amount)
            if len(self._records) < MOST_RECORDS:
                self._records.append(record)
            else:
                self._dropped += 1

    def _of_kinds(self, *kinds: Kind) -> list[tuple[Key, Statistics]]:
        with self._lock:
            return [each for each in self._statistics.items() if each[0].kind in kinds]

    def rows(self, by: str = "kernel") -> list[Row]:
        """The time of each "kernel", "op", "layer" or "line", the costliest first."""
        check_choice(by, _COLUMNS, "Profile", "by")
        sums: dict[tuple[str, ...], tuple[float, int]] = {}
        for key, each in self._of_kinds(Kind.EAGER, Kind.STEP):
            fields = {"name": key.name, "layer": key.layer, "source": source_of(key.location)}
            group = tuple(text if name in _COLUMNS[by] else "" for name, text in fields.items())
            seconds, calls = sums.get(group, (0, 0))
            sums[group] = seconds + each.total / 1e9, calls + each.count
        return sorted((Row(*total, *group) for group, total in sums.items()), reverse=True)

    def table(self, by: str = "kernel", limit: int | None = 20) -> str:
        """The first `limit` rows as text; with None, all of them."""
        rows = self.rows(by)
        shown = rows if limit is None else rows[: as_size(limit, "table", "limit")]
        total = sum(row.seconds for row in rows)
        lines = [["ms", "share", "calls", "µs each", *_COLUMNS[by]]]
        for row in shown:
            texts = row._replace(source=row.source.removeprefix(os.getcwd() + os.sep))._asdict()
            share, each = row.seconds / (total or 1), 1e6 * row.seconds / row.calls
            numbers = [f"{1e3 * row.seconds:.3f}", f"{share:.1%}", str(row.calls), f"{each:.1f}"]
            lines.append(numbers + [texts[name] for name in _COLUMNS[by]])
        compiling = sum(each.total for _, each in self._of_kinds(Kind.COMPILE))
        notes = [
            f"{1e3 * total:.3f} ms in kernels",
            len(rows) > len(shown) and f"{len(rows) - len(shown)} more rows",
            compiling and f"{compiling / 1e6:.0f} ms compiling",
            self._dropped and f"the trace lacks the last {self._dropped} events",
        ]
        return "\n".join([*aligned(lines, range(4)), "; ".join(each for each in notes if each)])

    def __str__(self) -> str:
        return self.table()

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Write a timeline for chrome://tracing or Perfetto."""
        with self._lock:
            TraceFile(path).add(self._records)


def aligned(lines: Sequence[Sequence[str]], to_the_right: Sequence[int]) -> Iterable[str]:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = enumerate(zip(line, widths, strict=True))
        yield "  ".join(
            text.rjust(width) if index in to_the_right else text.ljust(width)
            for index, (text, width) in cells
        ).rstrip()
