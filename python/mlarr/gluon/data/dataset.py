"""Datasets: samples that are numbered from 0."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mlarr import error, recordio
from mlarr._core import arrays, files
from mlarr._core.arguments import is_array
from mlarr.gluon.data.sampler import FilterSampler, Sampler, at_least

__all__ = ["ArrayDataset", "Dataset", "RecordFileDataset", "SimpleDataset"]


class Dataset:
    """A subclass defines `__getitem__` and `__len__`."""

    def __getitem__(self, idx: Any) -> Any:
        raise error.NotImplementedError(f"{type(self).__name__} must define __getitem__")

    def __len__(self) -> int:
        raise error.NotImplementedError(f"{type(self).__name__} must define __len__")

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def filter(self, fn: Callable[[Any], Any]) -> Dataset:
        """The samples for which `fn` is true."""
        return self.sample(FilterSampler(fn, self))

    def sample(self, sampler: Sampler) -> Dataset:
        """The samples at the indices of one pass of `sampler`."""
        if not isinstance(sampler, Sampler):
            raise error.TypeError(f"sample: expected a Sampler, got {type(sampler).__name__}")
        return _Selection(self, [*iter(sampler)])

    def shard(self, num_shards: int, index: int) -> Dataset:
        """One of `num_shards` consecutive parts, whose lengths differ by at most 1."""
        if at_least(0, index, "shard", "index") >= at_least(1, num_shards, "shard", "num_shards"):
            raise error.AssertionError(f"shard: there is no shard {index} among {num_shards}")
        length, longer = divmod(len(self), num_shards)
        start, stop = (length * n + min(n, longer) for n in (index, index + 1))
        return _Selection(self, range(start, stop))

    def take(self, count: int | None) -> Dataset:
        """The first `count` samples, or all if there are fewer or it is None."""
        stop = None if count is None else at_least(0, count, "take", "count")
        return _Selection(self, range(len(self))[:stop])

    def transform(self, fn: Callable[..., Any], lazy: bool = True) -> Dataset:
        """`fn` of each sample, or of a tuple's items: at each access if `lazy`, else once, now."""
        transformed = _Transformed(self, fn)
        return transformed if lazy else SimpleDataset(list(transformed))

    def transform_first(self, fn: Callable[[Any], Any], lazy: bool = True) -> Dataset:
        """Like `transform`, but only for a sample's first item, such as an image."""
        return self.transform(functools.partial(_on_first, fn), lazy)


def _on_first(fn: Callable[[Any], Any], first: Any, *rest: Any) -> Any:
    return (fn(first), *rest) if rest else fn(first)


class SimpleDataset(Dataset):
    """The items of a list or an array."""

    def __init__(self, data: Any) -> None:
        self._data = data

    def __getitem__(self, idx: Any) -> Any:
        return self._data[idx]

    def __len__(self) -> int:
        return len(self._data)


class _Selection(SimpleDataset):
    def __init__(self, source: Dataset, indices: Sequence[int]) -> None:
        super().__init__(indices)
        self._source = source

    def __getitem__(self, idx: Any) -> Any:
        return self._source[self._data[idx]]


class _Transformed(SimpleDataset):
    def __init__(self, source: Dataset, fn: Callable[..., Any]) -> None:
        super().__init__(source)
        self._fn = fn

    def __getitem__(self, idx: Any) -> Any:
        sample = self._data[idx]
        return self._fn(*sample) if isinstance(sample, tuple) else self._fn(sample)


class ArrayDataset(Dataset):
    """Tuples with an item of each argument, or the items of just one. Vectors give numbers."""

    def __init__(self, *args: Any) -> None:
        lengths = [len(each) for each in args]
        if len(set(lengths)) != 1:
            raise error.AssertionError(f"ArrayDataset: needs equal lengths, got {lengths}")
        self._given = args
        self._data = [
            each.asnumpy() if is_array(arrays.unwrapped(each)) and each.ndim == 1 else each
            for each in args
        ]

    def __getitem__(self, idx: Any) -> Any:
        items = tuple(each[idx] for each in self._data)
        return items if len(items) > 1 else items[0]

    def __len__(self) -> int:
        return len(self._data[0])


class RecordFileDataset(Dataset):
    """The records of a RecordIO file, as bytes. Its index is beside it, and ends in ".idx"."""

    def __init__(self, filename: files.Path) -> None:
        self.filename = files.as_path(filename, type(self).__name__)
        self.idx_file = os.path.splitext(self.filename)[0] + ".idx"
        self._record = recordio.MXIndexedRecordIO(self.idx_file, self.filename, "r")

    def __getitem__(self, idx: Any) -> Any:
        return self._record.read_idx(self._record.keys[idx])

    def __len__(self) -> int:
        return len(self._record.keys)
