"""The arguments of ops whose windows slide along one to three axes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy

from mlarr import error
from mlarr._core import ops
from mlarr._core.arguments import as_int, as_sequence, check_choice
from mlarr.numpy import ndarray

type Ints = tuple[int, ...]


def per_axis(value: Any, rank: int, least: int, op: str, name: str) -> Ints:
    """An integer for each axis, from one for all or a sequence. The default is the `least`."""
    given = () if value is None else as_sequence(value)
    numbers = tuple(as_int(each, op, name) for each in given) or (least,) * rank
    if isinstance(value, int | numpy.integer):
        numbers *= rank
    if len(numbers) != rank or not all(least <= number < 2**63 for number in numbers):
        raise error.ValueError(
            f"{op}: {name} must be {rank} integer(s) of {least} or more, got {value}"
        )
    return numbers


class Sliding(NamedTuple):
    """The attributes of the dialect's ops with windows."""

    kernel: Ints
    strides: Ints
    dilations: Ints
    pad_before: Ints
    pad_after: Ints

    @classmethod
    def parse(cls, op: str, rank: int, kernel: Any, stride: Any, dilate: Any, pad: Any) -> Sliding:
        if kernel is None or not as_sequence(kernel):
            raise error.ValueError(f"{op}: needs a kernel, got {kernel}")
        padding = per_axis(pad, rank, 0, op, "pad")
        return cls(
            per_axis(kernel, rank, 1, op, "kernel"),
            per_axis(stride, rank, 1, op, "stride"),
            per_axis(dilate, rank, 1, op, "dilate"),
            padding,
            padding,
        )

    @property
    def spans(self) -> Ints:
        """How far a window reaches along each axis."""
        pairs = zip(self.kernel, self.dilations, strict=True)
        return tuple((taps - 1) * dilation + 1 for taps, dilation in pairs)


class Layout:
    """Where the channels are. The dialect's ops have them second."""

    def __init__(self, layout: str | None, data: ndarray, op: str) -> None:
        self.rank = data.ndim - 2
        if not 1 <= self.rank <= 3:
            raise error.ValueError(
                f"{op}: data needs a batch, channels and 1 to 3 more axes, got shape {data.shape}"
            )
        spatial = "DHW"[-self.rank :]
        check_choice(layout, (None, f"NC{spatial}", f"N{spatial}C"), op, "layout")
        self._has_channels_last = layout == f"N{spatial}C"

    def to_channels_first(self, array: ndarray) -> ndarray:
        # The op's rule refuses a weight of another rank.
        if not self._has_channels_last or array.ndim != self.rank + 2:
            return array
        return ops.transpose(array, axes=(0, self.rank + 1, *range(1, self.rank + 1)))

    def restore(self, array: ndarray) -> ndarray:
        if not self._has_channels_last:
            return array
        return ops.transpose(array, axes=(0, *range(2, self.rank + 2), 1))
