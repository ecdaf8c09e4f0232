"""Tables whose rows are spread over the ranks: of N ranks, rank `r % N` keeps row `r` as `r // N`.

Pushes are collective, but a rank may pull alone. Its peers answer whenever they wait in a store.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy

from mlarr._core import arrays, memory
from mlarr._core.arguments import Shape
from mlarr.kvstore import _collectives, _rows
from mlarr.kvstore._rows import Ids
from mlarr.kvstore._world import World
from mlarr.numpy import ndarray

_QUESTION_TAG, _ANSWER_TAG = 1, 2
_MOST_ROWS_ASKED = 1 << 22


def shard_shape(world: World, shape: Shape) -> Shape:
    return (len(range(world.rank, shape[0], world.size)), *shape[1:])


def _by_owner(world: World, ids: Ids) -> tuple[Ids, list[int]]:
    """An order that groups rows by their rank, and each rank's count."""
    owners = ids % world.size
    return owners.argsort(kind="stable"), numpy.bincount(owners, minlength=world.size).tolist()


def scatter_sum(world: World, rows: ndarray, ids: Ids, shape: Shape) -> ndarray:
    """This rank's shard, row_sparse, of the sum of all ranks' rows of a table of `shape`."""
    order, counts = _by_owner(world, ids)
    places = arrays.from_host(ids[order] // world.size, "push")
    places = _collectives.exchange(world, places, counts)
    rows = _collectives.exchange(world, _rows.take(rows, order), counts)
    return _rows.from_rows(rows, places.asnumpy(), shard_shape(world, shape))


class RowService:
    """Asks other ranks for rows, and answers them."""

    def __init__(self, world: World) -> None:
        self._world = world
        # Kept until the process ends, since a peer may ask after this rank has dropped its store.
        self._tables: list[Callable[[int], ndarray]] = []
        self._questions: list[tuple[int, Ids]] = []
        self._answers: list[Any] = []
        self._moment = (0, 0)
        world.serve = lambda: self._serve((world.agreements, math.inf))

    def add(self, parts: Callable[[int], ndarray]) -> int:
        """Number a table, given its shards by part: the weights, then the optimizer's states."""
        self._tables.append(parts)
        return len(self._tables) - 1

    def fetch(self, table: int, part: int, ids: Ids) -> ndarray:
        """These rows of a table, which ascend, as a dense array."""
        shard = self._tables[table](part)
        order, counts = _by_owner(self._world, ids)
        rows, target = memory.allocate((len(ids), *shard.shape[1:]), shard.dtype)
        row_size = math.prod(shard.shape[1:]) * shard.dtype.itemsize
        places = numpy.split(ids[order] // self._world.size, numpy.cumsum(counts)[:-1])
        targets = _collectives.split(target, counts, row_size)
        with self._world.committed():
            for start in range(0, max(*counts, 1), _MOST_ROWS_ASKED):
                end = start + _MOST_ROWS_ASKED
                spans = [x[start * row_size : end * row_size] for x in targets]
                self._ask(table, part, [x[start:end] for x in places], spans)
        return _rows.take(rows, order.argsort())

    def _ask(self, table: int, part: int, places: list[Ids], targets: list[memoryview]) -> None:
        world = self._world
        agreements, pulls = self._moment
        self._moment = (world.agreements, pulls + 1 if agreements == world.agreements else 1)
        requests = []
        for rank, (wanted, target) in enumerate(zip(places, targets, strict=True)):
            # Even a rank with nothing to send answers, with an empty piece. So ranks that
            # pull together hear each other's questions before any of them leaves to compute.
            requests += [world.comm.Irecv(x, rank, _ANSWER_TAG) for x in _answer_pieces(target)]
            question = numpy.concatenate([[*self._moment, table, part], wanted])
            requests.append(world.comm.Isend(question, rank, _QUESTION_TAG))
        world.wait(requests, "pull", lambda: self._serve(self._moment))

    def _serve(self, until: tuple[int, float]) -> bool:
        """Answer what was asked up to a moment. Return whether answers are still under way.

        A question from after a push that this rank is yet to apply must wait for the new rows.
        """
        world, status = self._world, self._world.mpi.Status()
        while (message := world.comm.Improbe(tag=_QUESTION_TAG, status=status)) is not None:
            question = numpy.empty(status.Get_count() // 8, "int64")
            message.Recv(question)
            self._questions.append((status.source, question))
        asked, self._questions = self._questions, []
        for rank, question in asked:
            agreements, pulls, table, part = question[:4].tolist()
            if (agreements, pulls) > until:
                self._questions.append((rank, question))
                continue
            rows = memory.bytes_of(self._tables[table](part).retain(question[4:]).data)
            self._answers += [world.comm.Isend(x, rank, _ANSWER_TAG) for x in _answer_pieces(rows)]
        if self._answers and world.mpi.Request.Testall(self._answers):
            self._answers = []
        return bool(self._answers)


def _answer_pieces(data: memoryview) -> list[memoryview]:
    return _collectives.pieces(data) or [data]


row_service = functools.cache(RowService)
