"""Losses that pull embeddings together, or push them apart."""

from __future__ import annotations

from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._core import arrays
from mlarr.gluon.block import on_np
from mlarr.gluon.loss._base import Loss
from mlarr.gluon.loss._classification import KLDivLoss
from mlarr.numpy import ndarray
from mlarr.numpy._creation import positions
from mlarr.numpy_extension._layer_support import widened

__all__ = ["CosineEmbeddingLoss", "SDMLLoss", "TripletLoss"]


class TripletLoss(Loss):
    """`max(|pred - positive|**2 - |pred - negative|**2 + margin, 0)`."""

    def __init__(
        self, margin: float = 1, weight: float | None = None, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin

    @on_np
    def forward(
        self, pred: ndarray, positive: Any, negative: Any, sample_weight: Any = None
    ) -> ndarray:
        near, far = (np.square(pred - npx.reshape_like(x, pred)) for x in (positive, negative))
        excess = np.sum(near - far, self._other_axes(pred)) + self._margin
        return self._weighted(npx.relu(excess), sample_weight)


class CosineEmbeddingLoss(Loss):
    """`1 - cosine` of two vectors whose label is 1, and otherwise `max(cosine - margin, 0)`."""

    def __init__(
        self, weight: float | None = None, batch_axis: int = 0, margin: float = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin

    @on_np
    def forward(
        self, input1: ndarray, input2: ndarray, label: Any, sample_weight: Any = None
    ) -> ndarray:
        a, dtype = widened(npx.reshape_like(input1, input2), "CosineEmbeddingLoss")
        b, _ = widened(input2, "CosineEmbeddingLoss")
        # The bound comes before the root, whose slope at 0 is infinite.
        first, second = (np.sqrt(np.maximum(np.sum(x * x, -1), 1e-24)) for x in (a, b))
        cosine = arrays.converted(np.sum(a * b, -1) / first / second, dtype).reshape(-1)
        is_similar = npx.reshape_like(label, cosine) == 1
        losses = np.where(is_similar, 1 - cosine, npx.relu(cosine - self._margin))
        if sample_weight is not None:
            sample_weight = np.reshape(sample_weight, -1)
        losses = self._weighted(losses, sample_weight)
        return losses.reshape(-1, 1) if self._is_classic else losses


class SDMLLoss(Loss):
    """Smoothed deep metric learning: row i of `x1` should be nearest to row i of `x2`.

    It is the `KLDivLoss` of a softmax over negative squared distances, against a target that
    spreads `smoothing_parameter` over the other rows.
    """

    def __init__(
        self,
        smoothing_parameter: float = 0.3,
        weight: float | None = 1.0,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self.smoothing_parameter = smoothing_parameter
        self.kl_loss = KLDivLoss(from_logits=False, weight=weight)

    @on_np
    def forward(self, x1: ndarray, x2: ndarray) -> ndarray:
        if x1.ndim != 2 or x1.shape != x2.shape or x1.shape[self._batch_axis] < 2:
            raise error.ValueError(
                "SDMLLoss: needs two matrices of one shape with two or more samples, got"
                f" {x1.shape} and {x2.shape}"
            )
        if self._batch_axis:
            x1, x2 = x1.T, x2.T
        distances = np.sum(np.square(x1[:, None] - x2[None]), 2)
        rows, spread = positions(x1.shape[0]), self.smoothing_parameter
        target = np.where(rows[:, None] == rows, 1 - spread, spread / (x1.shape[0] - 1))
        return self.kl_loss(-distances, target.astype(distances.dtype))
