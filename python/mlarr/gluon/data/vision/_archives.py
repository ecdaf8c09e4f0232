"""Finds and reads the files of image datasets, packed or not."""

from __future__ import annotations

import csv
import gzip
import os
import tarfile
import zlib
from collections.abc import Sequence
from typing import Any

import numpy

from mlarr import error
from mlarr._core import files, text
from mlarr._formats import foreign, idx, lines

type Bytes = numpy.ndarray[Any, Any]

_PIXELS = 3 * 32 * 32
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, tarfile.TarError)


def _contents(path: str) -> bytes:
    with files.reading(path) as file:
        return file.read()


class Folder:
    def __init__(self, root: str, op: str) -> None:
        self.root, self.op = root, op

    def _find(self, *names: str) -> str | None:
        """The first that is in the folder, or in one that an archive has unpacked there."""
        inner = sorted(os.listdir(self.root)) if os.path.isdir(self.root) else []
        paths = (os.path.join(self.root, at, name) for at in ("", *inner) for name in names)
        return next(filter(os.path.isfile, paths), None)

    def _missing(self, name: str) -> error.FileNotFoundError:
        return error.FileNotFoundError(
            f"{self.op}: mlarr downloads no datasets; put {name}, packed or not, in {self.root}"
        )

    def _unreadable(self, path: str, start: bytes, cause: object) -> error.ValueError:
        # An archive is meant to be compressed.
        known = not start.startswith(b"\x1f\x8b") and foreign.recognize(start[: foreign.START_SIZE])
        return error.ValueError(f"{self.op}: cannot read {path!r}: {known or cause}")

    def bytes_array(self, stem: str, rank: int) -> Bytes:
        """An array of bytes in the IDX format."""
        spellings = [f"{stem}{mark}idx{rank}-ubyte{end}" for mark in "-." for end in (".gz", "")]
        path = self._find(*spellings)
        if path is None:
            raise self._missing(spellings[0])
        return idx.read(path, self.op, rank)

    def records(self, names: Sequence[str], archive: str, classes: Sequence[int]) -> Bytes:
        """The rows of CIFAR files: a byte for each kind of label, and then the pixels."""
        paths = [path for path in map(self._find, names) if path is not None]
        if len(paths) == len(names):
            parts = {path: _contents(path) for path in paths}
        else:
            parts = self._members(names, archive)
        tables = []
        for path, data in parts.items():
            if not data or len(data) % (len(classes) + _PIXELS):
                raise self._unreadable(path, data, f"its {len(data)} bytes are not whole images")
            tables.append(numpy.frombuffer(data, "uint8").reshape(-1, len(classes) + _PIXELS))
            if (tables[-1][:, : len(classes)] >= classes).any():
                raise self._unreadable(path, data, "it has labels out of range")
        return numpy.concatenate(tables)

    def _members(self, names: Sequence[str], archive: str) -> dict[str, bytes]:
        path = self._find(archive, archive.removesuffix(".gz"))
        if path is None:
            raise self._missing(f"{archive} (not the Python version)")
        found = {}
        with files.reading(path) as file:
            start = file.read(foreign.START_SIZE)
            file.seek(0)
            try:
                with tarfile.open(fileobj=file, mode="r|*") as members:
                    for member in members:
                        name = os.path.basename(member.name)
                        if name in names and member.isfile():
                            found[name] = members.extractfile(member).read()  # type: ignore[union-attr]
            except _DAMAGE as cause:
                raise self._unreadable(path, start, cause) from None
        if lacking := [name for name in names if name not in found]:
            raise error.ValueError(f"{self.op}: cannot read {path!r}: it lacks {lacking[0]}")
        return {f"{name} in {path}": found[name] for name in names}


def image_list(path: str) -> list[tuple[Any, ...]]:
    """The labels and the path on each line of a .lst file."""
    entries = []
    with lines.contents(path, "ImageListDataset") as stream:
        for number, line in enumerate(text.decoded(stream), 1):
            if not line.strip():
                continue
            try:
                _, first, *others, name = next(csv.reader([line], delimiter="\t"))
                entries.append((*map(float, (first, *others)), name.strip()))
                if not name.strip():
                    raise ValueError
            except (ValueError, csv.Error):
                raise ValueError(
                    f"line {number} needs a number, numeric labels and a path, with tabs between"
                    f" them; got {line.rstrip(chr(10))[:200]!r}"
                ) from None
        if not entries:
            raise ValueError("it lists no images")
    return entries
