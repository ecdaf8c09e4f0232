"""Learning rates as functions of the number of updates.

A schedule keeps no state, so it may be asked in any order. A traced step passes an array.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr._core.arguments import as_int, check_choice, is_array

__all__ = [
    "CosineScheduler",
    "FactorScheduler",
    "LRScheduler",
    "MultiFactorScheduler",
    "PolyScheduler",
]


def _where(condition: Any, then: Any, otherwise: Any) -> Any:
    if is_array(condition):
        return np.where(condition, np.array(then, "float64"), np.array(otherwise, "float64"))
    return then if condition else otherwise


def _at_least(value: Any, least: float) -> Any:
    return _where(value < least, least, value)


class LRScheduler:
    """The base of schedules. A subclass defines `__call__(num_update)`.

    Before `warmup_steps`, the rate rises from `warmup_begin_lr` to `base_lr` ("linear") or stays
    at the former ("constant"). With no `base_lr`, that is the optimizer's learning rate.
    """

    def __init__(
        self,
        base_lr: float | None = None,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        op = type(self).__name__
        check_choice(warmup_mode, ("linear", "constant"), op, "warmup_mode")
        if as_int(warmup_steps, op, "warmup_steps") < 0:
            raise error.ValueError(f"{op}: warmup_steps must not be negative, got {warmup_steps}")
        if base_lr is not None and warmup_begin_lr > base_lr:
            raise error.ValueError(f"{op}: warmup_begin_lr {warmup_begin_lr} exceeds {base_lr}")
        self.base_lr = 0.01 if base_lr is None else base_lr
        self.warmup_steps = warmup_steps
        self.warmup_begin_lr = warmup_begin_lr
        self.warmup_mode = warmup_mode
        self._has_own_rate = base_lr is not None

    def get_warmup_lr(self, num_update: Any) -> Any:
        if self.warmup_mode == "constant":
            return self.warmup_begin_lr
        rise = self.base_lr - self.warmup_begin_lr
        return self.warmup_begin_lr + rise * num_update / max(self.warmup_steps, 1)

    def __call__(self, num_update: Any) -> Any:
        rate = self._after_warmup(num_update)
        return _where(num_update < self.warmup_steps, self.get_warmup_lr(num_update), rate)

    def _after_warmup(self, num_update: Any) -> Any:
        raise error.NotImplementedError(f"{type(self).__name__} must define __call__")


class _Decaying(LRScheduler):
    def __init__(self, factor: float, *warmup: Any) -> None:
        super().__init__(*warmup)
        if factor > 1:
            raise error.ValueError(f"{type(self).__name__}: factor must not exceed 1, got {factor}")
        self.factor = factor

    def _decayed(self, times: Any) -> Any:
        if is_array(times) or times > 64:
            return self.base_lr * self.factor**times
        # One at a time, which gives the very numbers that `lr *= factor` does.
        return math.prod([self.factor] * int(times), start=self.base_lr)


class FactorScheduler(_Decaying):
    """Multiplies the rate by `factor` after every `step` updates, down to `stop_factor_lr`."""

    def __init__(
        self,
        step: int,
        factor: float = 1,
        stop_factor_lr: float = 1e-8,
        base_lr: float | None = None,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(factor, base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        if step < 1:
            raise error.ValueError(f"FactorScheduler: step must be at least 1, got {step}")
        self.step = step
        self.stop_factor_lr = stop_factor_lr

    def _after_warmup(self, num_update: Any) -> Any:
        times = _at_least(-(-num_update // self.step) - 1, 0)
        return _at_least(self._decayed(times), min(self.stop_factor_lr, self.base_lr))


class MultiFactorScheduler(_Decaying):
    """Multiplies the rate by `factor` after each of the update numbers in `step`."""

    def __init__(
        self,
        step: Sequence[int],
        factor: float = 1,
        base_lr: float | None = None,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(factor, base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        is_list = isinstance(step, Sequence) and len(step) > 0
        if not is_list or any(a >= b for a, b in itertools.pairwise([0, *step])):
            raise error.ValueError(
                f"MultiFactorScheduler: step must be rising positive numbers, got {step!r}"
            )
        self.step = [*step]

    def _after_warmup(self, num_update: Any) -> Any:
        return self._decayed(sum(_where(num_update > each, 1, 0) for each in self.step))


class _Annealing(LRScheduler):
    def __init__(self, max_update: int, final_lr: float, *warmup: Any) -> None:
        super().__init__(*warmup)
        op = type(self).__name__
        if as_int(max_update, op, "max_update") <= self.warmup_steps:
            raise error.ValueError(
                f"{op}: max_update must exceed warmup_steps {self.warmup_steps}, got {max_update}"
            )
        self.max_update = max_update
        self.final_lr = final_lr

    def _after_warmup(self, num_update: Any) -> Any:
        left = _at_least(self.max_update - num_update, 0) / (self.max_update - self.warmup_steps)
        return self.final_lr + (self.base_lr - self.final_lr) * self._share(left)

    def _share(self, left: Any) -> Any:
        """What remains of the way to `final_lr`, given the share of the updates that remain."""
        raise error.NotImplementedError(f"{type(self).__name__} must define __call__")


class PolyScheduler(_Annealing):
    """Falls to `final_lr` at `max_update`, as the share of updates left to the power `pwr`."""

    def __init__(
        self,
        max_update: int,
        base_lr: float | None = None,
        pwr: float = 2,
        final_lr: float = 0,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(max_update, final_lr, base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        self.power = pwr

    def _share(self, left: Any) -> Any:
        return left**self.power


class CosineScheduler(_Annealing):
    """Falls to `final_lr` at `max_update`, along half a period of a cosine."""

    def __init__(
        self,
        max_update: int,
        base_lr: float | None = None,
        final_lr: float = 0,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(max_update, final_lr, base_lr, warmup_steps, warmup_begin_lr, warmup_mode)

    def _share(self, left: Any) -> Any:
        cos: Any = np.cos if is_array(left) else math.cos
        return (1 - cos(math.pi * left)) / 2
