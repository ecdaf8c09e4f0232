"""What optimizers share: rates, weight decay, and one compiled program for a whole step."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mlarr import error
from mlarr import numpy as np
from mlarr._core import arrays, modes
from mlarr._core.registry import Registry
from mlarr._jit.function import jit

if TYPE_CHECKING:
    from mlarr.gluon import Parameter


class Optimizer:
    """A gradient is multiplied by `rescale_grad` and clipped; then `wd * weight` is added.

    A subclass defines `create_state`, `settings` and the static method `rule`.
    """

    def __init__(
        self,
        learning_rate: float = 0.01,
        wd: float = 0.0,
        rescale_grad: float = 1.0,
        clip_gradient: float | None = None,
        lr_scheduler: Callable[[int], float] | None = None,
        begin_num_update: int = 0,
        param_dict: Mapping[int, Parameter] | None = None,
    ) -> None:
        self.lr = learning_rate
        self.wd = wd
        self.rescale_grad = rescale_grad
        self.clip_gradient = clip_gradient
        self.lr_scheduler = lr_scheduler
        self.begin_num_update = self.num_update = begin_num_update
        self.param_dict = param_dict or {}
        self._update_counts: dict[int, int] = {}

    @property
    def learning_rate(self) -> float:
        return self.lr if self.lr_scheduler is None else self.lr_scheduler(self.num_update)

    def set_learning_rate(self, lr: float) -> None:
        if self.lr_scheduler is not None:
            raise error.ValueError("set_learning_rate: this optimizer has an lr_scheduler")
        self.lr = lr

    def create_state(self, index: int, weight: np.ndarray) -> Any:
        """The arrays that `rule` keeps for a weight."""
        return None

    def settings(self, rate: float, step: int) -> Sequence[float]:
        """The numbers that `rule` takes, for a weight's learning rate and its count of updates."""
        return (rate,)

    @staticmethod
    def rule(weight: np.ndarray, gradient: np.ndarray, state: Any, *settings: Any) -> None:
        """Write the new weight and state. It is traced, so it reads nothing but its arguments."""
        raise error.NotImplementedError("an optimizer must define rule")

    def update(
        self,
        indices: Sequence[int],
        weights: Sequence[np.ndarray],
        grads: Sequence[np.ndarray],
        states: Sequence[Any],
    ) -> None:
        """Update the weights and their states in place."""
        for index in indices:
            self._update_counts[index] = self._update_counts.get(index, self.begin_num_update) + 1
            self.num_update = max(self.num_update, self._update_counts[index])

        rate = self.learning_rate
        groups: dict[tuple[float, ...], list[Any]] = {}
        for index, *tensors in zip(indices, weights, grads, states, strict=True):
            parameter = self.param_dict.get(index)
            lr_mult, wd_mult = (parameter.lr_mult, parameter.wd_mult) if parameter else (1, 1)
            numbers = (
                self.wd * wd_mult,
                *self.settings(rate * lr_mult, self._update_counts[index]),
            )
            groups.setdefault(tuple(map(float, numbers)), []).append(tensors)

        limit = None if self.clip_gradient is None else float(self.clip_gradient)
        with modes.Scope(recording=False, training=False):
            for (decay, *settings), members in groups.items():
                _step(self.rule, members, float(self.rescale_grad), limit, decay or None, settings)


@jit
def _step(
    rule: Callable[..., None],
    members: list[Any],
    scale: float,
    limit: float | None,
    decay: float | None,
    settings: list[float],
) -> None:
    for weight, gradient, state in members:
        gradient = arrays.converted(gradient, weight.dtype) * scale
        if limit is not None:
            gradient = np.clip(gradient, -limit, limit)
        rule(weight, gradient if decay is None else gradient + decay * weight, state, *settings)


_registry = Registry[Optimizer]("the optimizer")
register = _registry.register
create = _registry.create
