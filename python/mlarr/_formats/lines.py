"""What the readers of CSV, libsvm and IDX files share."""

from __future__ import annotations

import contextlib
import io
import lzma
import os
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy

from mlarr import error
from mlarr._core import dtypes, files, text
from mlarr._core.dtypes import DType
from mlarr._formats import foreign

type Host = numpy.ndarray[Any, Any]

_BLOCK = 1 << 19
_FITS_EVERY_FLOAT = 65504


@contextlib.contextmanager
def contents(path: str, op: str) -> Iterator[io.BufferedReader]:
    """The file's unpacked bytes. A `ValueError` in the block gets the file's name."""
    with files.reading(path) as file:
        try:
            yield text.unpacked(file)
        except (ValueError, EOFError, zlib.error, lzma.LZMAError, OSError) as cause:
            # gzip and bz2 report damage as an OSError without a number.
            if isinstance(cause, OSError) and cause.errno is not None:
                raise
            raise error.ValueError(f"{op}: cannot read {path!r}: {cause}") from None


def parse_blocks[T](path: str, op: str, parse: Callable[[str, int], T]) -> list[T]:
    """Call `parse(lines, number of the first)` along a text file, or each file of a folder."""
    parsed = []
    for name in _files_at(path):
        with contents(name, op) as stream:
            start = stream.peek(foreign.START_SIZE)[: foreign.START_SIZE]
            if start.startswith(b"PK\3\4"):
                raise ValueError("it is a workbook or a zip archive, not text")
            if start and (kind := foreign.recognize(start)):
                raise ValueError(kind)
            source, number = text.decoded(stream), 1
            while block := source.read(_BLOCK) + source.readline():
                # Joined files leave byte-order marks inside, and DOS an end mark.
                parsed.append(parse(block.replace("\ufeff", "").rstrip("\x1a"), number))
                number += block.count("\n")
    return parsed


def _files_at(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    # Spark leaves _SUCCESS and .crc files beside its parts.
    names = sorted(name for name in os.listdir(path) if not name.startswith((".", "_")))
    return [*filter(os.path.isfile, (os.path.join(path, name) for name in names))]


def parse_numbers(lines: list[str], dtype: DType, delimiter: str | None) -> Host | None:
    """A table by NumPy's parser, which is quick, or None if anything in it is amiss."""
    parsed = dtype if dtypes.is_integer(dtype) else dtypes.FLOAT64
    try:
        return narrowed(numpy.loadtxt(lines, parsed, None, delimiter, ndmin=2), dtype)
    except (ValueError, OverflowError):
        return None


def narrowed(numbers: Host, dtype: DType) -> Host | None:
    """None if a number does not fit the dtype."""
    with numpy.errstate(all="ignore"):
        result = numbers.astype(dtype, copy=False)
        is_lost = numpy.isinf(result) != numpy.isinf(numbers)
        return None if (is_lost if dtypes.is_float(dtype) else result != numbers).any() else result


def parse_number(field: str, dtype: DType) -> int | float:
    """One field, with an error that says what is wrong with it."""
    shown = repr(field if len(field) < 40 else f"{field[:40]}…")
    try:
        if "_" in field:
            raise ValueError
        number = float(field)
    except ValueError:
        hint = "; write decimals with a point" if field.replace(",", "", 1).isdigit() else ""
        cause = f"{shown} is not a number{hint}" if field else "it is empty"
        raise ValueError(cause) from None
    if dtypes.is_integer(dtype) and number.is_integer():
        whole = int(field) if field.lstrip("+-").isdigit() else int(number)
        if numpy.iinfo(dtype).min <= whole <= numpy.iinfo(dtype).max:
            return whole
    elif (dtypes.is_float(dtype) and abs(number) < _FITS_EVERY_FLOAT) or _fits(number, dtype):
        return number
    raise ValueError(f"{shown} does not fit {dtype}")


def _fits(number: float, dtype: DType) -> bool:
    return narrowed(numpy.array(number), dtype) is not None
