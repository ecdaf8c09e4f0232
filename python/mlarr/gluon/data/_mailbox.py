"""Shared memory that holds one message between a process and those that it forks.

It has no name, so it is freed with its last user, however that one ends.
"""

from __future__ import annotations

import ctypes
import io
import os
import pickle
import struct
from typing import Any

from mlarr import error
from mlarr._core import arrays, memory
from mlarr._core.arguments import is_array

# Where the pickle starts, and its size. The bytes of its dense arrays come before it.
_HEADER = struct.Struct("=QQ")
_CLOSE_ON_EXEC = 1


class Mailbox:
    def __init__(self) -> None:
        # Not every build of Python has `os.memfd_create`.
        libc = ctypes.CDLL(None, use_errno=True)
        self._descriptor: int = libc.memfd_create(b"mlarr-batch", _CLOSE_ON_EXEC)
        if self._descriptor < 0:
            code = ctypes.get_errno()
            raise error.OSError(code, f"DataLoader: no shared memory: {os.strerror(code)}")
        self._end = 0

    def close(self) -> None:
        os.close(self._descriptor)

    def put(self, message: Any) -> None:
        self._end, text = _HEADER.size, io.BytesIO()
        pickler = pickle.Pickler(text, pickle.HIGHEST_PROTOCOL)
        pickler.persistent_id = self._store  # type: ignore[method-assign]
        pickler.dump(message)
        header = _HEADER.pack(self._append(text.getbuffer()), text.tell())
        os.pwrite(self._descriptor, header, 0)

    def get(self) -> Any:
        start, size = _HEADER.unpack(os.pread(self._descriptor, _HEADER.size, 0))
        text = bytearray(size)
        self._read(memoryview(text), start)
        unpickler = pickle.Unpickler(io.BytesIO(text))
        unpickler.persistent_load = self._restore  # type: ignore[method-assign]
        return unpickler.load()

    def _store(self, item: Any) -> Any:
        array = arrays.unwrapped(item)
        if not is_array(array) or arrays.storage_of(array):
            return None
        return self._append(memory.bytes_of(array)), array.shape, array.dtype, array is not item

    def _restore(self, place: Any) -> Any:
        start, shape, dtype, is_nd = place
        array, contents = memory.allocate(shape, dtype)
        self._read(contents, start)
        return array.as_nd_ndarray() if is_nd else array

    def _append(self, data: memoryview) -> int:
        start = self._end
        while data:
            count = os.pwrite(self._descriptor, data, self._end)
            data, self._end = data[count:], self._end + count
        return start

    def _read(self, into: memoryview, start: int) -> None:
        while into and (count := os.preadv(self._descriptor, [into], start)):
            into, start = into[count:], start + count
