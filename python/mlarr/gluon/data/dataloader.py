"""Batches of a dataset, which other processes or threads may prepare ahead."""

from __future__ import annotations

import collections
import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy

from mlarr import error
from mlarr import numpy as np
from mlarr._core import arrays
from mlarr._core.arguments import is_array
from mlarr._jit import trees
from mlarr.device import cpu_pinned
from mlarr.gluon.data import _workers, batchify
from mlarr.gluon.data.dataset import ArrayDataset
from mlarr.gluon.data.sampler import BatchSampler, RandomSampler, SequentialSampler, at_least

__all__ = ["DataLoader"]

default_batchify_fn = default_mp_batchify_fn = batchify.Stack()


class DataLoader:
    """Iterates over `batchify_fn(samples)`, by default `batchify.Stack`, in the sampler's order.

    `batch_sampler` takes the place of `batch_size`, `shuffle`, `sampler` and `last_batch`. For each
    pass, `num_workers` processes are forked, or with `thread_pool` threads are started. They work
    up to `prefetch` batches ahead. Waiting more than `timeout` seconds for a batch is an error.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = None,
        shuffle: bool = False,
        sampler: Iterable[Any] | None = None,
        last_batch: str | None = None,
        batch_sampler: Iterable[Any] | None = None,
        batchify_fn: Callable[[list[Any]], Any] | None = None,
        num_workers: int = 0,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        prefetch: int | None = None,
        thread_pool: bool = False,
        timeout: float | None = 120,
        try_nopython: bool | None = None,
    ) -> None:
        if batch_sampler is None:
            if batch_size is None:
                raise error.ValueError("DataLoader: needs a batch_size or a batch_sampler")
            if sampler is None:
                sampler = (RandomSampler if shuffle else SequentialSampler)(len(dataset))
            elif shuffle:
                raise error.ValueError("DataLoader: takes shuffle or a sampler, not both")
            batch_sampler = BatchSampler(sampler, batch_size, last_batch or "keep")
        elif shuffle or any(each is not None for each in (batch_size, sampler, last_batch)):
            raise error.ValueError(
                "DataLoader: a batch_sampler rules out batch_size, shuffle, sampler and last_batch"
            )
        if timeout is not None and not timeout > 0:
            raise error.ValueError(f"DataLoader: timeout must be positive, got {timeout}")
        self._dataset = dataset
        self._batch_sampler: Any = batch_sampler
        self._batchify_fn = batchify_fn
        self._num_workers = at_least(0, num_workers, "DataLoader", "num_workers")
        prefetch = 2 * self._num_workers if prefetch is None else prefetch
        self._prefetch = at_least(0, prefetch, "DataLoader", "prefetch")
        self._device = cpu_pinned(pin_device_id) if pin_memory else None
        self._pool = _workers.Threads if thread_pool else _workers.Processes
        self._timeout = timeout

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        batches = self._ahead() if self._num_workers else map(self._make, self._batch_sampler)
        return batches if self._device is None else map(self._pinned, batches)

    def _pinned(self, batch: Any) -> Any:
        leaves, structure = trees.flatten(batch, unwrap=True)
        moved = [each.to_device(self._device) if is_array(each) else each for each in leaves]
        return trees.unflatten(structure, moved)

    def _make(self, indices: Iterable[Any]) -> Any:
        if self._batchify_fn is None and _is_table(self._dataset):
            return _rows(self._dataset, indices)
        return (self._batchify_fn or default_batchify_fn)([self._dataset[i] for i in indices])

    def _ahead(self) -> Iterator[Any]:
        upcoming = iter(self._batch_sampler)
        pool = self._pool(self._make, self._num_workers, self._prefetch + 1, self._timeout)
        with contextlib.closing(pool):
            started: collections.deque[Callable[[], Any]] = collections.deque()
            while True:
                wanted = self._prefetch + 1 - len(started)
                started.extend(map(pool.start, itertools.islice(upcoming, wanted)))
                if not started:
                    return
                yield started.popleft()()


def _is_table(dataset: Any) -> bool:
    """Whether it is made of dense arrays, from which a batch is one gather each."""
    return type(dataset) is ArrayDataset and all(
        getattr(each, "stype", None) == "default"
        or (type(each) is numpy.ndarray and each.dtype.kind in "biuf")
        for each in dataset._data
    )


def _rows(table: ArrayDataset, indices: Iterable[Any]) -> Any:
    chosen = numpy.fromiter(indices, "int64")
    columns = [
        arrays.from_host(each[chosen], "DataLoader")
        if isinstance(each, numpy.ndarray)
        else arrays.unwrapped(each)[np.array(chosen, "int64")]
        for each in table._data
    ]
    return batchify.in_kind_of(table._given, columns if len(columns) > 1 else columns[0])
