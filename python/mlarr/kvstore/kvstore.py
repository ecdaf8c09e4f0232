"""The store of one process."""

from __future__ import annotations

import contextlib
import dataclasses
import re
from collections.abc import Callable, Mapping
from typing import Any

from mlarr import error
from mlarr import optimizer as optimizers
from mlarr._core import arrays, dtypes, files
from mlarr._core.arguments import Shape, is_array
from mlarr.kvstore import _rows
from mlarr.kvstore._compression import Compression
from mlarr.kvstore._values import UNRECORDED, Groups, Key, as_arrays, by_key, pairs, total
from mlarr.kvstore.base import KVStoreBase, check_capability
from mlarr.numpy import ndarray

__all__ = ["KVStore"]


@dataclasses.dataclass
class Entry:
    shape: Shape
    is_classic: bool  # Whether an updater gets `nd` arrays.
    stype: str  # That of `value` when it is updated. A push without an updater may leave another.
    value: ndarray


class KVStore(KVStoreBase):
    """Named arrays that devices push to and pull from. Make one with `create`.

    A call takes one key or a list, and for each key one `np` or `nd` array or a list. The keys of a
    store are all integers or all strings. A call with bad arguments changes nothing. Calls finish
    before they return, so `priority` has no effect.
    """

    def __init__(self, name: str = "local") -> None:
        self._name = name
        self._entries: dict[Key, Entry] = {}
        self._updater: Any = None
        self._compression = Compression({"type": "none"})

    @property
    def type(self) -> str:
        return self._name

    @property
    def rank(self) -> int:
        return 0

    @property
    def num_workers(self) -> int:
        return 1

    def is_capable(self, capability: str) -> bool:
        check_capability(capability)
        return True

    def barrier(self) -> None:
        """Wait until every rank has called this."""
        with self._checking("barrier"):
            pass

    _barrier = barrier

    @UNRECORDED()
    def init(self, key: Any, value: Any) -> None:
        """Give new keys their shape, dtype, storage type and first value, which is rank 0's."""
        with self._checking("init") as terms:
            entries = self._new_entries("init", key, value)
            terms.update({name: [entry.value] for name, entry in entries.items()})
        self._add(entries)

    @UNRECORDED()
    def broadcast(self, key: Any, value: Any, out: Any, priority: int = 0) -> None:
        """`init`, then pull into `out`."""
        with self._checking("broadcast") as terms:
            entries = self._new_entries("broadcast", key, value)
            targets = self._matching("broadcast", key, out, "out", entries)
            terms.update({name: [entry.value] for name, entry in entries.items()})
        self._add(entries)
        self._pull(targets)

    @UNRECORDED()
    def push(self, key: Any, value: Any, priority: int = 0) -> None:
        """Sum each key's values. The updater gets the sum; without one, it replaces the value."""
        with self._checking("push") as terms:
            sources = self._matching("push", key, value, "value")
            terms.update(sources)
        self._apply(self._sums(sources))

    @UNRECORDED()
    def pull(
        self, key: Any, out: Any = None, priority: int = 0, ignore_sparse: bool = True
    ) -> None:
        """Copy stored values into `out`. With `ignore_sparse`, sparse arrays there are skipped."""
        targets = self._matching("pull", key, out, "out")
        if ignore_sparse:
            targets = {
                name: [x for x in xs if x.stype == "default"] for name, xs in targets.items()
            }
        self._pull(targets)

    @UNRECORDED()
    def pushpull(self, key: Any, value: Any, out: Any = None, priority: int = 0) -> None:
        """`push`, then pull into `out`, or else into the values, be they dense or sparse."""
        with self._checking("pushpull") as terms:
            sources = self._matching("pushpull", key, value, "value")
            targets = self._matching("pushpull", key, value if out is None else out, "out")
            terms.update(sources)
        self._apply(self._sums(sources))
        self._pull(targets)

    @UNRECORDED()
    def row_sparse_pull(
        self, key: Any, out: Any = None, priority: int = 0, row_ids: Any = None
    ) -> None:
        """Give each row_sparse `out` only the rows in its `row_ids`, which may repeat.

        `row_ids` is arranged as `out` is, but one array may serve a whole list.
        """
        op = "row_sparse_pull"
        self._matching(op, key, out, "out")
        if isinstance(key, list | tuple) and not isinstance(row_ids, list | tuple):
            row_ids = [row_ids] * len(key)
        wanted = []
        given = zip(pairs(op, key, out), pairs(op, key, row_ids, "row_ids"), strict=True)
        for (name, outs), (_, ids) in given:
            targets, rows = as_arrays(op, name, outs, "out"), as_arrays(op, name, ids, "row_ids")
            if len(rows) not in (1, len(targets)):
                raise error.ValueError(
                    f"{op}: key {name!r} has {len(targets)} outputs, but {len(rows)} row_ids"
                )
            for target, row in zip(targets, rows * (len(targets) // len(rows)), strict=True):
                if target.stype != "row_sparse":
                    raise error.TypeError(
                        f"{op}: out for key {name!r} must be row_sparse, got {target.stype}"
                    )
                wanted.append((name, target, _rows.checked_ids(row, name, len(target))))
        for name, target, ids in wanted:
            self._retained(name, ids).copyto(target)

    def set_gradient_compression(self, compression_params: Mapping[str, Any]) -> None:
        """Round each dense push, and carry the error over to the next.

        `{"type": "2bit", "threshold": t}` sends 0 or ±t; "1bit" sends 1 above t, or else -1.
        """
        op = "set_gradient_compression"
        with self._checking(op) as terms:
            if "device" not in self.type and "dist" not in self.type:
                raise error.NotImplementedError(
                    f"{op}: a {self.type!r} store does not compress; use 'device' or 'dist_sync'"
                )
            compression = Compression(compression_params)
            terms.update(bits=compression.bits, threshold=compression.threshold)
        self._compression = compression

    def set_optimizer(self, optimizer: Any) -> None:
        """From now on, pushes are gradients with which `optimizer` updates the stored values."""
        if not isinstance(optimizer, optimizers.Optimizer):
            raise error.TypeError(f"set_optimizer: expected an Optimizer, got {optimizer!r}")
        self._set_updater(optimizers.get_updater(optimizer))

    def _set_updater(self, updater: Callable[[Any, Any, Any], None]) -> None:
        """From now on, a push calls `updater(key, sum, stored)`, which writes to `stored`."""
        if not callable(updater):
            raise error.TypeError(f"_set_updater: expected a function, got {updater!r}")
        self._updater = updater

    def save_optimizer_states(self, fname: files.Path, dump_optimizer: bool = False) -> None:
        """Write momenta and the like, and with `dump_optimizer` the optimizer's settings."""
        op = "save_optimizer_states"
        path = files.as_path(fname, op, "fname")
        states = self._whole_states(self._optimizing_updater(op), dump_optimizer)
        with files.replacing(path) as draft:
            draft.write(states)

    def load_optimizer_states(self, fname: files.Path) -> None:
        op = "load_optimizer_states"
        path, updater = files.as_path(fname, op, "fname"), self._optimizing_updater(op)
        with files.reading(path) as file:
            states = file.read()
        try:
            self._set_whole_states(updater, states)
        except ValueError as cause:
            reason = re.sub(r"^set_states: (cannot read the buffer: )?", "", str(cause))
            raise error.ValueError(f"{op}: cannot read {path!r}: {reason}") from None

    def _has_optimizer(self) -> bool:
        return hasattr(self._updater, "optimizer")

    def _forget(self, key: Key) -> None:
        """Let a key be given a first value again. Its optimizer state stays."""
        self._entries.pop(key, None)

    def _optimizing_updater(self, op: str) -> Any:
        if not self._has_optimizer():
            raise error.ValueError(f"{op}: the store has no optimizer; call set_optimizer first")
        return self._updater

    def _new_entries(self, op: str, key: Any, value: Any) -> dict[Key, Entry]:
        entries: dict[Key, Entry] = {}
        for name, given in pairs(op, key, value):
            first, *others = as_arrays(op, name, given, "value")
            self._check_key_type(op, name, self._entries or entries)
            if others or name in entries or name in self._entries:
                raise error.ValueError(f"{op}: key {name!r} can be given a first value only once")
            if first.stype not in ("default", "row_sparse"):
                raise error.TypeError(
                    f"{op}: key {name!r} must be dense or row_sparse, got {first.stype}"
                )
            is_classic = not is_array(given[0] if isinstance(given, list | tuple) else given)
            entries[name] = Entry(first.shape, is_classic, first.stype, total([first]))
        return entries

    @staticmethod
    def _check_key_type(op: str, key: Key, entries: Mapping[Key, Entry]) -> None:
        known = next(iter(entries), key)
        if isinstance(key, str) != isinstance(known, str):
            raise error.TypeError(
                f"{op}: keys must be all integers or all strings, got {key!r} after {known!r}"
            )

    def _matching(
        self, op: str, key: Any, given: Any, role: str, entries: Mapping[Key, Entry] | None = None
    ) -> Groups:
        """The arrays of each key, checked as a "value" to push or an "out" to write."""
        entries = self._entries if entries is None else entries
        groups = by_key(op, key, given, role)
        for name, group in groups.items():
            if name not in entries:
                self._check_key_type(op, name, entries)
                raise error.ValueError(f"{op}: key {name!r} is unknown; call init first")
            entry = entries[name]
            for array in group:
                source, target = entry.value.dtype, array.dtype
                if role == "value":
                    source, target = target, source
                if array.shape != entry.shape:
                    raise error.ValueError(
                        f"{op}: key {name!r} has shape {entry.shape}, but {role} has {array.shape}"
                    )
                if dtypes.is_float(source) and not dtypes.is_float(target):
                    raise error.TypeError(f"{op}: key {name!r}: {source} cannot go into {target}")
                if array.stype not in ("default", "row_sparse"):
                    raise error.TypeError(
                        f"{op}: {role} for key {name!r} must be dense or row_sparse,"
                        f" got {array.stype}"
                    )
        return groups

    def _apply(self, sums: Mapping[Key, ndarray]) -> None:
        entries = [self._entries[key] for key in sums]
        if self._updater is None:
            for entry, value in zip(entries, sums.values(), strict=True):
                entry.value = value
            return
        for entry in entries:
            if entry.value.stype != entry.stype:
                entry.value = entry.value.tostype(entry.stype)
        if self._has_optimizer():
            # In one call, so that the updates fuse.
            self._updater(list(sums), list(sums.values()), [entry.value for entry in entries])
            return
        for (key, value), entry in zip(sums.items(), entries, strict=True):
            operands = (value, entry.value)
            self._updater(key, *(x.as_nd_ndarray() if entry.is_classic else x for x in operands))

    def _pull(self, targets: Groups) -> None:
        for key, group in targets.items():
            if group:
                value = self._whole(key)
                for target in group:
                    value.copyto(target)

    def _like_stored(self, key: Key, value: ndarray) -> ndarray:
        stored = self._entries[key].value
        return arrays.converted(value, stored.dtype).to_device(stored.device)

    # A distributed store replaces the rest.

    def _checking(self, op: str) -> contextlib.AbstractContextManager[dict[Any, Any]]:
        """Encloses a call's checks. All ranks must pass them, and note equal terms in the dict."""
        return contextlib.nullcontext({})

    def _add(self, entries: dict[Key, Entry]) -> None:
        self._entries.update(entries)

    def _sums(self, sources: Groups) -> dict[Key, ndarray]:
        compression = self._compression

        def sent(key: Key, number: int, value: ndarray) -> ndarray:
            value = self._like_stored(key, value)
            if not compression.applies_to(value):
                return value
            return compression.value_of(compression.signs((key, number), value), value)

        return {
            key: total(sent(key, *numbered) for numbered in enumerate(group))
            for key, group in sources.items()
        }

    def _whole(self, key: Key) -> ndarray:
        return self._entries[key].value

    def _retained(self, key: Key, ids: _rows.Ids) -> ndarray:
        return self._entries[key].value.retain(ids)

    def _whole_states(self, updater: Any, dump_optimizer: bool) -> bytes:
        return updater.get_states(dump_optimizer)

    def _set_whole_states(self, updater: Any, states: bytes) -> None:
        updater.set_states(states)
