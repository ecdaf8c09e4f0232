"""Rows of dense and row_sparse arrays. Row numbers, which decide what is sent, are on the host."""

from __future__ import annotations

from typing import Any

import numpy

from mlarr import error
from mlarr import numpy as np
from mlarr._core import arrays
from mlarr._core.arguments import Shape
from mlarr._sparse import construct
from mlarr.kvstore._values import Key
from mlarr.numpy import ndarray

type Ids = numpy.ndarray[Any, numpy.dtype[numpy.int64]]


def checked_ids(row_ids: ndarray, key: Key, row_count: int) -> Ids:
    """Sorted and distinct."""
    ids = numpy.unique(row_ids.asnumpy())
    for extreme in (*ids[:1].tolist(), *ids[-1:].tolist()):
        if not 0 <= extreme < row_count:
            raise error.IndexError(
                f"row_sparse_pull: key {key!r} has {row_count} rows, but row_ids has {extreme}"
            )
    return numpy.unique(ids.astype("int64"))


def take(array: ndarray, ids: Ids) -> ndarray:
    if not len(ids):
        return array[:0]
    return np.take(array, arrays.from_host(ids, "pull"), axis=0)


def stored(array: ndarray) -> tuple[ndarray, Ids]:
    """The rows that an array holds, and their numbers."""
    if array.stype == "default":
        return array, numpy.arange(len(array))
    return array.data, array.indices.asnumpy()


def from_rows(rows: ndarray, ids: Ids, shape: Shape) -> ndarray:
    """A row_sparse array. Rows with the same number are added."""
    return construct.row_sparse(rows, ids, shape)
