"""Loops and branches: Python's own when called eagerly, and ops of the program when traced."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from typing import Any

from mlarr import error
from mlarr._core import arrays, dtypes, modes
from mlarr._core.arguments import as_size, is_array
from mlarr._graph import control_flow
from mlarr._graph.control_flow import Arrays, Step
from mlarr._graph.size import is_one
from mlarr._graph.trace import Trace
from mlarr._jit import trees
from mlarr.base import _as_list
from mlarr.numpy import ndarray

__all__ = ["cond", "foreach", "while_loop"]


class _Nest:
    """The arrays in nested lists, and where they were. None keeps its place."""

    def __init__(self, tree: Any, op: str) -> None:
        leaves, structure = trees.flatten(_with_lists(tree), unwrap=True)
        self.layout = structure, [leaf is None for leaf in leaves]
        self.arrays = [_copy(arrays.as_array(leaf, op)) for leaf in leaves if leaf is not None]

    def holding(self, items: Arrays) -> Any:
        structure, gaps = self.layout
        remaining = iter(items)
        return trees.unflatten(structure, [None if gap else next(remaining) for gap in gaps])


def _with_lists(tree: Any) -> Any:
    return [*map(_with_lists, tree)] if type(tree) in (list, tuple) else tree


def _copy(array: ndarray) -> ndarray:
    """A body may write to what it is given, and to what it has returned."""
    trace = modes.current.trace
    if trace is not None:
        array = trace.wrap(trace.settled(trace.read(array)))
    return arrays.reshaped(array, array.shape)


def _require_size(size: Any, expected: Any, message: str) -> None:
    difference, trace = size - expected, modes.current.trace
    if trace is not None and trace.scope.hint(difference) is None:
        trace.check_size(difference, "==", message.replace("{}", "{ }") + ", off by {}")
    elif difference != 0:
        raise error.ValueError(message)


def _like(items: Arrays, models: Arrays, op: str, what: str) -> Arrays:
    """`items`, which must have the number, dtypes and shapes of `models`."""
    if len(items) != len(models):
        raise error.ValueError(f"{op}: a step turns {len(models)} {what}s into {len(items)}")
    for number, (item, model) in enumerate(zip(items, models, strict=True)):
        change = f"{op}: a step changes {what} {number} from"
        if item.dtype != model.dtype:
            raise error.TypeError(f"{change} dtype {model.dtype} to {item.dtype}")
        sizes = zip((item.ndim, *item.shape), (model.ndim, *model.shape), strict=False)
        for size, expected in sizes:
            _require_size(size, expected, f"{change} shape {model.shape} to {item.shape}")
    return [arrays.reshaped(item, model.shape) for item, model in zip(items, models, strict=True)]


def _truth(value: Any, op: str) -> ndarray:
    array = arrays.as_array(value, op)
    for size in array.shape:
        if not is_one(size):
            _require_size(size, 1, f"{op}: a condition must have one element, got {array.shape}")
    return arrays.converted(arrays.reshaped(array, ()), dtypes.BOOL)


def _require_functions(op: str, **functions: Any) -> None:
    for name, function in functions.items():
        if not callable(function):
            raise error.TypeError(f"{op}: {name} must be a function, got {type(function).__name__}")


class _Body:
    """A user's step as a `Step` on flat lists. It remembers how its results were nested."""

    def __init__(self, op: str, call: Callable[[Arrays, Arrays], Any], states: _Nest) -> None:
        self._op, self._call, self._models = op, call, states.arrays
        self.states, self.outputs = states, _Nest([], op)

    def __call__(self, states: Arrays, rows: Arrays) -> tuple[Arrays, Arrays]:
        returned = self._call([*map(_copy, states)], rows)
        if not isinstance(returned, list | tuple) or len(returned) != 2:
            raise error.ValueError(
                f"{self._op}: a step must return its outputs and the next states, got {returned!r}"
            )
        self.outputs, self.states = (_Nest(part, self._op) for part in returned)
        return _like(self.states.arrays, self._models, self._op, "state"), self.outputs.arrays


def _rows(array: ndarray) -> Iterator[ndarray]:
    """A slice's gradient is as large as its source, so a recorded array is cut in stages."""
    count, parts = array.shape[0], 8
    if count <= parts or not arrays.is_taped(array):
        yield from (_copy(array[row]) for row in range(count))
        return
    size = -(-count // parts)
    for start in range(0, count, size):
        yield from _rows(array[start : start + size])


def _run_eagerly(
    op: str,
    step: _Body,
    length: int,
    states: Arrays,
    inputs: Arrays,
    goes_on: Callable[[Arrays], Any] = lambda states: True,
) -> tuple[Arrays, Arrays]:
    """What `control_flow.loop` computes."""
    steps: list[Arrays] = []
    sources = [*map(_rows, inputs)]
    while len(steps) < length and goes_on(states):
        states, outputs = step(states, [*map(next, sources)])
        steps.append(_like(outputs, steps[0], op, "output") if steps else outputs)
    if not steps:
        return states, _unwritten_stacks(op, step, length, states, inputs)

    stacks = []
    for rows in zip(*steps, strict=True):
        parts = [arrays.reshaped(row, (1, *row.shape)) for row in rows]
        if len(rows) < length:
            parts.append(arrays.filled((length - len(rows), *rows[0].shape), 0, rows[0].dtype))
        stacks.append(arrays.concatenate(parts, 0))
    return states, stacks


def _unwritten_stacks(op: str, step: _Body, length: int, states: Arrays, inputs: Arrays) -> Arrays:
    """Only a trace tells the outputs of a step that never ran. Without one, there are none."""
    try:
        with modes.tracing(Trace()):
            _, stacks = control_flow.loop(op, step, length, states, inputs)
    except error.TracingError:
        step.outputs = _Nest([], op)
        return []
    return [arrays.filled(stack.shape, 0, stack.dtype) for stack in stacks]


def foreach(
    body: Callable[[Any, Any], Any], data: Any, init_states: Any, name: str = "foreach"
) -> tuple[Any, Any]:
    """Run `outputs, states = body(rows, states)` along the first axis of `data`.

    Data, states and outputs are arrays, or nested lists of them. Returns the stacked outputs and
    the last states. Errors call the loop `name`.
    """
    _require_functions(name, body=body)
    inputs, initial = _Nest(data, name), _Nest(init_states, name)
    shapes = [each.shape for each in inputs.arrays]
    message = f"{name}: data needs arrays whose first axes are equally long, got shapes {shapes}"
    if not shapes or () in shapes:
        raise error.ValueError(message)
    for shape in shapes[1:]:
        _require_size(shape[0], shapes[0][0], message)

    step = _Body(name, lambda s, rows: body(inputs.holding(rows), initial.holding(s)), initial)
    run = _run_eagerly if modes.current.trace is None else control_flow.loop
    states, stacks = run(name, step, shapes[0][0], initial.arrays, inputs.arrays)
    return step.outputs.holding(stacks), step.states.holding(states)


def _iteration_limit(limit: Any, op: str) -> Any:
    if limit is None:
        raise error.ValueError(f"{op}: max_iterations must be given")
    message = f"{op.replace('{}', '{ }')}: max_iterations must not be negative, got {{}}"
    if is_array(limit):
        count = arrays.converted(arrays.reshaped(limit, ()), dtypes.INT64)
        arrays.require(count >= 0, error.ValueError, message, count)
        return arrays.size_from(count)
    is_whole = isinstance(limit, float) and limit.is_integer()
    limit = as_size(int(limit) if is_whole else limit, op, "max_iterations")
    if limit < 0:
        raise error.ValueError(message.replace("{}", str(limit)))
    return min(limit, sys.maxsize) if isinstance(limit, int) else limit


def _trace_while(
    op: str, step: Step, limit: Any, states: Arrays, holds: Callable[[Arrays], ndarray]
) -> tuple[Arrays, Arrays]:
    def with_header(count: ndarray, states: Arrays) -> Arrays:
        # The condition may be an error to ask once the limit is reached, as `x[i] > 0` is.
        flag = control_flow.cond(
            op,
            count < limit,
            lambda: [holds(states)],
            lambda: [arrays.filled((), False, dtypes.BOOL)],
        )
        return [*flag, count, *states]

    def counted(states: Arrays, rows: Arrays) -> tuple[Arrays, Arrays]:
        following, outputs = step(states[2:], rows)
        return with_header(states[1] + 1, following), outputs

    initial = with_header(arrays.filled((), 0, dtypes.INT64), states)
    finals, stacks = control_flow.loop(op, counted, limit, initial, [], conditional=True)
    return finals[2:], stacks


def while_loop(
    cond: Callable[..., Any],
    func: Callable[..., Any],
    loop_vars: Any,
    max_iterations: Any = None,
    name: str = "while_loop",
) -> tuple[Any, list[Any]]:
    """Run `outputs, loop_vars = func(*loop_vars)` while `cond(*loop_vars)` is not zero.

    Returns the outputs, stacked and padded with zeros to `max_iterations` rows, and the list of
    the last variables. Errors call the loop `name`.
    """
    _require_functions(name, cond=cond, func=func)
    limit = _iteration_limit(max_iterations, name)
    initial = _Nest(_as_list(loop_vars), name)
    if not initial.arrays:
        raise error.ValueError(f"{name}: loop_vars needs at least one array")

    def holds(states: Arrays) -> ndarray:
        return _truth(cond(*initial.holding([*map(_copy, states)])), name)

    step = _Body(name, lambda states, _: func(*initial.holding(states)), initial)
    if modes.current.trace is None:
        states, stacks = _run_eagerly(name, step, limit, initial.arrays, [], holds)
    else:
        states, stacks = _trace_while(name, step, limit, initial.arrays, holds)
    outputs = step.outputs.holding(stacks)
    return [] if outputs is None else outputs, initial.holding(states)


def cond(
    pred: Any,
    then_func: Callable[..., Any],
    else_func: Callable[..., Any],
    inputs: Any = (),
    name: str = "cond",
) -> Any:
    """`then_func(*inputs)` if `pred(*inputs)` is not zero, else `else_func(*inputs)`.

    `pred` may also be the condition itself. When traced, the branches must give arrays of the same
    dtypes and shapes, except for sizes that depend on data. Errors call the branch `name`.
    """
    _require_functions(name, then_func=then_func, else_func=else_func)
    given = _Nest(_as_list(inputs), name)
    results: list[_Nest] = []

    def call(function: Callable[..., Any]) -> Any:
        return function(*given.holding([*map(_copy, given.arrays)]))

    def branch(function: Callable[..., Any]) -> Arrays:
        results.append(_Nest(call(function), name))
        first, last = len(results[0].arrays), len(results[-1].arrays)
        if first != last:
            raise error.ValueError(f"{name}: the branches give {first} and {last} arrays")
        return results[-1].arrays

    condition = _truth(call(pred) if callable(pred) else pred, name)
    if modes.current.trace is None:
        chosen = branch(then_func if condition else else_func)
    else:
        chosen = control_flow.cond(
            name, condition, lambda: branch(then_func), lambda: branch(else_func)
        )
    return results[0].holding(chosen)
