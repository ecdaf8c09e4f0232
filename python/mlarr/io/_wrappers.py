"""Iterators around other iterators."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from mlarr import error
from mlarr._core.arguments import as_int
from mlarr.io._base import DataBatch, DataDesc, DataIter, WholeBatches

type Renamings = Sequence[Mapping[str, str]] | None


class ResizeIter(WholeBatches):
    """Passes of `size` batches, for which `data_iter` starts again as often as needed.

    Without `reset_internal`, a new pass goes on where the last one stopped.
    """

    def __init__(self, data_iter: DataIter, size: int, reset_internal: bool = True) -> None:
        super().__init__(data_iter.batch_size)
        self.data_iter, self.reset_internal = data_iter, reset_internal
        self.size, self.cur = as_int(size, "ResizeIter", "size"), 0
        for name in ("provide_data", "provide_label", "default_bucket_key"):
            if hasattr(data_iter, name):
                setattr(self, name, getattr(data_iter, name))

    def reset(self) -> None:
        self.cur = 0
        if self.reset_internal:
            self.data_iter.reset()

    def _advance(self) -> DataBatch | None:
        if self.cur >= self.size:
            return None
        batch = _next_of(self.data_iter)
        if batch is None:
            self.data_iter.reset()
            batch = _next_of(self.data_iter)
        if batch is None:
            raise error.ValueError("ResizeIter: data_iter has no batches")
        self.cur += 1
        return batch


class PrefetchingIter(WholeBatches):
    """Joins the batches of one or more iterators, each of which runs a batch ahead on a thread.

    `rename_data` and `rename_label` have, for each iterator, a dict from old names to new ones.
    """

    def __init__(
        self, iters: Any, rename_data: Renamings = None, rename_label: Renamings = None
    ) -> None:
        self.iters = list(iters) if isinstance(iters, list | tuple) else [iters]
        if not self.iters:
            raise error.ValueError("PrefetchingIter: iters is empty")
        self.provide_data = self._joined("provide_data", rename_data)
        self.provide_label = self._joined("provide_label", rename_label)
        super().__init__(self.provide_data[0].shape[0])
        self._threads = ThreadPoolExecutor(len(self.iters), "mlarr-prefetch")
        self._ahead = self._fetch()

    def _joined(self, attribute: str, renamings: Renamings) -> list[DataDesc]:
        if renamings is not None and len(renamings) != len(self.iters):
            raise error.ValueError(
                f"PrefetchingIter: {len(self.iters)} iterators need a dict of names each,"
                f" got {renamings!r}"
            )
        joined = []
        for number, iterator in enumerate(self.iters):
            for given in getattr(iterator, attribute) or ():
                old = given if isinstance(given, DataDesc) else DataDesc(*given)
                name = renamings[number].get(old.name, old.name) if renamings else old.name
                joined.append(DataDesc(name, old.shape, old.dtype, old.layout))
        return joined

    def _fetch(self) -> list[Future[DataBatch | None]]:
        return [self._threads.submit(_next_of, iterator) for iterator in self.iters]

    def reset(self) -> None:
        wait(self._ahead)
        for iterator in self.iters:
            iterator.reset()
        self._ahead = self._fetch()

    def _advance(self) -> DataBatch | None:
        batches = [batch for future in self._ahead if (batch := future.result()) is not None]
        if not batches:
            return None
        if len(batches) < len(self.iters) or len({batch.pad for batch in batches}) > 1:
            raise error.ValueError("PrefetchingIter: the iterators differ in length")
        self._ahead = self._fetch()
        first = batches[0]
        return DataBatch(
            [array for batch in batches for array in batch.data],
            [array for batch in batches for array in batch.label or ()],
            first.pad,
            first.index,
            provide_data=self.provide_data,
            provide_label=self.provide_label,
        )


def _next_of(iterator: DataIter) -> DataBatch | None:
    try:
        return iterator.next()
    except StopIteration:
        return None
