"""Traces a function with as many sizes left free as it, and MXNet's operators, allow."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from mlarr import error, random
from mlarr._classic import Operator
from mlarr._core import arrays, modes
from mlarr._core.arguments import Shape, is_array
from mlarr._core.dtypes import DType
from mlarr._graph.graph import Value
from mlarr._graph.size import Guard, SizeScope, symbols_in
from mlarr._jit import trees
from mlarr._jit.traced import Axis
from mlarr.symbol._export.recording import Recording
from mlarr.symbol._export.sizes import Sizes, Untranslatable
from mlarr.symbol._export.translation import translate
from mlarr.symbol.symbol import Symbol

if TYPE_CHECKING:
    from mlarr.numpy import ndarray

# Sets of axes that have one size each.
type Groups = list[frozenset[Axis]]


class Input(NamedTuple):
    symbol: Symbol
    shape: Shape
    dtype: DType


class Symbolized(NamedTuple):
    outputs: list[Symbol]
    structure: trees.Structure
    free_axes: set[Axis]


def symbolize(
    function: Callable[[list[ndarray]], Any],
    inputs: Sequence[Input],
    symbol_for: Callable[[ndarray], Symbol],
    name_for: Callable[[Operator], str | None],
    op: str,
) -> Symbolized:
    """`function` in predict mode.

    `symbol_for` stands in for each outside array that it reads, and `name_for` may name the node
    of an operator while that is called.
    """
    tracer = _Tracer(function, inputs, symbol_for, name_for)

    def attempt(axes: Sequence[Axis]) -> Symbolized | None:
        # As under jit, code that needs a real int may fail in any way.
        try:
            return tracer.run([frozenset([axis]) for axis in axes])
        except Exception:
            return None

    def size(axis: Axis) -> int:
        return int(inputs[axis[0]].shape[axis[1]])

    axes = [(i, axis) for i, each in enumerate(inputs) for axis, n in enumerate(each.shape) if n]
    best = attempt(axes)
    if best is not None:
        return best
    try:
        best = tracer.run([])
    except Untranslatable as cause:
        where = "".join(f" ({note})" for note in getattr(cause, "__notes__", ()))
        raise error.NotImplementedError(f"{op}: MXNet has no operator for {cause}{where}") from None

    # Axes that must agree can only be freed together: the first ones, or those of one size.
    firsts = [[axis for axis in axes if axis[1] == 0 and size(axis) == size(axes[0])]]
    alike = [[*group] for _, group in itertools.groupby(sorted(axes, key=size), size)]
    for candidates in (*firsts, *sorted(alike), *([axis] for axis in axes)):
        if not best.free_axes.issuperset(candidates):
            best = attempt(sorted(best.free_axes.union(candidates))) or best
    return best


class _Tracer(NamedTuple):
    function: Callable[[list[ndarray]], Any]
    inputs: Sequence[Input]
    symbol_for: Callable[[ndarray], Symbol]
    name_for: Callable[[Operator], str | None]

    def run(self, groups: Groups) -> Symbolized:
        actual = [self.inputs[i].shape[axis] for i, axis in map(min, groups)]
        # Code treats a size of 1 specially, so it is no example of the general case.
        trace, outputs, structure = self._trace(groups, [max(size, 2) for size in actual])
        if not all(guard.holds(dict(enumerate(actual))) for guard in trace.scope.guards):
            raise Untranslatable("sizes that the example does not have")
        narrowed = _narrowed(groups, trace.scope.guards)
        if len(narrowed) == len(groups):
            deciding = self._deciding_symbols(groups, trace)
            narrowed = [group for symbol, group in enumerate(groups) if symbol not in deciding]
        if len(narrowed) < len(groups):
            return self.run(narrowed)

        captures = [capture.array for capture in trace.captures.values()]
        if any(trace.has_written(each) and not random._is_state(each) for each in captures):
            raise Untranslatable("a write to a parameter, or to an array outside the block")
        given = [*(each.symbol for each in self.inputs), *map(self.symbol_for, captures)]
        symbols = translate(trace.finish(outputs), given, Sizes(trace.scope))
        return Symbolized(symbols, structure, set().union(*groups))

    def _trace(
        self, groups: Groups, hints: Iterable[int]
    ) -> tuple[Recording, list[Value], trees.Structure]:
        trace = Recording(self.name_for)
        symbols = [*map(trace.scope.new_symbol, hints)]
        free = {axis: size for group, size in zip(groups, symbols, strict=True) for axis in group}
        stand_ins = [
            trace.wrap(
                trace.add_input(dtype, tuple(free.get((i, a), n) for a, n in enumerate(shape)))
            )
            for i, (_, shape, dtype) in enumerate(self.inputs)
        ]
        with modes.tracing(trace), modes.Scope(recording=False, training=False):
            leaves, structure = trees.flatten(self.function(stand_ins))
            results = [*map(arrays.unwrapped, leaves)]
            if not results or not all(map(is_array, results)):
                raise error.TypeError("export: the block must return arrays, and nothing else")
            return trace, [trace.settled(trace.read(result)) for result in results], structure

    def _deciding_symbols(self, groups: Groups, trace: Recording) -> set[int]:
        """The sizes that Python code branched on. A test whose other side raises is no branch."""
        deciding: set[int] = set()
        for guard in trace.scope.guards.keys() - trace.layer_guards:
            hints = _counterexample(guard, trace.scope)
            if hints is not None:
                with contextlib.suppress(Exception):
                    self._trace(groups, hints.values())
                    deciding.update(symbols_in(guard.terms))
        return deciding


def _counterexample(guard: Guard, scope: SizeScope) -> dict[int, int] | None:
    """Sizes of 2 or more that break `guard`, and as few other guards as can be."""
    limit = abs(guard.terms[0])
    changed = [
        {**scope.hints, symbol: size}
        for symbol in sorted(set(symbols_in(guard.terms)))
        for near in (*scope.hints.values(), limit, 2, 2**20)
        for size in range(max(near - 4, 2), near + 5)
    ]
    return min(
        (hints for hints in changed if not guard.holds(hints)),
        key=lambda hints: sum(not other.holds(hints) for other in scope.guards),
        default=None,
    )


def _narrowed(groups: Groups, guards: Mapping[Guard, Any]) -> Groups:
    """Without the axes that can have only one size, and with those that must agree as one."""
    remaining = dict(enumerate(groups))
    for guard in guards:
        symbols = sorted(set(symbols_in(guard.terms)))
        if guard.relation != "==" or not remaining.keys() >= set(symbols):
            continue
        constant, products = guard.terms
        is_linear = all(len(atoms) == 1 and atoms[0][0] == "symbol" for _, atoms in products)
        if is_linear and len(symbols) == 1:
            del remaining[symbols[0]]
        elif is_linear and len(symbols) == 2 and not constant and products[0][0] == -products[1][0]:
            remaining[symbols[0]] |= remaining.pop(symbols[1])
    return list(remaining.values())
