"""Builds a graph from the ops that a Python function applies to arrays."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from mlarr import _runtime, error
from mlarr._compile.program import Program
from mlarr._core import dtypes, modes, ops
from mlarr._graph.builder import GraphBuilder
from mlarr._graph.cells import Cell, Window
from mlarr._graph.graph import Graph, Value, gradient_operation, prune

if TYPE_CHECKING:
    from mlarr._core.arguments import Shape
    from mlarr.numpy import ndarray


def escaped(op: str) -> error.TracingError:
    return error.TracingError(
        f"{op}: got an array or size that was made while a function was traced, and kept;"
        " return it from the function instead"
    )


class Capture(NamedTuple):
    """An array from outside the function. It becomes an input, so later writes to it count."""

    array: ndarray
    input: Value
    cell: Cell


class Trace(GraphBuilder):
    def __init__(self) -> None:
        super().__init__()
        self.captures: dict[int, Capture] = {}
        # The trace is reused only while each of these returns True.
        self.conditions: list[Callable[[], bool]] = []
        # The tape's variables that the function recorded ops on, if it records by itself.
        self.watched: dict[Any, Value] = {}
        self._watch_of: dict[Value, Value] = {}
        self._is_taped = _runtime.is_recording()

    @contextlib.contextmanager
    def differentiating(self) -> Iterator[None]:
        """Record, as `grad` does when it runs eagerly, so that `autograd.pause` means the same."""
        was_taped, self._is_taped = self._is_taped, True
        try:
            with modes.Scope(recording=True):
                yield
        finally:
            self._is_taped = was_taped

    def wrap(self, value: Value) -> ndarray:
        return _runtime.lazy_array(Cell(self, value), value.shape, value.dtype)

    def cell_of(self, array: ndarray) -> Cell | Window:
        if array._lazy is not None:
            if array._lazy.trace is not self:
                raise escaped("jit")
            return array._lazy
        if id(array) not in self.captures:
            value = self.add_input(array.dtype, array.shape)
            self.captures[id(array)] = Capture(array, value, Cell(self, value))
        return self.captures[id(array)].cell

    def read(self, array: ndarray) -> Value:
        value = self.cell_of(array).read()
        if array._source is None or not _runtime.is_recording():
            return value
        if value not in self._watch_of:
            self._watch_of[value] = self.watched[array._source[0]] = self.watch(value)
        return self._watch_of[value]

    def write(self, target: ndarray, values: ndarray) -> None:
        self.cell_of(target).write(self.read(values))

    def has_written(self, array: ndarray) -> bool:
        capture = self.captures.get(id(array))
        return capture is not None and capture.cell.value is not capture.input

    def view(self, array: ndarray, offsets: Shape, sizes: Shape, shape: Shape) -> ndarray:
        is_variable = array._source is not None and _runtime.is_recording()
        parent = Cell(self, self.read(array)) if is_variable else self.cell_of(array)
        window = Window(self, parent, offsets, sizes, shape)
        # Reading once raises for a bad index now, and keeps the shape in the rules' form.
        return _runtime.lazy_array(window, window.read().shape, array.dtype)

    def call(self, op: _runtime.Op, operands: Sequence[Any], attributes: Mapping[str, Any]) -> Any:
        values = [self.read(x) if isinstance(x, _runtime.Array) else x for x in operands]  # type: ignore[arg-type]
        results = self.promote_and_apply(op, values, attributes)
        if self._is_taped and not _runtime.is_recording():
            results = [self.promote_and_apply(ops.stop_gradient, [r], {})[0] for r in results]
        return self.wrap(results[0]) if len(results) == 1 else tuple(map(self.wrap, results))

    def require(
        self, condition: ndarray, kind: type[Exception], message: str, values: Sequence[Any]
    ) -> None:
        integers = [self.read(ops.cast(value, dtype=dtypes.INT64)) for value in values]
        self.check(self.cast(self.read(condition), dtypes.BOOL), kind, message, integers)

    def gradients(
        self, heads: Sequence[ndarray], cotangents: Sequence[ndarray], variables: Sequence[Value]
    ) -> list[ndarray]:
        """The gradients for `variables`, which are results of `watch`."""
        step = gradient_operation(
            [*map(self.read, heads)], [*map(self.read, cotangents)], variables
        )
        return [self.wrap(gradient) for gradient in self.append(step)]

    def evaluate(self, value: Value) -> ndarray:
        """Compute a value now, which is possible if it comes from constants alone."""
        operations = prune(self.operations, [value], keep_effects=False)
        known = {result for operation in operations for result in operation.results}
        defined = {symbol for operation in operations for symbol in operation.defines}
        if value not in known or not all(
            known.issuperset(operation.operands) and defined.issuperset(operation.symbols())
            for operation in operations
        ):
            raise error.TracingError(
                f"the values of this array of shape {value.shape} are not known while the function"
                " is traced by jit, hybridize or export; use array ops such as np.where instead,"
                " or return the array"
            )
        return Program(Graph([], operations, [value])).kernel((), ())[0]
