"""Bits packed into bytes."""

from __future__ import annotations

from typing import Any

from mlarr import error
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import as_size, check_choice
from mlarr._graph.size import same_size, size_max, size_min
from mlarr.numpy._axes import positions_along, slice_along, with_size
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._reductions import along_axis

__all__ = ["packbits", "unpackbits"]

_BYTE = dtypes.as_dtype("uint8", "packbits")


def _shifts(axis: int, rank: int, bitorder: str, op: str) -> ndarray:
    """The places of a byte's eight bits, along `axis`."""
    check_choice(bitorder, ("big", "little"), op, "bitorder")
    start, step = (7, -1) if bitorder == "big" else (0, 1)
    return arrays.converted(positions_along(axis, 8, rank, start, step), _BYTE)


def _with_length(a: ndarray, axis: int, length: Any) -> ndarray:
    """`a` cut short, or continued with zeros."""
    size = a.shape[axis]
    if same_size(length, size):
        return a
    zeros = arrays.filled(with_size(a.shape, axis, size_max(length - size, 0)), 0, a.dtype)
    return arrays.concatenate([slice_along(a, axis, 0, size_min(length, size)), zeros], axis)


def packbits(a: Any, axis: int | None = None, bitorder: str = "big") -> ndarray:
    """One uint8 for each eight elements along `axis`, with a bit set for each that is nonzero."""
    a, axis = along_axis(arrays.as_array(a, "packbits"), axis, "packbits")
    if dtypes.is_float(a.dtype):
        raise error.TypeError(f"packbits: needs integers or bools, got {a.dtype}")
    count = (a.shape[axis] + 7) // 8
    flags = _with_length(arrays.converted(a, dtypes.BOOL), axis, count * 8)
    octets = arrays.reshaped(flags, with_size(a.shape, axis, count, 8))
    bits = ops.left_shift(octets, _shifts(axis + 1, octets.ndim, bitorder, "packbits"))
    return ops.sum(bits, axes=(axis + 1,), keepdims=False)


def unpackbits(
    a: Any, axis: int | None = None, count: int | None = None, bitorder: str = "big"
) -> ndarray:
    """The bits of a uint8 array along `axis`. `count` keeps so many, or drops them if negative."""
    a, axis = along_axis(arrays.as_array(a, "unpackbits"), axis, "unpackbits")
    if a.dtype != _BYTE:
        raise error.TypeError(f"unpackbits: needs uint8, got {a.dtype}")
    available = a.shape[axis] * 8
    length = available if count is None else as_size(count, "unpackbits", "count")
    if length < -available:
        raise error.ValueError(f"unpackbits: cannot drop {-length} of {available} bits")
    spread = arrays.reshaped(a, with_size(a.shape, axis, a.shape[axis], 1))
    bits = (spread >> _shifts(axis + 1, spread.ndim, bitorder, "unpackbits")) & 1
    bits = arrays.reshaped(bits, with_size(a.shape, axis, available))
    return _with_length(bits, axis, length + available if length < 0 else length)
