"""MXNet's RecordIO files: a sequence of byte strings, usually labelled images.

A record is parts of a magic number, a word of kind and length, and bytes padded to whole words.
Where its bytes hold the magic number as a word, that is left out and a new part begins.
"""

from __future__ import annotations

import io
import numbers
import os
import struct
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy

from mlarr import error
from mlarr._core import files
from mlarr._core.arguments import check_choice
from mlarr._formats import foreign
from mlarr.image import _codecs

__all__ = [
    "IRHeader",
    "MXIndexedRecordIO",
    "MXRecordIO",
    "pack",
    "pack_img",
    "unpack",
    "unpack_img",
]

_MAGIC = 0xCED7230A
_PART = struct.Struct("<II")
_LENGTH_BITS = 29
_WHOLE, _FIRST, _MIDDLE, _LAST = range(4)
_HEADER = struct.Struct("<IfQQ")


class MXRecordIO:
    """Opens the file `uri` to read ("r") or to write ("w"). A written one appears at `close`."""

    is_open = False

    def __init__(self, uri: files.Path, flag: str) -> None:
        check_choice(flag, ("r", "w"), type(self).__name__, "flag")
        self.uri, self.flag = files.as_path(uri, type(self).__name__), flag
        self.writable = flag == "w"
        self.open()

    def open(self) -> None:
        self.close()
        self._opened = (files.replacing if self.writable else files.reading)(self.uri)
        self._file = self._opened.__enter__()
        self._owner, self._position, self.is_open = os.getpid(), 0, True

    reset = open

    def close(self) -> None:
        if self.is_open and (self._owner == os.getpid() or not self.writable):
            self.is_open = False
            self._finish()

    def _finish(self) -> None:
        self._opened.__exit__(None, None, None)

    __del__ = close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        if exception[0] is not None and self.is_open and self.writable:
            self.is_open = False
            self._opened.__exit__(error.MXNetError, error.MXNetError(), None)
        self.close()

    def _require(self, op: str, writable: bool) -> None:
        if not self.is_open or self.writable != writable:
            raise error.ValueError(f"{op}: {self.uri!r} is not open to {op}")

    def tell(self) -> int:
        """Where the next record starts."""
        return self._position

    def write(self, buf: bytes) -> None:
        """Add a record."""
        self._require("write", True)
        data = bytes(memoryview(buf))
        if len(data) >> _LENGTH_BITS:
            raise error.ValueError(f"write: a record must be under 512 MiB, got {len(data)} bytes")
        words = numpy.frombuffer(data, "<u4", len(data) // 4)
        cuts = (4 * numpy.flatnonzero(words == _MAGIC)).tolist()
        kinds = [_FIRST, *[_MIDDLE] * (len(cuts) - 1), _LAST] if cuts else [_WHOLE]
        for kind, cut, end in zip(kinds, [-4, *cuts], [*cuts, len(data)], strict=True):
            part = data[cut + 4 : end]
            self._file.write(_PART.pack(_MAGIC, kind << _LENGTH_BITS | len(part)))
            self._file.write(part + bytes(-len(part) % 4))
        self._position = self._file.tell()

    def read(self) -> bytes | None:
        """The next record, or None at the end."""
        self._require("read", False)
        if self._position == os.fstat(self._file.fileno()).st_size:
            return None
        record, self._position = self._record_at(self._position)
        return record

    def _record_at(self, position: int) -> tuple[bytes, int]:
        """It moves no file offset, which threads and forked workers would share."""
        descriptor = self._file.fileno()
        parts: list[bytes] = []
        size = os.fstat(descriptor).st_size
        while True:
            start = os.pread(descriptor, foreign.START_SIZE, position)
            magic, word = _PART.unpack_from(start.ljust(_PART.size, b"\0"))
            kind, length = divmod(word, 1 << _LENGTH_BITS)
            position += _PART.size
            if position + (length if magic == _MAGIC else 0) > size:
                raise error.ValueError(f"read: {self.uri!r} is cut short at byte {size}")
            if magic != _MAGIC or kind not in ((_MIDDLE, _LAST) if parts else (_WHOLE, _FIRST)):
                known = position == _PART.size and magic != _MAGIC and foreign.recognize(start)
                cause = known or f"no record starts at byte {position - _PART.size}"
                raise error.ValueError(f"read: cannot read {self.uri!r}: {cause}")
            parts.append(os.pread(descriptor, length, position))
            position += length + -length % 4
            if kind in (_WHOLE, _LAST):
                return _MAGIC.to_bytes(4, "little").join(parts), position


class MXIndexedRecordIO(MXRecordIO):
    """Records by key. Each line of `idx_path` has a key, a tab, and where its record starts."""

    def __init__(
        self, idx_path: files.Path, uri: files.Path, flag: str, key_type: Callable[..., Any] = int
    ) -> None:
        self.idx_path, self.key_type = files.as_path(idx_path, type(self).__name__), key_type
        super().__init__(uri, flag)

    def open(self) -> None:
        super().open()
        self.idx: dict[Any, int] = {} if self.writable else self._read_index()
        self.keys = list(self.idx)

    reset = open

    def _read_index(self) -> dict[Any, int]:
        with files.reading(self.idx_path) as file:
            lines = file.read().decode("utf-8-sig", "replace").splitlines()
        index = {}
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    key, position = line.rsplit(None, 1)
                    index[self.key_type(key)] = int(position)
                    if not 0 <= int(position) < 2**63:
                        raise ValueError
            except ValueError:
                raise error.ValueError(
                    f"line {number} of {self.idx_path!r} needs a key and a position,"
                    f" got {line[:200]!r}"
                ) from None
        return index

    def _finish(self) -> None:
        super()._finish()
        if self.writable:
            with files.replacing(self.idx_path) as file:
                file.write("".join(f"{key}\t{at}\n" for key, at in self.idx.items()).encode())

    def _start_of(self, idx: Any) -> int:
        self._require("read", False)
        if idx not in self.idx:
            raise error.IndexError(f"read: {self.idx_path!r} has no key {idx!r}")
        return self.idx[idx]

    def seek(self, idx: Any) -> None:
        """Make the record with this key the next that `read` gives."""
        self._position = self._start_of(idx)

    def read_idx(self, idx: Any) -> bytes:
        record, self._position = self._record_at(self._start_of(idx))
        return record

    def write_idx(self, idx: Any, buf: bytes) -> None:
        key, position = self.key_type(idx), self.tell()
        if not str(key).isprintable() or key in self.idx:
            raise error.ValueError(f"write_idx: a key must be new and printable, got {key!r}")
        self.write(buf)
        self.idx[key] = position
        self.keys.append(key)


class IRHeader(NamedTuple):
    """`label` is a number or a vector, whose length `pack` puts in `flag`."""

    flag: int
    label: Any
    id: int
    id2: int


def pack(header: Any, s: bytes) -> bytes:
    """A record of an `IRHeader` and bytes."""
    _, label, *ids = header
    if isinstance(label, numbers.Number):
        return _HEADER.pack(0, label, *ids) + s
    labels = numpy.asarray(label, "<f4")
    return _HEADER.pack(labels.size, 0, *ids) + labels.tobytes() + s


def unpack(s: bytes) -> tuple[IRHeader, bytes]:
    """The reverse of `pack`."""
    count, label, *ids = _HEADER.unpack_from(s.ljust(_HEADER.size, b"\0"))
    end = _HEADER.size + 4 * count
    if end > len(s):
        raise error.ValueError(f"unpack: a record of {len(s)} bytes has no header of {end}")
    labels = numpy.frombuffer(s, "<f4", count, _HEADER.size) if count else label
    return IRHeader(count, labels, *ids), s[end:]


def pack_img(header: Any, img: Any, quality: int = 95, img_fmt: str = ".jpg") -> bytes:
    """`pack` of a uint8 image that is gray, or blue, green and red.

    `quality` is that of a ".jpg", up to 100, or the compression of a ".png", up to 9.
    """
    check_choice(img_fmt.lower(), (".jpg", ".jpeg", ".png"), "pack_img", "img_fmt")
    pixels = numpy.atleast_3d(numpy.asarray(img))
    if pixels.dtype != "uint8" or pixels.shape[2:] not in ((1,), (3,)):
        raise error.ValueError(
            f"pack_img: needs uint8 of 1 or 3 channels, got {pixels.dtype} of shape {pixels.shape}"
        )
    planes = pixels[..., 0] if pixels.shape[2] == 1 else pixels[..., ::-1]
    picture, file = _codecs.pillow("pack_img").Image.fromarray(planes), io.BytesIO()
    if img_fmt.lower() == ".png":
        picture.save(file, "PNG", compress_level=min(quality, 9))
    else:
        picture.save(file, "JPEG", quality=quality)
    return pack(header, file.getvalue())


def unpack_img(s: bytes, iscolor: int = -1) -> tuple[IRHeader, Any]:
    """The reverse of `pack_img`, as a NumPy array: gray if `iscolor` is 0, in color if it is 1."""
    header, encoded = unpack(s)
    pixels = _codecs.decode(encoded, iscolor, "unpack_img", f"record {header.id}")
    return header, (pixels[..., 0] if pixels.shape[2] == 1 else pixels[..., ::-1]).copy()
