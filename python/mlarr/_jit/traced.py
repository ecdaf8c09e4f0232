"""One trace of a function, and how to call it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mlarr import _runtime, error
from mlarr._autodiff import nodes
from mlarr._compile.program import Program
from mlarr._core import arrays, dtypes, gpus, modes
from mlarr._core.scalars import scalar_array
from mlarr._graph.size import Size, evaluate
from mlarr._graph.trace import Trace
from mlarr._jit import trees
from mlarr._sparse import kernels

if TYPE_CHECKING:
    from mlarr.numpy import ndarray

# A leaf's position among the arguments, and one of its axes.
type Axis = tuple[int, int]


class Traced:
    """Runs `function` on stand-ins for `leaves`, the flattened (args, kwargs).

    Axes in `dynamic` get a symbol; those with one name share it. Python floats are inputs too,
    unless `static_floats`.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        leaves: Sequence[Any],
        structure: trees.Structure,
        dynamic: Mapping[Axis, tuple[str, int]],
        *,
        static_floats: bool,
    ) -> None:
        trace = Trace()
        self.scope = trace.scope
        self._function = function
        self._argument_structure = structure
        self._symbols: dict[int, Axis] = {}
        self._positions: list[int] = []
        stand_ins = self._make_stand_ins(trace, leaves, dynamic, static_floats)
        cells = [stand_ins[position]._lazy for position in self._positions]

        args, kwargs = trees.unflatten(structure, stand_ins)
        with modes.tracing(trace):
            returned, self.structure = trees.flatten(function(*args, **kwargs), unwrap=True)
            results: list[Any] = [x for x in returned if isinstance(x, _runtime.Array)]
            outputs = [trace.settled(trace.cell_of(x).read()) for x in results]
        self._placements = [(i, x._device) for i, x in enumerate(results) if x._device is not None]
        # The program runs there even if none of its inputs is on a GPU.
        self._gpu = next(filter(None, [gpus.place_of(x._device) for x in results]), None)
        # `_ARRAY` marks the places that the program's outputs fill.
        self.returned = [_ARRAY if isinstance(x, _runtime.Array) else x for x in returned]

        self.captures = [capture.array for capture in trace.captures.values()]
        cells += [capture.cell for capture in trace.captures.values()]
        self.written = [i for i, cell in enumerate(cells) if cell.value is not trace.inputs[i]]
        self.program = Program(trace.finish(outputs + [cells[i].value for i in self.written]))
        self._differentiable = (True,) * len(outputs) + (False,) * len(self.written)
        self._conditions = trace.conditions
        self.static_floats = static_floats

    def _make_stand_ins(
        self,
        trace: Trace,
        leaves: Sequence[Any],
        dynamic: Mapping[Axis, tuple[str, int]],
        static_floats: bool,
    ) -> list[Any]:
        named: dict[str, Any] = {}
        for axis, (name, hint) in sorted(dynamic.items()):
            if name not in named:
                named[name] = trace.scope.new_symbol(hint, name)
                self._symbols[named[name].symbol] = axis

        stand_ins = list(leaves)
        for position, leaf in enumerate(leaves):
            if isinstance(leaf, _runtime.Array):
                shape = tuple(
                    named[dynamic[position, axis][0]] if (position, axis) in dynamic else size
                    for axis, size in enumerate(leaf.shape)
                )
                value = trace.add_input(leaf.dtype, shape, storage=arrays.storage_of(leaf))
            elif type(leaf) is float and not static_floats:
                value = trace.add_input(dtypes.FLOAT64, (), weak=True)
            else:
                continue
            stand_ins[position] = trace.wrap(value)
            stand_ins[position]._device = getattr(leaf, "_device", None)
            self._positions.append(position)
        return stand_ins

    def is_current(self) -> bool:
        """Whether what the function read of Python's state, and told the trace, still holds."""
        return all(condition() for condition in self._conditions)

    def accepts(self, leaves: Sequence[Any]) -> bool:
        """Whether the trace is right for arguments that differ only in their shapes."""
        for position, value in zip(self._positions, self.program.graph.inputs, strict=False):
            pairs = zip(value.shape, getattr(leaves[position], "shape", ()), strict=True)
            if any(not isinstance(traced, Size) and traced != size for traced, size in pairs):
                return False
        symbols = self._bind(leaves)
        return all(guard.holds(symbols) for guard in self.scope.guards)

    def _bind(self, leaves: Sequence[Any]) -> dict[int, int]:
        return {symbol: leaves[at].shape[axis] for symbol, (at, axis) in self._symbols.items()}

    def arguments(self, leaves: Sequence[Any]) -> list[ndarray]:
        given = [leaves[position] for position in self._positions]
        return [
            scalar_array(x, dtypes.FLOAT64) if type(x) is float else x for x in given
        ] + self.captures

    def writes_overlap(self, arguments: list[ndarray]) -> bool:
        """Whether an array that the function writes shares memory with another."""
        test = kernels.writes_overlap if self.program.is_sparse else _runtime.writes_overlap
        return test(arguments, self.written)

    def __call__(self, leaves: Sequence[Any]) -> Any:
        arguments = self.arguments(leaves)
        if self.written and self.writes_overlap(arguments):
            # The program keeps its inputs apart, so one would not see a write to another.
            args, kwargs = trees.unflatten(self._argument_structure, leaves)
            return self._function(*args, **kwargs)
        if self._gpu is None:
            outputs = nodes.run(self.program, arguments, (), self._differentiable)
        else:
            with gpus.computing_on(self._gpu):
                outputs = nodes.run(self.program, arguments, (), self._differentiable)
        return self.deliver(leaves, arguments, outputs)

    def deliver(
        self, leaves: Sequence[Any], arguments: Sequence[ndarray], outputs: Sequence[ndarray]
    ) -> Any:
        """Write back what the function wrote to, and rebuild what it returned."""
        for index, values in zip(reversed(self.written), reversed(outputs), strict=False):
            arrays.overwrite(arguments[index], values)
        if gpus.opened:
            outputs = [*outputs]
            for position, device in self._placements:
                outputs[position] = arrays.put(outputs[position], device)
        for position, device in self._placements:
            outputs[position]._device = device
        remaining = iter(outputs)
        results = [
            next(remaining)
            if leaf is _ARRAY
            else self._size_value(leaf, leaves)
            if isinstance(leaf, Size)
            else leaf
            for leaf in self.returned
        ]
        return trees.unflatten(self.structure, results)

    def _size_value(self, size: Size, leaves: Sequence[Any]) -> int:
        try:
            return evaluate(size.terms, self._bind(leaves))
        except KeyError:
            raise error.TracingError(
                f"jit: the size {size} depends on data; return np.array(size) instead"
            ) from None


_ARRAY = object()
