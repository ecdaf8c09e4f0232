"""Lazy updates: an optimizer's dense rule, on just the rows that a gradient stores."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from mlarr import error
from mlarr._core import arrays, modes, ops
from mlarr._sparse import cells, formats, storage_ops

if TYPE_CHECKING:
    from mlarr.numpy import ndarray


@contextlib.contextmanager
def rows_of(
    gradient: ndarray, tables: Sequence[ndarray], op: str = "update"
) -> Iterator[tuple[ndarray, list[ndarray]]]:
    """The rows that a row_sparse `gradient` stores, and the same rows of each table, all dense.

    What the block writes to the tables' rows goes back in place. Outside a trace, the cost does
    not depend on the size of a table that is dense, or row_sparse and stores those rows.
    """
    if not formats.is_row_sparse(cells.storage_of(gradient)):
        raise error.TypeError(f"{op}: a lazy update needs a row_sparse gradient")
    for table in tables:
        if table.shape[:1] != gradient.shape[:1]:
            raise error.ValueError(
                f"{op}: an array of shape {table.shape} got a gradient of shape {gradient.shape}"
            )
        arrays.check_writable(table, op, gradient)
    gradient = arrays.beside(tables[0], gradient) if tables else gradient
    rows, values = arrays.moved(gradient.indices, None), gradient.data
    places = [_locate(table, rows) for table in tables]
    # `now`, because an expression that reads a table would make the write copy all of it.
    parts = [ops.gather(memory, at, axis=0, mode="clip", now=True) for memory, at in places]
    for table, part in zip(tables, parts, strict=True):
        part._device = table._device
    yield values, parts
    for table, (memory, at), part in zip(tables, places, parts, strict=True):
        written = ops.scatter(
            memory, part, at, axis=0, mode="clip", accumulate=False, in_place=True
        )
        if not _is_written_in_place(table):
            arrays.overwrite(table, written)


def _is_written_in_place(table: ndarray) -> bool:
    return modes.current.trace is None and table.stype in ("default", "row_sparse")


def _locate(table: ndarray, rows: ndarray) -> tuple[ndarray, ndarray]:
    """A dense array that holds these rows of `table`, and where it holds them."""
    if not _is_written_in_place(table):
        return storage_ops.convert(table, formats.DENSE), rows
    cell = cells.cell_of(table)
    if cell is None:
        arrays.wait_for(table)
        return table, rows
    stored, values = cell.content
    at = ops.searchsorted(stored, rows, right=False)
    if (at == ops.searchsorted(stored, rows, right=True)).any():
        absent = arrays.filled((rows.size, *values.shape[1:]), 0, values.dtype)
        grown = storage_ops.from_entries(
            arrays.concatenate([values, absent], 0),
            [arrays.concatenate([stored, rows], 0)],
            table.shape,
            cell.storage,
        )
        arrays.overwrite(table, grown)
        stored, values = cell.content
        at = ops.searchsorted(stored, rows, right=False)
    arrays.wait_for(values)
    return values, at
