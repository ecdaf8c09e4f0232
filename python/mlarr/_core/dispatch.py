"""What the C++ dispatcher asks of Python: conversions, tracing, deferral and new kernels."""

from __future__ import annotations

from typing import Any

from mlarr import _runtime
from mlarr._compile.program import Program
from mlarr._core import arrays
from mlarr._core.dtypes import DType
from mlarr._core.modes import current
from mlarr._deferred import calls
from mlarr._graph.builder import GraphBuilder
from mlarr._graph.size import Size
from mlarr._graph.trace import escaped
from mlarr._sparse.cells import cell_of


def _apply(
    op: _runtime.Op, operands: tuple[Any, ...], attributes: dict[str, Any], in_place: bool
) -> Any:
    converted = [arrays.as_operand(operand, op.name) for operand in operands]
    if current.trace is not None:
        return current.trace.call(op, converted, attributes)
    if any(isinstance(x, Size) or getattr(x, "_lazy", None) is not None for x in converted):
        raise escaped(op.name)
    if any(map(cell_of, converted)):
        from mlarr._sparse import calls as sparse_calls

        return sparse_calls.apply(op, converted, attributes, in_place)
    return calls.apply(op, converted, attributes, in_place)


def _program_for_eager_call(
    op: _runtime.Op,
    operands: list[tuple[DType, DType, list[int | None]]],
    attribute_values: tuple[Any, ...],
) -> Program:
    """The graph of one op. Operands are (stored dtype, computed dtype, shape)."""
    # The dispatcher has checked the real sizes, so the rule's assumptions hold.
    builder = GraphBuilder(trusts_sizes=True)
    values = []
    for stored, computed, shape in operands:
        sizes = tuple(size or builder.scope.new_symbol() for size in shape)
        values.append(builder.cast(builder.add_input(stored, sizes), computed))
    attributes = {
        name: tuple(builder.add_size_input() for _ in value) if kind == "sizes" else value
        for (name, kind), value in zip(op.attributes, attribute_values, strict=True)
    }
    return Program(builder.finish(builder.apply(op, values, attributes)))


_runtime.configure(apply=_apply, program=_program_for_eager_call)
