"""Messages in which every rank takes part. They go straight from and to the arrays' memory."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy

from mlarr import _runtime
from mlarr._core import arrays, dtypes, memory
from mlarr._core.dtypes import DType
from mlarr.kvstore._world import World
from mlarr.numpy import ndarray

# The bytes of a message. It keeps counts far below MPI's 2^31, and bounds MPI's scratch memory.
PIECE = 1 << 22
# A smaller array is copied into a bucket with others, which is cheaper than a message of its own.
_SMALL = 1 << 18
# The bytes that are under way at once. MPI polls every open request, and each has scratch memory.
_WINDOW = 16 * PIECE
_EXCHANGE_TAG = 0


def pieces(data: memoryview) -> list[memoryview]:
    return [data[start : start + PIECE] for start in range(0, len(data), PIECE)]


def all_sum(world: World, values: Sequence[ndarray]) -> list[ndarray]:
    """The sum over the ranks of each dense array. Every rank gets the same bits."""
    summands = [arrays.converted(value, _summable(value.dtype)) for value in values]
    sums: dict[int, ndarray] = {}
    messages = []
    for bucket in _buckets(summands):
        members = [summands[position] for position in bucket]
        parts = [memory.bytes_of(member) for member in members]
        source = parts[0] if len(parts) == 1 else memoryview(b"".join(parts))
        dtype = members[0].dtype
        flat, target = memory.allocate((len(source) // dtype.itemsize,), dtype)
        kind = world.mpi.Datatype.fromcode(dtype.char)
        messages += [(*pair, kind) for pair in zip(pieces(source), pieces(target), strict=True)]
        starts = itertools.accumulate((member.size for member in members), initial=0)
        for position, member, start in zip(bucket, members, starts, strict=False):
            sums[position] = _runtime.view(flat, start, member.shape)
    for window in itertools.batched(messages, _WINDOW // PIECE):
        # Not in place, for which Open MPI takes a tree that sends far more than its ring.
        requests = [world.comm.Iallreduce([a, kind], [b, kind]) for a, b, kind in window]
        world.wait(requests, "push")
    return [arrays.converted(sums[position], x.dtype) for position, x in enumerate(values)]


def _summable(dtype: DType) -> DType:
    """MPI adds neither bools nor 16-bit floats."""
    is_narrow = dtype == dtypes.BOOL or (dtypes.is_float(dtype) and dtype.itemsize == 2)
    return dtypes.FLOAT32 if is_narrow else dtype


def _buckets(values: Sequence[ndarray]) -> Iterator[list[int]]:
    """The positions of arrays that travel together."""
    waiting: dict[DType, tuple[list[int], int]] = {}
    for position, value in enumerate(values):
        if value.nbytes >= _SMALL:
            yield [position]
            continue
        bucket, size = waiting.get(value.dtype, ([], 0))
        if size + value.nbytes > PIECE:
            yield bucket
            bucket, size = [], 0
        bucket.append(position)
        waiting[value.dtype] = bucket, size + value.nbytes
    yield from (bucket for bucket, _ in waiting.values())


def broadcast(world: World, value: ndarray) -> ndarray:
    """Rank 0's dense array."""
    if world.rank == 0:
        data = memory.bytes_of(value)
    else:
        value, data = memory.allocate(value.shape, value.dtype)
    for window in itertools.batched(pieces(data), _WINDOW // PIECE):
        world.wait([world.comm.Ibcast([piece, world.mpi.BYTE]) for piece in window], "init")
    return value


def exchange(world: World, rows: ndarray, counts: Sequence[int] | None = None) -> ndarray:
    """Send each rank its count of `rows`, in turn, or else all. Join what comes, in rank order."""
    data = memory.bytes_of(rows)
    row_size = math.prod(rows.shape[1:]) * rows.dtype.itemsize
    outgoing = [data] * world.size if counts is None else split(data, counts, row_size)
    sent = numpy.array([len(rows)] * world.size if counts is None else counts, "int64")
    received = numpy.empty_like(sent)
    world.wait([world.comm.Ialltoall(sent, received)], "push")
    result, target = memory.allocate((int(received.sum()), *rows.shape[1:]), rows.dtype)
    requests = []
    for rank, incoming in enumerate(split(target, received.tolist(), row_size)):
        requests += [world.comm.Irecv(x, rank, _EXCHANGE_TAG) for x in pieces(incoming)]
    # Each rank starts with another peer, so that they do not all send to rank 0 at once.
    for rank in (*range(world.rank, world.size), *range(world.rank)):
        requests += [world.comm.Isend(x, rank, _EXCHANGE_TAG) for x in pieces(outgoing[rank])]
    world.wait(requests, "push")
    return result


def split(data: memoryview, counts: Sequence[int], row_size: int) -> list[memoryview]:
    bounds = itertools.accumulate((count * row_size for count in counts), initial=0)
    return [data[start:end] for start, end in itertools.pairwise(bounds)]
