"""Applies an optimizer to a set of parameters."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr import optimizer as optimizers
from mlarr._core import arrays, files, modes
from mlarr._core.arguments import is_array
from mlarr._jit import trees
from mlarr.gluon._exchange import Exchange
from mlarr.gluon.parameter import Parameter
from mlarr.optimizer import _saving

__all__ = ["Trainer"]


class Trainer(Exchange):
    """Sums gradients over devices and workers through `kvstore`, and updates the parameters.

    A store is made only if there is something to sum, to compress or to hold rows for. With
    `update_on_kvstore` it runs the optimizer once for all devices, which is the default for several
    devices on one machine, and necessary for row_sparse parameters.
    """

    def __init__(
        self,
        params: Mapping[str, Parameter] | Iterable[Parameter],
        optimizer: optimizers.Optimizer | str,
        optimizer_params: Mapping[str, Any] | None = None,
        kvstore: Any = "device",
        compression_params: Mapping[str, Any] | None = None,
        update_on_kvstore: bool | None = None,
    ) -> None:
        listed = _in_order(params)
        if not isinstance(optimizer, optimizers.Optimizer):
            optimizer = optimizers.create(optimizer, **(optimizer_params or {}))
        elif optimizer_params:
            raise error.AssertionError("Trainer: optimizer_params go only with an optimizer's name")
        super().__init__(listed, optimizer, kvstore, compression_params, update_on_kvstore)
        self._scale = optimizer.rescale_grad
        self._claim_parameters()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._claim_parameters()

    def _claim_parameters(self) -> None:
        for parameter in self._params:
            parameter._set_trainer(self)
        self._optimizer.param_dict = dict(enumerate(self._params))

    @property
    def optimizer(self) -> optimizers.Optimizer:
        return self._optimizer

    @property
    def learning_rate(self) -> float:
        return self._optimizer.learning_rate

    def set_learning_rate(self, lr: float) -> None:
        self._optimizer.set_learning_rate(lr)

    def step(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """`allreduce_grads`, then `update` with the gradients divided by `batch_size`.

        A gradient that no backward pass has written since the last step is an error, or with
        `ignore_stale_grad` its parameter is skipped.
        """
        self._advance(batch_size, ignore_stale_grad, "step")

    def allreduce_grads(self) -> None:
        """Give each device the sum of all gradients, to clip them before `update`, say."""
        self._require_local_update("allreduce_grads")
        self._sum(self._trained())

    def update(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """The second half of `step`."""
        self._require_local_update("update")
        self._advance(batch_size, ignore_stale_grad, "update")

    def _require_local_update(self, op: str) -> None:
        self._connect()
        if self._update_on_kvstore:
            raise error.AssertionError(f"{op}: make the Trainer with update_on_kvstore=False")

    def _trained(self) -> dict[int, list[np.ndarray]]:
        return {i: p._arrays() for i, p in enumerate(self._params) if p._grad_req != "null"}

    def _advance(self, batch_size: Any, ignore_stale_grad: bool, op: str) -> None:
        is_traced = modes.current.trace is not None
        if not (is_traced and is_array(batch_size)) and not batch_size > 0:
            raise error.ValueError(f"{op}: batch_size must be positive, got {batch_size}")
        self._connect()
        due = self._due(ignore_stale_grad, op)
        earlier, self._optimizer.rescale_grad = (
            self._optimizer.rescale_grad,
            self._scale / batch_size,
        )
        try:
            if op == "step":
                self._sum(due, without_stale=True)
            if not self._update_on_kvstore:
                self._update(due)
        finally:
            if is_traced:
                self._optimizer.rescale_grad = earlier
        for replicas in due.values():
            for replica in replicas:
                replica._variable.is_fresh = False

    def _due(self, ignore_stale_grad: bool, op: str) -> dict[int, list[np.ndarray]]:
        due = {}
        for index, parameter in enumerate(self._params):
            if parameter._grad_req == "null" or (ignore_stale_grad and parameter._pending):
                continue
            replicas = parameter._arrays()
            stale = [each for each in replicas if not each._variable.is_fresh]
            if stale and not ignore_stale_grad:
                raise error.UserWarning(
                    f"{op}: {parameter} has had no gradient on {stale[0].device} since the last"
                    " step; call backward() first, or pass ignore_stale_grad=True if it is unused"
                    " on purpose"
                )
            # Another worker may have a gradient, and all must take the same step.
            if len(stale) < len(replicas) or self._distributed:
                due[index] = replicas
        return due

    def _update(self, due: Mapping[int, list[np.ndarray]]) -> None:
        for position, updater in enumerate(self._updaters):
            weights = {
                index: replicas[position]
                for index, replicas in due.items()
                if self._kvstore is not None or replicas[position]._variable.is_fresh
            }
            gradients = [each._variable.grad for each in weights.values()]
            updater([*weights], gradients, [*weights.values()])

    def save_states(self, fname: files.Path) -> None:
        """Write the optimizer's states, counts and settings. A failure keeps the old file."""
        path = files.as_path(fname, "save_states", "fname")
        self._connect()
        if self._update_on_kvstore:
            self._kvstore.save_optimizer_states(path, dump_optimizer=True)
            return
        states = self._updaters[0].get_states(dump_optimizer=True)
        with files.replacing(path) as draft:
            draft.write(states)

    def load_states(self, fname: files.Path) -> None:
        """Read what `save_states` wrote. An error leaves the trainer unchanged."""
        path = files.as_path(fname, "load_states", "fname")
        self._connect()
        with files.reading(path) as file:
            states = file.read()
        try:
            self._check_states(_saving.decode(states, self._optimizer))
        except error.ValueError as cause:
            reason = (
                str(cause).removeprefix("set_states: ").removeprefix("cannot read the buffer: ")
            )
            raise error.ValueError(f"load_states: cannot read {path!r}: {reason}") from None
        if self._update_on_kvstore:
            self._kvstore.load_optimizer_states(path)
            return
        for updater in self._updaters:
            updater.set_states(states)

    def _check_states(self, saved: _saving.Saved) -> None:
        for index, state in saved.states.items():
            if index not in range(len(self._params)):
                raise error.ValueError(f"it has state {index!r}, of {len(self._params)} parameters")
            parameter = self._params[int(index)]
            if not parameter._has_shape():
                continue
            # The first array of a state has the weight's rows, and all but few its whole shape.
            found = next(iter(_arrays_in(state)), None)
            if found is not None and found.shape not in (
                parameter.shape,
                (*parameter.shape[:1], 1),
            ):
                raise error.ValueError(f"it has a state of shape {found.shape} for {parameter}")

    def _state_arrays(self) -> dict[str, np.ndarray]:
        """What a traced step reads and writes besides parameters and gradients, by name."""
        named = {
            f"state.{index}.{number}": array
            for index, state in self._updaters[0].states.items()
            for number, array in enumerate(_arrays_in(state))
        }
        named |= {f"count.{n}": x for n, x in enumerate(self._optimizer._clocks.values())}
        rate = self._optimizer._rate_array
        return named if rate is None else {**named, "learning_rate": rate}


def _arrays_in(state: Any) -> list[np.ndarray]:
    return [*filter(is_array, map(arrays.unwrapped, trees.flatten(state)[0]))]


def _in_order(params: Any) -> list[Parameter]:
    """Each parameter once, in an order that is the same in every process."""
    if isinstance(params, Mapping):
        paths = {each: path for path, each in (getattr(params, "_paths", None) or {}).items()}
        entries = sorted(
            params.items(), key=lambda x: str(paths.get(x[1], x[0]) if paths else x[0])
        )
        params = [each for _, each in entries]
    listed = [*params] if isinstance(params, Iterable) else None
    if listed is None or not all(isinstance(each, Parameter) for each in listed):
        raise error.ValueError(f"Trainer: expected a list or dict of Parameters, got {params!r}")
    return [*dict.fromkeys(listed)]
