"""The safetensors format: a header's length, the header in JSON, and the arrays without gaps.

The library validates the header. Elements go straight between the file and the arrays, since the
library's own calls would hold a second copy.
"""

from __future__ import annotations

import json
import struct
from typing import IO

from mlarr import _runtime
from mlarr._core import dtypes, memory
from mlarr._core.dtypes import DType
from mlarr._formats import sparse
from mlarr._formats.reader import Reader, check_shape
from mlarr.numpy import ndarray

_DTYPES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}
_CODES = {name: code for code, name in _DTYPES.items()}
_METADATA = "__metadata__"


def is_start(start: bytes) -> bool:
    """The format has no magic, but a header is shorter than 2^32 bytes and is an object."""
    return start[4:8] == bytes(4) and start[8:].lstrip().startswith(b"{")


def read(reader: Reader, path: str | None) -> dict[str, ndarray]:
    """`path` names what `reader` reads, unless that is in memory."""
    import safetensors

    try:
        if path is None:
            entries = safetensors.deserialize(bytes(reader.bytes(reader.remaining, "the file")))
            return {name: _from_entry(name, **entry) for name, entry in sorted(entries)}
        (length,) = reader.numbers("Q", "the header")
        reader.bytes(length, "the header")
        with safetensors.safe_open(path, "numpy") as file:
            slices = {name: file.get_slice(name) for name in file.offset_keys()}
            types = {name: (x.get_shape(), x.get_dtype()) for name, x in slices.items()}
    except safetensors.SafetensorError as cause:
        raise ValueError(f"this safetensors file is truncated or damaged: {cause}") from None
    return {
        name: reader.array(tuple(shape), _dtype(name, code))
        for name, (shape, code) in types.items()
    }


def _from_entry(name: str, shape: list[int], dtype: str, data: bytes) -> ndarray:
    check_shape(tuple(shape))
    return _runtime.from_bytes(data, shape, _dtype(name, dtype))


def _dtype(name: str, code: str) -> DType:
    if code not in _DTYPES:
        raise ValueError(f"mlarr has no dtype {code}, which {name!r} has")
    return dtypes.as_dtype(_DTYPES[code], "load")


def write(file: IO[bytes], named: dict[str, ndarray]) -> None:
    if _METADATA in named:
        raise ValueError(f"safetensors reserves the name {_METADATA!r}")
    # Wide elements first, which aligns every array for readers that map the file.
    ordered = sorted(named.items(), key=lambda entry: -entry[1].dtype.itemsize)
    header, end = {}, 0
    for name, array in ordered:
        if sparse.stype_of(array) != "default":
            raise ValueError(f"safetensors holds only dense arrays, but {name!r} is {array.stype}")
        start, end = end, end + array.nbytes
        code = _CODES[array.dtype.name]
        header[name] = {"dtype": code, "shape": array.shape, "data_offsets": (start, end)}
    text = json.dumps(header, ensure_ascii=False, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    file.write(struct.pack("<Q", len(text)) + text)
    for _, array in ordered:
        file.write(memory.bytes_of(array))
