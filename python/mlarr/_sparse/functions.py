"""What can be done to sparse `np` arrays besides applying an op."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from mlarr import error
from mlarr._core import arrays, dtypes, gpus, modes
from mlarr._core.arguments import Shape
from mlarr._sparse import cells, construct, formats, storage_ops

if TYPE_CHECKING:
    from mlarr.numpy import ndarray


def tostype(array: ndarray, stype: Any, block: Any = None, op: str = "tostype") -> ndarray:
    """A copy of `array` with the storage that `stype` names."""
    storage = formats.storage_for(stype, array.shape, op, block)
    return (
        array.copy() if storage == cells.storage_of(array) else storage_ops.convert(array, storage)
    )


def zeros_like(array: ndarray, stype: Any = None, op: str = "zeros_like") -> ndarray:
    """Zeros with the storage that `stype` names, or else with that of `array`."""
    storage = (
        cells.storage_of(array) if stype is None else formats.storage_for(stype, array.shape, op)
    )
    zeros = construct.zeros(storage, array.shape, array.dtype, gpus.place_of(array._device))
    return arrays.put(zeros, array._device)


def _layout(array: ndarray, name: str) -> formats.Format:
    storage = cells.storage_of(array)
    if not storage:
        raise error.AttributeError(f"{name}: only a sparse array has this; see tostype()")
    return formats.describe(storage)


def components(array: ndarray) -> tuple[ndarray, ...]:
    """Copies of the index arrays, as int64, and then of the values."""
    count = len(_layout(array, "components").parts)
    return (*(_index_array(array, number) for number in range(count)), stored_values(array))


def stored_values(array: ndarray) -> ndarray:
    return storage_ops.component(array, len(_layout(array, "data").parts))


def index_array(array: ndarray, kind: str, name: str) -> ndarray:
    """The array's only "positions" or "coordinates"."""
    numbers = [i for i, part in enumerate(_layout(array, name).parts) if part.kind == kind]
    if len(numbers) != 1:
        raise error.AttributeError(
            f"{name}: a {array.stype} array has {len(numbers)} arrays of {kind}; see `components`"
        )
    return _index_array(array, numbers[0])


def _index_array(array: ndarray, number: int) -> ndarray:
    return arrays.converted(storage_ops.component(array, number), dtypes.INT64)


def check_format(array: ndarray, is_full: bool, op: str = "check_format") -> None:
    """Check again what construction checked. Unless `is_full`, only lengths."""
    *parts, values = components(array)
    if parts[-1].shape[0] != values.shape[0]:
        raise error.ValueError(f"{op}: got {parts[-1].size} indices for {len(values)} entries")
    if not is_full:
        return
    if array.stype == "csr":
        construct.check_indptr(parts[0], array.shape[0], values.size, op)
    keys: Any = 0
    for indices, size in zip(entries(array)[1], array.shape, strict=False):
        construct.check_range(indices, size, "position", op)
        keys = keys * size + indices
    if not construct.is_known_to_ascend(keys):
        raise error.ValueError(f"{op}: the indices must ascend")


def entries_for_host(array: ndarray) -> tuple[Any, ...]:
    """The stype, the shape, the values, and their indices on the leading axes, for NumPy."""
    with modes.Scope(recording=False):
        values, indices = entries(array)
    return (array.stype, array.shape, *map(arrays.to_host, (values, *indices)))


def from_host_entries(stype: str, shape: Shape, values: Any, indices: Sequence[Any]) -> ndarray:
    """Undo `entries_for_host`."""
    storage = formats.storage_for(stype, shape, "pickle")
    given = [arrays.from_host(each, "pickle") for each in (values, *indices)]
    return storage_ops.from_entries(given[0], given[1:], shape, storage)


def entries(array: ndarray) -> tuple[ndarray, Sequence[ndarray]]:
    """What `array` stores, and its indices: rows if it is row_sparse, and else elements."""
    if array.stype == "csr":
        indptr, columns, values = components(array)
        return values, (construct.rows_of_entries(indptr, values.size), columns)
    if array.stype != "row_sparse":
        array = storage_ops.convert(array, formats.coordinate_list(array.ndim))
    *indices, values = components(array)
    return values, indices


def retain(array: ndarray, rows: Any, op: str = "retain") -> ndarray:
    """A row_sparse array that stores just these rows of `array`, zeros too. They may repeat."""
    if not array.ndim:
        raise error.ValueError(f"{op}: a 0-d array has no rows")
    rows = arrays.unwrapped(rows)
    indices = construct.index_vector(rows.ravel() if hasattr(rows, "ravel") else rows, "rows", op)
    construct.check_range(indices, array.shape[0], "row", op)
    return storage_ops.retain(array, indices)
