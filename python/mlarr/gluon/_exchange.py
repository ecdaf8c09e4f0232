"""A trainer's dealings with its key-value store."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import mlarr
from mlarr import error
from mlarr import numpy as np
from mlarr._core import modes
from mlarr.gluon._kinds import as_nd
from mlarr.gluon.parameter import Parameter
from mlarr.optimizer import Optimizer, Updater


class Exchange:
    """A parameter's key is its position. The store gets all keys of a step in one call."""

    def __init__(
        self,
        params: list[Parameter],
        optimizer: Optimizer,
        kvstore: Any,
        compression: Mapping[str, Any] | None,
        update_on_kvstore: bool | None,
    ) -> None:
        if not (isinstance(kvstore, str | None) or hasattr(kvstore, "pushpull")):
            raise error.TypeError(f"Trainer: kvstore must be a store or a name, got {kvstore!r}")
        self._params = params
        self._keys = {parameter: key for key, parameter in enumerate(params)}
        self._optimizer = optimizer
        self._updaters = [Updater(optimizer)]
        self._requested = (kvstore, compression, update_on_kvstore)
        self._dtypes = [parameter.dtype for parameter in params]
        # The store, and whether it updates. `_kvstore` is None while it lacks a new value.
        self._store: tuple[Any, bool] | None = None
        self._kvstore: Any = None
        self._update_on_kvstore: bool | None = None
        self._distributed = False
        self._kv_initialized = False
        self._params_to_init = dict.fromkeys(params)

    def _connect(self) -> None:
        if not self._kv_initialized:
            self._init_kvstore()
        if self._kvstore is not None and modes.current.trace is not None:
            raise error.TracingError("Trainer: a step that needs a kvstore cannot be traced")
        if self._params_to_init:
            self._init_params()

    def _init_kvstore(self) -> None:
        placements = {(*each.list_device(),): each for each in self._params}
        if len(placements) > 1:
            (one, first), (other, second), *_ = placements.items()
            raise error.AssertionError(
                f"Trainer: {first.name} is on {[*one]}, but {second.name} is on {[*other]}"
            )
        count = len(next(iter(placements), [None]))
        del self._updaters[count:]
        while len(self._updaters) < count:
            self._updaters.append(Updater(self._optimizer))
            self._updaters[-1].set_states(self._updaters[0].get_states())
        self._store = self._store or self._open(count)
        self._kvstore, self._update_on_kvstore = self._store or (None, None)
        self._kv_initialized = True

    def _open(self, device_count: int) -> tuple[Any, bool] | None:
        store, compression, updates = self._requested
        has_tables = any(each._stype != "default" for each in self._params)
        if has_tables and updates is False:
            raise error.ValueError("Trainer: sparse parameters need update_on_kvstore=True")
        is_needed = has_tables or updates or compression
        if store is None and is_needed:
            raise error.ValueError(
                "Trainer: sparse parameters, update_on_kvstore and compression need a kvstore"
            )
        if isinstance(store, str):
            is_idle = store in ("local", "device") and device_count == 1 and not is_needed
            store = None if is_idle else mlarr.kvstore.create(store)
        if store is None:
            return None

        is_distributed = "dist" in store.type or store.num_workers > 1
        can_update = store.is_capable("optimizer")
        if (has_tables or updates) and not can_update:
            raise error.ValueError(f"Trainer: a {store.type!r} store cannot run the optimizer")
        if updates is None:
            is_dense = all(each._grad_stype == "default" for each in self._params)
            is_allowed = os.environ.get("MXNET_UPDATE_ON_KVSTORE") != "0"
            updates = has_tables or (can_update and is_dense and is_allowed and not is_distributed)
        if compression:
            store.set_gradient_compression(compression)
        if updates:
            store.set_optimizer(self._optimizer)
            if isinstance(getattr(store, "_updater", None), Updater):
                store._updater._take_over(self._updaters[0])
        self._distributed = is_distributed
        self._params_to_init = dict.fromkeys(self._params)
        return store, bool(updates)

    def _init_params(self) -> None:
        """Give the store the values that it lacks, and every replica those of the first."""
        ready = [each for each in self._params_to_init if each._data is not None]
        if self._kvstore is not None:
            tables = {self._keys[x]: x for x in ready if x._stype != "default"}
            dense = {self._keys[x]: x._arrays() for x in ready if x._stype == "default"}
            if tables:
                self._kvstore.init([*tables], [each._reduce() for each in tables.values()])
            for key, parameter in tables.items():
                parameter._table = (self._kvstore, key)
            if dense:
                self._call("broadcast", dense, [each[0] for each in dense.values()], dense)
        for parameter in ready:
            del self._params_to_init[parameter]

    def _call(
        self, name: str, keys: Mapping[int, Any], values: Any, outs: Mapping[int, Any]
    ) -> None:
        method = getattr(self._kvstore, name)
        if isinstance(self._kvstore, mlarr.kvstore.KVStore):
            method([*keys], values, out=[*outs.values()])
            return
        # Stores that were written for MXNet take one key at a time.
        for key, value in zip(keys, values, strict=True):
            given, out = (value, outs[key]) if mlarr.is_np_array() else as_nd((value, outs[key]))
            method(key, given, out=out)

    def _sum(self, due: Mapping[int, list[np.ndarray]], without_stale: bool = False) -> None:
        """Push the gradients, and pull their sums, or else the updated weights."""
        if self._kvstore is None or not due:
            return
        gradients = {key: [x._variable.grad for x in replicas] for key, replicas in due.items()}
        with modes.Scope(recording=False):
            for replicas in due.values() if without_stale else ():
                for replica in replicas:
                    if not replica._variable.is_fresh:
                        replica.grad.fill(0)  # type: ignore[union-attr]
        tables = [key for key in due if self._params[key]._stype != "default"]
        if tables:
            self._kvstore.push(tables, [gradients.pop(key) for key in tables])
        if gradients:
            outs = {key: due[key] for key in gradients} if self._update_on_kvstore else gradients
            self._call("pushpull", gradients, [*gradients.values()], outs)

    def _pull_rows(self, parameter: Parameter, out: list[np.ndarray], rows: np.ndarray) -> None:
        self._connect()
        self._kvstore.row_sparse_pull(self._keys[parameter], out=out, row_ids=rows)

    def _check_replaceable(self, parameter: Any) -> None:
        if self._distributed and self._update_on_kvstore and parameter not in self._params_to_init:
            raise error.MXNetError(
                f"{parameter.name} lives in a distributed store, and cannot be replaced;"
                " set or load it before the Trainer's first step"
            )

    def _note_replaced(self, parameter: Any) -> None:
        """A parameter has new values, and perhaps another dtype or other devices."""
        key = self._keys[parameter]
        if self._dtypes[key] != parameter.dtype:
            self._dtypes[key] = parameter.dtype
            for updater in self._updaters:
                updater.states.pop(key, None)
        if self._distributed:
            return
        if self._store is not None and parameter not in self._params_to_init:
            self._params_to_init[parameter] = None
            if isinstance(self._store[0], mlarr.kvstore.KVStore):
                self._store[0]._forget(key)
        self._kv_initialized, self._kvstore, self._update_on_kvstore = False, None, None
