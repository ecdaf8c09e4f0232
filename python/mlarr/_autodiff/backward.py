"""Walks the tape backward."""

from __future__ import annotations

import operator
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from mlarr import error
from mlarr._autodiff.nodes import Node, Source, Variable, with_shape
from mlarr._core import arrays, modes, ops

if TYPE_CHECKING:
    from mlarr.numpy import ndarray


def cotangent_for(head: ndarray, given: Any, op: str) -> ndarray:
    """The head gradient that the user gave, or ones."""
    if given is None:
        return arrays.filled(head.shape, 1, head.dtype)
    cotangent = arrays.as_array(given, op)
    if cotangent.shape != head.shape:
        raise error.ValueError(
            f"{op}: an output of shape {head.shape} got a gradient of shape {cotangent.shape}"
        )
    return arrays.converted(cotangent, head.dtype)


def source_of(head: ndarray, op: str) -> Source:
    if head._source is None:
        raise error.MXNetError(
            f"{op}: this array of shape {head.shape} was not recorded; call attach_grad() on the"
            " inputs, and compute it inside `with autograd.record():`"
        )
    return head._source


def reachable(heads: Iterable[Source], op: str, stops: Collection[Node] = ()) -> list[Node]:
    """The nodes that `heads` were computed from, oldest first, and none before every stop."""
    oldest = min((stop.serial for stop in stops), default=0)
    seen = {node for node, _ in heads}
    pending = list(seen)
    while pending:
        node = pending.pop()
        if node.released:
            raise error.MXNetError(
                f"{op}: an earlier backward pass has freed this graph; give that one"
                " retain_graph=True"
            )
        for source in node.sources:
            if source is not None and source[0] not in seen and source[0].serial >= oldest:
                seen.add(source[0])
                pending.append(source[0])
    return sorted(seen, key=operator.attrgetter("serial"))


def propagate(
    nodes: list[Node],
    seeds: Iterable[tuple[Source, ndarray]],
    targets: Collection[Node],
    *,
    retain_graph: bool,
    create_graph: bool,
) -> dict[Node, ndarray]:
    """The gradient of each target that one reaches. `nodes` is used up."""
    live = set(targets)
    for node in nodes:
        if node.passes_gradient and any(s is not None and s[0] in live for s in node.sources):
            live.add(node)

    cotangents: dict[Node, dict[int, ndarray]] = {}

    def accumulate(source: Source, gradient: ndarray) -> None:
        slots = cotangents.setdefault(source[0], {})
        earlier = slots.get(source[1])
        if earlier is not None:
            gradient = ops.add(earlier, with_shape(gradient, earlier.shape))
        slots[source[1]] = gradient

    found: dict[Node, ndarray] = {}
    with modes.Scope(recording=create_graph):
        for source, cotangent in seeds:
            accumulate(source, cotangent)
        while nodes:
            node = nodes.pop()
            arrived = cotangents.pop(node, None)
            if arrived and node in targets:
                found[node] = arrived[0]
            wanted = tuple([s is not None and s[0] in live for s in node.sources])
            if arrived and any(wanted):
                steps = zip(node.sources, wanted, node.backward(arrived, wanted), strict=True)
                for origin, is_wanted, gradient in steps:
                    if origin is not None and is_wanted and gradient is not None:
                        accumulate(origin, gradient)
            if not retain_graph:
                node.release()
    return found


def deliver(variable: Variable, gradient: ndarray | None) -> None:
    """Write or add a gradient to a variable's buffer. None stands for zeros."""
    buffer = variable.grad
    if buffer is None or variable.request == "null":
        return
    if gradient is not None:
        gradient = arrays.converted(with_shape(gradient, buffer.shape), buffer.dtype)
    if variable.request == "write":
        arrays.overwrite(
            buffer, arrays.filled(buffer.shape, 0, buffer.dtype) if gradient is None else gradient
        )
    elif gradient is not None:
        arrays.overwrite(buffer, ops.add(buffer, gradient, in_place=True))
    variable.is_fresh = True


def backward(
    heads: Sequence[ndarray], head_grads: Sequence[Any], *, retain_graph: bool, create_graph: bool
) -> None:
    """Deliver the gradients of `heads` to every variable that they were computed from."""
    trace = modes.current.trace
    with modes.Scope(recording=create_graph):
        pairs = zip(heads, head_grads, strict=True)
        cotangents = [cotangent_for(head, given, "backward") for head, given in pairs]
        if trace is not None:
            watched = {v: value for v, value in trace.watched.items() if isinstance(v, Variable)}
            if not watched:
                source_of(heads[0], "backward")
            gradients = trace.gradients(heads, cotangents, list(watched.values()))
            for variable, gradient in zip(watched, gradients, strict=True):
                deliver(variable, gradient)
            return

        sources = [source_of(head, "backward") for head in heads]
        nodes = reachable(sources, "backward")
        variables = [node for node in nodes if isinstance(node, Variable)]
        found = propagate(
            nodes,
            zip(sources, cotangents, strict=True),
            {variable for variable in variables if variable.request != "null"},
            retain_graph=retain_graph,
            create_graph=create_graph,
        )
        for variable in variables:
            deliver(variable, found.pop(variable, None))


def gradients(
    heads: Sequence[ndarray],
    cotangents: Sequence[ndarray],
    variables: Sequence[ndarray],
    op: str,
    *,
    retain_graph: bool,
    create_graph: bool,
) -> list[ndarray]:
    """The gradients for arrays whose source is a `Variable` or an `Identity`, as new arrays."""
    targets = [variable._source[0] for variable in variables]
    seeds = [(h._source, c) for h, c in zip(heads, cotangents, strict=True) if h._source]
    nodes = reachable([source for source, _ in seeds], op, targets)
    found = propagate(
        nodes, seeds, set(targets), retain_graph=retain_graph, create_graph=create_graph
    )
    with modes.Scope(recording=create_graph):
        return [
            arrays.reshaped(found[target], variable.shape)
            if target in found
            else arrays.filled(variable.shape, 0, variable.dtype)
            for target, variable in zip(targets, variables, strict=True)
        ]
