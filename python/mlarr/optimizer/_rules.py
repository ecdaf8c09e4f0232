"""The optimizers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from mlarr import numpy as np
from mlarr._core import dtypes
from mlarr.optimizer._base import Optimizer, register


@register
class SGD(Optimizer):
    """Gradient descent, with a velocity if `momentum` is not 0."""

    def __init__(self, learning_rate: float = 0.1, momentum: float = 0.0, **options: Any) -> None:
        super().__init__(learning_rate, **options)
        self.momentum = momentum

    def create_state(self, index: int, weight: np.ndarray) -> np.ndarray | None:
        return np.zeros_like(weight) if self.momentum else None

    def settings(self, rate: float, step: int) -> Sequence[float]:
        return rate, self.momentum

    @staticmethod
    def rule(weight: np.ndarray, gradient: np.ndarray, state: Any, *settings: Any) -> None:
        rate, momentum = settings
        if state is None:
            weight -= rate * gradient
        else:
            state[...] = momentum * state - rate * gradient
            weight += state


@register
class Adam(Optimizer):
    """Adam (Kingma and Ba), with the correction of bias folded into the learning rate."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        **options: Any,
    ) -> None:
        super().__init__(learning_rate, **options)
        self.beta1 = beta1
        self.beta2 = beta2
        self.epsilon = epsilon

    def create_state(self, index: int, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # In 16 bits, epsilon and small squares would be 0.
        dtype = dtypes.promote(weight.dtype, dtypes.FLOAT32)
        return np.zeros_like(weight, dtype), np.zeros_like(weight, dtype)

    def settings(self, rate: float, step: int) -> Sequence[float]:
        corrected = rate * math.sqrt(1 - self.beta2**step) / (1 - self.beta1**step)
        return corrected, self.beta1, self.beta2, self.epsilon

    @staticmethod
    def rule(weight: np.ndarray, gradient: np.ndarray, state: Any, *settings: Any) -> None:
        rate, beta1, beta2, epsilon = settings
        mean, variance = state
        gradient = gradient.astype(mean.dtype, copy=False)
        mean[...] = beta1 * mean + (1 - beta1) * gradient
        variance[...] = beta2 * variance + (1 - beta2) * gradient * gradient
        weight -= rate * mean / (np.sqrt(variance) + epsilon)
