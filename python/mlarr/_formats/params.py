"""MXNet's `.params` format, which `nd.save` also writes. All fields are little-endian.

A file is the magic, 8 reserved bytes, a count of records, the records, a count of names (0 for a
list) and the names, each after its length. Counts and lengths are 64-bit. A record is:

    first layout   shape of 32-bit sizes, device, dtype, elements
    V1             magic, shape, device, dtype, elements
    V2, V3         magic, storage type, [shape of the stored values], shape, device, dtype,
                   [dtype and shape of each index array], elements, [index arrays]

A shape is a 32-bit rank and 64-bit sizes. Only in V3 is rank 0 a scalar; before, it was no array.
"""

from __future__ import annotations

import struct
from typing import IO

from mlarr import _runtime
from mlarr._core import dtypes, memory
from mlarr._core.dtypes import DType
from mlarr._formats import sparse
from mlarr._formats.reader import Reader, check_shape
from mlarr.numpy import ndarray

MAGIC = (0x112).to_bytes(8, "little")

_V1, _V2, _V3 = 0xF993FAC8, 0xF993FAC9, 0xF993FACA
_STYPES = ("default", "row_sparse", "csr")
_DTYPES = (
    *("float32", "float64", "float16", "uint8", "int32", "int8", "int64", "bool"),
    *("int16", "uint16", "uint32", "uint64", "bfloat16"),
)
_CPU = struct.pack("<ii", 1, 0)
_NO_VALUES = "it was saved without values"


def read(reader: Reader) -> list[ndarray] | dict[str, ndarray]:
    (count,) = reader.numbers("16xQ", "the header")
    reader.require(4 * count, f"a list of {count} arrays")
    loaded = []
    for number in range(1, count + 1):
        try:
            loaded.append(_read_record(reader))
        except ValueError as cause:
            raise ValueError(f"array {number} of {count}: {cause}") from None
    (name_count,) = reader.numbers("Q", "the list of names")
    if name_count not in (0, count):
        raise ValueError(f"it has {count} arrays, but {name_count} names")
    named: dict[str, ndarray] = {}
    for array in loaded[:name_count]:
        name = _read_name(reader)
        if name in named:
            raise ValueError(f"the name {name!r} occurs twice")
        named[name] = array
    if reader.remaining:
        raise ValueError(f"it has {reader.remaining} more bytes than its {count} arrays need")
    return named or loaded


def _read_name(reader: Reader) -> str:
    (length,) = reader.numbers("Q", "a name")
    name = reader.bytes(length, "a name")
    try:
        return name.decode()
    except UnicodeDecodeError:
        raise ValueError(f"the name {bytes(name[:60])!r} is not UTF-8") from None


def _read_record(reader: Reader) -> ndarray:
    (version,) = reader.numbers("I", "its header")
    stype = _read_stype(reader) if version in (_V2, _V3) else "default"
    if stype != "default":
        # MXNet writes the values' shape before it waits for them, so only the indices' is right.
        _read_shape(reader)
    if version in (_V1, _V2, _V3):
        shape = _read_shape(reader)
    elif version <= _runtime.MAX_RANK:
        shape = reader.numbers(f"{version}I", "its shape")
    else:
        raise ValueError(f"it is damaged, or in the unknown layout {version:#x}")
    if not shape and version != _V3:
        raise ValueError(_NO_VALUES)
    reader.bytes(len(_CPU), "its device")
    dtype = _read_dtype(reader)
    if stype == "default":
        return reader.array(shape, dtype)
    names = sparse.COMPONENTS[stype]
    types = [(_read_dtype(reader), _read_shape(reader)) for _ in names[1:]]
    types.insert(0, (dtype, types[-1][1] + (shape[1:] if stype == "row_sparse" else ())))
    parts = [reader.array(part_shape, part_dtype) for part_dtype, part_shape in types]
    return sparse.assemble(stype, shape, dict(zip(names, parts, strict=True)))


def _read_stype(reader: Reader) -> str:
    (code,) = reader.numbers("i", "its storage type")
    if not 0 <= code < len(_STYPES):
        raise ValueError(_NO_VALUES if code == -1 else f"the storage type {code} is unknown")
    return _STYPES[code]


def _read_dtype(reader: Reader) -> DType:
    (code,) = reader.numbers("i", "its dtype")
    if not 0 <= code < len(_DTYPES):
        raise ValueError(f"the dtype {code} is unknown")
    return dtypes.as_dtype(_DTYPES[code], "load")


def _read_shape(reader: Reader) -> tuple[int, ...]:
    (rank,) = reader.numbers("i", "its shape")
    if not 0 <= rank <= _runtime.MAX_RANK:
        raise ValueError(f"an array cannot have {rank} axes")
    shape = reader.numbers(f"{rank}q", "its shape")
    check_shape(shape)
    return shape


def write(file: IO[bytes], saved: list[ndarray] | dict[str, ndarray]) -> None:
    names = [name.encode() for name in saved] if isinstance(saved, dict) else []
    file.write(MAGIC + struct.pack("<8xQ", len(saved)))
    listed = saved.values() if isinstance(saved, dict) else saved
    # MXNet reads V3 only in NumPy mode. Its Gluon reads V2 in either, but V2 has no scalars.
    version = _V2 if all(array.ndim for array in listed) else _V3
    for array in listed:
        _write_record(file, array, version)
    file.write(struct.pack("<Q", len(names)))
    for name in names:
        file.write(struct.pack("<Q", len(name)) + name)


def _write_record(file: IO[bytes], array: ndarray, version: int) -> None:
    stype = sparse.stype_of(array)
    parts = [array] if stype == "default" else list(sparse.split(array).values())
    file.write(struct.pack("<Ii", version, _STYPES.index(stype)))
    if stype != "default":
        file.write(_shape_field(parts[0]))
    file.write(_shape_field(array) + _CPU + _dtype_field(array))
    for indices in parts[1:]:
        file.write(_dtype_field(indices) + _shape_field(indices))
    for part in parts:
        file.write(memory.bytes_of(part))


def _shape_field(array: ndarray) -> bytes:
    return struct.pack(f"<i{array.ndim}q", array.ndim, *array.shape)


def _dtype_field(array: ndarray) -> bytes:
    return struct.pack("<i", _DTYPES.index(array.dtype.name))
