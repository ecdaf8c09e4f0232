"""What the losses share."""

from __future__ import annotations

from typing import Any

from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._core.arguments import as_axis
from mlarr.gluon._kinds import is_symbol
from mlarr.gluon.block import HybridBlock, on_np
from mlarr.gluon.nn._layer import follows_mxnet_1
from mlarr.numpy import ndarray

__all__ = ["Loss"]


class Loss(HybridBlock):
    """`weight` scales the loss, and `batch_axis` is the axis that it keeps.

    A call's `sample_weight` multiplies the terms before they are averaged, and broadcasts.
    """

    def __init__(self, weight: float | None = None, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._weight = weight
        self._batch_axis = batch_axis
        # A few losses reduce differently in MXNet 1.
        self._is_classic = follows_mxnet_1()

    def __repr__(self) -> str:
        return f"{type(self).__name__}(batch_axis={self._batch_axis}, w={self._weight})"

    def _weighted(self, losses: ndarray, sample_weight: Any) -> ndarray:
        if sample_weight is not None:
            losses = losses * sample_weight
        return losses if self._weight in (None, 1) else losses * self._weight

    def _other_axes(self, array: ndarray) -> tuple[int, ...]:
        batch_axis = as_axis(self._batch_axis, array.ndim, type(self).__name__)
        return tuple(axis for axis in range(array.ndim) if axis != batch_axis)

    def _per_sample(self, losses: ndarray, sample_weight: Any, reduction: str = "mean") -> ndarray:
        losses = self._weighted(losses, sample_weight)
        if is_symbol(losses):
            # A symbol may not know its axes.
            reduce = getattr(losses.as_nd_ndarray(), reduction)
            return reduce(axis=self._batch_axis, exclude=True).as_np_ndarray()
        return getattr(np, reduction)(losses, self._other_axes(losses))


class ElementwiseLoss(Loss):
    """The mean of `_terms`. Labels have the size of the predictions, in any shape."""

    @on_np
    def forward(self, pred: ndarray, label: Any, sample_weight: Any = None) -> ndarray:
        return self._per_sample(self._terms(pred, npx.reshape_like(label, pred)), sample_weight)

    def _terms(self, pred: ndarray, label: ndarray) -> ndarray:
        raise NotImplementedError
