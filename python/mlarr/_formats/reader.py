"""Reads a stream of known length, and checks every size against it before allocating."""

from __future__ import annotations

import math
import struct
from typing import IO, Any

from mlarr import _runtime
from mlarr._core import memory
from mlarr._core.dtypes import DType
from mlarr.numpy import ndarray

# Archive members are copied on their way, a piece at a time.
_PIECE = 1 << 22


class Reader:
    def __init__(self, stream: IO[bytes], size: int) -> None:
        self._stream = stream
        self.remaining = size

    def require(self, count: int, what: str) -> None:
        if count > self.remaining:
            raise _truncated(what, count, self.remaining)

    def bytes(self, count: int, what: str) -> bytearray:
        self.require(count, what)
        data = bytearray(count)
        self._fill(memoryview(data), what)
        return data

    def numbers(self, layout: str, what: str) -> tuple[Any, ...]:
        """Little-endian fields, given as for `struct`."""
        fields = struct.Struct(f"<{layout}")
        return fields.unpack(self.bytes(fields.size, what))

    def array(self, shape: tuple[int, ...], dtype: DType) -> ndarray:
        """Row-major elements, read straight into the array's memory."""
        check_shape(shape)
        what = f"an array of shape {shape}"
        self.require(math.prod(shape) * dtype.itemsize, what)
        array, target = memory.allocate(shape, dtype)
        self._fill(target, what)
        return array

    def _fill(self, target: memoryview, what: str) -> None:
        done = 0
        while done < len(target):
            count = self._stream.readinto(target[done : done + _PIECE])  # type: ignore[attr-defined]
            if not count:
                raise _truncated(what, len(target), done)
            done += count
        self.remaining -= done


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) > _runtime.MAX_RANK:
        raise ValueError(f"an array has at most {_runtime.MAX_RANK} axes, got {len(shape)}")
    are_sizes = all(type(size) is int and size >= 0 for size in shape)
    if not are_sizes or math.prod(filter(None, shape)) >= 2**60:
        raise ValueError(f"the shape {shape} is impossible")


def _truncated(what: str, count: int, found: int) -> ValueError:
    return ValueError(f"it is truncated: {what} needs {count} bytes, got {found}")
