"""Record ops on arrays, then compute their gradients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from mlarr import _runtime, error
from mlarr._autodiff import backward as tape
from mlarr._autodiff.custom import Function
from mlarr._autodiff.nodes import Variable
from mlarr._core import arrays, modes
from mlarr._core.arguments import check_choice, is_array

if TYPE_CHECKING:
    from mlarr.ndarray import NDArray
    from mlarr.numpy import ndarray

__all__ = [
    "Function",
    "NDArray",
    "backward",
    "get_symbol",
    "grad",
    "is_recording",
    "is_training",
    "mark_variables",
    "pause",
    "predict_mode",
    "record",
    "set_recording",
    "set_training",
    "train_mode",
]


def __getattr__(name: str) -> Any:
    # MXNet programs get this name from `import *`. It is slow to import.
    if name == "NDArray":
        from mlarr.ndarray import NDArray

        return NDArray
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def is_recording() -> bool:
    """Whether this thread's ops go on the tape."""
    return _runtime.is_recording()


def set_recording(is_recording: bool) -> bool:
    """Turn recording on or off for this thread, and return what it was."""
    return _runtime.set_recording(bool(is_recording))


def is_training() -> bool:
    """Whether this thread is in training mode."""
    return modes.current.training


def set_training(train_mode: bool) -> bool:
    """Turn training mode on or off for this thread, and return what it was."""
    was, modes.current.training = modes.current.training, bool(train_mode)
    return was


def record(train_mode: bool = True) -> modes.Scope:
    """A scope in which ops go on the tape."""
    return modes.Scope(True, bool(train_mode))


def pause(train_mode: bool = False) -> modes.Scope:
    """A scope whose results are constants to the tape."""
    return modes.Scope(False, bool(train_mode))


def train_mode() -> modes.Scope:
    """A scope in which dropout and batch norm act as in training."""
    return modes.Scope(None, True)


def predict_mode() -> modes.Scope:
    """A scope in which dropout and batch norm act as in inference."""
    return modes.Scope(None, False)


def _as_list(value: Any) -> list[Any]:
    return [*map(arrays.unwrapped, value if isinstance(value, list | tuple) else [value])]


def _as_arrays(value: Any, op: str, name: str) -> list[ndarray]:
    items = _as_list(value)
    if not items or not all(map(is_array, items)):
        raise error.TypeError(f"{op}: {name} must be one or more mlarr arrays, got {value!r}")
    return items


def mark_variables(
    variables: Any, gradients: Any, grad_reqs: str | Sequence[str] = "write"
) -> None:
    """Have `backward` write, or add, each variable's gradient to the matching array.

    An array that was itself recorded stays connected: its gradient is kept, and also passed on.
    """
    marked = _as_arrays(variables, "mark_variables", "variables")
    buffers = _as_arrays(gradients, "mark_variables", "gradients")
    requests = [grad_reqs] * len(marked) if isinstance(grad_reqs, str) else list(grad_reqs)
    if not len(marked) == len(buffers) == len(requests):
        raise error.ValueError(
            f"mark_variables: got {len(marked)} variables, {len(buffers)} gradients"
            f" and {len(requests)} grad_reqs"
        )
    for variable, buffer, request in zip(marked, buffers, requests, strict=True):
        check_choice(request, ("write", "add", "null"), "mark_variables", "grad_req")
        if variable.shape != buffer.shape:
            raise error.ValueError(
                f"mark_variables: a variable of shape {variable.shape} got a gradient of shape"
                f" {buffer.shape}"
            )
    for variable, buffer, request in zip(marked, buffers, requests, strict=True):
        _mark(variable, buffer, request)


def _mark(array: ndarray, buffer: ndarray, request: str) -> None:
    # Graphs that were recorded earlier hold the array's Variable, so it is kept.
    variable = array._variable = getattr(array, "_variable", None) or Variable(buffer, request)
    variable.grad, variable.request, variable.is_fresh = buffer, request, False
    node, number = array._source or (None, 0)
    if node is None or node.released or isinstance(node, Variable):
        array._source = (variable, 0)
    else:
        node.observe(number, array, variable)


def _heads_and_gradients(heads: Any, head_grads: Any, op: str) -> tuple[list[ndarray], list[Any]]:
    outputs = _as_arrays(heads, op, "heads")
    given = [None] * len(outputs) if head_grads is None else _as_list(head_grads)
    if len(given) != len(outputs):
        raise error.ValueError(f"{op}: got {len(outputs)} heads and {len(given)} head gradients")
    return outputs, given


def backward(
    heads: Any, head_grads: Any = None, retain_graph: bool = False, train_mode: bool = True
) -> None:
    """Put the gradients of `heads` in the `grad` of the variables that they were computed from.

    Gradients are those of the ops as they ran. `train_mode` is the mode that Python code sees
    during the pass.
    """
    outputs, given = _heads_and_gradients(heads, head_grads, "backward")
    with modes.Scope(None, bool(train_mode)):
        tape.backward(outputs, given, retain_graph=retain_graph)


def grad(
    heads: Any,
    variables: Any,
    head_grads: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    train_mode: bool = True,
) -> list[Any]:
    """Return a list of the gradients of `heads` for `variables`, and leave their `grad` alone.

    A variable is an array that had `attach_grad`, or a result that was recorded. With
    `create_graph` the computation is recorded, so that it has gradients of its own.
    """
    outputs, given = _heads_and_gradients(heads, head_grads, "grad")
    inputs = _as_arrays(variables, "grad", "variables")
    trace = modes.current.trace
    if any(each._source is None or each._source[0].released for each in inputs):
        raise error.ValueError("grad: call attach_grad() on each variable before recording")
    with modes.Scope(create_graph, bool(train_mode)):
        cotangents = [
            tape.cotangent_for(*pair, "grad") for pair in zip(outputs, given, strict=True)
        ]
        if trace is not None:
            with modes.Scope(True):
                watches = [trace.read(each) for each in inputs]
            results = trace.gradients(outputs, cotangents, watches)
            results = results if create_graph else [*map(arrays.detached, results)]
        else:
            tape.check_recorded(outputs, "grad")
            retain = create_graph if retain_graph is None else retain_graph
            results = tape.gradients(
                outputs, cotangents, inputs, "grad", retain_graph=retain, create_graph=create_graph
            )
    is_sequence = isinstance(variables, list | tuple)
    pairs = zip(results, variables if is_sequence else [variables], strict=True)
    return [result if is_array(given) else result.as_nd_ndarray() for result, given in pairs]


def get_symbol(x: Any) -> Any:
    """A symbol that computes the recorded array `x`, for inputs of the sizes that it had.

    The arrays that `x` came from are the variables var0, var1, ..., in the order of their use.
    One that has a single element and no gradient is a constant.
    """
    from mlarr.symbol._export.tape import recorded_symbol

    (array,) = _as_arrays(x, "get_symbol", "x")
    symbol = recorded_symbol(array)
    return symbol.as_np_ndarray() if array is x else symbol
