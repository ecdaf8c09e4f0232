"""One array in NumPy's `.npy` format."""

from __future__ import annotations

import io
import tokenize
from typing import IO, Any

import numpy
from numpy.lib import format as npy

from mlarr._core import arrays, dtypes, memory
from mlarr._formats import sparse
from mlarr._formats.reader import Reader
from mlarr.numpy import ndarray

MAGIC = b"\x93NUMPY"

# NumPy has no name for bfloat16. These are the two that MXNet has used.
_BFLOAT16 = numpy.dtype([("bfloat16", "<u2")])
_SHORT_BFLOAT16 = b"'<b2'"
_LONGEST_HEADER = 10_000


def write(file: IO[bytes], array: ndarray) -> None:
    if sparse.stype_of(array) != "default":
        raise ValueError(f"a .npy file cannot hold a {array.stype} array")
    stored = _BFLOAT16 if array.dtype.name == "bfloat16" else array.dtype
    header = {"descr": npy.dtype_to_descr(stored), "fortran_order": False, "shape": array.shape}
    npy.write_array_header_1_0(file, header)
    file.write(memory.bytes_of(array))


def read(reader: Reader) -> ndarray:
    return read_elements(reader, read_header(reader))


def read_header(reader: Reader) -> bytes:
    if reader.bytes(min(len(MAGIC), reader.remaining), "the header") != MAGIC:
        raise ValueError("it is not in the .npy format")
    major, minor = reader.bytes(2, "the version")
    if major not in (1, 2, 3) or minor != 0:
        raise ValueError(f"the .npy version {major}.{minor} is unknown")
    (length,) = reader.numbers("H" if major == 1 else "I", "the header")
    if length > _LONGEST_HEADER:
        raise ValueError(f"a header of {length} bytes is too long")
    return bytes(reader.bytes(length, "the header"))


def read_elements(reader: Reader, header: bytes) -> ndarray:
    shape, is_column_major, stored = _parse(header)
    if stored != _BFLOAT16 and stored.name not in dtypes.NAMES:
        raise ValueError(f"mlarr has no dtype {stored}")
    dtype = dtypes.bfloat16() if stored == _BFLOAT16 else numpy.dtype(stored.name)
    array = reader.array(shape[::-1] if is_column_major else shape, dtype)
    if stored.isnative and not is_column_major:
        return array
    host = array.__array__()
    if not stored.isnative:
        host.byteswap(inplace=True)
    return arrays.from_host(host.T if is_column_major else host, "load")


def _parse(header: bytes) -> tuple[tuple[int, ...], bool, numpy.dtype[Any]]:
    header = header.replace(_SHORT_BFLOAT16, repr(_BFLOAT16.descr).encode(), 1)
    try:
        return npy.read_array_header_1_0(io.BytesIO(len(header).to_bytes(2, "little") + header))
    except (SyntaxError, TypeError, IndexError, MemoryError, RecursionError, tokenize.TokenError):
        raise ValueError("the header is damaged") from None
