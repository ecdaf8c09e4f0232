"""Functions that make a batch of a list of samples.

The arrays of a batch have the kind of those in the samples; without any, that of `default_array`.
`use_shared_mem` changes nothing, since a `DataLoader`'s workers always pass batches that way.
"""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from mlarr import error, util
from mlarr import numpy as np
from mlarr._core import arrays
from mlarr._core.arguments import is_array
from mlarr.gluon._kinds import as_nd, is_nd, tensors_in
from mlarr.gluon.data.sampler import at_least
from mlarr.numpy import ndarray

__all__ = ["Append", "AsList", "Group", "Pad", "Stack"]


def in_kind_of(sample: Any, batch: Any) -> Any:
    """`batch`, which holds `np` arrays, with arrays of the kind that `sample` has."""
    given = tensors_in([sample])
    wants_nd = is_nd(given[0]) if given else not util.is_np_array()
    return as_nd(batch) if wants_nd else batch


def _check_samples(data: Sequence[Any], op: str) -> None:
    if len(data) == 0:
        raise error.ValueError(f"{op}: a batch needs at least one sample")


def _fields(data: Sequence[Any], count: int, op: str) -> list[list[Any]]:
    if any(len(sample) != count for sample in data):
        lengths = sorted({len(sample) for sample in data})
        raise error.ValueError(f"{op}: each sample needs {count} items, got {lengths}")
    return [list(field) for field in zip(*data, strict=True)]


def _holds_numbers(items: Any) -> bool:
    if isinstance(items, list):
        return bool(items) and all(map(_holds_numbers, items))
    return isinstance(items, numbers.Number)


def _stacked_arrays(samples: list[ndarray]) -> ndarray:
    shape = samples[0].shape
    if not shape or not all(is_array(each) and each.shape == shape for each in samples):
        return np.stack(samples)
    # This spares giving each sample an axis, which takes longer than copying it.
    return arrays.concatenate(samples, 0).reshape(len(samples), *shape)


def _stacked(data: Sequence[Any]) -> Any:
    first = data[0]
    if isinstance(first, dict):
        return {key: _stacked([sample[key] for sample in data]) for key in first}
    if isinstance(first, tuple | list) and not _holds_numbers(first):
        return [*map(_stacked, _fields(data, len(first), "Stack"))]
    if isinstance(first, str | bytes | None):
        raise error.TypeError(f"Stack: {first!r} cannot go into an array; batch it with AsList")
    try:
        if is_array(arrays.unwrapped(first)):
            return _stacked_arrays([*map(arrays.unwrapped, data)])
        return arrays.from_host(arrays.read_host(data, None, "Stack"), "Stack")
    except ValueError:
        shapes = [*dict.fromkeys(numpy.shape(sample) for sample in data)]
        if len(shapes) == 1:
            raise
        raise error.ValueError(
            f"Stack: samples of shapes {shapes[0]} and {shapes[1]} cannot be stacked; use Pad"
        ) from None


class Stack:
    """Stacks samples along a new first axis: tuples and dicts item by item."""

    def __init__(self, use_shared_mem: bool = False) -> None:
        pass

    def __call__(self, data: Sequence[Any]) -> Any:
        _check_samples(data, "Stack")
        return in_kind_of(data[0], _stacked(data))


class Pad:
    """Like `Stack`, after filling each axis with `val` up to its longest size, rounded up."""

    def __init__(
        self,
        val: float | None = None,
        dtype: Any = None,
        round_to: int | None = None,
        use_shared_mem: bool = False,
    ) -> None:
        self._value = val or 0
        self._dtype = dtype
        self._multiple = 1 if round_to is None else at_least(1, round_to, "Pad", "round_to")

    def __call__(self, data: Sequence[Any]) -> Any:
        _check_samples(data, "Pad")
        if isinstance(data[0], tuple):
            raise error.NotImplementedError("Pad: samples are tuples; use Group(Pad(), ...)")
        samples = [arrays.read_host(arrays.unwrapped(each), None, "Pad") for each in data]
        if len({sample.ndim for sample in samples}) > 1:
            shapes = [sample.shape for sample in samples]
            raise error.ValueError(f"Pad: samples need equally many axes, got shapes {shapes}")
        axes = zip(*(sample.shape for sample in samples), strict=True)
        sizes = [-(-max(axis) // self._multiple) * self._multiple for axis in axes]
        # An empty list has no dtype of its own.
        found = {each.dtype for each in samples if each.size} or {samples[0].dtype}
        batch = numpy.full((len(samples), *sizes), self._value, numpy.result_type(*found))
        for row, sample in enumerate(samples):
            batch[row, ...][tuple(slice(size) for size in sample.shape)] = sample
        return in_kind_of(
            data[0], np.array(batch, batch.dtype if self._dtype is None else self._dtype)
        )


class Append:
    """A list with an array for each sample; with `expand`, each gets an axis at `batch_axis`."""

    def __init__(
        self, expand: bool = True, batch_axis: int = 0, use_shared_mem: bool = False
    ) -> None:
        self._axis = batch_axis if expand else None

    def __call__(self, data: Sequence[Any]) -> Any:
        return [in_kind_of(sample, self._converted(arrays.unwrapped(sample))) for sample in data]

    def _converted(self, sample: Any) -> ndarray:
        array = sample if is_array(sample) else np.array(sample)
        return array if self._axis is None else np.expand_dims(array, self._axis)


class Group:
    """A tuple with a batch for each item of the samples, each made by a function of its own."""

    def __init__(self, fn: Any, *args: Callable[..., Any]) -> None:
        self._functions = (*fn, *args) if isinstance(fn, list | tuple) else (fn, *args)
        for function in self._functions:
            if not callable(function):
                raise error.TypeError(f"Group: expected functions, got {function!r}")

    def __call__(self, data: Sequence[Any]) -> tuple[Any, ...]:
        _check_samples(data, "Group")
        fields = _fields(data, len(self._functions), "Group")
        return tuple(fn(field) for fn, field in zip(self._functions, fields, strict=True))


class AsList:
    """The samples as they are, such as strings."""

    def __call__(self, data: Sequence[Any]) -> list[Any]:
        return list(data)
