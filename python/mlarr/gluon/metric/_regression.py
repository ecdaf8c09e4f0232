"""Metrics of real numbers. They compute in float64, with one kernel for a batch."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from mlarr import error
from mlarr import numpy as np
from mlarr._jit.function import jit
from mlarr.base import _as_list
from mlarr.gluon.metric._base import (
    Averaged,
    EvalMetric,
    Names,
    Pooled,
    alias,
    constant,
    mismatch,
    register,
)
from mlarr.numpy import ndarray

__all__ = [
    "MAE",
    "MSE",
    "RMSE",
    "Loss",
    "MeanCosineSimilarity",
    "MeanPairwiseDistance",
    "PearsonCorrelation",
    "Torch",
]


def _as_rows(metric: EvalMetric, label: ndarray, pred: ndarray) -> tuple[ndarray, ndarray]:
    """A row for each sample. A vector of labels fits a column of predictions."""
    if label.size != pred.size or (label.ndim == pred.ndim and label.shape != pred.shape):
        raise mismatch(metric, label, pred)
    rows = (label.shape[0], math.prod(label.shape[1:])) if label.ndim else (1, 1)
    return label.reshape(rows), pred.reshape(rows)


@jit
def _sum_of_errors(label: ndarray, pred: ndarray, squared: bool) -> ndarray:
    difference = label.astype("float64") - pred
    return (np.square(difference) if squared else abs(difference)).mean(axis=1).sum()


class _MeanError(Averaged):
    _squares: bool

    def __init__(
        self, name: str | None = None, output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name or type(self).__name__.lower(), output_names, label_names)

    def _measure(self, label: ndarray, pred: ndarray) -> tuple[float, int]:
        label, pred = _as_rows(self, label, pred)
        return _sum_of_errors(label, pred, self._squares).item(), len(label)


@register
class MAE(_MeanError):
    """The mean absolute error."""

    _squares = False


@register
class MSE(_MeanError):
    """The mean squared error."""

    _squares = True


@register
class RMSE(MSE):
    """The root of the mean squared error."""

    def _value(self, total: Any, count: Any) -> Any:
        return math.sqrt(super()._value(total, count))


@jit
def _sum_of_distances(label: ndarray, pred: ndarray, p: float) -> ndarray:
    return ((abs(label.astype("float64") - pred) ** p).sum(axis=1) ** (1 / p)).sum()


@register
class MeanPairwiseDistance(Averaged):
    """The mean of the `p`-norm of each sample's error."""

    def __init__(
        self, name: str = "mpd", output_names: Names = None, label_names: Names = None, p: float = 2
    ) -> None:
        if not 0 < p < math.inf:
            raise error.ValueError(f"MeanPairwiseDistance: p must be positive and finite, got {p}")
        super().__init__(name, output_names, label_names, p=p)
        self.p = p

    def _measure(self, label: ndarray, pred: ndarray) -> tuple[float, int]:
        label, pred = _as_rows(self, label, pred)
        return _sum_of_distances(label, pred, self.p).item(), len(label)


@jit
def _sum_of_cosines(a: ndarray, b: ndarray, eps: float) -> ndarray:
    a, b = a.astype("float64"), b.astype("float64")
    lengths = np.sqrt((a * a).sum(axis=-1) * (b * b).sum(axis=-1))
    return ((a * b).sum(axis=-1) / np.maximum(lengths, eps)).sum()


@register
class MeanCosineSimilarity(Averaged):
    """The mean cosine of the angle between vectors along the last axis."""

    def __init__(
        self,
        name: str = "cos_sim",
        output_names: Names = None,
        label_names: Names = None,
        eps: float = 1e-8,
    ) -> None:
        super().__init__(name, output_names, label_names, eps=eps)
        self.eps = eps

    def _measure(self, label: ndarray, pred: ndarray) -> tuple[float, int]:
        label, pred = np.atleast_2d(label), np.atleast_2d(pred)
        if label.shape != pred.shape:
            raise mismatch(self, label, pred)
        return _sum_of_cosines(label, pred, self.eps).item(), math.prod(label.shape[:-1])


class _Moments(NamedTuple):
    """The means of x and y, and the sums of the products of their deviations."""

    samples: int
    x: float
    y: float
    xx: float
    yy: float
    xy: float

    def merged(self, other: _Moments) -> _Moments:
        samples = self.samples + other.samples
        share = other.samples / samples
        dx, dy, weight = other.x - self.x, other.y - self.y, self.samples * share
        return _Moments(
            samples,
            self.x + dx * share,
            self.y + dy * share,
            self.xx + other.xx + dx * dx * weight,
            self.yy + other.yy + dy * dy * weight,
            self.xy + other.xy + dx * dy * weight,
        )


@jit
def _moments(x: ndarray, y: ndarray) -> ndarray:
    x, y = x.astype("float64"), y.astype("float64")
    means = x.mean(), y.mean()
    dx, dy = x - means[0], y - means[1]
    return np.stack([*means, (dx * dx).sum(), (dy * dy).sum(), (dx * dy).sum()])


@alias("pearsonr")
class PearsonCorrelation(Pooled[_Moments]):
    """The correlation of all elements of the labels with those of the predictions."""

    def __init__(
        self, name: str = "pearsonr", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names)

    def _summarize(self, label: ndarray, pred: ndarray) -> _Moments:
        return _Moments(label.size, *_moments(*_as_rows(self, label, pred)).tolist())

    def _score(self, summary: _Moments) -> float:
        spread = math.sqrt(summary.xx) * math.sqrt(summary.yy)
        return summary.xy / spread if spread else math.nan


@register
class Loss(Averaged):
    """The mean element of the predictions, which are losses. It takes None for the labels."""

    def __init__(
        self, name: str | None = None, output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name or type(self).__name__.lower(), output_names, label_names)

    def update(self, labels: Any, preds: Any) -> None:
        for losses in [*map(constant, _as_list(preds))]:
            self._add(losses.sum(dtype="float64").item(), losses.size)


@register
class Torch(Loss):
    """`Loss` under another name."""
