"""Builds a graph from the ops that a Python function applies to arrays."""

from __future__ import annotations

import contextlib
import itertools
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from mlarr import _runtime, error
from mlarr._compile.program import Program
from mlarr._core import dtypes, frames, modes, ops
from mlarr._graph.builder import GraphBuilder
from mlarr._graph.cells import Cell, Window
from mlarr._graph.graph import Graph, Operation, Value, gradient_steps, prune
from mlarr._graph.region import Region
from mlarr._sparse import gradients as sparse_gradients
from mlarr._sparse.cells import storage_of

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
    def __init__(self, *, trusts_sizes: bool = False) -> None:
        super().__init__(trusts_sizes=trusts_sizes)
        self.region = self._function = Region(None, self.operations)
        self.captures: dict[int, Capture] = {}
        # The trace is reused only while each of these returns True.
        self.conditions: list[Callable[[], bool]] = []
        # The tape's variables that the function recorded ops on, if it records by itself.
        self.watched: dict[Any, Value] = {}
        self.watch_of: dict[Value, Value] = {}
        self._is_taped = _runtime.is_recording()
        # What takes the calls of classic operators and `npx` layers, when a symbol is exported.
        self.recorder: Any = None
        self._caller = id(frames.user_frame())

    def append(self, operation: Operation) -> Sequence[Value]:
        # The line that asked for the trace is not one of the function, and others may call it.
        frame = frames.user_frame()
        operation.location = None if id(frame) == self._caller else frames.location_of(frame)
        operation.layer = modes.current.layer
        return super().append(operation)

    @contextlib.contextmanager
    def differentiating(self) -> Iterator[None]:
        """Record, as `grad` does when it runs eagerly, so that `autograd.pause` means the same."""
        was_taped, self._is_taped = self._is_taped, True
        try:
            with modes.Scope(recording=True):
                yield
        finally:
            self._is_taped = was_taped

    @contextlib.contextmanager
    def nested(self, arguments: list[Value]) -> Iterator[Region]:
        """Send ops to the body of a loop or a branch."""
        outer, inner = self.region, Region(self.region, arguments=arguments)
        self.region, self.operations = inner, inner.operations
        try:
            yield inner
        finally:
            self.region, self.operations = outer, outer.operations
            inner.close()

    def wrap(self, value: Value) -> ndarray:
        return _runtime.lazy_array(Cell(self, value, self.region), value.shape, value.dtype)

    def wrap_results(self, results: Sequence[Value]) -> list[ndarray]:
        if self._is_taped and not _runtime.is_recording():
            results = [self.promote_and_apply(ops.stop_gradient, [r], {})[0] for r in results]
        return [*map(self.wrap, results)]

    def settled(self, value: Value) -> Value:
        """A Python float as the array that it would become."""
        is_number = value.weak and dtypes.is_float(value.dtype)
        return self.cast(value, dtypes.default_float()) if is_number else value

    def cell_of(self, array: ndarray) -> Cell | Window:
        if array._lazy is not None:
            if array._lazy.trace is not self:
                raise escaped("jit")
            return array._lazy
        if id(array) not in self.captures:
            value = self.add_input(array.dtype, array.shape, storage=storage_of(array))
            # A cycle would hold the array's memory until Python's collector runs.
            cell = Cell(weakref.proxy(self), value, self._function)
            self.captures[id(array)] = Capture(array, value, cell)
        return self.captures[id(array)].cell

    def read(self, array: ndarray) -> Value:
        value = self.cell_of(array).read()
        if array._source is None or not _runtime.is_recording():
            return value
        if value not in self.watch_of:
            watch = Value(value.dtype, value.shape, storage=value.storage)
            # Outside the loops that read the variable, so that its gradient sums their steps.
            self.region.definer(value).operations.append(Operation("watch", [value], {}, [watch]))
            self.watch_of[value] = self.watched[array._source[0]] = watch
        return self.watch_of[value]

    def write(self, target: ndarray, values: ndarray) -> None:
        self.cell_of(target).write(self.read(values))

    def has_written(self, array: ndarray) -> bool:
        capture = self.captures.get(id(array))
        return capture is not None and capture.cell.value is not capture.input

    def view(self, array: ndarray, offsets: Shape, sizes: Shape, shape: Shape) -> ndarray:
        is_variable = array._source is not None and _runtime.is_recording()
        parent = Cell(self, self.read(array), self.region) if is_variable else self.cell_of(array)
        window = Window(self, parent, offsets, sizes, shape)
        # Reading once raises for a bad index now, and keeps the shape in the rules' form.
        return _runtime.lazy_array(window, window.read().shape, array.dtype)

    def call(self, op: _runtime.Op, operands: Sequence[Any], attributes: Mapping[str, Any]) -> Any:
        values = [self.read(x) if isinstance(x, _runtime.Array) else x for x in operands]  # type: ignore[arg-type]
        results = self.wrap_results(self.promote_and_apply(op, values, attributes))
        return results[0] if len(results) == 1 else tuple(results)

    def require(
        self, condition: ndarray, kind: type[Exception], message: str, values: Sequence[Any]
    ) -> None:
        integers = [self.read(ops.cast(value, dtype=dtypes.INT64)) for value in values]
        self.check(self.cast(self.read(condition), dtypes.BOOL), kind, message, integers)

    def gradients(
        self,
        heads: Sequence[ndarray],
        cotangents: Sequence[ndarray],
        variables: Sequence[Value],
        buffers: Sequence[ndarray | None] = (),
    ) -> list[ndarray]:
        """The gradients for `variables`, which are results of `watch`, to suit their `buffers`."""
        forms = [
            sparse_gradients.form_for(
                variable,
                None if buffer is None else storage_of(buffer),
                bool(variable.storage)
                and sparse_gradients.is_contracted(variable, self.operations),
            )
            for variable, buffer in itertools.zip_longest(variables, buffers)
        ]
        steps, gradients = gradient_steps(
            [*map(self.read, heads)], [*map(self.read, cotangents)], variables, forms
        )
        for step in steps:
            self.append(step)
        return [*map(self.wrap, gradients)]

    def evaluate(self, value: Value) -> ndarray:
        """Compute a value now, which is possible if it comes from constants alone."""
        regions = [*self.region.outward()]
        visible = [operation for region in reversed(regions) for operation in region.operations]
        operations = prune(visible, [value], keep_effects=False)
        known = {result for operation in operations for result in operation.results}
        for region in regions[:-1]:
            region.evaluated |= known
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
