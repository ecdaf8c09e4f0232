"""Optimizers for large batches, which scale each weight's step by its norm."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr._core.arguments import check_choice, is_array
from mlarr.optimizer import _rules
from mlarr.optimizer._adaptive import WithMoments
from mlarr.optimizer._base import register
from mlarr.optimizer._descent import WithMomentum
from mlarr.optimizer._schedule import Index

_WARMUP_POWERS = {"linear": 1, "power2": 2, "sqrt": 0.5}


@register
class LARS(WithMomentum):
    """Descent with a rate of `eta` times the weight's norm over the gradient's.

    Weights that `param_idx2name` names as a bias, gamma or beta keep the plain rate.
    """

    rule = staticmethod(_rules.lars)
    _is_raw = True

    def __init__(
        self,
        learning_rate: float | None = None,
        momentum: float = 0.0,
        eta: float = 0.001,
        epsilon: float = 1e-8,
        **options: Any,
    ) -> None:
        for name in ("lazy_update", "momentum_correction"):
            if options.pop(name, False):
                raise error.NotImplementedError(f"LARS: {name}=True is not supported")
        self.epsilon = options.pop("eps", epsilon)
        super().__init__(learning_rate, momentum, **options)
        self.eta = eta

    def settings(self, rate: float, step: int) -> Sequence[Any]:
        return rate, self.momentum, self.eta, self.epsilon

    def _rule_for(self, index: Index) -> Callable[..., None]:
        is_exempt = str(self.idx2name.get(index, index)).endswith(("bias", "gamma", "beta"))
        return _rules.lars_exempt if is_exempt else self.rule


class _Trusting(WithMoments):
    _is_raw = True
    bias_correction = True

    def __init__(
        self,
        learning_rate: float | None = None,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
        **options: Any,
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, **options)
        self.lower_bound = lower_bound
        self.upper_bound = upper_bound

    def settings(self, rate: float, step: int) -> Sequence[Any]:
        betas = self.beta1, self.beta2
        corrections = [1 - beta**step if self.bias_correction else 1 for beta in betas]
        return rate, self.lower_bound, self.upper_bound, *betas, self.epsilon, *corrections


@register
class LAMB(_Trusting):
    """Adam's step, given the norm of the weight, which the bounds limit."""

    rule = staticmethod(_rules.lamb)

    def __init__(self, *args: Any, bias_correction: bool = True, **options: Any) -> None:
        super().__init__(*args, **options)
        self.bias_correction = bias_correction


@register
class LANS(_Trusting):
    """`LAMB` on normalized gradients, with Nesterov's momentum."""

    rule = staticmethod(_rules.lans)


@register
class LBSGD(WithMomentum):
    """Descent on the mean of every `batch_scale` gradients.

    The rate grows to `batch_scale` times its value over `warmup_epochs`, as `warmup_strategy` says;
    with "lars" it follows the norms instead. Updates count from `begin_epoch`. No formula uses
    `num_epochs`.
    """

    rule = staticmethod(_rules.lbsgd)
    _default_rate = 0.01
    _is_raw = True

    def __init__(
        self,
        momentum: float = 0.0,
        multi_precision: bool = False,
        warmup_strategy: str = "linear",
        warmup_epochs: int = 5,
        batch_scale: int = 1,
        updates_per_epoch: int = 32,
        begin_epoch: int = 0,
        num_epochs: int = 60,
        learning_rate: float | None = None,
        **options: Any,
    ) -> None:
        check_choice(warmup_strategy, [*_WARMUP_POWERS, "lars"], "LBSGD", "warmup_strategy")
        super().__init__(learning_rate, momentum, multi_precision=multi_precision, **options)
        self.warmup_strategy = warmup_strategy
        self.warmup_epochs = warmup_epochs
        self.batch_scale = batch_scale
        self.updates_per_epoch = updates_per_epoch
        self.begin_epoch = begin_epoch
        self.num_epochs = num_epochs

    def create_state(self, index: Index, weight: Any) -> Any:
        return self._zeros(weight), self._zeros(weight)

    def settings(self, rate: float, step: int) -> Sequence[Any]:
        step += self.begin_epoch * self.updates_per_epoch - self.begin_num_update
        uses_lars = self.warmup_strategy == "lars"
        if not uses_lars:
            least: Any = np.minimum if is_array(step) else min
            progress = least(step / max(self.warmup_epochs * self.updates_per_epoch, 1), 1)
            growth = (self.batch_scale - 1) * progress ** _WARMUP_POWERS[self.warmup_strategy]
            rate = rate * (1 + growth)
        return rate, self.momentum, self.batch_scale, step % self.batch_scale, uses_lars
