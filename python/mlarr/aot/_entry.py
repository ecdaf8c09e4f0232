"""An entry point: a model with examples of its inputs, and its trace."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy

from mlarr import _runtime, error
from mlarr._core import arrays, modes
from mlarr._core.arguments import as_axis, is_array
from mlarr._graph.builder import GraphBuilder
from mlarr._graph.graph import Operation, Value, prune
from mlarr._graph.size import Size, describe
from mlarr._jit import trees
from mlarr._jit.function import flatten_call
from mlarr._jit.traced import Axis, Traced
from mlarr._sparse import formats
from mlarr.aot._format import TensorSpec, check_names

if TYPE_CHECKING:
    from mlarr.numpy import ndarray

type DynamicAxes = Mapping[int | str, Mapping[int, str]]

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


@dataclass(frozen=True)
class Entry:
    """One function of an artifact, for `export_entries`. The fields are as in `export`."""

    model: Any
    args: Any
    dynamic_axes: DynamicAxes | None = None
    output_names: Sequence[str] | None = None


class TracedEntry:
    """What an entry computes, with the outside arrays that it uses, each by its `id`."""

    def __init__(self, entry: Entry) -> None:
        names, examples = _read_examples(entry.args)
        self.model, output_names = entry.model, entry.output_names
        # Calling a symbol composes it.
        if not callable(self.model) or hasattr(type(self.model), "list_outputs"):
            from mlarr.aot._symbols import SymbolFunction

            self.model = SymbolFunction(self.model, names, len(examples))
            names, output_names = self.model.input_names, output_names or self.model.output_names
        signature = _signature(self.model)
        parameters = [
            name for name, each in signature.parameters.items() if each.kind not in _VARIADIC
        ]
        self._keywords = _choose_keywords(names, parameters)
        try:
            signature.bind(*examples[len(self._keywords) :], **dict.fromkeys(self._keywords))
        except TypeError as cause:
            raise error.TypeError(f"export: the inputs do not fit the model: {cause}") from None
        names = names or [(parameters[i:] or [f"input{i}"])[0] for i in range(len(examples))]
        check_names("input", names)
        leaves, structure = flatten_call(examples, {})
        dynamic = _read_dynamic_axes(entry.dynamic_axes or {}, leaves, names)
        with modes.Scope(recording=False, training=False):
            traced = Traced(self._call, leaves, structure, dynamic, static_floats=True)

        graph, count = traced.program.graph, len(traced.returned)
        if written := [names[position] for position in traced.written if position < len(names)]:
            raise error.ValueError(
                f"export: the function writes to its input {written[0]!r}, which an artifact only"
                " reads; write to a copy, and return that"
            )
        self.inputs, self.outputs = graph.inputs[: len(names)], graph.outputs[:count]
        self.arrays: dict[int, ndarray] = {id(array): array for array in traced.captures}
        keys = [0] * len(names) + [*self.arrays]
        self.old = dict(zip(self.arrays, graph.inputs[len(names) :], strict=True))
        self.new = {keys[at]: graph.outputs[count + i] for i, at in enumerate(traced.written)}
        self._checks, self._operations = _size_checks(traced), graph.operations

        self.input_specs = [*map(_spec, names, self.inputs)]
        output_names = _output_names(output_names, traced.structure, count)
        self.output_specs = [*map(_spec, output_names, self.outputs)]

    def operations(self, results: Sequence[Value]) -> list[Operation]:
        """Those that `results` need, after checks of all that the trace assumed of the sizes."""
        return [*self._checks, *prune(self._operations, results)]

    def _call(self, *args: Any) -> Any:
        if self._keywords:
            returned = self.model(**dict(zip(self._keywords, args, strict=True)))
        else:
            returned = self.model(*args)
        leaves, structure = trees.flatten(returned)
        results = [*map(arrays.unwrapped, leaves if returned is not None else ())]
        if not all(isinstance(result, _runtime.Array) for result in results):
            kinds = ", ".join(type(result).__name__ for result in results)
            raise error.TypeError(f"export: the function must return arrays, got {kinds}")
        return trees.unflatten(structure, results) if results else ()


def _read_examples(args: Any) -> tuple[list[str], list[Any]]:
    """The names, if there are any, and the arrays."""
    if isinstance(args, Mapping):
        names, examples = list(args), list(args.values())
    else:
        names, examples = [], list(args) if isinstance(args, tuple | list) else [args]
    examples = [
        arrays.as_array(each, "export") if isinstance(each, numpy.ndarray | numpy.generic) else each
        for each in examples
    ]
    if not all(is_array(arrays.unwrapped(example)) for example in examples):
        kinds = ", ".join(type(example).__name__ for example in examples)
        raise error.TypeError(f"export: args must be arrays, got {kinds}")
    return names, examples


def _signature(model: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(getattr(model, "forward", model))
    except (TypeError, ValueError):
        return inspect.signature(lambda *args: None)


def _choose_keywords(names: Sequence[str], parameters: Sequence[str]) -> Sequence[str]:
    """The names, if passing the inputs in order would give one to another's parameter."""
    if all(name not in parameters or parameters.index(name) == i for i, name in enumerate(names)):
        return ()
    if unknown := [name for name in names if name not in parameters]:
        raise error.ValueError(
            f"export: args has {unknown[0]!r}, but the function's parameters are {parameters}"
        )
    return names


def _output_names(given: Sequence[str] | None, structure: Any, count: int) -> list[str]:
    if given is not None:
        names = [given] if isinstance(given, str) else list(given)
        if len(names) != count:
            raise error.ValueError(f"export: got the output_names {names} for {count} output(s)")
    elif structure is not None and not any(structure[2]):
        names = [*map(str, structure[1] or getattr(structure[0], "_fields", ()))]
    else:
        names = []
    check_names("output", names)
    return names or [f"output{position}" for position in range(count)]


def _read_dynamic_axes(
    dynamic_axes: DynamicAxes, leaves: Sequence[Any], names: Sequence[str]
) -> dict[Axis, tuple[str, int]]:
    if not isinstance(dynamic_axes, Mapping):
        raise error.TypeError(
            f'export: dynamic_axes looks like {{0: {{0: "batch"}}}}, got {dynamic_axes!r}'
        )
    dynamic: dict[Axis, tuple[str, int]] = {}
    sizes: dict[str, int] = {}
    for key, axes in dynamic_axes.items():
        if key not in names and key not in range(len(leaves)):
            raise error.ValueError(f"export: dynamic_axes has {key!r}, but the inputs are {names}")
        position = names.index(key) if isinstance(key, str) else int(key)
        if not isinstance(axes, Mapping) or not all(isinstance(n, str) for n in axes.values()):
            raise error.TypeError(f'export: dynamic axes look like {{0: "batch"}}, got {axes!r}')
        for given, name in axes.items():
            axis = as_axis(given, leaves[position].ndim, "export")
            size = leaves[position].shape[axis]
            if sizes.setdefault(name, size) != size:
                raise error.ValueError(f"export: {name!r} is both {sizes[name]} and {size} in args")
            # Code treats sizes 0 and 1 specially, so they are no examples of the general case.
            dynamic[position, axis] = (name, max(size, 2))
    check_names("axis", sizes)
    return dynamic


def _size_checks(traced: Traced) -> list[Operation]:
    scope = traced.scope
    checks = GraphBuilder(scope)
    for guard, size in list(scope.guards.items()):
        condition = f"{describe(guard.terms, scope.names)} {guard.relation} 0"
        if guard.relation == "==" and (size - guard.terms[0]).symbol is not None:
            raise error.ValueError(
                f"export: a dynamic axis has only one possible size ({condition}); the function"
                " needs that size, or uses it as a Python int, as len() and range() do"
            )
        checks.check_size(size, guard.relation, f"got {{}} where the sizes must give {condition}")
    return checks.operations


def _spec(name: str, value: Value) -> TensorSpec:
    def dimension(size: Any) -> int | str | None:
        if not isinstance(size, Size):
            return size
        return None if size.symbol is None else size.scope.names.get(size.symbol)

    dtype, shape = value.dtype.name, tuple(map(dimension, value.shape))
    if not value.storage:
        return TensorSpec(name, dtype, shape)
    stype, (*positions, indices) = (
        formats.stype_of(value.storage),
        formats.describe(value.storage).parts,
    )
    if stype not in ("csr", "row_sparse") or any(part.dtype.itemsize != 8 for part in positions):
        raise error.NotImplementedError(
            f"export: {name!r} is {stype}, but an artifact takes and gives only dense arrays,"
            " row_sparse, and csr with a 64-bit indptr; call tostype in the function"
        )
    return TensorSpec(name, dtype, shape, stype, indices.dtype.name)
