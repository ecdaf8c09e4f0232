"""An eager op on sparse arrays: on their values alone, as a sparse kernel, or on dense copies."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mlarr import _runtime
from mlarr._autodiff.nodes import Node
from mlarr._autodiff.sparse import SparseCall
from mlarr._core import arrays, modes, ops
from mlarr._core.arguments import Shape, is_array
from mlarr._core.scalars import number_as, scalar_array
from mlarr._graph.builder import plain_attribute
from mlarr._sparse import cells, formats, inference, storage_ops
from mlarr._sparse.formats import DENSE
from mlarr._sparse.programs import Call, Sizes

if TYPE_CHECKING:
    from mlarr.numpy import ndarray


def apply(
    op: _runtime.Op, operands: Sequence[Any], attributes: Mapping[str, Any], in_place: bool
) -> Any:
    """`operands` are arrays and Python numbers."""
    if in_place and op in (ops.add, ops.subtract) and _changes_some_rows(*operands):
        table, (rows, values) = operands[0], operands[1]._deferred[0].content
        change = values if op is ops.add else -values
        return ops.scatter(table, change, rows, axis=0, mode="clip", accumulate=True, in_place=True)
    computed = _runtime.operand_dtypes(op, [getattr(x, "dtype", x) for x in operands])
    types = [
        (dtype, x.shape, cells.storage_of(x), None)
        if is_array(x)
        else (dtype, (), DENSE, number_as(x, dtype))
        for x, dtype in zip(operands, computed, strict=True)
    ]
    shape: Shape = _runtime.infer(op, types, attributes)[0][0][1]  # type: ignore[arg-type, assignment]
    choice = inference.choose(op, types, attributes)
    if choice.falls_back:
        inference.warn_of_fallback(op.name, map(cells.storage_of, operands))
    if choice.falls_back or (op.broadcasts and not choice.storage):
        return op(*map(_dense, operands), **attributes)
    if op.broadcasts:
        operands = [x if getattr(x, "shape", ()) == shape else _dense(x) for x in operands]

    def kernel_call() -> Call:
        # A number is an argument, unless the sparse form rests on its value, as in `x > 0`.
        is_general = (
            inference.choose(op, [(*each[:3], None) for each in types], attributes) == choice
        )
        given = [
            scalar_array(x, dtype) if is_general and not is_array(x) else x
            for x, dtype in zip(operands, computed, strict=True)
        ]
        if op is ops.reshape and shape[0] == given[0].shape[0]:
            return Call(_reshape_rows, given, {"row": Sizes(shape[1:])}, broadcasts=False)
        return Call(_function_of(op), given, _settings(op, attributes), broadcasts=True)

    values = _on_values(op, operands, attributes, shape) if choice.storage else None
    if values is None:
        result = kernel_call().run()
        if choice.pattern is not None:
            cells.share_indices(result, operands[choice.pattern])
        return result
    indices = next(filter(None, map(cells.cell_of, operands))).content[:-1]
    result = cells.array_for(choice.storage, shape, [*indices, values])
    if any(map(arrays.is_taped, operands)):
        _record(op, kernel_call, operands, result)
    return result


def _changes_some_rows(table: Any, change: Any) -> bool:
    """Whether `table += change` need touch only the rows that `change` stores."""
    return (
        formats.is_row_sparse(cells.storage_of(change))
        and not cells.storage_of(table)
        and (table.shape, table.dtype) == (change.shape, change.dtype)
        and not arrays.is_taped(change)
    )


def _dense(operand: Any) -> Any:
    return storage_ops.convert(operand, DENSE) if is_array(operand) else operand


def _on_values(
    op: _runtime.Op, operands: Sequence[Any], attributes: Mapping[str, Any], shape: Shape
) -> ndarray | None:
    """The values of a sparse result, if all operands but scalars have its index arrays."""
    found = [cells.cell_of(x) for x in operands if getattr(x, "ndim", 0)]
    first = found[0]
    if first is None or not all(cell and cell.has_indices_of(first) for cell in found):
        return None
    values = first.content[-1]
    with modes.Scope(recording=False):
        if op.broadcasts:
            given = [cell.content[-1] if (cell := cells.cell_of(x)) else x for x in operands]
            return op(*given, **attributes)
        if op is ops.transpose or (op is ops.reshape and operands[0].shape == shape):
            return cells.snapshot(values)
        if op is ops.reshape:
            return arrays.reshaped(values, (values.shape[0], *shape[1:]))
    return None


def _record(
    op: _runtime.Op, kernel_call: Callable[[], Call], operands: Sequence[Any], result: ndarray
) -> None:
    """The gradient is that of the op on whole arrays, since absent entries have one too."""
    if not op.differentiable:
        Node([getattr(x, "_source", None) for x in operands]).adopt([result])
        return
    call = kernel_call()
    SparseCall(call.program, call.arguments, call.sizes).finish([result])  # type: ignore[arg-type]


def _settings(op: _runtime.Op, attributes: Mapping[str, Any]) -> dict[str, Any]:
    plain = {name: (kind, plain_attribute(kind, attributes[name])) for name, kind in op.attributes}
    return {name: Sizes(x) if kind == "sizes" else x for name, (kind, x) in plain.items()}


@functools.cache
def _function_of(op: _runtime.Op) -> Callable[..., ndarray]:
    return lambda *operands, **attributes: op(*operands, **attributes)


def _reshape_rows(array: ndarray, row: Shape) -> ndarray:
    """So the kernel knows that the rows stay."""
    return ops.reshape(array, shape=(array.shape[0], *row))
