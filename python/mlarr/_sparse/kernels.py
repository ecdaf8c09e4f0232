"""Sparse arrays at the kernel ABI, where each is its components and then its extent.

The extent is an empty tensor of shape (0, *shape), which carries the sizes.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from mlarr import _runtime
from mlarr._core import dtypes
from mlarr._sparse import cells, formats

if TYPE_CHECKING:
    from mlarr.numpy import ndarray


def expanded(array: ndarray) -> tuple[ndarray, ...]:
    """The dense tensors that a kernel takes for an array. Nothing may write to them."""
    cell = cells.cell_of(array)
    if cell is None:
        return (array,)
    return (*cell.content, _runtime.from_bytes(b"", (0, *array.shape), dtypes.BOOL))


class SparseKernel:
    """A kernel whose first results have `storages`. Any further ones are dense."""

    def __init__(self, kernel: _runtime.Kernel, storages: Sequence[str]) -> None:
        self._kernel = kernel
        self._storages = storages

    def __call__(self, arrays: tuple[ndarray, ...], sizes: Iterable[int]) -> tuple[ndarray, ...]:
        tensors = iter(self._kernel(tuple(itertools.chain(*map(expanded, arrays))), sizes))
        results = []
        for storage in self._storages:
            if storage:
                count = len(formats.describe(storage).parts) + 2
                *components, extent = itertools.islice(tensors, count)
                results.append(cells.array_for(storage, extent.shape[1:], components))
            else:
                results.append(next(tensors))
        return (*results, *tensors)


def writes_overlap(arrays: Sequence[ndarray], written: list[int]) -> bool:
    """Whether an array at one of the positions `written` shares memory with another."""
    found = [*map(cells.cell_of, arrays)]
    if any(found[at] is not None and found.count(found[at]) > 1 for at in written):
        return True
    memories = [cell.content[-1] if cell else x for x, cell in zip(arrays, found, strict=True)]
    return _runtime.writes_overlap(memories, written)
