"""Optimizers that give each element a rate of its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr.optimizer import _rules
from mlarr.optimizer._base import Optimizer, by_api, register
from mlarr.optimizer._schedule import Index


@register
class AdaGrad(Optimizer):
    """Divides by the root of the summed squares. MXNet 1.x calls `epsilon` `eps`."""

    rule = staticmethod(_rules.adagrad)
    _moments = 1

    def __init__(
        self, learning_rate: float | None = None, epsilon: float | None = None, **options: Any
    ) -> None:
        self.epsilon = by_api(options.pop("eps", epsilon), 1e-7, 1e-6)
        super().__init__(learning_rate=learning_rate, **options)

    def settings(self, rate: float, step: int) -> Sequence[Any]:
        return rate, self.epsilon

    def _is_lazy(self, weight: np.ndarray, decay: float) -> bool:
        return not decay


@register
class AdaDelta(Optimizer):
    """Scales by the ratio of the running sizes of steps and gradients."""

    rule = staticmethod(_rules.adadelta)
    _default_rate = 1.0
    _moments = 2

    def __init__(
        self,
        learning_rate: float | None = None,
        rho: float = 0.9,
        epsilon: float | None = None,
        **options: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **options)
        self.rho = rho
        self.epsilon = by_api(epsilon, 1e-5, 1e-6)

    def settings(self, rate: float, step: int) -> Sequence[Any]:
        return rate, self.rho, self.epsilon


@register
class RMSProp(Optimizer):
    """Divides by the running root mean square, or if `centered` by the standard deviation.

    Only the centered form has `momentum`. MXNet 1.x calls that `gamma2`, and `rho` `gamma1`.
    """

    _default_rate = 0.001

    def __init__(
        self,
        learning_rate: float | None = None,
        rho: float = 0.9,
        momentum: float = 0.9,
        epsilon: float = 1e-8,
        centered: bool = False,
        clip_weights: float | None = None,
        **options: Any,
    ) -> None:
        self.rho = options.pop("gamma1", rho)
        self.momentum = options.pop("gamma2", momentum)
        super().__init__(learning_rate=learning_rate, **options)
        self.epsilon = epsilon
        self.centered = centered
        self.clip_weights = clip_weights

    def create_state(self, index: Index, weight: Any) -> Any:
        return tuple(map(self._zeros, [weight] * 3)) if self.centered else self._zeros(weight)

    def settings(self, rate: float, step: int) -> Sequence[Any]:
        momentum = [self.momentum] if self.centered else []
        return rate, self.rho, *momentum, self.epsilon, self.clip_weights or None

    def _rule_for(self, index: Index) -> Callable[..., None]:
        return _rules.rmsprop_centered if self.centered else _rules.rmsprop


@register
class Ftrl(Optimizer):
    """Follow the regularized leader, with the L1 penalty `lamda1`. Lazy for sparse weights."""

    rule = staticmethod(_rules.raw_ftrl)
    _default_rate = 0.1
    _moments = 2
    _is_raw = True

    def __init__(
        self,
        learning_rate: float | None = None,
        lamda1: float = 0.01,
        beta: float = 1.0,
        **options: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **options)
        self.lamda1 = lamda1
        self.beta = beta

    def settings(self, rate: float, step: int) -> Sequence[Any]:
        return rate, self.lamda1, self.beta

    def _is_lazy(self, weight: np.ndarray, decay: float) -> bool:
        return weight.stype == "row_sparse"


class WithMoments(Optimizer):
    """Keeps running means of the gradient (`beta1`) and of its square (`beta2`)."""

    _default_rate = 0.001
    _moments = 2

    def __init__(
        self,
        learning_rate: float | None = None,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        **options: Any,
    ) -> None:
        if not (0 <= beta1 < 1 and 0 <= beta2 < 1):
            raise error.ValueError(
                f"{type(self).__name__}: beta1 and beta2 must be in [0, 1), got {beta1} and {beta2}"
            )
        super().__init__(learning_rate=learning_rate, **options)
        self.beta1 = beta1
        self.beta2 = beta2
        self.epsilon = epsilon

    def settings(self, rate: float, step: int) -> Sequence[Any]:
        return self._corrected(rate, step), self.beta1, self.beta2, self.epsilon

    def _corrected(self, rate: float, step: int) -> Any:
        """The rate that makes up for the means' start at zero."""
        return rate * (1 - self.beta2**step) ** 0.5 / (1 - self.beta1**step)


@register
class Adam(WithMoments):
    """Adam. With `lazy_update`, a row_sparse gradient updates only its rows."""

    rule = staticmethod(_rules.adam)

    def __init__(
        self,
        learning_rate: float | None = None,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        lazy_update: bool | None = None,
        **options: Any,
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, **options)
        self.lazy_update = by_api(lazy_update, True, False)


@register
class AdamW(WithMoments):
    """Adam with a decay that bypasses the moments."""

    rule = staticmethod(_rules.adamw)
    _is_raw = True

    def __init__(
        self,
        learning_rate: float | None = None,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        correct_bias: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, **options)
        self.correct_bias = correct_bias

    def _corrected(self, rate: float, step: int) -> Any:
        return super()._corrected(rate, step) if self.correct_bias else rate


@register
class AdaBelief(AdamW):
    """Adam on the gradient's distance from its mean. The decay is part of the gradient."""

    rule = staticmethod(_rules.adabelief)


@register
class Adamax(WithMoments):
    """Adam with a decaying maximum in place of the root mean square."""

    rule = staticmethod(_rules.adamax)
    _default_rate = 0.002

    def _corrected(self, rate: float, step: int) -> Any:
        return rate / (1 - self.beta1**step)


@register
class Nadam(WithMoments):
    """Adam with Nesterov's momentum, which warms up at the pace `schedule_decay`."""

    rule = staticmethod(_rules.nadam)

    def __init__(
        self,
        learning_rate: float | None = None,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        schedule_decay: float = 0.004,
        **options: Any,
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, **options)
        self.schedule_decay = schedule_decay

    def create_state(self, index: Index, weight: Any) -> Any:
        # The last is the product of the momenta so far.
        return *super().create_state(index, weight), self._zeros(weight, (1,)) + 1

    def settings(self, rate: float, step: int) -> Sequence[Any]:
        momenta = [
            self.beta1 * (1 - 0.96 ** (t * self.schedule_decay) / 2) for t in (step, step + 1)
        ]
        return rate, self.beta1, self.beta2, self.epsilon, 1 - self.beta2**step, *momenta


@register
class FTML(WithMoments):
    """Follow the moving leader."""

    rule = staticmethod(_rules.ftml)
    _default_rate, _old_default_rate = 0.0025, 0.01
    _moments = 3

    def __init__(
        self,
        learning_rate: float | None = None,
        beta1: float = 0.6,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        **options: Any,
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, **options)

    def settings(self, rate: float, step: int) -> Sequence[Any]:
        return rate, self.beta1, self.beta2, self.epsilon, step
