"""The store of an MPI job. There are no servers: each rank keeps the dense values and updates them
alike, and keeps a shard of each row_sparse one."""

from __future__ import annotations

import contextlib
import copy
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy

from mlarr import error, optimizer
from mlarr._core import arrays
from mlarr._core.arguments import is_array
from mlarr._jit import trees
from mlarr.kvstore import _collectives, _rows, _shards
from mlarr.kvstore._values import Groups, Key, total
from mlarr.kvstore._world import world
from mlarr.kvstore.kvstore import Entry, KVStore
from mlarr.numpy import ndarray

# Gathering sends each rank's bits to every peer; a sum sends two bytes for any number of them.
_MOST_GATHERED_BITS = 16


class DistributedStore(KVStore):
    """A `KVStore` across processes. All ranks make the same calls, but any may pull on its own."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._world = world()
        self._service = _shards.row_service(self._world)
        self._tables: dict[Key, int] = {}

    @property
    def rank(self) -> int:
        return self._world.rank

    @property
    def num_workers(self) -> int:
        return self._world.size

    @contextlib.contextmanager
    def _checking(self, op: str) -> Iterator[dict[Any, Any]]:
        terms: dict[Any, Any] = {}
        try:
            yield terms
            if op.startswith("push") and not self._tables.keys().isdisjoint(terms):
                self._check_updates_rows(op)
        except Exception as failure:
            self._world.agree(op, [], failure)
        self._world.agree(op, [_described(*term) for term in terms.items()])

    def _check_updates_rows(self, op: str) -> None:
        chosen = getattr(self._updater, "optimizer", None)
        if isinstance(chosen, optimizer.LARS | optimizer.LAMB | optimizer.LANS):
            raise error.NotImplementedError(
                f"{op}: {type(chosen).__name__} needs the norm of a whole row_sparse table,"
                " of which a rank has only a shard"
            )

    def _add(self, entries: dict[Key, Entry]) -> None:
        with self._world.committed():
            for key, entry in entries.items():
                if entry.stype == "default":
                    entry.value = _collectives.broadcast(self._world, entry.value)
                    continue
                rows, ids = _rows.stored(entry.value)
                count = 0 if self.rank else len(ids)
                entry.value = _shards.scatter_sum(self._world, rows, ids[:count], entry.shape)
                self._tables[key] = self._service.add(functools.partial(self._shard, key))
        super()._add(entries)

    def _sums(self, sources: Groups) -> dict[Key, ndarray]:
        with self._world.committed():
            sums = {
                key: total(self._like_stored(key, x) for x in xs) for key, xs in sources.items()
            }
            dense, signs = {}, {}
            for key, value in sums.items():
                if key in self._tables:
                    sums[key] = _shards.scatter_sum(self._world, *_rows.stored(value), value.shape)
                elif value.stype != "default":
                    sums[key] = self._gathered_sum(value)
                elif self._compression.applies_to(value):
                    signs[key] = self._compression.signs(key, value)
                else:
                    dense[key] = value
            sums.update(
                zip(dense, _collectives.all_sum(self._world, [*dense.values()]), strict=True)
            )
            for key, count in zip(signs, self._sum_signs([*signs.values()]), strict=True):
                sums[key] = self._compression.value_of(count, sums[key])
        return sums

    def _gathered_sum(self, value: ndarray) -> ndarray:
        """Every rank adds the same rows in the same order."""
        rows, ids = _rows.stored(value)
        all_ids = _collectives.exchange(self._world, arrays.from_host(ids, "push"))
        all_rows = _collectives.exchange(self._world, rows)
        return _rows.from_rows(all_rows, all_ids.asnumpy(), value.shape)

    def _sum_signs(self, signs: list[ndarray]) -> list[ndarray]:
        """By whichever way sends less."""
        compression, size = self._compression, self.num_workers
        if not signs:
            return []
        if size * compression.bits > _MOST_GATHERED_BITS:
            wide_enough = numpy.min_scalar_type(-size - 1)
            return _collectives.all_sum(self._world, [x.astype(wide_enough) for x in signs])
        flat = arrays.concatenate([x.reshape(-1) for x in signs], 0)
        packed = _collectives.exchange(self._world, compression.pack(flat)[None])
        counts, start = compression.unpack_sum(packed), 0
        return [counts[start : (start := start + x.size)].reshape(x.shape) for x in signs]

    def _whole(self, key: Key) -> ndarray:
        if key not in self._tables:
            return super()._whole(key)
        return self._service.fetch(self._tables[key], 0, numpy.arange(self._entries[key].shape[0]))

    def _retained(self, key: Key, ids: _rows.Ids) -> ndarray:
        if key not in self._tables:
            return super()._retained(key, ids)
        rows = self._service.fetch(self._tables[key], 0, ids)
        return _rows.from_rows(rows, ids, self._entries[key].shape)

    def _shard(self, key: Key, part: int) -> ndarray:
        """Part 0 is the table's, and the others are those of the optimizer's states."""
        if part == 0:
            return self._entries[key].value
        return trees.flatten(self._updater.states[key], unwrap=True)[0][part - 1]

    def _whole_states(self, updater: Any, dump_optimizer: bool) -> bytes:
        """As a local store gives them, so that any number of ranks can load them."""

        def fetched(key: Key, part: int, _: ndarray) -> ndarray:
            ids = numpy.arange(self._entries[key].shape[0])
            return self._service.fetch(self._tables[key], part, ids)

        whole = copy.copy(updater)
        whole.states = self._with_rows(updater.states, fetched, are_whole=False)
        return whole.get_states(dump_optimizer)

    def _set_whole_states(self, updater: Any, states: bytes) -> None:
        def own(key: Key, part: int, state: ndarray) -> ndarray:
            return state[self.rank :: self.num_workers].copy()

        updater.set_states(states)
        updater.states.update(self._with_rows(updater.states, own, are_whole=True))

    def _with_rows(
        self,
        states: dict[Key, Any],
        change: Callable[[Key, int, ndarray], ndarray],
        are_whole: bool,
    ) -> dict[Key, Any]:
        """`states`, in which each array that has a table's rows is `change(key, part, array)`."""
        changed = dict(states)
        for key in [key for key in self._tables if key in states]:
            entry = self._entries[key]
            rows = (entry.shape if are_whole else entry.value.shape)[:1]
            leaves, structure = trees.flatten(states[key], unwrap=True)
            leaves = [
                change(key, part, leaf) if is_array(leaf) and leaf.shape[:1] == rows else leaf
                for part, leaf in enumerate(leaves, 1)
            ]
            changed[key] = trees.unflatten(structure, leaves)
        return changed


def _described(name: Key, term: Any) -> str:
    """What ranks must have in common: a setting, or the type of the sum of a key's arrays."""
    if not isinstance(term, list):
        return f"{name} {term}"
    stype = "row_sparse" if all(array.stype == "row_sparse" for array in term) else "dense"
    return f"key {name!r} ({stype} {term[0].dtype} of shape {term[0].shape})"
