"""Times kernels. The runtime calls this module only while a profile listens."""

from __future__ import annotations

import dataclasses
import itertools
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from mlarr import _runtime
from mlarr._compile.cache import Loader
from mlarr._core import events
from mlarr._core.events import Kind, Record
from mlarr._graph.graph import Graph, Operation

# These say little about a kernel that does anything else.
_MINOR_OPS = {"broadcast_to", "cast", "constant", "from_size", "gradient", "reshape", "watch"}
_MOST_NAMES = 4

_subscribing = threading.Lock()


def subscribe(listener: Callable[[Record], None], is_listening: bool) -> None:
    with _subscribing:
        others = [each for each in events.listeners if each != listener]
        events.listeners = (*others, listener) if is_listening else tuple(others)
        _runtime.set_profiling(bool(events.listeners))


def _summary(operations: Iterable[Operation]) -> str:
    names = [*dict.fromkeys(operation.name for operation in operations)]
    names = [name for name in names if name not in _MINOR_OPS] or names or ["copy"]
    return ", ".join(names[:_MOST_NAMES] + ["…"] * (len(names) > _MOST_NAMES))


class _Instrumented:
    """A graph whose lines are the numbers of its operations.

    So its code, which names those lines, serves equal graphs from any source.
    """

    def __init__(self, loader: Loader) -> None:
        self._operations: list[Operation] = []
        self._loader = Loader(self._numbered(loader.graph), loader.split, marks_steps=True)
        self._kernels: dict[str, _runtime.Kernel] = {}
        self._steps: dict[str, tuple[str, Operation | None]] = {}
        self.summary = _summary(self._operations)
        self.is_traced = any(each.location or each.layer for each in self._operations)

    def _numbered(self, item: Any) -> Any:
        if isinstance(item, Graph):
            return dataclasses.replace(item, operations=[*map(self._numbered, item.operations)])
        if isinstance(item, Operation):
            location = ("operation", len(self._operations))
            self._operations.append(item)
            attributes = {name: self._numbered(each) for name, each in item.attributes.items()}
            return dataclasses.replace(item, location=location, attributes=attributes)
        return tuple(map(self._numbered, item)) if type(item) is tuple else item

    def kernel(self, name: str) -> _runtime.Kernel:
        if name not in self._kernels:
            self._kernels[name] = _runtime.Kernel(name, self._loader)
        return self._kernels[name]

    def step(self, label: str) -> tuple[str, Operation | None]:
        """Its name, and the operation whose results it stores."""
        if label not in self._steps:
            numbers = [*map(int, label.split())]
            main = next((self._operations[number] for number in numbers), None)
            self._steps[label] = _summary(self._operations[n] for n in sorted(numbers)), main
        return self._steps[label]


_instrumented: WeakKeyDictionary[Loader, _Instrumented] = WeakKeyDictionary()


def _on_eager_op(op: _runtime.Op, start: int, end: int) -> None:
    events.send(events.here(Kind.EAGER, op.name, start, end - start))


def _run_kernel(kernel: _runtime.Kernel, arrays: tuple[Any, ...], sizes: Sequence[int]) -> Any:
    loader, prefix = kernel.load, "backward of " * (kernel.name == "backward")
    if not isinstance(loader, Loader):
        results, start, end, _ = kernel.timed(arrays, sizes)
        events.send(events.here(Kind.STEP, kernel.name, start, end - start))
        return results
    if loader not in _instrumented:
        _instrumented[loader] = _Instrumented(loader)
    graph = _instrumented[loader]
    if graph.is_traced:
        kernel = graph.kernel(kernel.name)
    results, start, end, marks = kernel.timed(arrays, sizes)
    kind = Kind.GRAPH if marks else Kind.STEP if graph.is_traced else Kind.EAGER
    whole = events.here(kind, prefix + graph.summary, start, end - start)
    events.send(whole)
    # A product is several loops in a row with one label.
    starts = [next(run) for _, run in itertools.groupby(marks, key=lambda mark: mark[0])]
    for (label, begin), (_, finish) in itertools.pairwise([*starts, ("", end)]):
        name, main = graph.step(label)
        layer = (main and main.layer) or whole.layer
        location = (main and main.location) or whole.location
        events.send(
            Record(Kind.STEP, prefix + name, begin, finish - begin, whole.thread, layer, location)
        )
    return results


_runtime.configure(timed_op=_on_eager_op, run_profiled=_run_kernel)
