"""Orders in which to take the samples of a dataset."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy

from mlarr import error
from mlarr._core.arguments import as_int, check_choice

__all__ = [
    "BatchSampler",
    "FilterSampler",
    "IntervalSampler",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
]


def at_least(least: int, value: Any, op: str, name: str) -> int:
    number = as_int(value, op, name)
    if number < least:
        raise error.AssertionError(f"{op}: {name} must be {least} or more, got {number}")
    return number


class Sampler:
    """A subclass defines `__iter__`, which gives indices, and `__len__`."""

    def __iter__(self) -> Iterator[Any]:
        raise error.NotImplementedError(f"{type(self).__name__} must define __iter__")

    def __len__(self) -> int:
        raise error.NotImplementedError(f"{type(self).__name__} must define __len__")


class _Listed(Sampler):
    _indices: range | list[int]

    def __iter__(self) -> Iterator[int]:
        return iter(self._indices)

    def __len__(self) -> int:
        return len(self._indices)


class SequentialSampler(_Listed):
    """`length` indices in order, from `start`."""

    def __init__(self, length: int, start: int = 0) -> None:
        self._indices = range(start, start + at_least(0, length, "SequentialSampler", "length"))


class FilterSampler(_Listed):
    """The indices of the samples for which `fn` is true."""

    def __init__(self, fn: Callable[[Any], Any], dataset: Any) -> None:
        self._indices = [index for index in range(len(dataset)) if fn(dataset[index])]


class IntervalSampler(_Listed):
    """Every `interval`th index from 0; with `rollover`, then those from 1, and so on."""

    def __init__(self, length: int, interval: int, rollover: bool = True) -> None:
        interval = at_least(1, interval, "IntervalSampler", "interval")
        starts = range(min(interval, length) if rollover else 1)
        self._indices = [index for start in starts for index in range(start, length, interval)]


class RandomSampler(Sampler):
    """A new order each time. As in MXNet, `numpy.random.seed` makes it repeatable."""

    def __init__(self, length: int) -> None:
        self._length = at_least(0, length, "RandomSampler", "length")

    def __iter__(self) -> Iterator[int]:
        return iter(numpy.random.permutation(self._length).tolist())

    def __len__(self) -> int:
        return self._length


class BatchSampler(Sampler):
    """Lists of `batch_size` indices.

    A shorter `last_batch` is there to "keep", to "discard", or to "rollover" into the next epoch.
    """

    def __init__(self, sampler: Iterable[Any], batch_size: int, last_batch: str = "keep") -> None:
        check_choice(last_batch, ("keep", "discard", "rollover"), "BatchSampler", "last_batch")
        self._sampler: Any = sampler
        self._batch_size = at_least(1, batch_size, "BatchSampler", "batch_size")
        self._last_batch = last_batch
        self._left_over: tuple[Any, ...] = ()

    def __iter__(self) -> Iterator[list[Any]]:
        indices, self._left_over = itertools.chain(self._left_over, self._sampler), ()
        for batch in itertools.batched(indices, self._batch_size):
            if len(batch) == self._batch_size or self._last_batch == "keep":
                yield list(batch)
            elif self._last_batch == "rollover":
                self._left_over = batch

    def __len__(self) -> int:
        whole, rest = divmod(len(self._left_over) + len(self._sampler), self._batch_size)
        return whole + (rest > 0 and self._last_batch == "keep")
