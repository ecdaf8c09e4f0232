"""Traces a function and writes it, with the arrays that it reads, as an artifact."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mlarr import error
from mlarr._compile import cache
from mlarr._compile.targets import CPU_TARGETS, resolve_target
from mlarr._core import arrays, modes
from mlarr._core.arguments import as_axis, is_array
from mlarr._graph.builder import GraphBuilder
from mlarr._graph.graph import Graph, Value
from mlarr._graph.size import Size, describe
from mlarr._jit.function import flatten_call
from mlarr._jit.traced import Axis, Traced

if TYPE_CHECKING:
    from mlarr.aot._format import TensorSpec

type DynamicAxes = Mapping[int | str, Mapping[int, str]]


def export(
    function: Callable[..., Any],
    args: Any,
    path: str | os.PathLike[str],
    dynamic_axes: DynamicAxes | None = None,
    targets: Sequence[str] | str = CPU_TARGETS,
) -> None:
    """Compile a function or a block, in predict mode, into one file.

    `args` is an example of each input. `dynamic_axes` maps an input, by position or name, to the
    axes whose sizes may vary and a name for each; axes with one name have one size. Arrays that
    the function reads, such as parameters, are stored with their present values. The file holds
    code for each of `targets`, and the runtime picks the best.
    """
    from mlarr.aot._format import write_artifact

    examples = list(args) if isinstance(args, tuple | list) else [args]
    leaves, structure = flatten_call(examples, {})
    if len(leaves) != len(examples) or not all(map(is_array, leaves)):
        kinds = ", ".join(type(example).__name__ for example in examples)
        raise error.TypeError(f"export: args must be arrays, got {kinds}")
    chosen = [targets] if isinstance(targets, str) else list(targets)
    chosen = sorted({resolve_target(target, "export") for target in chosen})
    if not chosen:
        raise error.ValueError("export: needs at least one target")
    names = _input_names(function, len(leaves))
    dynamic = _read_dynamic_axes(dynamic_axes or {}, leaves, names)

    with modes.Scope(recording=False, training=False):
        traced = Traced(function, leaves, structure, dynamic, static_floats=True)
    graph = _self_checking_graph(traced)
    inputs, weights = graph.inputs[: len(leaves)], graph.inputs[len(leaves) :]
    code = {target: cache.machine_code(graph, target) for target in chosen}
    try:
        write_artifact(
            path,
            inputs=[_spec(name, value) for name, value in zip(names, inputs, strict=True)],
            outputs=[_spec(f"output{i}", value) for i, value in enumerate(graph.outputs)],
            weights=[
                (_spec(f"weight{i}", value), arrays.to_host(array).reshape(-1).view("uint8").data)
                for i, (value, array) in enumerate(zip(weights, traced.captures, strict=True))
            ],
            code=code,
        )
    except ValueError as cause:
        raise error.ValueError(f"export: {cause}") from None


def _input_names(function: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
    except (TypeError, ValueError):
        return [f"input{position}" for position in range(count)]
    names = [each.name for each in parameters if each.kind < inspect.Parameter.VAR_POSITIONAL]
    return [names[i] if i < len(names) else f"input{i}" for i in range(count)]


def _read_dynamic_axes(
    dynamic_axes: DynamicAxes, leaves: Sequence[Any], names: Sequence[str]
) -> dict[Axis, tuple[str, int]]:
    dynamic: dict[Axis, tuple[str, int]] = {}
    sizes: dict[str, int] = {}
    for key, axes in dynamic_axes.items():
        if key not in names and key not in range(len(leaves)):
            raise error.ValueError(f"export: dynamic_axes has {key!r}, but the inputs are {names}")
        position = names.index(key) if isinstance(key, str) else key
        if not isinstance(axes, Mapping) or not all(isinstance(n, str) for n in axes.values()):
            raise error.TypeError(f'export: dynamic axes look like {{0: "batch"}}, got {axes!r}')
        for given, name in axes.items():
            axis = as_axis(given, leaves[position].ndim, "export")
            size = leaves[position].shape[axis]
            if sizes.setdefault(name, size) != size:
                raise error.ValueError(f"export: {name!r} is both {sizes[name]} and {size} in args")
            # Code treats sizes 0 and 1 specially, so they are no examples of the general case.
            dynamic[position, axis] = (name, max(size, 2))
    return dynamic


def _self_checking_graph(traced: Traced) -> Graph:
    """The trace's graph, after checks of all that the trace assumed of the sizes."""
    graph, scope = traced.program.graph, traced.scope
    if traced.written:
        raise error.NotImplementedError(
            "export: the function writes to an input or to an outside array, as drawing random"
            " numbers does; an artifact has no state"
        )
    if not graph.outputs or len(traced.returned) != len(graph.outputs):
        raise error.TypeError("export: the function must return arrays, and nothing else")

    checks = GraphBuilder(scope)
    for guard, size in list(scope.guards.items()):
        condition = f"{describe(guard.terms, scope.names)} {guard.relation} 0"
        if guard.relation == "==" and (size - guard.terms[0]).symbol is not None:
            raise error.ValueError(
                f"export: a dynamic axis has only one possible size ({condition}); the function"
                " needs that size, or uses it as a Python int, as len() and range() do"
            )
        checks.check_size(size, guard.relation, f"got {{}} where the sizes must give {condition}")
    return Graph(graph.inputs, [*checks.operations, *graph.operations], graph.outputs)


def _spec(name: str, value: Value) -> TensorSpec:
    from mlarr.aot._format import TensorSpec

    def dimension(size: Any) -> int | str | None:
        if not isinstance(size, Size):
            return size
        return None if size.symbol is None else size.scope.names.get(size.symbol)

    return TensorSpec(name, value.dtype.name, tuple(map(dimension, value.shape)))
