"""Finds the range of each layer's input, by running the float network on sample batches."""

from __future__ import annotations

import abc
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy

from mlarr import error
from mlarr._core import arrays, modes
from mlarr._core.arguments import as_int, is_array
from mlarr._jit.function import jit
from mlarr.contrib.quantization._entropy import Histogram, best_threshold
from mlarr.contrib.quantization._layers import Layer, Range, step_for
from mlarr.numpy import ndarray
from mlarr.symbol._run import run

type Batch = list[Any]

_BINS = 8192


class CalibrationCollector(abc.ABC):
    """Sees the input of each layer, and says what range its integers should cover."""

    def __init__(self) -> None:
        self.include_layers: list[str] | None = None
        self.min_max_dict: dict[str, Range] = {}

    @abc.abstractmethod
    def collect(self, name: str, op_name: str, arr: ndarray) -> None:
        """Called for each batch, with every array that `include_layers` names."""

    def post_collect(self) -> Mapping[str, Range]:
        """The lowest and the highest value to keep, by name."""
        return self.min_max_dict


class MinMaxCollector(CalibrationCollector):
    def collect(self, name: str, op_name: str, arr: ndarray) -> None:
        low, high = self.min_max_dict.get(name, (0.0, 0.0))
        if arr.size:
            least, most = float(arr.min()), float(arr.max())
            if not math.isfinite(most - least):
                raise error.ValueError(f"calibration: {name!r} has values from {least} to {most}")
            low, high = min(low, least), max(high, most)
        self.min_max_dict[name] = low, high


class EntropyCollector(MinMaxCollector):
    """Keeps a histogram of magnitudes, whose bins double in width when a batch exceeds them."""

    def __init__(self, is_symmetric: bool) -> None:
        super().__init__()
        self._is_symmetric = is_symmetric
        self._histograms: dict[str, tuple[Histogram, float]] = {}

    def collect(self, name: str, op_name: str, arr: ndarray) -> None:
        super().collect(name, op_name, arr)
        largest = max(map(abs, self.min_max_dict[name]))
        if not largest:
            return
        counts, width = self._histograms.get(name) or (numpy.zeros(_BINS), largest / _BINS)
        while width * _BINS < largest:
            counts = numpy.pad(counts.reshape(-1, 2).sum(axis=1), (0, _BINS // 2))
            width *= 2
        values = arr.asnumpy()
        # Zeros stay exact, and after a ReLU they would outweigh all other values.
        magnitudes = abs(values[values != 0]).astype(numpy.float64)
        bins = (magnitudes / width).astype(numpy.int64).clip(max=_BINS - 1)
        self._histograms[name] = counts + numpy.bincount(bins, minlength=_BINS), width

    def post_collect(self) -> Mapping[str, Range]:
        return self.min_max_dict | {name: self._best_range(name) for name in self._histograms}

    def _best_range(self, name: str) -> Range:
        low, high = self.min_max_dict[name]

        def within(threshold: float) -> Range:
            return max(low, -threshold), min(high, threshold)

        counts, width = self._histograms[name]
        return within(
            best_threshold(counts, width, lambda t: step_for(within(t), self._is_symmetric))
        )


def read_batches(data: Any, count: int | None, op: str) -> tuple[Batch, Iterator[Batch]]:
    """The first batch, and up to `count` batches from that one on."""
    if count is not None and as_int(count, op, "num_calib_batches") < 1:
        raise error.ValueError(f"{op}: num_calib_batches must be positive, got {count}")
    if _is_tensor(data) or isinstance(data, str | Mapping) or not isinstance(data, Iterable):
        raise error.TypeError(
            f"{op}: calib_data must give batches, as a DataLoader or a list does;"
            f" got {type(data).__name__}"
        )
    if hasattr(data, "provide_data") and hasattr(data, "reset"):
        data.reset()
    batches = (_as_batch(each, op) for each in itertools.islice(data, count))
    first = next(batches, None)
    if first is None:
        raise error.ValueError(f"{op}: calib_data has no batches")
    return first, itertools.chain([first], batches)


def _is_tensor(value: Any) -> bool:
    return is_array(arrays.unwrapped(value)) or isinstance(value, numpy.ndarray)


def _as_batch(batch: Any, op: str) -> Batch:
    items = [batch] if _is_tensor(batch) else getattr(batch, "data", batch)
    if not isinstance(items, list | tuple) or not items or not _is_tensor(items[0]):
        raise error.TypeError(
            f"{op}: a batch must be an array or a tuple of them, got {batch!r:.80}"
        )
    tensors = itertools.takewhile(_is_tensor, items)
    return [arrays.as_array(x, op) if isinstance(x, numpy.ndarray) else x for x in tensors]


def calibrate(
    layers: Sequence[Layer],
    parameters: Mapping[str, ndarray],
    input_names: Sequence[str],
    batches: Iterable[Batch],
    collector: CalibrationCollector,
) -> dict[str, Range]:
    """The range of each layer's input, by its name. Further arrays of a batch are labels."""
    entries = [*dict.fromkeys(layer.input for layer in layers if not layer.is_lookup)]
    if not entries:
        return {}
    collector.include_layers = names = [*dict.fromkeys(entry.name for entry in entries)]
    probe = jit(lambda *xs: run(entries, {**parameters, **dict(zip(input_names, xs, strict=True))}))
    for batch in batches:
        if len(batch) < len(input_names):
            raise error.ValueError(
                f"calibration: the inputs are {list(input_names)}, but a batch has"
                f" {len(batch)} array(s)"
            )
        with modes.Scope(recording=False, training=False):
            values = probe(*map(arrays.unwrapped, batch[: len(input_names)]))
        for entry, value in zip(entries, values, strict=True):
            collector.collect(entry.name, entry.node.op.name if entry.node.op else "null", value)
    found = collector.post_collect()
    return {name: _checked(name, found.get(name)) for name in names}


def _checked(name: str, found: Any) -> Range:
    try:
        low, high = map(float, found)
    except (TypeError, ValueError):
        low = high = math.nan
    if not 0 <= high - low < math.inf:
        raise error.ValueError(f"calibration: {name!r} needs a finite (min, max), got {found!r}")
    return min(low, 0), max(high, 0)
