"""Accuracies and likelihoods. Each takes one kernel for a batch."""

from __future__ import annotations

import math
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._core import arrays
from mlarr._core.arguments import as_axis, as_int
from mlarr._jit.function import jit
from mlarr.gluon.metric._base import Averaged, Names, alias, mismatch, register
from mlarr.numpy import ndarray
from mlarr.numpy._axes import with_size
from mlarr.numpy._creation import positions
from mlarr.numpy_extension._layer_support import widened

__all__ = ["Accuracy", "BinaryAccuracy", "CrossEntropy", "Perplexity", "TopKAccuracy"]


def class_numbers(values: ndarray) -> ndarray:
    return values.astype("int64").reshape(-1)


def as_threshold(threshold: Any) -> Any:
    """A number, or an array with one for each class."""
    return arrays.as_operand(threshold, "threshold")


def _scores_fit(label: ndarray, pred: ndarray, axis: int) -> bool:
    """Whether `pred` has a line of scores along `axis` for each label."""
    axis = as_axis(axis, pred.ndim, "update")
    return label.size == math.prod(with_size(pred.shape, axis))


@jit
def _count_equal(label: ndarray, pred: ndarray, axis: int | None) -> ndarray:
    chosen = pred if axis is None else pred.argmax(axis=axis)
    return (class_numbers(chosen) == class_numbers(label)).astype("int64").sum()


@alias("acc")
class Accuracy(Averaged):
    """The share of right predictions, which are class numbers, or scores along `axis`."""

    def __init__(
        self,
        axis: int = 1,
        name: str = "accuracy",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(name, output_names, label_names, axis=axis)
        self.axis = axis

    def _measure(self, label: ndarray, pred: ndarray) -> tuple[float, int]:
        axis = None if pred.size == label.size else self.axis
        if axis is not None and (pred.ndim < 2 or not _scores_fit(label, pred, axis)):
            raise mismatch(self, label, pred)
        return _count_equal(label, pred, axis).item(), label.size


@jit
def _count_in_top(label: ndarray, pred: ndarray, k: int) -> ndarray:
    label, classes = class_numbers(label), pred.shape[1]
    own = npx.pick(pred, label, keepdims=True)
    # As in argmax, the first of equal scores wins.
    ahead = (pred > own) | ((pred == own) & (positions(classes) < label[:, None]))
    is_valid = (label >= 0) & (label < classes) & ~np.isnan(own[:, 0])
    return (is_valid & (ahead.astype("int32").sum(axis=1) < k)).astype("int64").sum()


@alias("top_k_accuracy", "top_k_acc")
class TopKAccuracy(Averaged):
    """The share of labels whose score, along the last axis, is among the `top_k` highest."""

    def __init__(
        self,
        top_k: int = 1,
        name: str = "top_k_accuracy",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        self.top_k = as_int(top_k, "TopKAccuracy", "top_k")
        if self.top_k < 1:
            raise error.ValueError(f"TopKAccuracy: top_k must be positive, got {top_k}")
        name = f"{name.removesuffix(f'_{top_k}')}_{top_k}"
        super().__init__(name, output_names, label_names, top_k=top_k)

    def _measure(self, label: ndarray, pred: ndarray) -> tuple[float, int]:
        if pred.ndim < 2 or not _scores_fit(label, pred, -1):
            raise mismatch(self, label, pred)
        scores = pred.reshape(label.size, pred.shape[-1])
        return _count_in_top(label, scores, self.top_k).item(), label.size


@jit
def _count_on_right_side(label: ndarray, pred: ndarray, threshold: Any) -> ndarray:
    return _count_equal(label, pred > threshold, None)


@register
class BinaryAccuracy(Averaged):
    """The share of labels that are 1 where the prediction exceeds `threshold`, and else 0."""

    def __init__(
        self,
        name: str = "binary_accuracy",
        output_names: Names = None,
        label_names: Names = None,
        threshold: Any = 0.5,
    ) -> None:
        super().__init__(name, output_names, label_names, threshold=threshold)
        self.threshold = threshold

    def _measure(self, label: ndarray, pred: ndarray) -> tuple[float, int]:
        if label.size != pred.size:
            raise mismatch(self, label, pred)
        return _count_on_right_side(label, pred, as_threshold(self.threshold)).item(), label.size


@jit
def _surprise(
    label: ndarray, pred: ndarray, axis: int, from_logits: bool, eps: float, ignored: int | None
) -> ndarray:
    """The sum of the negative log probabilities, and their number."""
    if from_logits:
        pred = npx.log_softmax(widened(pred, "update")[0], axis)
    picked = npx.pick(pred, label, axis).astype("float64")
    logs = np.maximum(picked, np.log(eps)) if from_logits else np.log(np.maximum(picked, eps))
    counted = np.ones_like(label, dtype="bool") if ignored is None else label != ignored
    return np.stack([np.where(counted, -logs, 0).sum(), counted.astype("float64").sum()])


@alias("ce")
class CrossEntropy(Averaged):
    """The mean of `-log(p)`, where `p` is the label's probability along `axis`, or at least `eps`.

    With `from_logits`, predictions go through a softmax. Labels equal to `ignore_label` are left
    out.
    """

    _default_name = "cross-entropy"

    def __init__(
        self,
        eps: float = 1e-12,
        ignore_label: int | None = None,
        axis: int = -1,
        from_logits: bool = False,
        name: str | None = None,
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        options = {"ignore_label": ignore_label, "axis": axis, "from_logits": from_logits}
        super().__init__(name or self._default_name, output_names, label_names, eps=eps, **options)
        self.eps = eps
        self.ignore_label = ignore_label
        self.axis = axis
        self.from_logits = from_logits

    def _measure(self, label: ndarray, pred: ndarray) -> tuple[float, int]:
        if not _scores_fit(label, pred, self.axis):
            raise mismatch(self, label, pred)
        label = label.reshape(with_size(pred.shape, self.axis % pred.ndim))
        options = (self.axis, self.from_logits, float(self.eps), self.ignore_label)
        total, count = _surprise(label, pred, *options).tolist()
        return total, int(count)


@register
class Perplexity(CrossEntropy):
    """The exponential of `CrossEntropy`."""

    _default_name = "perplexity"

    def _value(self, total: Any, count: Any) -> Any:
        try:
            return math.exp(super()._value(total, count))
        except OverflowError:
            return math.inf
