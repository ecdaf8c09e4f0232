"""Arrays from text files."""

from __future__ import annotations

import io
import os
import re
import warnings
from collections.abc import Iterable
from typing import Any

import numpy

from mlarr import error
from mlarr._core import arrays, dtypes, files, text
from mlarr.device import Device, placed
from mlarr.numpy._ndarray import ndarray

__all__ = ["genfromtxt"]

_QUOTED_NUMBER = re.compile(r'"([-+.\deE]+)"')


def genfromtxt(
    fname: Any,
    dtype: Any = float,
    *args: Any,
    device: Device | None = None,
    ctx: Device | None = None,
    **options: Any,
) -> ndarray:
    """Read a table of numbers, with the options of `numpy.genfromtxt`, whose parser it uses.

    As there, a field that is not a number counts as missing. Here that gives a warning, or an
    error if no field is a number; `loose=True` allows it and `loose=False` forbids it.
    """
    is_path = isinstance(fname, str | os.PathLike)
    source = f"genfromtxt: {os.fspath(fname)!r}" if is_path else "genfromtxt"
    if dtype is not None:
        dtype = dtypes.as_dtype(dtype, "genfromtxt")
    if options.get("usemask") or options.get("names"):
        raise error.NotImplementedError(f"{source}: masks and named columns are not supported")
    try:
        encoding = options.pop("encoding", None)
        lines = _read_lines(fname, encoding) if is_path else _decode_lines(fname, encoding)
        if not (args or options.keys() & {"comments", "converters", "missing_values"}):
            # Spaces, so that columns of fixed width stay in place.
            lines = [_QUOTED_NUMBER.sub(r" \1 ", text.ERROR_MARK.sub(" ", line)) for line in lines]
        table = _parse(lines, (dtype, *args), options, source)
    except (ValueError, OverflowError, EOFError) as cause:
        raise error.ValueError(f"{source}: {cause}") from None
    if table.dtype.name not in dtypes.NAMES:
        raise error.TypeError(
            f"{source}: the columns must have one numeric type, got {table.dtype}"
        )
    return placed(arrays.from_host(table, "genfromtxt"), "genfromtxt", device, ctx)


def _read_lines(path: Any, encoding: str | None) -> list[str]:
    with files.reading(path) as file:
        return _decode_lines(file, encoding)


def _decode_lines(source: Iterable[Any], encoding: str | None) -> list[str]:
    if isinstance(source, io.BufferedIOBase | io.RawIOBase):
        source = text.decoded(text.unpacked(io.BytesIO(source.read() or b"")), encoding)
    lines = [x.decode(encoding or "utf-8") if isinstance(x, bytes) else x for x in source]
    if not all(isinstance(line, str) for line in lines):
        raise error.TypeError("genfromtxt: expected a path, a file or lines of text")
    return [line.removeprefix("\ufeff") for line in lines]


def _parse(
    lines: list[str], args: tuple[Any, ...], options: dict[str, Any], source: str
) -> numpy.ndarray[Any, Any]:
    def parse(**extra: Any) -> Any:
        return numpy.genfromtxt(lines, *args, **{**options, **extra, "encoding": "utf-8"})

    if "loose" in options:
        return parse()
    try:
        return parse(loose=False)
    except ValueError as strict_failure:
        # An error of another kind, such as a ragged row, is raised again here.
        table = parse(loose=True)
        advice = f"{strict_failure}; check delimiter, skip_header and usecols"
    if dtypes.is_float(table.dtype) and numpy.isnan(table).all():
        raise ValueError(f"no field is a number. {advice}")
    warnings.warn(f"{source}: text was read as a missing value. {advice}", stacklevel=3)
    return table
