"""What stands in for an array's memory in a trace. A write replaces a value with a new one."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mlarr import error
from mlarr._core import ops

if TYPE_CHECKING:
    from mlarr._core.arguments import Shape
    from mlarr._graph.graph import Value
    from mlarr._graph.region import Region
    from mlarr._graph.trace import Trace


@dataclass(eq=False, slots=True)
class Cell:
    trace: Trace
    value: Value
    region: Region

    @property
    def storage(self) -> str:
        return self.value.storage

    def read(self) -> Value:
        if not self.region.is_open:
            raise error.TracingError(
                "got an array that was made in the body of a loop or a branch, and kept;"
                " return it from the body instead"
            )
        return self.value

    def write(self, value: Value) -> None:
        if self.region is not self.trace.region:
            if self.storage:
                raise error.TracingError(
                    "the body of a loop or a branch cannot write to a sparse array around it"
                )
            self.trace.region.before.setdefault(self, self.read())
        self.value = self.trace.reshape(self.trace.convert(value, self.storage), self.value.shape)


@dataclass(eq=False, slots=True)
class Window:
    """A view: it reads from its parent each time, and writes through to it."""

    trace: Trace
    parent: Cell | Window
    offsets: Shape
    sizes: Shape
    shape: Shape

    @property
    def storage(self) -> str:
        return ""

    def read(self) -> Value:
        (part,) = self.trace.apply(ops.slice, [self.parent.read()], self._window())
        return self.trace.reshape(part, self.shape)

    def write(self, value: Value) -> None:
        operands = [
            self.parent.read(),
            self.trace.reshape(self.trace.convert(value, ""), self.sizes),
        ]
        self.parent.write(self.trace.apply(ops.update, operands, self._window())[0])

    def _window(self) -> dict[str, Any]:
        return {"offsets": self.offsets, "sizes": self.sizes, "strides": (1,) * len(self.sizes)}
