"""Losses. Each gives one number for each sample of a batch."""

from __future__ import annotations

from typing import Any

from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._core.arguments import as_axis
from mlarr.gluon.block import HybridBlock

__all__ = ["L2Loss", "Loss", "SoftmaxCELoss", "SoftmaxCrossEntropyLoss"]


class Loss(HybridBlock):
    """`weight` scales the loss, and `batch_axis` is the axis that it keeps."""

    def __init__(self, weight: float | None = None, batch_axis: int = 0) -> None:
        super().__init__()
        self._weight = weight
        self._batch_axis = batch_axis

    def _per_sample(self, losses: np.ndarray, sample_weight: Any) -> np.ndarray:
        for factor in (sample_weight, self._weight):
            if factor is not None:
                losses = losses * factor
        batch_axis = as_axis(self._batch_axis, losses.ndim, type(self).__name__)
        return np.mean(losses, [axis for axis in range(losses.ndim) if axis != batch_axis])


class L2Loss(Loss):
    """Half the mean squared difference."""

    def forward(self, pred: np.ndarray, label: Any, sample_weight: Any = None) -> np.ndarray:
        difference = pred - np.reshape(label, pred.shape)
        return self._per_sample(np.square(difference) / 2, sample_weight)


class SoftmaxCrossEntropyLoss(Loss):
    """The cross-entropy of `softmax(pred)` along `axis`.

    A label is a class number, or with `sparse_label` off a distribution. With `from_logits`,
    `pred` already holds log-probabilities.
    """

    def __init__(
        self,
        axis: int = -1,
        sparse_label: bool = True,
        from_logits: bool = False,
        weight: float | None = None,
        batch_axis: int = 0,
    ) -> None:
        super().__init__(weight, batch_axis)
        self._axis = axis
        self._sparse_label = sparse_label
        self._from_logits = from_logits

    def forward(self, pred: np.ndarray, label: Any, sample_weight: Any = None) -> np.ndarray:
        logs = pred if self._from_logits else npx.log_softmax(pred, axis=self._axis)
        if self._sparse_label:
            likelihood = npx.pick(logs, label, axis=self._axis, keepdims=True)
        else:
            likelihood = np.sum(logs * np.reshape(label, logs.shape), self._axis, keepdims=True)
        return self._per_sample(-likelihood, sample_weight)


SoftmaxCELoss = SoftmaxCrossEntropyLoss
