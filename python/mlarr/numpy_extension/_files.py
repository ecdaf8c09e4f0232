"""Arrays in NumPy's `.npy` and `.npz` files."""

from __future__ import annotations

import os
import struct
from typing import IO, Any

from mlarr import error
from mlarr._core import arrays
from mlarr._core.files import replacing
from mlarr.numpy import ndarray
from mlarr.numpy_extension import _npy

__all__ = ["load", "save", "savez"]

type Path = str | os.PathLike[str]

_LEGACY_MAGIC = (0x112).to_bytes(8, "little")
_END_RECORD = struct.Struct("<4s6xH10x")


def _check_path(file: Any, op: str) -> None:
    if not isinstance(file, str | os.PathLike):
        raise error.TypeError(f"{op}: file must be a path, got {type(file).__name__}")


def _saveable(value: Any, op: str, name: str) -> ndarray:
    if not hasattr(value, "dtype"):
        hint = "; savez takes several arrays, as *args or **kwds" if op == "save" else ""
        raise error.TypeError(f"{op}: {name} must be an array, got {type(value).__name__}{hint}")
    return arrays.computed(arrays.as_array(value, op))


def save(file: Path, arr: ndarray) -> None:
    """Write one array in the `.npy` format, to exactly this name. A failure keeps the old file."""
    _check_path(file, "save")
    array = _saveable(arr, "save", "arr")
    with replacing(file) as draft:
        _npy.write(draft, array)


def savez(file: Path, /, *args: ndarray, **kwds: ndarray) -> None:
    """Like `save`, in the `.npz` format. Arrays without a name are "arr_0", "arr_1" and so on."""
    import zipfile

    _check_path(file, "savez")
    named = {f"arr_{number}": array for number, array in enumerate(args)}
    for name in kwds:
        if name in named:
            raise error.ValueError(f"savez: {name!r} is also the name of a positional array")
        if "\0" in name:
            raise error.ValueError(f"savez: a name must not hold NUL, got {name!r}")
    named = {name: _saveable(x, "savez", repr(name)) for name, x in {**named, **kwds}.items()}
    with replacing(file) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, array in named.items():
            # A ZipInfo has a fixed date, so equal arrays give equal files.
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                _npy.write(member, array)


def load(file: Path) -> Any:
    """The array in a `.npy` file, or a dict of those in a `.npz` file. Nothing is unpickled."""
    _check_path(file, "load")
    with open(file, "rb") as stream:
        start = stream.read(len(_LEGACY_MAGIC))
        stream.seek(0)
        try:
            if start.startswith(b"PK"):
                return _read_archive(stream)
            if start.startswith(_npy.MAGIC):
                return _npy.read(stream)
            if start == _LEGACY_MAGIC:
                raise ValueError("it is in MXNet's older format; save it again with npx.savez")
            raise ValueError("it is neither a .npy nor a .npz file" if start else "it is empty")
        except ValueError as cause:
            raise error.ValueError(f"load: cannot read {os.fspath(file)!r}: {cause}") from None


def _read_archive(stream: IO[bytes]) -> dict[str, ndarray]:
    import lzma
    import zipfile
    import zlib

    # zipfile gives a RuntimeError for a password or an unknown method, an OSError for bad offsets.
    damage = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, OSError)
    loaded: dict[str, ndarray] = {}
    place = "the archive is truncated or damaged"
    try:
        with zipfile.ZipFile(stream) as archive:
            _check_member_count(stream, len(archive.infolist()), len(archive.comment))
            for entry in archive.infolist():
                name, place = entry.filename.removesuffix(".npy"), f"member {entry.filename!r}"
                if name in loaded:
                    raise ValueError("it occurs twice")
                with archive.open(entry) as member:
                    loaded[name] = _npy.read(member)
                    # Only reading to the end has the checksum compared.
                    if member.read(1):
                        raise ValueError("it is longer than its header says")
    except MemoryError:
        raise
    except (ValueError, *damage) as cause:
        raise ValueError(f"{place}: {cause}") from None
    return loaded


def _check_member_count(stream: IO[bytes], found: int, comment_size: int) -> None:
    """zipfile skips the rest of a damaged directory silently; the end record has the count."""
    stream.seek(-_END_RECORD.size - comment_size, os.SEEK_END)
    signature, count = _END_RECORD.unpack(stream.read(_END_RECORD.size))
    if signature == b"PK\5\6" and count not in (found, 0xFFFF):
        raise ValueError(f"it should have {count} members, but has {found}")
