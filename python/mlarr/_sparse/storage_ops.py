"""The ops that name a storage. They exist only in graphs, so an eager call makes a small one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from mlarr import _runtime
from mlarr._core import arrays, dtypes, modes, ops
from mlarr._core.arguments import Shape
from mlarr._sparse import cells, formats, programs
from mlarr._sparse.programs import Sizes

if TYPE_CHECKING:
    from mlarr.numpy import ndarray


def _emit(*operands: ndarray, op: _runtime.Op, **attributes: Any) -> ndarray:
    """Without promotion, since index arrays and patterns keep their dtypes."""
    trace = modes.current.trace
    assert trace is not None
    return trace.wrap_results(trace.apply(op, [*map(trace.read, operands)], attributes))[0]


def _is_direct(array: ndarray) -> bool:
    """Whether components may simply be moved, because nothing has to know of it."""
    return modes.current.trace is None and array._lazy is None and not arrays.is_taped(array)


def convert(array: ndarray, storage: str) -> ndarray:
    """`array` itself if it has that storage, which must suit its shape."""
    if cells.storage_of(array) == storage:
        return array
    return programs.run(_emit, array, op=ops.convert, storage=storage)


def sample(array: ndarray, pattern: ndarray) -> ndarray:
    """`array` at the entries that `pattern` stores."""
    return programs.run(_emit, array, pattern, op=ops.sample, storage=cells.storage_of(pattern))


def assemble(components: Sequence[ndarray], shape: Shape, storage: str) -> ndarray:
    """A sparse array that takes over index arrays which are known to be right."""
    *indices, values = components
    if _is_direct(values):
        result = cells.array_for(storage, shape, [*indices, cells.snapshot(values)])
        return arrays.put(result, values._device or result._device)
    return programs.run(_emit, *components, op=ops.assemble, shape=Sizes(shape), storage=storage)


def from_entries(
    values: ndarray, indices: Sequence[ndarray], shape: Shape, storage: str
) -> ndarray:
    """`indices` address the leading axes, in any order. The values of repeated ones are added."""
    attributes = {"shape": Sizes(shape), "storage": storage}
    if modes.current.trace is None:
        types = [(each.dtype, each.shape) for each in (values, *indices)]
        _runtime.infer(ops.from_entries, types, attributes)
    return programs.run(_emit, values, *indices, op=ops.from_entries, **attributes)  # type: ignore[arg-type]


def component(array: ndarray, number: int) -> ndarray:
    """A copy of an index array, or after those of the values."""
    cell = cells.cell_of(array)
    if (
        cell
        and modes.current.trace is None
        and (_is_direct(array) or number + 1 < len(cell.content))
    ):
        result = cells.snapshot(cell.content[number])
        result._device = array._device
        return result
    return programs.run(_component, array, part=number)


def _component(array: ndarray, part: int) -> ndarray:
    attributes = {"storage": cells.storage_of(array), "part": part}
    count = arrays.size_from(_emit(array, op=ops.stored_count, **attributes))
    return _emit(array, op=ops.stored, count=(count,), **attributes)


def retain(array: ndarray, rows: ndarray) -> ndarray:
    """A row_sparse array that stores just `rows`, which are in range."""
    return programs.run(_retain, array, rows)


def _retain(array: ndarray, rows: ndarray) -> ndarray:
    nothing = arrays.filled((), False, dtypes.BOOL)
    return sample(array, from_entries(nothing, [rows], array.shape, formats.row_sparse(array.ndim)))
