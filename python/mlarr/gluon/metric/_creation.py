"""Metrics made from names, from functions and from other metrics."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from mlarr import error
from mlarr.base import _as_list
from mlarr.gluon.metric._base import Averaged, EvalMetric, Names, alias, register, registry
from mlarr.numpy import ndarray

__all__ = ["CompositeEvalMetric", "CustomMetric", "create", "np"]


def create(metric: Any, *args: Any, **kwargs: Any) -> EvalMetric:
    """A metric from its name, its `get_config` (also as JSON), a function, or a list of those."""
    return create_with({}, metric, *args, **kwargs)


def create_with(
    stand_ins: Mapping[type, type], metric: Any, *args: Any, **kwargs: Any
) -> EvalMetric:
    """`create`, with some classes replaced by others."""
    if isinstance(metric, EvalMetric):
        if args or kwargs:
            raise error.ValueError(f"create: {metric.name} exists already, and takes no arguments")
        return metric
    if isinstance(metric, list | tuple):
        parts = [create_with(stand_ins, each, *args, **kwargs) for each in metric]
        return create_with(stand_ins, "composite", parts)
    if callable(metric):
        return create_with(stand_ins, "custommetric", metric, *args, **kwargs)
    if isinstance(metric, str) and metric.startswith("{"):
        try:
            metric = json.loads(metric)
        except ValueError as cause:
            raise error.ValueError(f"create: {metric!r} is not JSON: {cause}") from None
    if isinstance(metric, Mapping):
        kwargs = {**metric, **kwargs}
        metric = kwargs.pop("metric", None)
    kind = registry.find(metric)
    return stand_ins.get(kind, kind)(*args, **kwargs)


@alias("composite")
class CompositeEvalMetric(EvalMetric):
    """Several metrics that see the same batches. Names and values come as lists."""

    def __init__(
        self,
        metrics: Iterable[Any] | None = None,
        name: str = "composite",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        self.metrics: list[EvalMetric] = []
        super().__init__(name, output_names, label_names)
        for metric in metrics or ():
            self.add(metric)

    def add(self, metric: Any) -> None:
        self.metrics.append(create(metric))

    def get_metric(self, index: int) -> EvalMetric:
        if not -len(self.metrics) <= index < len(self.metrics):
            raise error.IndexError(f"get_metric: no index {index} in {len(self.metrics)} metrics")
        return self.metrics[index]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "metrics": [each.get_config() for each in self.metrics]}

    def update(self, labels: Any, preds: Any) -> None:
        for metric in self.metrics:
            metric.update(labels, preds)

    def update_dict(self, label: Mapping[str, Any], pred: Mapping[str, Any]) -> None:
        label, pred = (
            {name: value for name, value in entries.items() if names is None or name in names}
            for entries, names in ((label, self.label_names), (pred, self.output_names))
        )
        for metric in self.metrics:
            metric.update_dict(label, pred)

    def reset(self) -> None:
        for metric in self.metrics:
            metric.reset()

    def reset_local(self) -> None:
        for metric in self.metrics:
            metric.reset_local()

    def get(self) -> tuple[Any, Any]:
        return _unzipped([pair for each in self.metrics for pair in each.get_name_value()])

    def get_global(self) -> tuple[Any, Any]:
        return _unzipped([pair for each in self.metrics for pair in each.get_global_name_value()])


def _unzipped(named: list[tuple[str, Any]]) -> tuple[list[str], list[Any]]:
    return [name for name, _ in named], [value for _, value in named]


@register
class CustomMetric(Averaged):
    """The mean of `feval(label, pred)`, which gives a batch's value, or a sum and a count.

    With `allow_extra_outputs`, predictions that have no label are left out.
    """

    def __init__(
        self,
        feval: Callable[[Any, Any], Any],
        name: str | None = None,
        allow_extra_outputs: bool = False,
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        if name is None:
            name = getattr(feval, "__name__", type(feval).__name__)
            name = f"custom({name})" if "<" in name else name
        super().__init__(name, output_names, label_names)
        self._feval = feval
        self._allow_extra_outputs = allow_extra_outputs

    def update(self, labels: Any, preds: Any) -> None:
        if self._allow_extra_outputs:
            preds = _as_list(preds)[: len(_as_list(labels))]
        super().update(labels, preds)

    def _measure(self, label: ndarray, pred: ndarray) -> tuple[float, int]:
        result = self._feval(label, pred)
        return result if isinstance(result, tuple) else (result, 1)

    def get_config(self) -> dict[str, Any]:
        raise error.NotImplementedError(f"get_config: {self.name} holds a function")


def on_host(function: Callable[[Any, Any], Any]) -> Callable[[ndarray, ndarray], Any]:
    return functools.wraps(function)(lambda label, pred: function(label.asnumpy(), pred.asnumpy()))


def np(
    numpy_feval: Callable[[Any, Any], Any],
    name: str | None = None,
    allow_extra_outputs: bool = False,
) -> CustomMetric:
    """A `CustomMetric` whose function takes NumPy's arrays."""
    return CustomMetric(on_host(numpy_feval), name, allow_extra_outputs)
