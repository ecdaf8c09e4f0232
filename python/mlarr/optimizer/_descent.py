"""Gradient descent and its close variants."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mlarr import numpy as np
from mlarr.optimizer import _rules
from mlarr.optimizer._base import Optimizer, by_api, register
from mlarr.optimizer._schedule import Index


class WithMomentum(Optimizer):
    """The state is a velocity, unless `momentum` is 0."""

    _default_rate, _old_default_rate = 0.1, 0.01

    def __init__(self, learning_rate: float | None, momentum: float, **options: Any) -> None:
        super().__init__(learning_rate=learning_rate, **options)
        self.momentum = momentum

    def create_state(self, index: Index, weight: Any) -> Any:
        return self._zeros(weight) if self.momentum else None

    def settings(self, rate: float, step: int) -> Sequence[Any]:
        return rate, self.momentum


@register
class SGD(WithMomentum):
    """Gradient descent. With `lazy_update`, a row_sparse gradient updates only its rows."""

    rule = staticmethod(_rules.sgd)

    def __init__(
        self,
        learning_rate: float | None = None,
        momentum: float = 0.0,
        lazy_update: bool | None = None,
        **options: Any,
    ) -> None:
        super().__init__(learning_rate, momentum, **options)
        self.lazy_update = by_api(lazy_update, True, False)

    def _is_lazy(self, weight: np.ndarray, decay: float) -> bool:
        return self.lazy_update or not (self.momentum or decay)


@register
class ccSGD(SGD):
    """An old name for `SGD`."""


@register
class Test(Optimizer):
    """Plain descent, which MXNet offers for testing stores."""

    __test__ = False  # For pytest, which goes by the name.
    rule = staticmethod(_rules.descend)


@register
class NAG(WithMomentum):
    """Nesterov's accelerated gradient."""

    rule = staticmethod(_rules.nag)

    def __init__(
        self, learning_rate: float | None = None, momentum: float | None = None, **options: Any
    ) -> None:
        super().__init__(learning_rate, by_api(momentum, 0.0, 0.9), **options)


@register
class Signum(WithMomentum):
    """Steps along the sign of the mean gradient. `wd_lh` is a decay that bypasses the sign."""

    rule = staticmethod(_rules.raw_signum)
    _default_rate = 0.01
    _is_raw = True

    def __init__(
        self,
        learning_rate: float | None = None,
        momentum: float = 0.9,
        wd_lh: float = 0.0,
        **options: Any,
    ) -> None:
        super().__init__(learning_rate, momentum, **options)
        self.wd_lh = wd_lh

    def settings(self, rate: float, step: int) -> Sequence[Any]:
        return rate, self.momentum, self.wd_lh


@register
class SGLD(Optimizer):
    """Langevin dynamics: half a step of descent, and noise whose variance is the learning rate."""

    rule = staticmethod(_rules.sgld)
    _default_rate, _old_default_rate = 0.1, 0.01

    def __init__(self, learning_rate: float | None = None, **options: Any) -> None:
        super().__init__(learning_rate=learning_rate, **options)


@register
class DCASGD(WithMomentum):
    """Descent that compensates, by `lamda`, for the weight's move since the step before."""

    rule = staticmethod(_rules.dcasgd)

    def __init__(
        self,
        learning_rate: float | None = None,
        momentum: float = 0.0,
        lamda: float = 0.04,
        **options: Any,
    ) -> None:
        super().__init__(learning_rate, momentum, **options)
        self.lamda = lamda

    def create_state(self, index: Index, weight: Any) -> Any:
        return super().create_state(index, weight), self._copy(weight)

    def settings(self, rate: float, step: int) -> Sequence[Any]:
        return rate, self.momentum, self.lamda
