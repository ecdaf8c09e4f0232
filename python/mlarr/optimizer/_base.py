"""What optimizers share: their options, multi-precision, and the ways to define one."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mlarr import error, util
from mlarr import numpy as np
from mlarr._core import arrays, dtypes, modes
from mlarr._core.arguments import is_array
from mlarr._core.registry import Registry
from mlarr.optimizer import _fused, _old_rules
from mlarr.optimizer._schedule import Index, Schedule

if TYPE_CHECKING:
    from mlarr.gluon import Parameter

_registry = Registry["Optimizer"]("the optimizer")
register = _registry.register
create = _registry.create

_STEPS = ("update_multi_precision", "update", "step", "fused_step")


class Optimizer(Schedule):
    """A gradient is multiplied by `rescale_grad` and clipped; then `wd * weight` is added.

    A subclass defines `create_state`, and either `settings` and `rule`, which are compiled, or as
    in MXNet `step` (2.0) or `update` (1.x), which get `nd` arrays.
    """

    register = staticmethod(register)
    create_optimizer = staticmethod(create)
    opt_registry = _registry._classes

    _default_rate = 0.01
    # That of MXNet 1.x, if it differs.
    _old_default_rate: float | None = None
    # How many arrays of zeros like the weight are its state.
    _moments = 0
    _is_raw = False
    _needs_axes = False
    # How a subclass that updates by itself takes its weights: "lists", "singly", or None.
    _style: str | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        own = [name for name in _STEPS if getattr(cls, name) is not getattr(Optimizer, name)]
        cls._style = "lists" if own else None
        if own and own[0].startswith("update"):
            first = [*inspect.signature(getattr(cls, own[0])).parameters, ""][1]
            cls._style = "lists" if first == "indices" else "singly"

    def __init__(
        self,
        rescale_grad: float = 1.0,
        param_idx2name: Mapping[Index, str] | None = None,
        wd: float = 0.0,
        clip_gradient: float | None = None,
        learning_rate: float | None = None,
        lr_scheduler: Any = None,
        sym: Any = None,
        begin_num_update: int = 0,
        multi_precision: bool = False,
        param_dict: Mapping[Index, Parameter] | None = None,
        aggregate_num: float | None = None,
        use_fused_step: bool | None = None,
        **unknown: Any,
    ) -> None:
        op = type(self).__name__
        if unknown:
            raise error.TypeError(f"{op}: unknown options {sorted(unknown)}")
        if lr_scheduler is not None and not callable(lr_scheduler):
            raise error.TypeError(f"{op}: lr_scheduler must be callable, got {lr_scheduler!r}")
        numbers = {"learning_rate": learning_rate, "wd": wd, "clip_gradient": clip_gradient}
        for name, value in {**numbers, "rescale_grad": rescale_grad}.items():
            # YAML reads 1e-3 as a string.
            if not (value is None or hasattr(type(value), "__float__")):
                raise error.TypeError(f"{op}: {name} must be a number, got {value!r}")
        rate = by_api(
            learning_rate, self._old_default_rate or self._default_rate, self._default_rate
        )
        if hasattr(lr_scheduler, "base_lr") and (
            learning_rate is not None or not getattr(lr_scheduler, "_has_own_rate", True)
        ):
            lr_scheduler.base_lr = rate
        super().__init__(
            rate, wd, lr_scheduler, begin_num_update, param_idx2name or {}, param_dict or {}, sym
        )
        self.rescale_grad = rescale_grad
        self.clip_gradient = clip_gradient
        self.multi_precision = multi_precision
        self.aggregate_num = 1 if aggregate_num is None else aggregate_num
        self.use_fused_step = bool(use_fused_step)
        self._has_old_rules = modes.mxnet_api == 1
        self.allow_np_array = util.is_np_array()
        # By index and device: the last target, and the state and master that it was made from.
        self._targets: dict[Any, tuple[_fused.Target, Any, Any]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_targets": {}}

    # What a subclass defines.

    def create_state(self, index: Index, weight: Any) -> Any:
        """The arrays that are kept for a weight: one, a tuple, or None."""
        moments = tuple(self._zeros(weight) for _ in range(self._moments))
        return moments if len(moments) > 1 else next(iter(moments), None)

    def settings(self, rate: float, step: int) -> Sequence[Any]:
        """The numbers that `rule` takes, for a weight's learning rate and its count of updates."""
        return (rate,)

    @staticmethod
    def rule(*args: Any, **kwargs: Any) -> None:
        """`rule(weight, gradient, state, *settings)` writes the weight and state, as vectors.

        It is traced, so it reads nothing but its arguments.
        """
        raise error.NotImplementedError("an optimizer must define rule, step or update")

    def step(self, indices: Any, weights: Any, grads: Any, states: Any) -> None:
        """Update lists of weights and their states in place."""
        self._apply(indices, weights, grads, states, [None] * len(weights))

    fused_step = step

    def update(self, indices: Any, weights: Any, grads: Any, states: Any) -> None:
        """Update one weight, or a list, and their states in place."""
        has_own = type(self).fused_step is not Optimizer.fused_step
        prefers = self.use_fused_step or type(self).step is Optimizer.step
        step = self.fused_step if has_own and prefers else self.step
        step(*as_lists(indices, weights, grads, states))

    # Weights of 16 bits.

    def _has_master(self, weight: Any) -> bool:
        dtype = arrays.unwrapped(weight).dtype
        return bool(self.multi_precision) and dtype.itemsize == 2 and dtypes.is_float(dtype)

    def create_state_multi_precision(self, index: Index, weight: Any) -> Any:
        """With `multi_precision`, the state of a 16-bit weight is its float32 copy and that's."""
        if not self._has_master(weight):
            return self.create_state(index, weight)
        master = self._copy(weight)
        return master, self.create_state(index, master)

    def update_multi_precision(self, indices: Any, weights: Any, grads: Any, states: Any) -> None:
        """`update`, for the states of `create_state_multi_precision`."""
        indices, weights, grads, states = as_lists(indices, weights, grads, states)
        masters = [None] * len(weights)
        if self.multi_precision:
            pairs = zip(weights, states, strict=True)
            split = [state if self._has_master(w) else (None, state) for w, state in pairs]
            masters, states = [each[0] for each in split], [each[1] for each in split]
        if self._style is None:
            self._apply(indices, weights, grads, states, masters)
            return
        wide = [w if m is None else m for w, m in zip(weights, masters, strict=True)]
        grads = [
            g if m is None else g.astype("float32") for g, m in zip(grads, masters, strict=True)
        ]
        lists = (indices, wide, grads, states)
        if self._style == "singly":
            for arguments in zip(*lists, strict=True):
                self.update(*arguments)
        else:
            self.update(*lists)
        for weight, master in zip(weights, masters, strict=True):
            if master is not None:
                master.copyto(weight)

    # For the built-in optimizers.

    def _zeros(self, weight: Any, shape: Any = None) -> Any:
        """Dense, to update rows in place; and wide, since small squares vanish in 16 bits."""
        array = arrays.unwrapped(weight)
        dtype = dtypes.promote(array.dtype, dtypes.FLOAT32)
        zeros = np.zeros(array.shape if shape is None else shape, dtype, device=array._device)
        return zeros if array is weight else zeros.as_nd_ndarray()

    def _copy(self, weight: Any) -> Any:
        copy = self._zeros(weight)
        arrays.stored_as(arrays.unwrapped(weight).detach(), "").copyto(arrays.unwrapped(copy))
        return copy

    def _rule_for(self, index: Index) -> Callable[..., None]:
        return self.rule

    def _is_lazy(self, weight: np.ndarray, decay: float) -> bool:
        return bool(getattr(self, "lazy_update", False))

    def _apply(self, indices: Any, weights: Any, grads: Any, states: Any, masters: Any) -> None:
        members = [*map(self._member, indices, weights, grads, states, masters)]
        is_traced = modes.current.trace is not None
        groups: dict[Any, tuple[Any, list[_fused.Member]]] = {}
        for index, member, numbers in zip(indices, members, self._advance(indices), strict=True):
            rate, decay, count = numbers
            key = (id(rate), decay, id(count)) if is_traced else numbers
            variant = (self._rule_for(index), self._is_lazy(member[0].weight, decay), key)
            if variant not in groups:
                groups[variant] = (numbers, [])
            groups[variant][1].append(member)

        limit = None if self.clip_gradient is None or self.clip_gradient < 0 else self.clip_gradient
        with modes.Scope(recording=False, training=False):
            for (function, is_lazy, _), ((rate, decay, count), group) in groups.items():
                settings = (self.rescale_grad, limit, decay or None, *self.settings(rate, count))
                old = _old_rules.INSTEAD_OF.get(function) if self._has_old_rules else None
                rule = _fused.Rule(old or function, bool(old) or self._is_raw, self._needs_axes)
                _fused.apply(rule, group, [*map(_as_setting, settings)], is_lazy)

    def _member(
        self, index: Index, weight: Any, gradient: Any, state: Any, master: Any
    ) -> _fused.Member:
        weight, gradient = arrays.unwrapped(weight), arrays.unwrapped(gradient)
        if not (is_array(weight) and is_array(gradient)):
            found = f"{type(weight).__name__} and {type(gradient).__name__}"
            raise error.TypeError(f"update: {index!r} needs two arrays, got {found}")
        if weight.shape != gradient.shape:
            raise error.ValueError(
                f"update: weight {index!r} has shape {weight.shape}, its gradient {gradient.shape}"
            )
        known = self._targets.get((index, id(weight._device)))
        if known and known[0].weight is weight and known[1] is state and known[2] is master:
            return known[0], gradient
        if not dtypes.is_float(weight.dtype):
            raise error.TypeError(f"update: weight {index!r} must be float, got {weight.dtype}")
        target = _fused.Target(weight, _as_np(state), arrays.unwrapped(master))
        if weight._lazy is None and not isinstance(state, list):
            self._targets[index, id(weight._device)] = (target, state, master)
        return target, gradient


def by_api[T](given: T | None, old: T, new: T) -> T:
    """An option, or else its default in the MXNet version that mlarr stands in for."""
    if given is not None:
        return given
    return old if modes.mxnet_api == 1 else new


def as_lists(indices: Any, *others: Any) -> list[list[Any]]:
    if not isinstance(indices, list | tuple):
        return [[each] for each in (indices, *others)]
    if any(not isinstance(each, list | tuple) or len(each) != len(indices) for each in others):
        raise error.ValueError(f"update: {len(indices)} indices need as many weights and gradients")
    return [[*each] for each in (indices, *others)]


def _as_np(state: Any) -> Any:
    if isinstance(state, list | tuple):
        return tuple(map(_as_np, state))
    if not (state is None or is_array(arrays.unwrapped(state))):
        raise error.TypeError(f"update: a rule's state holds arrays, got {type(state).__name__}")
    return arrays.unwrapped(state)


def _as_setting(number: Any) -> Any:
    if number is None or isinstance(number, bool) or modes.current.trace is not None:
        return arrays.unwrapped(number)
    if not hasattr(type(number), "__float__"):
        raise error.TypeError(f"update: an optimizer's settings must be numbers, got {number!r}")
    return float(number)
