"""What a sparse array holds in place of a buffer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from mlarr import _runtime, error
from mlarr._core import gpus
from mlarr._deferred import cells as dense_cells
from mlarr._sparse import formats

if TYPE_CHECKING:
    from mlarr.numpy import ndarray


class SparseCell:
    """Takes the place of a deferred array's cell, so the dispatcher hands its ops to Python.

    `content` is the index arrays, then the values. Kernels trust the index arrays, so nothing
    writes to them or hands them out, and cells share them. The values are the cell's own.
    """

    __slots__ = ("content", "storage")

    def __init__(self, storage: str, components: Sequence[ndarray]) -> None:
        self.storage = storage
        self.content = tuple(components)

    def has_indices_of(self, other: SparseCell) -> bool:
        """Whether both are known to store the same entries in the same way."""
        pairs = zip(self.content[:-1], other.content, strict=False)
        return self.storage == other.storage and all(a is b for a, b in pairs)

    def memory(self) -> NoReturn:
        raise error.TypeError(
            f"a {formats.stype_of(self.storage)} array has no dense memory;"
            " convert it with tostype('default')"
        )


def cell_of(value: Any) -> SparseCell | None:
    """None for a dense array, an array of a trace, or anything else."""
    deferred = getattr(value, "_deferred", None)
    return deferred[0] if deferred is not None and type(deferred[0]) is SparseCell else None


def storage_of(value: Any) -> str:
    lazy = getattr(value, "_lazy", None)
    if lazy is not None:
        return lazy.storage
    cell = cell_of(value)
    return formats.DENSE if cell is None else cell.storage


def array_for(storage: str, shape: tuple[int, ...], components: Sequence[ndarray]) -> ndarray:
    """A sparse array that takes over components which are known to be right."""
    gpu = next(filter(None, map(dense_cells.gpu_of, components)), None) if gpus.opened else None
    cell = SparseCell(storage, [dense_cells.on(x, gpu) for x in components] if gpu else components)
    cell.content[-1]._device = None
    array = _runtime.deferred_array((cell, 0), tuple(shape), components[-1].dtype)
    array._device = gpu
    return array


def gpu_of(array: ndarray) -> gpus.Place:
    """Where the memory is of any array that is not part of a trace."""
    cell = cell_of(array)
    return dense_cells.gpu_of(array if cell is None else cell.content[-1])


def on(array: ndarray, gpu: gpus.Place) -> ndarray:
    """Such an array if it is there, and else a copy."""
    cell = cell_of(array)
    if cell is None:
        return dense_cells.on(array, gpu)
    if gpu_of(array) is gpu:
        return array
    return array_for(cell.storage, array.shape, [dense_cells.on(x, gpu) for x in cell.content])


def shared_content(array: ndarray) -> tuple[ndarray, ...]:
    """The present components of a sparse array, for another cell."""
    *indices, values = array._deferred[0].content
    return (*indices, dense_cells.snapshot(values, values.shape))


def share_indices(result: ndarray | None, model: ndarray) -> None:
    """A new array stores the entries that `model` does, so it needs no index arrays of its own."""
    cell, known = cell_of(result), cell_of(model)
    if cell is not None and known is not None:
        cell.content = (*known.content[:-1], cell.content[-1])


def alias(array: ndarray) -> ndarray:
    """Another name for an array that is not part of a trace. Writes to either show in both."""
    if cell_of(array) is None:
        return dense_cells.alias(array)
    return _runtime.deferred_array(array._deferred, array.shape, array.dtype)


def snapshot(array: ndarray) -> ndarray:
    """A new array with the present values of any array that is not part of a trace."""
    cell = cell_of(array)
    if cell is None:
        return dense_cells.snapshot(array, array.shape)
    return array_for(cell.storage, array.shape, shared_content(array))
