"""Batches of arrays that are in memory."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy

from mlarr import error
from mlarr import ndarray as nd
from mlarr import numpy as np
from mlarr._core import arrays
from mlarr._core.arguments import check_choice, is_array
from mlarr._core.modes import Scope
from mlarr._formats.lines import Host
from mlarr.io._base import DataBatch, DataDesc, WholeBatches, as_count

_OP = "NDArrayIter"


class NDArrayIter(WholeBatches):
    """Batches along the first axis of an array, or of each in a list or a dict.

    Arrays may be dense or sparse, mlarr's, NumPy's or SciPy's, or h5py datasets. Batches are `nd`
    arrays, unless the source is an `np` array. A last batch that is short is filled from the start
    ("pad"), dropped ("discard"), or begins the next pass ("roll_over"). `shuffle` draws from
    `numpy.random`.
    """

    def __init__(
        self,
        data: Any,
        label: Any = None,
        batch_size: int = 1,
        shuffle: bool = False,
        last_batch_handle: str = "pad",
        data_name: str = "data",
        label_name: str = "softmax_label",
    ) -> None:
        super().__init__(as_count(batch_size, _OP, "batch_size"))
        check_choice(last_batch_handle, ("pad", "discard", "roll_over"), _OP, "last_batch_handle")
        self.data, self.label = _named(data, data_name), _named(label, label_name)
        if not self.data:
            raise error.ValueError(f"{_OP}: data must hold an array, got {data!r}")
        lengths = [(name, source.shape[:1]) for name, source in self.data + self.label]
        if any(length != lengths[0][1] or not length for _, length in lengths):
            raise error.ValueError(f"{_OP}: the first axes must have one length, got {lengths}")
        (self.num_data,) = lengths[0][1]
        self.shuffle, self.last_batch_handle = shuffle, last_batch_handle
        self.idx = numpy.arange(self.num_data)
        self._permutation = self.idx.copy()
        self._start_pass(self.idx[:0])

    @property
    def provide_data(self) -> list[DataDesc]:
        return self._described(self.data)

    @property
    def provide_label(self) -> list[DataDesc]:
        return self._described(self.label)

    def _described(self, sources: list[tuple[str, Any]]) -> list[DataDesc]:
        return [DataDesc(name, (self.batch_size, *x.shape[1:]), x.dtype) for name, x in sources]

    def reset(self) -> None:
        self._start_pass(self._left_over)

    def hard_reset(self) -> None:
        """As `reset`, but nothing rolls over."""
        self._start_pass(self.idx[:0])

    def _start_pass(self, rolled: Host) -> None:
        if self.shuffle:
            # Shuffled twice over, so that a seed gives the batches that it gives in MXNet.
            numpy.random.shuffle(self._permutation)
            self.idx = self.idx[self._permutation]
        self._waiting = numpy.concatenate([rolled, self.idx])
        self._rolled, self._left_over = len(rolled), self.idx[:0]

    def _advance(self) -> DataBatch | None:
        rows, self._waiting = self._waiting[: self.batch_size], self._waiting[self.batch_size :]
        missing = self.batch_size - len(rows)
        if missing and self.last_batch_handle == "roll_over" and len(rows):
            self._left_over = rows
        if not len(rows) or (missing and self.last_batch_handle != "pad"):
            return None
        if missing:
            rows = numpy.concatenate([rows, numpy.resize(self.idx[:missing], missing)])
        pad, self._rolled = missing + self._rolled, 0
        data, label = ([_take(x, rows) for _, x in named] for named in (self.data, self.label))
        return DataBatch(data, label, pad)


def _named(given: Any, name: str) -> list[tuple[str, Any]]:
    if given is None:
        return []
    if isinstance(given, list | tuple):
        given = {name if len(given) == 1 else f"_{i}_{name}": x for i, x in enumerate(given)}
    elif not isinstance(given, Mapping):
        given = {name: given}
    return [(key, _as_source(given[key])) for key in sorted(given)]


def _as_source(value: Any) -> Any:
    is_ours = is_array(arrays.unwrapped(value))
    return value if is_ours or _is_dataset(value) else nd.array(value)


def _is_dataset(value: Any) -> bool:
    """h5py's, which stays on disk."""
    return hasattr(value, "read_direct")


@Scope(recording=False)
def _take(source: Any, rows: Host) -> Any:
    if _is_dataset(source):
        # h5py takes only increasing indices.
        distinct, places = numpy.unique(rows, return_inverse=True)
        return nd.array(source[distinct][places], dtype=source.dtype)
    batch = np.take(arrays.unwrapped(source), arrays.from_host(rows, _OP), axis=0)
    if batch.stype != source.stype:
        batch = batch.tostype(source.stype)
    return batch if is_array(source) else batch.as_nd_ndarray()
