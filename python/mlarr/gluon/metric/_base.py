"""What all metrics share, and the two ways in which they gather batches."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol, Self

from mlarr import error
from mlarr._core import arrays
from mlarr._core.registry import Registry
from mlarr.base import _as_list
from mlarr.numpy import ndarray

__all__ = ["EvalMetric", "alias", "check_label_shapes", "register"]

type Names = Sequence[str] | None


def check_label_shapes(
    labels: Any, preds: Any, wrap: bool = False, shape: bool = False
) -> tuple[Any, Any]:
    """Require equal lengths, or with `shape` equal shapes. `wrap` puts a lone array in a list."""
    if wrap and not shape:
        labels, preds = _as_list(labels), _as_list(preds)
    sizes = [each.shape if shape else len(each) for each in (labels, preds)]
    if sizes[0] != sizes[1]:
        raise error.ValueError(
            f"update: labels and predictions must match, got {sizes[0]} and {sizes[1]}"
        )
    return (_as_list(labels), _as_list(preds)) if wrap else (labels, preds)


class EvalMetric:
    """A subclass's `update` adds to `sum_metric` and `num_inst`, whose ratio is the value.

    `reset_local` starts the value again, while that of `get_global` goes on until `reset`. A
    subclass that also adds to `global_sum_metric` and `global_num_inst` passes
    `has_global_stats=True`. Other keywords are kept for `get_config`.
    """

    _has_global_stats = False

    def __init__(
        self, name: str, output_names: Names = None, label_names: Names = None, **kwargs: Any
    ) -> None:
        self.name = str(name)
        self.output_names = output_names
        self.label_names = label_names
        self._has_global_stats = kwargs.pop("has_global_stats", self._has_global_stats)
        self._kwargs = kwargs
        self.reset()

    def __str__(self) -> str:
        return f"EvalMetric: {dict(self.get_name_value())}"

    def get_config(self) -> dict[str, Any]:
        """The keywords from which `create` makes an equal metric."""
        names = {"output_names": self.output_names, "label_names": self.label_names}
        return {**self._kwargs, "metric": type(self).__name__, "name": self.name, **names}

    def update(self, labels: Any, preds: Any) -> None:
        """Take in a batch. Each argument is an array, or a list with one for each output."""
        raise error.NotImplementedError(f"{type(self).__name__} must define update")

    def update_dict(self, label: Mapping[str, Any], pred: Mapping[str, Any]) -> None:
        """`update` with the entries that `label_names` and `output_names` choose."""
        self.update(_chosen(label, self.label_names), _chosen(pred, self.output_names))

    def reset(self) -> None:
        EvalMetric.reset_local(self)
        self.global_sum_metric: Any = 0.0
        self.global_num_inst: Any = 0

    def reset_local(self) -> None:
        self.sum_metric: Any = 0.0
        self.num_inst: Any = 0

    def get(self) -> tuple[Any, Any]:
        """The name and the value, which is NaN before the first sample."""
        return self.name, self._value(self.sum_metric, self.num_inst)

    def get_global(self) -> tuple[Any, Any]:
        if not self._has_global_stats:
            return self.get()
        return self.name, self._value(self.global_sum_metric, self.global_num_inst)

    def get_name_value(self) -> list[tuple[str, Any]]:
        return list(zip(*map(_as_list, self.get()), strict=True))

    def get_global_name_value(self) -> list[tuple[str, Any]]:
        return list(zip(*map(_as_list, self.get_global()), strict=True))

    def _value(self, total: Any, count: Any) -> Any:
        if count == 0:
            return math.nan
        mean = total / count
        return mean.item() if isinstance(mean, ndarray) and mean.ndim == 0 else mean

    def _add(self, total: Any, count: Any) -> None:
        self.sum_metric += total
        self.num_inst += count
        self.global_sum_metric += total
        self.global_num_inst += count


def _chosen(entries: Mapping[str, Any], names: Names) -> list[Any]:
    missing = [name for name in names or () if name not in entries]
    if missing:
        raise error.ValueError(f"update_dict: {missing} not among {list(entries)}")
    return [entries[name] for name in (entries if names is None else names)]


registry = Registry[EvalMetric]("metric")


def register[C: type](klass: C, name: str | None = None) -> C:
    """Let `create` find a class by its name, in any case."""
    return registry.register(klass, *([] if name is None else [name.lower()]))


def alias[C: type](*aliases: str) -> Callable[[C], C]:
    """Like `register`, with further names."""
    return lambda klass: registry.register(klass, *(name.lower() for name in aliases))


def constant(value: Any) -> ndarray:
    """An `np` array that leaves nothing on the tape."""
    return arrays.detached(arrays.as_array(value, "update"))


def pairs(labels: Any, preds: Any) -> Iterator[tuple[ndarray, ndarray]]:
    for label, pred in zip(*check_label_shapes(labels, preds, wrap=True), strict=True):
        # Labels often stay on the host while the model runs on a GPU.
        scores = constant(pred)
        yield arrays.moved(constant(label), scores._device), scores


def mismatch(metric: EvalMetric, label: ndarray, pred: ndarray) -> error.ValueError:
    return error.ValueError(
        f"{type(metric).__name__}: labels of shape {label.shape} do not fit predictions of shape"
        f" {pred.shape}"
    )


class Averaged(EvalMetric):
    """The mean of a figure of each sample."""

    _has_global_stats = True

    def update(self, labels: Any, preds: Any) -> None:
        # All are measured first, so that a bad output leaves the value as it was.
        for total, count in [self._measure(*pair) for pair in pairs(labels, preds)]:
            self._add(total, count)

    def _measure(self, label: ndarray, pred: ndarray) -> tuple[float, int]:
        """The sum of the figures, and their number."""
        raise NotImplementedError


class Summary(Protocol):
    @property
    def samples(self) -> int: ...

    def merged(self, other: Self) -> Self: ...


class Pooled[S: Summary](EvalMetric):
    """A function of all samples together, which a small summary of each batch determines."""

    _has_global_stats = True
    # MXNet 1's "macro" average: the mean of the batches' own values.
    _averages_batches = False

    def reset(self) -> None:
        super().reset()
        self._local: S | None = None
        self._global: S | None = None

    def reset_local(self) -> None:
        super().reset_local()
        self._local = None

    def update(self, labels: Any, preds: Any) -> None:
        batch: S | None = None
        for label, pred in pairs(labels, preds):
            if label.size:
                batch = _merged(batch, self._summarize(label, pred))
        if batch is None:
            return
        if self._averages_batches:
            self._add(self._score(batch), 1)
            return
        self._local, self._global = _merged(self._local, batch), _merged(self._global, batch)
        self.num_inst, self.global_num_inst = self._local.samples, self._global.samples

    def get(self) -> tuple[Any, Any]:
        return super().get() if self._local is None else (self.name, self._score(self._local))

    def get_global(self) -> tuple[Any, Any]:
        if self._global is None:
            return super().get_global()
        return self.name, self._score(self._global)

    def _summarize(self, label: ndarray, pred: ndarray) -> S:
        raise NotImplementedError

    def _score(self, summary: S) -> Any:
        raise NotImplementedError


def _merged[S: Summary](earlier: S | None, batch: S) -> S:
    return batch if earlier is None else earlier.merged(batch)
