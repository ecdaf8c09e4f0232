"""Batches, and the protocol of iterators."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy

from mlarr import error
from mlarr._core.arguments import as_int


class DataDesc(collections.namedtuple("DataDesc", ["name", "shape"])):
    """An input's name and shape, as a pair, which also has a `dtype` and a `layout`."""

    dtype: Any
    layout: str | None

    def __new__(
        cls, name: str, shape: Any, dtype: Any = numpy.float32, layout: str | None = "NCHW"
    ) -> Self:
        description = super().__new__(cls, name, shape)
        description.dtype, description.layout = dtype, layout
        return description

    def __repr__(self) -> str:
        return f"DataDesc[{self.name},{self.shape},{self.dtype},{self.layout}]"

    @staticmethod
    def get_batch_axis(layout: str | None) -> int:
        """The place of "N" in a layout such as "TNC", or -1."""
        return (layout or "N").find("N")

    @staticmethod
    def get_list(shapes: Iterable[Any], types: Iterable[Any] | None) -> list[DataDesc]:
        """Descriptions from pairs of a name and a shape, and of a name and a dtype."""
        dtypes = dict(types or ())
        return [DataDesc(name, shape, dtypes.get(name, numpy.float32)) for name, shape in shapes]


class DataBatch:
    """Lists of input and label arrays. The last `pad` examples only fill up the batch."""

    def __init__(
        self,
        data: Sequence[Any] | None,
        label: Sequence[Any] | None = None,
        pad: int | None = None,
        index: Any = None,
        bucket_key: Any = None,
        provide_data: Any = None,
        provide_label: Any = None,
    ) -> None:
        for name, given in (("data", data), ("label", label)):
            if not isinstance(given, list | tuple | None):
                raise error.TypeError(
                    f"DataBatch: {name} must be a list of arrays, got {type(given).__name__}"
                )
        self.data: Any = data
        self.label: Any = label
        self.pad = pad
        self.index = index
        self.bucket_key = bucket_key
        self.provide_data = provide_data
        self.provide_label = provide_label

    def __str__(self) -> str:
        data, label = ([x.shape for x in xs] if xs else None for xs in (self.data, self.label))
        return f"{type(self).__name__}: data shapes: {data} label shapes: {label}"


class DataIter:
    """One pass over batches; `reset` starts the next.

    A subclass defines `next`, or else `iter_next` and the `get…` methods.
    """

    provide_data: Any
    provide_label: Any

    def __init__(self, batch_size: int = 0) -> None:
        self.batch_size = batch_size

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> DataBatch:
        return self.next()

    def next(self) -> DataBatch:
        if not self.iter_next():
            raise StopIteration
        return DataBatch(self.getdata(), self.getlabel(), self.getpad(), self.getindex())

    def reset(self) -> None:
        """Start a new pass."""

    def iter_next(self) -> bool:
        """Move to the next batch, and return whether there is one."""
        raise error.NotImplementedError(f"{type(self).__name__} must define next or iter_next")

    def getdata(self) -> Any:
        """The present batch's inputs."""

    def getlabel(self) -> Any:
        """The present batch's labels."""

    def getindex(self) -> Any:
        """The numbers of the present batch's examples, if they are known."""

    def getpad(self) -> int | None:
        """How many examples only fill up the present batch."""


class WholeBatches(DataIter):
    """An iterator that makes each batch in one step, `_advance`."""

    current_batch: DataBatch | None = None

    def _advance(self) -> DataBatch | None:
        raise NotImplementedError

    def _current(self) -> DataBatch:
        if self.current_batch is None:
            raise error.ValueError(f"{type(self).__name__}: there is no batch; call iter_next")
        return self.current_batch

    def iter_next(self) -> bool:
        self.current_batch = self._advance()
        return self.current_batch is not None

    def next(self) -> DataBatch:
        if not self.iter_next():
            raise StopIteration
        return self._current()

    def getdata(self) -> Any:
        return self._current().data

    def getlabel(self) -> Any:
        return self._current().label

    def getindex(self) -> Any:
        return self._current().index

    def getpad(self) -> int | None:
        return self._current().pad


def as_count(value: Any, op: str, name: str) -> int:
    count = as_int(value, op, name)
    if count < 1:
        raise error.ValueError(f"{op}: {name} must be positive, got {count}")
    return count
