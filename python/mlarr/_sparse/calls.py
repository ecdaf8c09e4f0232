"""Ops on sparse arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mlarr import _runtime
from mlarr._core.arguments import Shape
from mlarr._sparse import cells, formats

if TYPE_CHECKING:
    from mlarr.numpy import ndarray


def apply(op: _runtime.Op, operands: Sequence[Any], attributes: Mapping[str, Any]) -> Any:
    storages = {cells.storage_of(x) for x in operands if getattr(x, "ndim", 0)}
    result = op(*(convert(x, "") if cells.cell_of(x) else x for x in operands), **attributes)
    keeps = op.name in ("add", "subtract", "multiply", "cast") and len(storages) == 1
    return convert(result, *storages) if keeps else result


def convert(array: ndarray, storage: str) -> ndarray:
    """`array` itself if it has that storage."""
    from mlarr._sparse import stopgap

    return array if cells.storage_of(array) == storage else stopgap.convert(array, storage)


def assemble(components: Sequence[ndarray], shape: Shape, storage: str) -> ndarray:
    return cells.array_for(storage, shape, [*components[:-1], cells.snapshot(components[-1])])


def from_entries(
    values: ndarray, indices: Sequence[ndarray], shape: Shape, storage: str
) -> ndarray:
    from mlarr._sparse import stopgap

    return stopgap.from_entries(values, indices, shape, storage)


def component(array: ndarray, number: int) -> ndarray:
    cell = cells.cell_of(array)
    assert cell is not None
    return cells.snapshot(cell.content[number])


def retain(array: ndarray, rows: ndarray) -> ndarray:
    from mlarr import np

    kept = np.unique(rows)
    storage = formats.row_sparse(array.ndim)
    return assemble([kept, convert(array, "")[kept]], array.shape, storage)
