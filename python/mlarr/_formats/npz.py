"""NumPy's `.npz` format: a zip archive of `.npy` files.

A sparse array is a folder of its components, its shape and its format's name, as MXNet 2.0 and
`scipy.sparse.save_npz` write it. The folder of the array named "" is the archive's root.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Iterable
from typing import IO, TYPE_CHECKING

import numpy

from mlarr._core import dtypes
from mlarr._formats import npy, sparse
from mlarr._formats.reader import Reader, check_shape
from mlarr.numpy import ndarray

if TYPE_CHECKING:
    import zipfile

MAGICS = (b"PK\3\4", b"PK\5\6")

_END_RECORD = struct.Struct("<4s6xH10x")
_PIECE = 1 << 22


def numbered(arrays: Iterable[ndarray]) -> dict[str, ndarray]:
    """The names that NumPy gives to arrays without one."""
    return {f"arr_{number}": array for number, array in enumerate(arrays)}


def write(file: IO[bytes], named: dict[str, ndarray]) -> None:
    import zipfile

    members: dict[str, ndarray | numpy.ndarray] = {}
    for name, array in named.items():
        for member, value in _members_of(name, array).items():
            if member in members:
                raise ValueError(f"{member!r} is also the name of a part of a sparse array")
            members[member] = value
    with zipfile.ZipFile(file, "w") as archive:
        for member, value in members.items():
            # A ZipInfo has a fixed date, so equal arrays give equal files.
            with archive.open(zipfile.ZipInfo(f"{member}.npy"), "w", force_zip64=True) as stream:
                if isinstance(value, numpy.ndarray):
                    numpy.save(stream, value)
                else:
                    npy.write(stream, value)


def _members_of(name: str, array: ndarray) -> dict[str, ndarray | numpy.ndarray]:
    stype = sparse.stype_of(array)
    if stype == "default":
        return {name: array}
    parts: dict[str, ndarray | numpy.ndarray] = {**sparse.split(array)}
    parts.update(shape=numpy.array(array.shape, "int64"), format=numpy.array(stype.encode()))
    folder = name and f"{name}/"
    return {folder + part: value for part, value in parts.items()}


def read(stream: IO[bytes], size: int) -> dict[str, ndarray]:
    import lzma
    import zipfile
    import zlib

    # zipfile gives a RuntimeError for a password or an unknown method, an OSError for bad offsets.
    damage = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, OSError)
    members: dict[str, ndarray | str] = {}
    place = "the archive is truncated or damaged"
    try:
        with zipfile.ZipFile(stream) as archive:
            _check_member_count(stream, len(archive.infolist()), len(archive.comment))
            for entry in archive.infolist():
                name, place = entry.filename.removesuffix(".npy"), f"member {entry.filename!r}"
                if name in members:
                    raise ValueError("it occurs twice")
                members[name] = _read_member(archive, entry, size)
    except MemoryError:
        raise
    except (ValueError, *damage) as cause:
        raise ValueError(f"{place}: {cause}") from None
    return _assembled(members)


def _check_member_count(stream: IO[bytes], found: int, comment_size: int) -> None:
    """zipfile skips the rest of a damaged directory silently; the end record has the count."""
    stream.seek(-_END_RECORD.size - comment_size, os.SEEK_END)
    signature, count = _END_RECORD.unpack(stream.read(_END_RECORD.size))
    if signature == b"PK\5\6" and count not in (found, 0xFFFF):
        raise ValueError(f"it should have {count} members, but has {found}")


def _read_member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, room: int) -> ndarray | str:
    """An array, or the name of a sparse format. `room` is the size of the archive."""
    if entry.filename.endswith("/data.pkl"):
        raise ValueError("it is PyTorch's pickle, which mlarr never loads; convert to safetensors")
    if entry.filename.endswith((".params", "-symbol.json")):
        raise ValueError("it is part of a model; unpack the archive first")
    size = entry.file_size
    if size > 4 * room + _PIECE:
        # Too much to allocate on the directory's word.
        with archive.open(entry) as member:
            size = sum(map(len, iter(lambda: member.read(_PIECE), b"")))
    with archive.open(entry) as member:
        reader = Reader(member, size)
        header = npy.read_header(reader)
        # MXNet garbles this member's header, so it is not parsed.
        if entry.filename.rpartition("/")[2] == "format.npy" and b"'|s" in header.lower():
            return reader.bytes(min(reader.remaining, 32), "the format").decode("latin-1")
        array = npy.read_elements(reader, header)
        # Only reading to the end has the checksum compared.
        if member.read(1):
            raise ValueError("it is longer than its header says")
    return array


def _assembled(members: dict[str, ndarray | str]) -> dict[str, ndarray]:
    formats = {
        name.removesuffix("format"): value
        for name, value in members.items()
        if isinstance(value, str)
    }
    dense = {name: value for name, value in members.items() if not isinstance(value, str)}
    loaded: dict[str, ndarray] = {}
    # Arrays keep the archive's order. A sparse one stands where its format does.
    whole = {folder: _assemble(folder, stype, dense) for folder, stype in formats.items()}
    for name, value in members.items():
        if isinstance(value, str):
            folder = name.removesuffix("format")
            name, array = folder.removesuffix("/"), whole[folder]
        elif name in dense:
            array = value
        else:
            continue
        if loaded.setdefault(name, array) is not array:
            raise ValueError(f"the name {name!r} occurs twice")
    return loaded


def _assemble(folder: str, stype: str, dense: dict[str, ndarray]) -> ndarray:
    """Takes the array's members out of `dense`."""
    try:
        if stype not in sparse.COMPONENTS:
            raise ValueError(f"its format is {stype!r}; save it as 'csr'")
        names = (*sparse.COMPONENTS[stype], "shape")
        if missing := [name for name in names if folder + name not in dense]:
            raise ValueError(f"it has no {missing[0]}.npy")
        parts = {name: dense.pop(folder + name) for name in names}
        # SciPy's note on whether the class was `csr_array` or `csr_matrix`.
        dense.pop(f"{folder}_is_array", None)
        sizes = parts.pop("shape")
        if sizes.ndim != 1 or not dtypes.is_integer(sizes.dtype):
            raise ValueError("its shape is not a list of integers")
        shape = tuple(sizes.tolist())
        check_shape(shape)
        return sparse.assemble(stype, shape, parts)
    except ValueError as cause:
        raise ValueError(f"sparse array {folder.removesuffix('/')!r}: {cause}") from None
