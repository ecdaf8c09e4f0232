"""Metrics that follow from how often each class is predicted, is the label, and is both."""

from __future__ import annotations

import itertools
import math
import operator
from typing import Any, NamedTuple

from mlarr import error
from mlarr import numpy as np
from mlarr._core.arguments import check_choice
from mlarr._jit.function import jit
from mlarr.gluon.metric._base import EvalMetric, Names, Pooled, mismatch, register
from mlarr.gluon.metric._classification import as_threshold, class_numbers
from mlarr.numpy import ndarray

__all__ = ["F1", "MCC", "PCC", "Fbeta"]

_MOST_CLASSES = 2**24


class _Counts(NamedTuple):
    """Each list has an entry for each class."""

    samples: int
    hits: list[int]
    predicted: list[int]
    actual: list[int]

    def merged(self, other: _Counts) -> _Counts:
        sums = (
            [a + b for a, b in itertools.zip_longest(mine, theirs, fillvalue=0)]
            for mine, theirs in zip(self[1:], other[1:], strict=True)
        )
        return _Counts(self.samples + other.samples, *sums)


@jit
def _column_sums(label: ndarray, pred: ndarray, threshold: Any) -> ndarray:
    predicted, actual = pred > threshold, label == 1
    rows = (predicted & actual, predicted, actual, ~actual & (label != 0))
    return np.stack([row.astype("int64").sum(axis=0) for row in rows])


def _count_flags(metric: EvalMetric, label: ndarray, pred: ndarray, threshold: Any) -> _Counts:
    """Each column of the two matrices is a class that a sample has or lacks."""
    *counts, strays = _column_sums(label, pred, as_threshold(threshold)).tolist()
    if any(strays):
        stray = label[(label != 0) & (label != 1)][0].item()
        raise error.ValueError(f"{type(metric).__name__}: labels must be 0 or 1, got {stray}")
    return _Counts(len(label), *counts)


def _count_binary(metric: EvalMetric, label: ndarray, pred: ndarray, threshold: Any) -> _Counts:
    if pred.size == 2 * label.size and pred.shape[-1] == 2:
        pred = pred[..., 1]
    if pred.size != label.size:
        raise mismatch(metric, label, pred)
    return _count_flags(metric, label.reshape(-1, 1), pred.reshape(-1, 1), threshold)


def _count_classes(
    metric: EvalMetric, label: ndarray, chosen: ndarray, classes: int | None
) -> _Counts:
    if label.size != chosen.size:
        raise mismatch(metric, label, chosen)
    label, chosen = class_numbers(label), class_numbers(chosen)
    both, limit = np.concatenate([label, chosen]), classes or _MOST_CLASSES
    least, most = both.min().item(), both.max().item()
    if least < 0 or most >= limit:
        raise error.ValueError(
            f"{type(metric).__name__}: classes must be from 0 to {limit - 1},"
            f" got {least if least < 0 else most}"
        )
    lists = (label[label == chosen], chosen, label)
    counts = (np.bincount(each, minlength=classes or most + 1).tolist() for each in lists)
    return _Counts(label.size, *counts)


@register
class F1(Pooled[_Counts]):
    """The harmonic mean of precision and recall.

    `class_type` is "binary" (a probability of class 1, or one for each class), "multiclass" (scores
    along the last axis) or "multilabel" (a probability and a label of 0 or 1 for each class). A
    probability counts if it exceeds `threshold`. `average` is "micro" to pool the classes, "macro"
    for the mean of their values, or None for an array of those.
    """

    beta: float = 1

    def __init__(
        self,
        name: str = "f1",
        output_names: Names = None,
        label_names: Names = None,
        class_type: str = "binary",
        threshold: Any = 0.5,
        average: str | None = "micro",
    ) -> None:
        op = type(self).__name__
        check_choice(class_type, ("binary", "multiclass", "multilabel"), op, "class_type")
        check_choice(average, ("micro", "macro", None), op, "average")
        options = {"class_type": class_type, "threshold": threshold, "average": average}
        super().__init__(name, output_names, label_names, **options)
        self.class_type = class_type
        self.threshold = threshold
        self.average = average

    def _summarize(self, label: ndarray, pred: ndarray) -> _Counts:
        if self.class_type == "binary":
            return _count_binary(self, label, pred, self.threshold)
        if pred.ndim == 0 or (self.class_type == "multilabel" and label.shape != pred.shape):
            raise mismatch(self, label, pred)
        classes = pred.shape[-1]
        if self._global is not None and len(self._global.hits) != classes:
            raise error.ValueError(
                f"{type(self).__name__}: the number of classes changed from"
                f" {len(self._global.hits)} to {classes}"
            )
        if self.class_type == "multiclass":
            return _count_classes(self, label, pred.argmax(axis=-1), classes)
        label, pred = label.reshape(-1, classes), pred.reshape(-1, classes)
        return _count_flags(self, label, pred, self.threshold)

    def _score(self, summary: _Counts) -> Any:
        weight = self.beta**2

        def score(hits: int, predicted: int, actual: int) -> float:
            return (1 + weight) * hits / (weight * actual + predicted) if hits else 0.0

        if self.average == "micro":
            return score(*map(sum, summary[1:]))
        scores = list(map(score, *summary[1:]))
        return np.array(scores, "float64") if self.average is None else sum(scores) / len(scores)


@register
class Fbeta(F1):
    """Like `F1`, but recall matters `beta` times as much as precision."""

    def __init__(
        self,
        name: str = "fbeta",
        output_names: Names = None,
        label_names: Names = None,
        class_type: str = "binary",
        beta: float = 1,
        threshold: Any = 0.5,
        average: str | None = "micro",
    ) -> None:
        super().__init__(name, output_names, label_names, class_type, threshold, average)
        self.beta = self._kwargs["beta"] = beta


@register
class MCC(Pooled[_Counts]):
    """Matthews' correlation of binary predictions with their labels; 0 if either is constant."""

    def __init__(
        self, name: str = "mcc", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names)

    def _summarize(self, label: ndarray, pred: ndarray) -> _Counts:
        return _count_binary(self, label, pred, 0.5)

    def _score(self, summary: _Counts) -> float:
        n, (hits,), (predicted,), (actual,) = summary
        spread = predicted * (n - predicted) * actual * (n - actual)
        return (n * hits - predicted * actual) / math.sqrt(spread) if spread else 0.0


@register
class PCC(Pooled[_Counts]):
    """`MCC` for any number of classes; NaN if the labels or the predictions are constant.

    Predictions are class numbers, or scores along axis 1.
    """

    def __init__(
        self, name: str = "pcc", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names)

    def _summarize(self, label: ndarray, pred: ndarray) -> _Counts:
        chosen = pred if pred.size == label.size else pred.argmax(axis=1)
        return _count_classes(self, label, chosen, None)

    def _score(self, summary: _Counts) -> float:
        n, hits, predicted, actual = summary

        def dot(a: list[int], b: list[int]) -> int:
            return sum(map(operator.mul, a, b))

        spread = (n * n - dot(predicted, predicted)) * (n * n - dot(actual, actual))
        return (n * sum(hits) - dot(predicted, actual)) / math.sqrt(spread) if spread else math.nan
