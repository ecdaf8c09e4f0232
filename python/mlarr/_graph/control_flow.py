"""Traces loops and branches. A body is traced once, and may read and write arrays around it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from mlarr import error
from mlarr._core import modes
from mlarr._graph.graph import Graph, Operation, Value
from mlarr._graph.region import Region
from mlarr._graph.size import same_size, symbols_in
from mlarr._graph.trace import Trace
from mlarr._sparse import inference

if TYPE_CHECKING:
    from mlarr.numpy import ndarray

type Arrays = list[ndarray]
# From the states and a row of each input, to the next states and a row of each stack.
type Step = Callable[[Arrays, Arrays], tuple[Arrays, Arrays]]


def loop(
    op: str,
    step: Step,
    length: Any,
    states: Arrays,
    inputs: Arrays,
    *,
    reverse: bool = False,
    conditional: bool = False,
) -> tuple[Arrays, Arrays]:
    """The final states and the stacks of a `mlarr.loop`. `step` must keep the states' types."""
    trace = _current_trace()
    initial, sources = _read(trace, states), _read(trace, inputs)
    current = [Value(value.dtype, value.shape) for value in initial]
    rows = [Value(value.dtype, value.shape[1:]) for value in sources]
    with trace.nested(current + rows) as region:
        returned = step([*map(trace.wrap, current)], [*map(trace.wrap, rows)])
        following, outputs = (_read(trace, arrays) for arrays in returned)
    _check_repeatable(op, region, outputs)

    # An outer array that the body writes is one more state. Its old value names that state in
    # the body, where it was read before the write was seen.
    for cell, value in region.before.items():
        watch = trace.watch_of.get(value)
        if watch is not None:
            region.operations.insert(0, Operation("watch", [value], {}, [watch]))
        initial.append(watch or value)
        current.append(value)
        following.append(region.after[cell])

    body = region.as_graph(current + rows, following + outputs)
    finals = [Value(value.dtype, value.shape) for value in initial]
    stacks = [Value(value.dtype, (length, *value.shape)) for value in outputs]
    attributes = {
        "body": body,
        "length": length,
        "states": len(initial),
        "inputs": len(sources),
        "reverse": reverse,
        "conditional": conditional,
    }
    operands = [*initial, *sources, *body.inputs[len(current + rows) :]]
    trace.append(
        Operation("loop", operands, attributes, finals + stacks, has_effect=_has_effect(body))
    )
    for cell, value in zip(region.before, finals[len(states) :], strict=True):
        cell.write(value)
    return trace.wrap_results(finals[: len(states)]), trace.wrap_results(stacks)


def cond(
    op: str, condition: ndarray, on_true: Callable[[], Arrays], on_false: Callable[[], Arrays]
) -> Arrays:
    """The results of a `mlarr.cond`. The branches must give equally many arrays."""
    trace = _current_trace()
    operands = [trace.read(condition)]
    traced = []
    for branch in (on_true, on_false):
        with trace.nested([]) as region:
            traced.append((region, _read(trace, branch())))

    cells = [*dict.fromkeys(cell for region, _ in traced for cell in region.before)]
    first, second = graphs = tuple(
        region.as_graph([], outputs + [region.after.get(cell, cell.value) for cell in cells])
        for region, outputs in traced
    )
    symbols: list[int] = []
    pairs = zip(first.outputs, second.outputs, strict=True)
    results = [_either(op, trace, a, b, symbols) for a, b in pairs]
    trace.append(
        Operation(
            "cond",
            [*operands, *first.inputs, *second.inputs],
            {"branches": graphs},
            results,
            has_effect=any(map(_has_effect, graphs)),
            defines=tuple(symbols),
        )
    )
    count = len(results) - len(cells)
    for cell, value in zip(cells, results[count:], strict=True):
        cell.write(value)
    return trace.wrap_results(results[:count])


def _current_trace() -> Trace:
    assert modes.current.trace is not None
    return modes.current.trace


def _read(trace: Trace, arrays: Sequence[ndarray]) -> list[Value]:
    """A body may use sparse arrays, but what passes in and out of it is dense."""
    values = [trace.settled(trace.read(array)) for array in arrays]
    if any(value.storage for value in values):
        inference.warn_of_fallback("a loop or a branch", (value.storage for value in values))
    return [trace.convert(value, "") for value in values]


def _has_effect(graph: Graph) -> bool:
    return any(operation.has_effect for operation in graph.operations)


def _check_repeatable(op: str, region: Region, outputs: Sequence[Value]) -> None:
    """Refuse a body whose one trace is not right for every step."""
    if not region.evaluated.isdisjoint(region.before.values()):
        raise error.TracingError(
            f"{op}: Python code in the body read the values of an array that the body writes;"
            " use array ops such as np.where instead"
        )
    varying = {symbol for operation in region.operations for symbol in operation.defines}
    for output in outputs:
        sizes = [size for size in output.shape if not isinstance(size, int)]
        if any(not varying.isdisjoint(symbols_in(size.terms)) for size in sizes):
            raise error.TracingError(
                f"{op}: outputs cannot be stacked if their shape {output.shape} depends on values"
                " that the body computes"
            )


def _either(op: str, trace: Trace, a: Value, b: Value, symbols: list[int]) -> Value:
    """What is `a` or `b`. Sizes that depend on data get a new symbol, added to `symbols`."""
    if a.dtype != b.dtype:
        raise error.TypeError(f"{op}: the branches give the dtypes {a.dtype} and {b.dtype}")
    mismatch = error.ValueError(f"{op}: the branches give the shapes {a.shape} and {b.shape}")
    if len(a.shape) != len(b.shape):
        raise mismatch
    shape: list[Any] = []
    for x, y in zip(a.shape, b.shape, strict=True):
        if not same_size(x, y) and trace.scope.hint(x - y) is None:
            shape.append(trace.scope.new_symbol())
            symbols.extend(symbols_in(shape[-1].terms))
        elif x != y:
            raise mismatch
        else:
            shape.append(y if isinstance(y, int) else x)
    return Value(a.dtype, tuple(shape))
