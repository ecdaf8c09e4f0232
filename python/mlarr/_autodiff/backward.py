"""Walks the tape backward."""

from __future__ import annotations

import operator
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from mlarr import error
from mlarr._autodiff.nodes import Node, Source, Variable, with_shape
from mlarr._autodiff.sparse import SparseCall, sampled_sources
from mlarr._compile.program import Mask
from mlarr._core import arrays, gpus, modes, ops
from mlarr._sparse.functions import zeros_like

if TYPE_CHECKING:
    from mlarr.numpy import ndarray


def cotangent_for(head: ndarray, given: Any, op: str) -> ndarray:
    """The head gradient that the user gave, or ones."""
    if given is None:
        return arrays.filled(head.shape, 1, head.dtype, gpus.place_of(head._device))
    cotangent = arrays.as_array(given, op)
    if cotangent.shape != head.shape:
        raise error.ValueError(
            f"{op}: an output of shape {head.shape} got a gradient of shape {cotangent.shape}"
        )
    return arrays.beside(head, arrays.converted(cotangent, head.dtype))


def check_recorded(heads: Sequence[ndarray], op: str) -> None:
    """Heads that were not recorded are constants, but they must not all be."""
    if all(head._source is None for head in heads):
        raise error.MXNetError(
            f"{op}: this array of shape {heads[0].shape} was not recorded; call attach_grad() on"
            " the inputs, and compute it inside `with autograd.record():`"
        )


def seeds_for(
    heads: Sequence[ndarray], cotangents: Sequence[ndarray]
) -> list[tuple[Source, ndarray]]:
    return [(h._source, c) for h, c in zip(heads, cotangents, strict=True) if h._source]


def variables_in(nodes: Iterable[Node]) -> dict[Source, Variable]:
    variables: dict[Source, Variable] = {}
    for node in nodes:
        if isinstance(node, Variable):
            variables[node, 0] = node
        elif node.observers is not None:
            variables.update({(node, n): each for n, (each, _) in node.observers.items()})
    return variables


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
    targets: Collection[Source],
    *,
    retain_graph: bool,
    create_graph: bool,
    spares_unused: bool = False,
) -> dict[Source, ndarray]:
    """The gradient of each target that one reaches. `nodes` is used up.

    With `spares_unused`, nodes that lead to no target are not freed.
    """
    holders = {node for node, _ in targets}
    live = set(holders)
    for node in nodes:
        if node.passes_gradient and any(s is not None and s[0] in live for s in node.sources):
            live.add(node)

    cotangents: dict[Node, dict[int, ndarray]] = {}

    def accumulate(source: Source, gradient: ndarray) -> None:
        if gradient._deferred is not None and not source[0].takes_sparse:
            gradient = arrays.stored_as(gradient, "")
        slots = cotangents.setdefault(source[0], {})
        earlier = slots.get(source[1])
        if earlier is not None:
            gradient = ops.add(earlier, with_shape(arrays.moved(gradient, None), earlier.shape))
        slots[source[1]] = gradient

    sampled = sampled_sources(nodes)
    found: dict[Source, ndarray] = {}
    with modes.Scope(recording=create_graph):
        for source, cotangent in seeds:
            accumulate(source, cotangent)
        while nodes:
            node = nodes.pop()
            arrived = cotangents.pop(node, None)
            if arrived and node in holders:
                found.update({(node, n): g for n, g in arrived.items() if (node, n) in targets})
            wanted: Mask = tuple([s is not None and s[0] in live for s in node.sources])
            if arrived and any(wanted):
                if type(node) is SparseCall:
                    wanted = node.forms(wanted, sampled)
                steps = zip(node.sources, wanted, node.backward(arrived, wanted), strict=True)
                for origin, is_wanted, gradient in steps:
                    if origin is not None and is_wanted and gradient is not None:
                        accumulate(origin, gradient)
            if not retain_graph and (node in live or not spares_unused):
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
        arrays.overwrite(buffer, zeros_like(buffer) if gradient is None else gradient)
    elif gradient is not None:
        with variable.lock:
            arrays.overwrite(buffer, ops.add(buffer, arrays.moved(gradient, None), in_place=True))
    variable.is_fresh = True


def backward(heads: Sequence[ndarray], head_grads: Sequence[Any], *, retain_graph: bool) -> None:
    """Deliver the gradients of `heads` to every variable that they were computed from."""
    trace = modes.current.trace
    with modes.Scope(recording=False):
        pairs = zip(heads, head_grads, strict=True)
        cotangents = [cotangent_for(head, given, "backward") for head, given in pairs]
        if trace is not None:
            watched = {v: value for v, value in trace.watched.items() if isinstance(v, Variable)}
            if not watched:
                check_recorded(heads, "backward")
            buffers = [variable.grad for variable in watched]
            gradients = trace.gradients(heads, cotangents, list(watched.values()), buffers)
            for variable, gradient in zip(watched, gradients, strict=True):
                deliver(variable, gradient)
            return

        check_recorded(heads, "backward")
        seeds = seeds_for(heads, cotangents)
        nodes = reachable([source for source, _ in seeds], "backward")
        variables = variables_in(nodes)
        targets = {source for source, each in variables.items() if each.request != "null"}
        found = propagate(nodes, seeds, targets, retain_graph=retain_graph, create_graph=False)
        for source, variable in variables.items():
            deliver(variable, found.pop(source, None))


def gradients(
    heads: Sequence[ndarray],
    cotangents: Sequence[ndarray],
    variables: Sequence[ndarray],
    op: str,
    *,
    retain_graph: bool,
    create_graph: bool,
) -> list[ndarray]:
    """The gradients for arrays that are on the tape, as new arrays."""
    targets = [variable._source for variable in variables]
    seeds = seeds_for(heads, cotangents)
    nodes = reachable([source for source, _ in seeds], op, [node for node, _ in targets])
    found = propagate(
        nodes,
        seeds,
        set(targets),
        retain_graph=retain_graph,
        create_graph=create_graph,
        spares_unused=True,
    )
    with modes.Scope(recording=create_graph):
        results = [
            with_shape(found[target], variable.shape).copy()
            if target in found
            else zeros_like(variable)
            for target, variable in zip(targets, variables, strict=True)
        ]
        pairs = zip(results, variables, strict=True)
        return [arrays.put(arrays.beside(x, result), x._device) for result, x in pairs]
