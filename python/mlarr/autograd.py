"""Record ops on arrays, then compute their gradients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from mlarr import _runtime, error
from mlarr._autodiff import backward as tape
from mlarr._autodiff.nodes import Variable
from mlarr._core import arrays, modes
from mlarr._core.arguments import check_choice, is_array

if TYPE_CHECKING:
    from mlarr.numpy import ndarray

__all__ = [
    "backward",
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


def is_recording() -> bool:
    return _runtime.is_recording()


def set_recording(is_recording: bool) -> bool:
    """Turn recording on or off for this thread, and return what it was."""
    return _runtime.set_recording(bool(is_recording))


def is_training() -> bool:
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
    return modes.Scope(None, True)


def predict_mode() -> modes.Scope:
    return modes.Scope(None, False)


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def mark_variables(
    variables: Any, gradients: Any, grad_reqs: str | Sequence[str] = "write"
) -> None:
    """Have `backward` write, or add, each variable's gradient to the matching array."""
    marked, buffers = _as_list(variables), _as_list(gradients)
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
        variable._variable = Variable(buffer, request)
        variable._source = (variable._variable, 0)


def _heads_and_gradients(heads: Any, head_grads: Any, op: str) -> tuple[list[ndarray], list[Any]]:
    outputs = _as_list(heads)
    if not outputs or not all(map(is_array, outputs)):
        raise error.TypeError(f"{op}: heads must be one or more arrays, got {heads!r}")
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
        tape.backward(outputs, given, retain_graph=retain_graph, create_graph=False)


def grad(
    heads: Any,
    variables: Any,
    head_grads: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    train_mode: bool = True,
) -> Any:
    """Return the gradients of `heads` for `variables`, and leave their `grad` alone.

    With `create_graph` the computation is recorded, so that it has gradients of its own.
    """
    outputs, given = _heads_and_gradients(heads, head_grads, "grad")
    inputs = _as_list(variables)
    if not all(hasattr(each, "_variable") for each in inputs):
        raise error.ValueError("grad: call attach_grad() on each variable before recording")
    trace = modes.current.trace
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
            for head in outputs:
                tape.source_of(head, "grad")
            retain = create_graph if retain_graph is None else retain_graph
            results = tape.gradients(
                outputs, cotangents, inputs, "grad", retain_graph=retain, create_graph=create_graph
            )
    return results if isinstance(variables, list | tuple) else results[0]
