"""Losses for classes, and for sequences of them."""

from __future__ import annotations

from typing import Any

from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._core import arrays
from mlarr._core.arguments import check_choice, is_array
from mlarr._graph.size import is_one
from mlarr.gluon.block import on_np
from mlarr.gluon.loss._base import ElementwiseLoss, Loss
from mlarr.numpy import ndarray
from mlarr.numpy_extension._layer_support import widened

__all__ = [
    "CTCLoss",
    "HingeLoss",
    "KLDivLoss",
    "LogisticLoss",
    "SigmoidBCELoss",
    "SigmoidBinaryCrossEntropyLoss",
    "SoftmaxCELoss",
    "SoftmaxCrossEntropyLoss",
    "SquaredHingeLoss",
]


def _guarded_log(probability: ndarray) -> ndarray:
    """Finite at 0, also for floats that are too narrow for the guard."""
    wide, dtype = widened(probability, "log")
    return arrays.converted(np.log(wide + 1e-12), dtype)


def _surprises(logits: ndarray) -> tuple[ndarray, ndarray]:
    """`-log(p)` and `-log(1 - p)` for `p = sigmoid(logits)`."""
    return npx.activation(-logits, "softrelu"), npx.activation(logits, "softrelu")


class SigmoidBinaryCrossEntropyLoss(Loss):
    """The cross-entropy of `sigmoid(pred)`, or with `from_sigmoid` of `pred` itself.

    A call's `pos_weight` scales the terms of the positive class, and broadcasts.
    """

    def __init__(
        self,
        from_sigmoid: bool = False,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_sigmoid = from_sigmoid

    @on_np
    def forward(
        self, pred: ndarray, label: Any, sample_weight: Any = None, pos_weight: Any = None
    ) -> ndarray:
        label = npx.reshape_like(label, pred)
        if self._from_sigmoid:
            if_one, if_zero = -_guarded_log(pred), -_guarded_log(1 - pred)
        else:
            if_one, if_zero = _surprises(pred)
        if pos_weight is not None:
            if_one = if_one * pos_weight
        return self._per_sample(label * if_one + (1 - label) * if_zero, sample_weight)


class LogisticLoss(ElementwiseLoss):
    """`log(1 + exp(-pred * label))` for "signed" labels of -1 and 1; "binary" ones are 0 and 1."""

    def __init__(
        self,
        weight: float | None = None,
        batch_axis: int = 0,
        label_format: str = "signed",
        **kwargs: Any,
    ) -> None:
        check_choice(label_format, ("signed", "binary"), "LogisticLoss", "label_format")
        super().__init__(weight, batch_axis, **kwargs)
        self._label_format = label_format

    def _terms(self, pred: ndarray, label: ndarray) -> ndarray:
        share = (label + 1) / 2 if self._label_format == "signed" else label
        if_one, if_zero = _surprises(pred)
        return share * if_one + (1 - share) * if_zero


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
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._axis = axis
        self._sparse_label = sparse_label
        self._from_logits = from_logits

    @on_np
    def forward(self, pred: ndarray, label: Any, sample_weight: Any = None) -> ndarray:
        logs = pred if self._from_logits else npx.log_softmax(pred, axis=self._axis)
        if self._sparse_label:
            likelihood = npx.pick(logs, label, axis=self._axis, keepdims=True)
        else:
            likelihood = (logs * npx.reshape_like(label, logs)).sum(self._axis, keepdims=True)
        if is_array(sample_weight):
            sample_weight = self._aligned(sample_weight, pred)
        return self._per_sample(-likelihood, sample_weight)

    def _aligned(self, weights: ndarray, pred: ndarray) -> ndarray:
        """Weights in the labels' shape would otherwise broadcast along the axis of the classes."""
        axis = self._axis % pred.ndim
        if weights.ndim == pred.ndim - 1 and axis > 0 and not is_one(weights.shape[axis - 1]):
            return np.expand_dims(weights, axis)
        return weights


class KLDivLoss(Loss):
    """The mean of `label * (log(label) - pred)`; after `npx.reset_np()`, the sum.

    `pred` holds log-probabilities, or with `from_logits` off scores for a softmax along `axis`.
    """

    def __init__(
        self,
        from_logits: bool = True,
        axis: int = -1,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_logits = from_logits
        self._axis = axis

    @on_np
    def forward(self, pred: ndarray, label: ndarray, sample_weight: Any = None) -> ndarray:
        logs = pred if self._from_logits else npx.log_softmax(pred, axis=self._axis)
        terms = label * (_guarded_log(label) - logs)
        return self._per_sample(terms, sample_weight, "sum" if self._is_classic else "mean")


class HingeLoss(ElementwiseLoss):
    """The mean of `max(margin - pred * label, 0)`, for labels of -1 and 1."""

    def __init__(
        self, margin: float = 1, weight: float | None = None, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin

    def _terms(self, pred: ndarray, label: ndarray) -> ndarray:
        return npx.activation(self._margin - pred * label, "relu")


class SquaredHingeLoss(HingeLoss):
    """Like `HingeLoss`, with each term squared."""

    def _terms(self, pred: ndarray, label: ndarray) -> ndarray:
        return super()._terms(pred, label) ** 2


class CTCLoss(Loss):
    """Connectionist temporal classification of scores in `layout`; the blank is the last class.

    Without `label_lengths`, labels are padded with -1.
    """

    def __init__(
        self,
        layout: str = "NTC",
        label_layout: str = "NT",
        weight: float | None = None,
        **kwargs: Any,
    ) -> None:
        check_choice(layout, ("NTC", "TNC"), "CTCLoss", "layout")
        check_choice(label_layout, ("NT", "TN"), "CTCLoss", "label_layout")
        super().__init__(weight, label_layout.index("N"), **kwargs)
        self._layout = layout

    @on_np
    def forward(
        self,
        pred: ndarray,
        label: Any,
        pred_lengths: Any = None,
        label_lengths: Any = None,
        sample_weight: Any = None,
    ) -> ndarray:
        losses = npx.ctc_loss(
            np.swapaxes(pred, 0, 1) if self._layout == "NTC" else pred,
            np.swapaxes(label, 0, 1) if self._batch_axis else label,
            pred_lengths,
            label_lengths,
            use_data_lengths=pred_lengths is not None,
            use_label_lengths=label_lengths is not None,
            blank_label="last",
        )
        return self._weighted(losses, sample_weight)


SigmoidBCELoss = SigmoidBinaryCrossEntropyLoss
SoftmaxCELoss = SoftmaxCrossEntropyLoss
