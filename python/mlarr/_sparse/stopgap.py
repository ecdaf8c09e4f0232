"""Conversions of csr and row_sparse arrays, composed from dense ops."""

from __future__ import annotations

from typing import Any

import numpy

from mlarr import error
from mlarr import numpy as np
from mlarr._core import arrays, dtypes, ops
from mlarr._sparse import cells, formats


def describe_storage(text: str) -> Any:
    named = [each.split(" : ") for each in text.split("-> (")[1].rsplit(")", 1)[0].split(", ")]
    levels = [(int(a[1]), kind, True, 0, 0) for a, kind in named]
    width = numpy.dtype("int32" if "crdWidth" in text else "int64")
    parts = []
    for number, (_, kind, *_) in enumerate(levels):
        if kind != "dense":
            parts += [("positions", number, dtypes.INT64)] * (number > 0)
            parts += [("coordinates", number, width)]
    return text, levels, parts


def convert(array: Any, storage: str) -> Any:
    if array._lazy is not None:
        raise error.NotImplementedError("tostype: sparse arrays cannot be traced")
    cell = cells.cell_of(array)
    if cell is not None:
        *indices, values = cell.content
        if len(indices) == 2:
            indices[0] = np.searchsorted(indices[0], np.arange(values.size, dtype="int64"), "right")
            indices[0] -= 1
        array = np.zeros(array.shape, array.dtype)
        if values.size:
            array = ops.scatter(array, values, *indices, axis=0, mode="clip", accumulate=False)
    if not storage:
        return array
    array = array.detach()
    if formats.is_row_sparse(storage):
        rows = np.flatnonzero((array != 0).any(axis=tuple(range(1, array.ndim))))
        return from_entries(array[rows], [rows], array.shape, storage)
    indices = list(np.nonzero(array))
    return from_entries(array[tuple(indices)], indices, array.shape, storage)


def from_entries(values: Any, indices: Any, shape: Any, storage: str) -> Any:
    if formats.stype_of(storage) not in ("csr", "row_sparse"):
        raise error.NotImplementedError(f"tostype: {formats.stype_of(storage)} is not supported")
    keys = indices[0] if len(indices) == 1 else indices[0] * shape[1] + indices[1]
    if keys.size:
        keys, inverse = np.unique(keys, return_inverse=True)
        sums = np.zeros((keys.size, *values.shape[1:]), values.dtype)
        values = ops.scatter(sums, values, inverse, axis=0, mode="clip", accumulate=True)
    if len(indices) == 1:
        return cells.array_for(storage, shape, [keys, values])
    indptr = np.searchsorted(keys, np.arange(shape[0] + 1, dtype="int64") * shape[1])
    columns = arrays.converted(keys % shape[1], formats.describe(storage).parts[1].dtype)
    return cells.array_for(storage, shape, [indptr, columns, values])
