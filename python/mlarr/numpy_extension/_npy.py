"""One array in NumPy's `.npy` format. Errors are plain `ValueError`s that give only the cause."""

from __future__ import annotations

import io
import math
import tokenize
from typing import IO, Any

import numpy
from numpy.lib import format as npy

from mlarr._core import arrays, dtypes
from mlarr.numpy import ndarray

MAGIC = b"\x93NUMPY"

# NumPy has no name for bfloat16. This is MXNet's.
_BFLOAT16 = numpy.dtype([("bfloat16", "<u2")])
_LONGEST_HEADER = 10_000
_CHUNK = 1 << 24


def write(file: IO[bytes], array: ndarray) -> None:
    host = array.__array__()
    stored = _BFLOAT16 if host.dtype.name == "bfloat16" else host.dtype
    header = {"descr": npy.dtype_to_descr(stored), "fortran_order": False, "shape": host.shape}
    npy.write_array_header_1_0(file, header)
    file.write(host.reshape(-1).view("uint8").data)


def read(file: IO[bytes]) -> ndarray:
    shape, is_column_major, stored = _read_header(file)
    if stored != _BFLOAT16 and stored.name not in dtypes.NAMES:
        raise ValueError(f"mlarr has no dtype {stored}")
    if any(type(size) is not int or size < 0 for size in shape):
        raise ValueError(f"the shape {shape} is impossible")
    data = _read_exactly(file, math.prod(shape) * stored.itemsize, f"an array of shape {shape}")
    flat = numpy.frombuffer(data, dtypes.bfloat16() if stored == _BFLOAT16 else stored)
    return arrays.from_host(flat.reshape(shape, order="F" if is_column_major else "C"), "load")


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, numpy.dtype[Any]]:
    if file.read(len(MAGIC)) != MAGIC:
        raise ValueError("it is not in the .npy format")
    major, minor = _read_exactly(file, 2, "the version")
    if major not in (1, 2, 3) or minor != 0:
        raise ValueError(f"the .npy version {major}.{minor} is unknown")
    length = int.from_bytes(_read_exactly(file, 2 if major == 1 else 4, "the header"), "little")
    if length > _LONGEST_HEADER:
        raise ValueError(f"a header of {length} bytes is too long")
    header = length.to_bytes(2, "little") + _read_exactly(file, length, "the header")
    try:
        return npy.read_array_header_1_0(io.BytesIO(header))
    except (SyntaxError, TypeError, IndexError, MemoryError, RecursionError, tokenize.TokenError):
        raise ValueError("the header is damaged") from None


def _read_exactly(file: IO[bytes], count: int, what: str) -> bytearray:
    """In chunks, so that a false size costs no more memory than the file really fills."""
    data = bytearray()
    while len(data) < count:
        chunk = file.read(min(_CHUNK, count - len(data)))
        if not chunk:
            raise ValueError(f"it is truncated: {what} needs {count} bytes, got {len(data)}")
        data += chunk
    return data
