"""Writes records in the JSON format of Chrome's trace viewer, which Perfetto reads too."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from typing import Any

from mlarr._core.events import Kind, Record
from mlarr._core.frames import Location

_HEAD, _TAIL = b'{"displayTimeUnit": "ms", "traceEvents": [', b"\n]}\n"
REACHES = {"global": "g", "process": "p", "thread": "t", "task": "t", "marker": "t"}


def source_of(location: Location | None) -> str:
    return "{}:{}".format(*location) if location else ""


def _event(record: Record) -> dict[str, Any]:
    event = {"name": record.name, "cat": record.domain or record.kind.value}
    place = {"ts": record.start / 1000, "pid": os.getpid(), "tid": record.thread}
    if record.kind is Kind.COUNTER:
        return {**event, **place, "ph": "C", "args": {record.name: record.amount}}
    details = {"layer": record.layer, "source": source_of(record.location)}
    arguments = {key: text for key, text in details.items() if text}
    if record.kind is Kind.MARKER:
        return {**event, **place, "ph": "i", "s": REACHES[record.reach], "args": arguments}
    return {**event, **place, "ph": "X", "dur": record.amount / 1000, "args": arguments}


class TraceFile:
    """A file that is a whole trace after each addition. The first one replaces it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.abspath(path)
        self._end = 0

    def add(self, records: Iterable[Record]) -> None:
        if not os.path.exists(self.path):
            self._end = 0
        with open(self.path, "r+b" if self._end else "wb") as file:
            file.seek(self._end)
            if not self._end:
                name = {"name": "process_name", "ph": "M", "args": {"name": "mlarr"}}
                file.write(_HEAD + json.dumps(name | {"pid": os.getpid()}).encode())
            file.writelines(b",\n" + json.dumps(_event(each)).encode() for each in records)
            end = file.tell()
            file.write(_TAIL)
        self._end = end
