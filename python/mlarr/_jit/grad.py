"""`grad` and `value_and_grad`: on the tape when called eagerly, in the graph when traced."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from mlarr import _runtime, error
from mlarr._autodiff import backward as tape
from mlarr._autodiff.nodes import Identity
from mlarr._core import arrays, dtypes, modes, ops
from mlarr._core.arguments import as_int, as_sequence
from mlarr._core.front import Front
from mlarr._graph.size import is_one
from mlarr._graph.trace import Trace
from mlarr._jit import trees

if TYPE_CHECKING:
    from mlarr.numpy import ndarray

type Evaluate = Callable[[Sequence[ndarray]], ndarray]


def value_and_grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0
) -> Callable[..., tuple[Any, Any]]:
    """Like `grad`, but the new function returns `function`'s value and the gradient."""
    numbers = [as_int(number, "grad", "argnums") for number in as_sequence(argnums)]

    @functools.wraps(function, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        positions = [number % len(args) for number in numbers if -len(args) <= number < len(args)]
        if len(set(positions)) != len(numbers):
            raise error.ValueError(
                f"grad: argnums {argnums} must name distinct arguments of the {len(args)} given"
            )
        leaves, structure = trees.flatten(tuple(args[at] for at in positions), unwrap=True)
        is_classic = False

        def evaluate(variables: Sequence[ndarray]) -> ndarray:
            replaced = dict(zip(positions, trees.unflatten(structure, variables), strict=True))
            nonlocal is_classic
            returned = function(*[replaced.get(i, x) for i, x in enumerate(args)], **kwargs)
            is_classic = isinstance(returned, Front)
            return _scalar(arrays.unwrapped(returned))

        inputs = [*map(_float_array, leaves)]
        trace = modes.current.trace
        value, gradients = (
            _in_graph(trace, evaluate, inputs) if trace else _on_tape(evaluate, inputs)
        )
        shaped = trees.unflatten(structure, gradients)
        result = value.as_nd_ndarray() if is_classic else value
        return result, shaped if isinstance(argnums, Sequence) else shaped[0]

    return differentiated


def grad(function: Callable[..., Any], argnums: int | Sequence[int] = 0) -> Callable[..., Any]:
    """A function that gives the gradient of `function`, whose result has one element.

    `argnums` names the arguments to differentiate for: float arrays, or tuples, lists and dicts
    of them. The gradient has the same structure.
    """
    both = value_and_grad(function, argnums)

    @functools.wraps(function, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        return both(*args, **kwargs)[1]

    return gradient


def _float_array(leaf: Any) -> ndarray:
    array = arrays.as_array(leaf, "grad")
    if not dtypes.is_float(array.dtype):
        raise error.TypeError(f"grad: arguments must be floats, got {array.dtype}")
    is_number = arrays.is_traced_number(array)
    return ops.cast(array, dtype=dtypes.default_float()) if is_number else array


def _scalar(value: Any) -> ndarray:
    if not isinstance(value, _runtime.Array | int | float):
        raise error.TypeError(
            f"grad: the function must return an array, got {type(value).__name__}"
        )
    array = arrays.as_array(value, "grad")
    if not all(map(is_one, array.shape)):
        raise error.ValueError(f"grad: the result must have one element, got shape {array.shape}")
    return array


def _in_graph(
    trace: Trace, evaluate: Evaluate, inputs: Sequence[ndarray]
) -> tuple[ndarray, list[ndarray]]:
    watches = [trace.watch(trace.read(array)) for array in inputs]
    with trace.differentiating():
        value = evaluate([*map(trace.wrap, watches)])
    return value, trace.gradients([value], [tape.cotangent_for(value, None, "grad")], watches)


def _on_tape(evaluate: Evaluate, inputs: Sequence[ndarray]) -> tuple[ndarray, list[ndarray]]:
    # Inside another grad, or autograd.record, this gradient needs a gradient too.
    nested = _runtime.is_recording()
    variables = [arrays.reshaped(arrays.computed(array), array.shape) for array in inputs]
    for variable, array in zip(variables, inputs, strict=True):
        variable._source = (Identity([array._source if nested else None]), 0)
    with modes.Scope(recording=True):
        value = evaluate(variables)
    ones = tape.cotangent_for(value, None, "grad")
    gradients = tape.gradients(
        [value], [ones], variables, "grad", retain_graph=nested, create_graph=nested
    )
    return value if nested else arrays.detached(value), gradients
