"""Data files as people save them: compressed or not, in any common encoding and line ending."""

import codecs
import importlib
import io
import re
from typing import IO

# The "#" of a spreadsheet's error value, which would silently turn its row into a comment.
ERROR_MARK = re.compile(r"#(?=N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)")

_COMPRESSORS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ": "lzma"}
_WIDE_ENCODINGS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def unpacked(file: IO[bytes]) -> io.BufferedReader:
    """The contents of a gzip, bzip2 or xz file, and any other file as it is."""
    stream = io.BufferedReader(file)  # type: ignore[type-var]
    start = stream.peek(8)
    for magic, module in _COMPRESSORS.items():
        if start.startswith(magic):
            return io.BufferedReader(importlib.import_module(module).open(stream))
    return stream  # type: ignore[return-value]


def decoded(stream: io.BufferedReader, encoding: str | None = None) -> IO[str]:
    """Text whose lines end in "\\n"."""
    if encoding is not None:
        return io.TextIOWrapper(stream, encoding)
    start = stream.peek(4)[:4]
    guess = next((name for mark, name in _WIDE_ENCODINGS.items() if start.startswith(mark)), None)
    if guess is None and re.fullmatch(rb"(?:[^\0]\0){2}|(?:\0[^\0]){2}", start):
        guess = "utf-16-le" if start[0] else "utf-16-be"
    # Numbers are ASCII, so an unknown encoding can spoil only titles and comments.
    return io.TextIOWrapper(stream, guess or "utf-8-sig", "replace")
