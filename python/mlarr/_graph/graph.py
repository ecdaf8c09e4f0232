"""Values, operations and graphs."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy

from mlarr._graph.size import Size, symbols_in

if TYPE_CHECKING:
    from mlarr._core.arguments import Shape
    from mlarr._core.dtypes import DType

# Whether there is a gradient or a cotangent. A string says that it is sparse: it is the storage,
# or `SAMPLED` for just the entries that its variable stores.
type Form = bool | str
SAMPLED = "sampled"


@dataclass(eq=False, slots=True)
class Value:
    dtype: DType
    shape: Shape
    # A Python number that is only known at run time. It adapts to the arrays that it meets.
    weak: bool = False
    # The text of its sparse encoding, if it has one.
    storage: str = ""
    # The value of a constant, on which the storage of a result may depend.
    number: float | None = None
    # Whether its gradient is row_sparse although it is dense, as an embedding's table may ask.
    has_sparse_gradient: bool = False


@dataclass(eq=False, slots=True)
class Operation:
    name: str
    operands: Sequence[Value]
    attributes: Mapping[str, Any]
    results: Sequence[Value]
    location: tuple[str, int] | None = None
    # Whether it must run even if nothing reads its results.
    has_effect: bool = False
    # The symbols that it gives a value.
    defines: tuple[int, ...] = ()
    # The path of the block that it was traced in.
    layer: str = ""

    def symbols(self) -> Iterator[int]:
        """The symbols that it needs."""
        return _symbols_in((*self.attributes.values(), *self.results))


def _symbols_in(item: Any) -> Iterator[int]:
    if isinstance(item, Size):
        yield from symbols_in(item.terms)
    elif isinstance(item, Value):
        yield from _symbols_in(item.shape)
    elif isinstance(item, tuple):
        for part in item:
            yield from _symbols_in(part)
    elif isinstance(item, Graph):
        used = {*_symbols_in(tuple(item.outputs))}
        used.update(*(operation.symbols() for operation in item.operations))
        yield from used.difference(*(operation.defines for operation in item.operations))


def prune(
    operations: Sequence[Operation], outputs: Iterable[Value], *, keep_effects: bool = True
) -> list[Operation]:
    """The operations that `outputs` need."""
    live = set(outputs)
    symbols = set(_symbols_in(tuple(live)))
    kept = []
    for operation in reversed(operations):
        if (
            (keep_effects and operation.has_effect)
            or not live.isdisjoint(operation.results)
            or not symbols.isdisjoint(operation.defines)
        ):
            kept.append(operation)
            live.update(operation.operands)
            symbols.update(operation.symbols())
    return kept[::-1]


@dataclass(eq=False)
class Graph:
    """A function. Its symbols come from `sizes`, the inputs' shapes, or operations."""

    inputs: Sequence[Value]
    operations: Sequence[Operation]
    outputs: Sequence[Value]
    sizes: Sequence[Size] = field(default=())

    @functools.cached_property
    def fingerprint(self) -> str:
        """Text that is equal for graphs that compute the same function in the same way."""
        numbers: dict[Value, int] = {}

        def define(values: Iterable[Value]) -> Any:
            return [
                (numbers.setdefault(v, len(numbers)), plain(v.dtype), plain(v.shape), v.storage)
                for v in values
            ]

        def plain(item: Any) -> Any:
            if isinstance(item, tuple):
                return tuple(map(plain, item))
            if isinstance(item, numpy.dtype):
                return item.type.__name__
            if isinstance(item, Graph):
                return item.fingerprint
            return item.terms if isinstance(item, Size) else item

        lines = [plain(tuple(self.sizes)), define(self.inputs)]
        for operation in self.operations:
            operands = [numbers[operand] for operand in operation.operands]
            attributes = plain(tuple(operation.attributes.items()))
            lines.append(
                (operation.name, operands, attributes, operation.defines, define(operation.results))
            )
        lines.append([numbers[output] for output in self.outputs])
        return repr(lines)

    def with_gradient(self, wanted: Sequence[Form], given: Sequence[Form]) -> Graph:
        """Also take a cotangent for each `given` output, and return the `wanted` gradients."""
        heads = [output for output, used in zip(self.outputs, given, strict=True) if used]
        variables = [value for value, used in zip(self.inputs, wanted, strict=True) if used]
        cotangents = [
            Value(head.dtype, head.shape, storage=form if isinstance(form, str) else "")
            for head, form in zip(heads, filter(None, given), strict=True)
        ]
        steps, gradients = gradient_steps(heads, cotangents, variables, [*filter(None, wanted)])
        return Graph(
            [*self.inputs, *cotangents],
            [*self.operations, *steps],
            [*self.outputs, *gradients],
            self.sizes,
        )


def gradient_steps(
    heads: Sequence[Value],
    cotangents: Sequence[Value],
    variables: Sequence[Value],
    forms: Sequence[Form],
) -> tuple[list[Operation], list[Value]]:
    """The operations that give the gradients in these forms, and the gradients.

    The compiler never stores the dense gradient from which a sparse one is declared to come.
    """
    steps = [gradient_operation(heads, cotangents, variables)]
    gradients = list(steps[0].results)
    for number, (variable, form) in enumerate(zip(variables, forms, strict=True)):
        if isinstance(form, str):
            name, storage = ("sample", variable.storage) if form == SAMPLED else ("convert", form)
            operands = [gradients[number], variable] if form == SAMPLED else [gradients[number]]
            gradients[number] = Value(variable.dtype, variable.shape, storage=storage)
            steps.append(Operation(name, operands, {"storage": storage}, [gradients[number]]))
    return steps, gradients


def gradient_operation(
    heads: Sequence[Value], cotangents: Sequence[Value], variables: Sequence[Value]
) -> Operation:
    gradients = [Value(variable.dtype, variable.shape) for variable in variables]
    return Operation(
        "gradient", [*heads, *cotangents, *variables], {"heads": len(heads)}, gradients
    )
