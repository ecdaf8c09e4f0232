"""Ops on batches of padded sequences.

Time runs along `axis`, which is 0 or 1, and the batch along the other of the two. With
`use_sequence_length`, each sequence is as long as `sequence_length` says; otherwise all are whole.
"""

from __future__ import annotations

from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import check_choice
from mlarr.numpy import ndarray
from mlarr.numpy._axes import (
    grid_around,
    lying_along,
    may_match,
    positions_along,
    require_between,
    select_along,
)
from mlarr.numpy._creation import positions
from mlarr.numpy_extension._layer_support import nameable

__all__ = ["sequence_last", "sequence_mask", "sequence_reverse"]


def read_lengths(
    lengths: Any, is_used: bool, batch: Any, op: str, name: str = "sequence_length"
) -> ndarray | None:
    """An int64 for each sequence. Lengths are given exactly if the flag `use_<name>` is set."""
    if bool(is_used) != (lengths is not None):
        given = "no" if lengths is None else "a"
        raise error.ValueError(f"{op}: use_{name} is {is_used}, but {given} {name} is given")
    if lengths is None:
        return None
    lengths = arrays.as_array(lengths, op)
    if not may_match(lengths.shape, (batch,)):
        raise error.ValueError(f"{op}: {name} needs shape {(batch,)}, got {lengths.shape}")
    return arrays.converted(lengths, dtypes.INT64)


def _read(data: Any, lengths: Any, uses_lengths: bool, axis: int, op: str) -> tuple[ndarray, Any]:
    """The data, and its lengths as an int64 vector or None."""
    check_choice(axis, (0, 1), op, "axis")
    data = arrays.as_array(data, op)
    if data.ndim < 2:
        raise error.ValueError(f"{op}: needs a time axis and a batch axis, got shape {data.shape}")
    return data, read_lengths(lengths, uses_lengths, data.shape[1 - axis], op)


def _steps_and_ends(
    data: ndarray, lengths: ndarray, axis: int, rank: int
) -> tuple[ndarray, ndarray]:
    ends = arrays.reshaped(lengths, lying_along(1 - axis, lengths.size, rank))
    return positions_along(axis, data.shape[axis], rank), ends


@nameable
def sequence_mask(
    data: Any,
    sequence_length: Any = None,
    use_sequence_length: bool = False,
    value: float = 0,
    axis: int = 0,
    out: ndarray | None = None,
) -> ndarray:
    """`data` with `value` past the end of each sequence."""
    op = "sequence_mask"
    data, lengths = _read(data, sequence_length, use_sequence_length, axis, op)
    if lengths is None:
        return arrays.store(data.copy(), out, op)
    steps, ends = _steps_and_ends(data, lengths, axis, data.ndim)
    filling = arrays.filled((), arrays.as_operand(value, op), data.dtype)
    return arrays.store(ops.where(steps < ends, data, filling), out, op)


@nameable
def sequence_last(
    data: Any,
    sequence_length: Any = None,
    use_sequence_length: bool = False,
    axis: int = 0,
    out: ndarray | None = None,
) -> ndarray:
    """The last step of each sequence."""
    op = "sequence_last"
    data, lengths = _read(data, sequence_length, use_sequence_length, axis, op)
    if lengths is None:
        return arrays.store(select_along(data, axis, data.shape[axis] - 1), out, op)
    require_between(lengths, 1, data.shape[axis] + 1, error.ValueError, op, "a length")
    indices = (lengths - 1, positions(lengths.size))
    return arrays.store(select_along(data, 0, *indices[:: -1 if axis else 1]), out, op)


@nameable
def sequence_reverse(
    data: Any,
    sequence_length: Any = None,
    use_sequence_length: bool = False,
    axis: int = 0,
    out: ndarray | None = None,
) -> ndarray:
    """Each sequence backward, with its padding left in place."""
    op = "sequence_reverse"
    data, lengths = _read(data, sequence_length, use_sequence_length, axis, op)
    if lengths is None:
        return arrays.store(np.flip(data, axis), out, op)
    require_between(lengths, 0, data.shape[axis] + 1, error.ValueError, op, "a length")
    steps, ends = _steps_and_ends(data, lengths, axis, 2)
    sources = ops.where(steps < ends, ends - 1 - steps, steps)
    return arrays.store(select_along(data, 0, *grid_around(data.shape[:2], sources, axis)), out, op)
