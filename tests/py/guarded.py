"""Arrays that touch a closed page, so that a kernel's stray access ends the process."""

import ctypes
import mmap

import numpy

from mlarr import np

_mprotect = ctypes.CDLL(None).mprotect
_mprotect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


def guarded(data, side):
    """A copy of `data` with a closed page right at its "start" or "end"."""
    page = mmap.PAGESIZE
    inner = -(-data.nbytes // page) * page
    memory = numpy.frombuffer(mmap.mmap(-1, inner + 2 * page), "uint8")
    for offset in (0, page + inner):
        assert _mprotect(memory.ctypes.data + offset, page, 0) == 0
    start = page if side == "start" else page + inner - data.nbytes
    placed = memory[start : start + data.nbytes].view(data.dtype).reshape(data.shape)
    placed[...] = data
    return np.from_dlpack(placed, copy=False)
