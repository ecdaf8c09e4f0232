"""The metrics of `gluon.metric`, with MXNet 1's arguments and averages where they differ.

There, errors and "macro" averages are means over batches, whatever their sizes.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from mlarr import ndarray as ndarray  # GluonTS imports it from here.
from mlarr._core.arguments import check_choice
from mlarr.gluon import metric as _current
from mlarr.gluon.metric import (
    PCC,
    Accuracy,
    EvalMetric,
    Loss,
    TopKAccuracy,
    Torch,
    alias,
    check_label_shapes,
    np,
    register,
)
from mlarr.gluon.metric._base import Names, Pooled
from mlarr.gluon.metric._creation import create_with, on_host
from mlarr.numpy import ndarray as Array

__all__ = [
    "F1",
    "MAE",
    "MCC",
    "MSE",
    "PCC",
    "RMSE",
    "Accuracy",
    "Caffe",
    "CompositeEvalMetric",
    "CrossEntropy",
    "CustomMetric",
    "EvalMetric",
    "Loss",
    "NegativeLogLikelihood",
    "PearsonCorrelation",
    "Perplexity",
    "TopKAccuracy",
    "Torch",
    "alias",
    "check_label_shapes",
    "create",
    "np",
    "register",
]


class _ByBatch(Pooled[Any]):
    """`average` is "macro" for the mean of the batches' values, or "micro" to pool them."""

    _default_name: str

    def __init__(
        self,
        name: str | None = None,
        output_names: Names = None,
        label_names: Names = None,
        average: str = "macro",
    ) -> None:
        check_choice(average, ("macro", "micro"), type(self).__name__, "average")
        super().__init__(name or self._default_name, output_names, label_names)
        self._kwargs = {"average": average}
        self._averages_batches = average == "macro"


class F1(_ByBatch, _current.F1):
    """The harmonic mean of the precision and the recall of binary predictions."""

    _default_name = "f1"


class MCC(_ByBatch, _current.MCC):
    """Matthews' correlation of binary predictions with their labels."""

    _default_name = "mcc"


class PearsonCorrelation(_ByBatch, _current.PearsonCorrelation):
    """The correlation of the elements of the labels with those of the predictions."""

    _default_name = "pearsonr"


def _as_one(total: float, count: int) -> tuple[float, int]:
    return (total / count, 1) if count else (0.0, 0)


class MAE(_current.MAE):
    """The mean of the batches' mean absolute errors."""

    def _measure(self, label: Array, pred: Array) -> tuple[float, int]:
        return _as_one(*super()._measure(label, pred))


class MSE(_current.MSE):
    """The mean of the batches' mean squared errors."""

    def _measure(self, label: Array, pred: Array) -> tuple[float, int]:
        return _as_one(*super()._measure(label, pred))


class RMSE(MSE):
    """The mean of the roots of the batches' mean squared errors."""

    def _measure(self, label: Array, pred: Array) -> tuple[float, int]:
        mean, count = super()._measure(label, pred)
        return math.sqrt(mean), count


class CrossEntropy(_current.CrossEntropy):
    """The mean of `-log(p)`, where `p` is the label's probability, or at least `eps`."""

    def __init__(
        self,
        eps: float = 1e-12,
        name: str | None = None,
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(eps, name=name, output_names=output_names, label_names=label_names)
        self._kwargs = {"eps": eps}


@alias("nll_loss")
class NegativeLogLikelihood(CrossEntropy):
    """`CrossEntropy` under another name."""

    _default_name = "nll-loss"


class Perplexity(_current.Perplexity):
    """The exponential of the cross-entropy of the labels other than `ignore_label`."""

    def __init__(
        self,
        ignore_label: int | None = None,
        axis: int = -1,
        name: str | None = None,
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(1e-10, ignore_label, axis, False, name, output_names, label_names)
        self._kwargs = {"ignore_label": ignore_label, "axis": axis}


@register
class Caffe(Loss):
    """`Loss` under another name."""


class CustomMetric(_current.CustomMetric):
    """Like `gluon.metric.CustomMetric`, but `feval` takes NumPy's arrays."""

    def __init__(self, feval: Callable[[Any, Any], Any], *args: Any, **kwargs: Any) -> None:
        super().__init__(on_host(feval), *args, **kwargs)


class CompositeEvalMetric(_current.CompositeEvalMetric):
    """Several metrics that see the same batches. Names and values come as lists."""

    def add(self, metric: Any) -> None:
        super().add(create(metric))


_STAND_INS = {
    getattr(_current, name): globals()[name]
    for name in __all__
    if isinstance(getattr(_current, name, None), type)
}


def create(metric: Any, *args: Any, **kwargs: Any) -> EvalMetric:
    """A metric from its name, its `get_config` (also as JSON), a function, or a list of those."""
    return create_with(_STAND_INS, metric, *args, **kwargs)
