"""A module's parameters and their optimizer."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from typing import Any

import mlarr
from mlarr import error, model
from mlarr._classic.attributes import read_number
from mlarr._core.files import as_path, reading, replacing
from mlarr.executor import Executor, fill
from mlarr.module._loops import BaseModule

type Arrays = dict[str, Any]

_DEFAULT_INITIALIZER: Any = object()


class Trainable(BaseModule):
    symbol: Any
    _executor: Executor | None
    _param_names: list[str]
    # The values that wait for `bind`.
    _loaded: tuple[Mapping[str, Any], Mapping[str, Any]] | None = None
    _states_file: str | None = None

    def _bound(self, op: str, *, needs_values: bool = False) -> Executor:
        if self._executor is None:
            raise error.AssertionError(f"{op}: call bind() first")
        if needs_values and not self.params_initialized:
            raise error.AssertionError(f"{op}: call init_params() or set_params() first")
        return self._executor

    def _own_arrays(self, op: str) -> tuple[Arrays, Arrays]:
        executor = self._bound(op)
        return {name: executor.arg_dict[name] for name in self._param_names}, executor.aux_dict

    def get_params(self) -> tuple[Arrays, Arrays]:
        """Copies of the parameters and of the auxiliary states, by name."""
        if self._loaded is None:
            self._bound("get_params", needs_values=True)
        arguments, states = (
            {name: array.copy() for name, array in group.items()}
            for group in self._loaded or self._own_arrays("get_params")
        )
        return arguments, states

    def init_params(
        self,
        initializer: Any = _DEFAULT_INITIALIZER,
        arg_params: Mapping[str, Any] | None = None,
        aux_params: Mapping[str, Any] | None = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        """Take the given values, and have `initializer` make the rest. A misfit changes nothing."""
        op = "init_params"
        if self.params_initialized and not force_init:
            warnings.warn(
                f"{op}: the parameters keep their values; pass force_init=True", stacklevel=2
            )
            return
        groups = [*zip(self._own_arrays(op), (arg_params, aux_params), strict=True)]
        for own, given in groups:
            if given is not None and not allow_missing and (missing := own.keys() - given.keys()):
                raise error.ValueError(f"{op}: got no {sorted(missing)}; see allow_missing")
            if not allow_extra and (extra := (given or {}).keys() - {*self.symbol.list_inputs()}):
                raise error.ValueError(f"{op}: the symbol has no {sorted(extra)}; see allow_extra")
        arguments, states = (
            {name: given[name] for name in own if given and name in given} for own, given in groups
        )

        fresh = {}
        if initializer is _DEFAULT_INITIALIZER:
            initializer = mlarr.init.Uniform(0.01)
        notes = self.symbol.attr_dict()
        for name, array in {**groups[0][0], **groups[1][0]}.items():
            if initializer is not None and name not in arguments and name not in states:
                fresh[name] = (array, array.copy())
                initializer(mlarr.init.InitDesc(name, notes.get(name)), fresh[name][1])
        self._bound(op).copy_params_from(arguments, states)
        for name, (array, values) in fresh.items():
            fill(array, values, op, name)
        self.params_initialized = True

    def set_params(
        self,
        arg_params: Mapping[str, Any] | None,
        aux_params: Mapping[str, Any] | None,
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        """Take the given values. With `allow_missing`, the others stay as they are."""
        self.init_params(None, arg_params, aux_params, allow_missing, force_init, allow_extra)

    def save_params(self, fname: str | os.PathLike[str]) -> None:
        model._write(fname, *self.get_params(), "save_params")

    def load_params(self, fname: str | os.PathLike[str]) -> None:
        self.set_params(*model._read(fname, "load_params"))

    def save_checkpoint(
        self,
        prefix: str | os.PathLike[str],
        epoch: int,
        save_optimizer_states: bool = False,
        remove_amp_cast: bool = True,
    ) -> None:
        """Write what `Module.load` reads."""
        model.save_checkpoint(prefix, epoch, self.symbol, *self.get_params(), remove_amp_cast)
        if save_optimizer_states:
            self.save_optimizer_states(model._params_file(prefix, epoch, "save", "states"))

    def init_optimizer(
        self,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = (("learning_rate", 0.01),),
        force_init: bool = False,
    ) -> None:
        """An optimizer that is given by name divides the gradients by the batch size.

        A store of several workers gives all of them the first one's parameters, and sums their
        gradients.
        """
        executor = self._bound("init_optimizer", needs_values=True)
        if self.optimizer_initialized and not force_init:
            self.logger.warning("init_optimizer: the optimizer stays; pass force_init=True")
            return
        store = mlarr.kv.create(kvstore) if isinstance(kvstore, str) else kvstore
        self._kvstore = store if store is not None and store.num_workers > 1 else None
        names = dict(enumerate(self._param_names))
        if isinstance(optimizer, str):
            samples = self._batch_size() * (store.num_workers if self._kvstore else 1)
            options = {"rescale_grad": 1 / samples, **dict(optimizer_params)}
            optimizer = mlarr.optimizer.create(optimizer, param_idx2name=names, **options)
            # Only weights and scales decay, unless their variables say otherwise.
            undecayed = (
                name for name in names.values() if not name.endswith(("_weight", "_gamma"))
            )
            optimizer.set_wd_mult({**dict.fromkeys(undecayed, 0), **self._multipliers("wd")})
            optimizer.set_lr_mult(self._multipliers("lr"))
        elif not optimizer.idx2name:
            optimizer.idx2name = names
        self._optimizer = optimizer
        self._updater = mlarr.optimizer.get_updater(optimizer)
        if self._kvstore is not None:
            weights = [executor.arg_dict[name] for name in self._param_names]
            self._kvstore.broadcast(list(names), weights, weights)
        self.optimizer_initialized = True
        if self._states_file is not None:
            self.load_optimizer_states(self._states_file)
            self._states_file = None

    def _multipliers(self, kind: str) -> dict[str, float]:
        key, notes = f"__{kind}_mult__", self.symbol.attr_dict()
        stated = [name for name in self._param_names if key in notes.get(name, ())]
        return {name: read_number(notes[name][key]) for name in stated}

    def _ready_updater(self, op: str) -> Any:
        if not self.optimizer_initialized:
            raise error.AssertionError(f"{op}: call init_optimizer() first")
        return self._updater

    def update(self) -> None:
        """Take a step with the gradients of the last `backward`."""
        updater, executor = self._ready_updater("update"), self._bound("update")
        names = {i: n for i, n in enumerate(self._param_names) if executor.grad_dict[n] is not None}
        gradients = [executor.grad_dict[name] for name in names.values()]
        if self._kvstore is not None:
            self._kvstore.pushpull(list(names), gradients, out=gradients)
        updater(list(names), gradients, [executor.arg_dict[name] for name in names.values()])

    def save_optimizer_states(self, fname: str | os.PathLike[str]) -> None:
        states = self._ready_updater("save_optimizer_states").get_states()
        with replacing(as_path(fname, "save_optimizer_states")) as file:
            file.write(states)

    def load_optimizer_states(self, fname: str | os.PathLike[str]) -> None:
        with reading(as_path(fname, "load_optimizer_states")) as file:
            self._ready_updater("load_optimizer_states").set_states(file.read())
