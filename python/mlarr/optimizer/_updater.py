"""An optimizer together with the states of its weights."""

from __future__ import annotations

import itertools
from typing import Any

from mlarr import error
from mlarr._core import arrays, modes
from mlarr._core.arguments import is_array
from mlarr._core.front import Front
from mlarr._jit import trees
from mlarr.device import Device
from mlarr.numpy import ndarray
from mlarr.optimizer import _saving
from mlarr.optimizer._base import Optimizer, as_lists
from mlarr.optimizer._schedule import Index

_ARRAYS = (ndarray, Front)


class Updater:
    """`updater(index, grad, weight)` updates one weight, or lists of them, in place."""

    def __init__(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise error.TypeError(f"Updater: expected an Optimizer, got {optimizer!r}")
        self.optimizer = optimizer
        self.states: dict[Index, Any] = {}
        optimizer._read_clocks()
        self._counts = dict(optimizer._index_update_count)
        # Where each state is known to be. Loaded ones have yet to move to their weights.
        self._devices: dict[Index, Device | None] = {}

    def __call__(self, index: Any, grad: Any, weight: Any) -> None:
        optimizer = self.optimizer
        indices, grads, weights = as_lists(index, grad, weight)
        if not indices:
            return
        if not all(issubclass(kind, _ARRAYS) for kind in {*map(type, weights), *map(type, grads)}):
            raise error.TypeError(f"update: the weights and gradients of {index} must be arrays")
        if optimizer._style is not None:
            grads, weights = ([x.as_nd_ndarray() for x in each] for each in (grads, weights))
        states = [*map(self._state, indices, weights)]
        optimizer._use_counts(self._counts)
        if optimizer._style is None:
            optimizer.update_multi_precision(indices, weights, grads, states)
            return
        members = zip(indices, weights, grads, states, strict=True)
        count = min(max(optimizer.aggregate_num, 1), len(indices))
        with modes.Scope(recording=False):
            if optimizer._style == "singly":
                for member in members:
                    optimizer.update_multi_precision(*member)
            for batch in itertools.batched(members, int(count)):
                optimizer.update_multi_precision(*map(list, zip(*batch, strict=True)))

    def _state(self, index: Index, weight: Any) -> Any:
        device = arrays.unwrapped(weight)._device
        if index in self.states and self._devices.get(index, False) is device:
            return self.states[index]
        # A state outlives the function that is being traced.
        with modes.tracing(None), modes.Scope(recording=False):
            if index in self.states:
                leaves, structure = trees.flatten(self.states[index], unwrap=True)
                leaves = [arrays.moved(x, device) if is_array(x) else x for x in leaves]
                self.states[index] = trees.unflatten(structure, leaves)
            else:
                self.states[index] = self.optimizer.create_state_multi_precision(index, weight)
        self._devices[index] = device
        return self.states[index]

    def get_states(self, dump_optimizer: bool = False) -> bytes:
        """The states and the counts of updates, and with `dump_optimizer` its settings too."""
        self.optimizer._use_counts(self._counts)
        return _saving.encode(self.optimizer, self.states, dump_optimizer)

    def set_states(self, states: bytes) -> None:
        """Take what `get_states` gave, for an optimizer of the same class."""
        saved = _saving.decode(states, self.optimizer)
        saved.restore(self.optimizer)
        # In place, since another updater may share them.
        for present, new in ((self.states, saved.states), (self._counts, saved.counts)):
            present.clear()
            present.update(new)
        self._devices.clear()

    def _take_over(self, other: Updater) -> None:
        """Continue with another updater's states."""
        self.states, self._counts = other.states, other._counts


def get_updater(optimizer: Optimizer) -> Updater:
    """An `Updater` with no states yet."""
    return Updater(optimizer)
