"""Losses for real numbers and counts."""

from __future__ import annotations

import math
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr.gluon.block import on_np
from mlarr.gluon.loss._base import ElementwiseLoss, Loss
from mlarr.numpy import ndarray

__all__ = ["HuberLoss", "L1Loss", "L2Loss", "PoissonNLLLoss"]


class L2Loss(ElementwiseLoss):
    """Half the mean squared difference."""

    def _terms(self, pred: ndarray, label: ndarray) -> ndarray:
        difference = pred - label
        return difference * difference / 2


class L1Loss(ElementwiseLoss):
    """The mean absolute difference."""

    def _terms(self, pred: ndarray, label: ndarray) -> ndarray:
        return abs(pred - label)


class HuberLoss(ElementwiseLoss):
    """`d**2 / (2 * rho)` for a distance `d` up to `rho`, and beyond it `d - rho / 2`."""

    def __init__(
        self, rho: float = 1, weight: float | None = None, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        if not rho > 0:
            raise error.ValueError(f"HuberLoss: rho must be positive, got {rho}")
        super().__init__(weight, batch_axis, **kwargs)
        self._rho = float(rho)

    def _terms(self, pred: ndarray, label: ndarray) -> ndarray:
        distance = np.abs(pred - label)
        near = np.minimum(distance, self._rho)
        return np.square(near) / (2 * self._rho) + (distance - near)


class PoissonNLLLoss(Loss):
    """`rate - target * log(rate)`, where `pred` is the rate, or with `from_logits` its logarithm.

    `compute_full` adds Stirling's approximation of `log(target!)` for targets above 1. After
    `npx.reset_np()`, as in MXNet 1, the result is one mean over the whole batch.
    """

    def __init__(
        self,
        weight: float | None = None,
        from_logits: bool = True,
        batch_axis: int = 0,
        compute_full: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_logits = from_logits
        self._compute_full = compute_full

    @on_np
    def forward(
        self, pred: ndarray, target: Any, sample_weight: Any = None, epsilon: float = 1e-8
    ) -> ndarray:
        target = npx.reshape_like(target, pred)
        rate, log = (np.exp(pred), pred) if self._from_logits else (pred, np.log(pred + epsilon))
        losses = rate - target * log
        if self._compute_full:
            n = np.maximum(target, 1)
            stirling = n * np.log(n) - n + np.log(2 * math.pi * n) / 2
            losses = losses + np.where(target > 1, stirling, 0)
        means = self._per_sample(losses, sample_weight)
        return means.mean(keepdims=True) if self._is_classic else means
