"""Files of arrays: MXNet's `.params`, safetensors, `.npz` and `.npy`.

The module of each format raises plain `ValueError`s that give only the cause; the file's name is
added here.
"""

from __future__ import annotations

import io
import os
from collections.abc import Buffer, Mapping, Sequence
from typing import IO, Any

from mlarr import error
from mlarr._core import arrays, files
from mlarr._core.arguments import check_choice
from mlarr._formats import foreign, npy, npz, params, safetensors
from mlarr._formats.reader import Reader
from mlarr.numpy import ndarray

type Arrays = list[ndarray] | dict[str, ndarray]

_FORMATS = ("params", "npz", "npy", "safetensors")


def load_arrays(path: files.Path, op: str = "load") -> Arrays:
    """The arrays of a file in any of the formats: a dict if they have names, or else a list."""
    name = files.as_path(path, op)
    with files.reading(name) as stream:
        return _read(stream, name, f"{op}: cannot read {name!r}")


def load_buffer(data: Buffer, op: str = "load_frombuffer") -> Arrays:
    """As `load_arrays`, from the file's contents."""
    if not isinstance(data, Buffer):
        raise error.TypeError(f"{op}: expected bytes, got {type(data).__name__}")
    return _read(io.BytesIO(data), None, f"{op}: cannot read the buffer")


def _read(stream: IO[bytes], path: str | None, failure: str) -> Arrays:
    try:
        if not stream.seekable():
            raise ValueError("it is a pipe; copy it to a file first")
        size = stream.seek(0, os.SEEK_END)
        stream.seek(0)
        start = stream.read(foreign.START_SIZE)
        stream.seek(0)
        if start.startswith(params.MAGIC):
            return params.read(Reader(stream, size))
        if start.startswith(npy.MAGIC):
            return [npy.read(Reader(stream, size))]
        if safetensors.is_start(start):
            return safetensors.read(Reader(stream, size), path)
        if start.startswith(npz.MAGICS):
            return npz.read(stream, size)
        raise ValueError(foreign.describe(start))
    except MemoryError as cause:
        raise error.MemoryError(f"{failure}: {cause}") from None
    except ValueError as cause:
        raise error.ValueError(f"{failure}: {cause}") from None


def save_arrays(
    path: files.Path,
    arrays: Sequence[Any] | Mapping[str, Any],
    format: str | None = None,
    op: str = "save",
) -> None:
    """Write `np` or `nd` arrays, so that a failure keeps the old file.

    By default the format is "params", unless the arrays have names and the file's name ends in
    ".npz" or ".safetensors".
    """
    name = files.as_path(path, op)
    if format is None:
        suffix = os.path.splitext(name)[1][1:].lower()
        is_chosen = isinstance(arrays, Mapping) and suffix in ("npz", "safetensors")
        format = suffix if is_chosen else "params"
    check_choice(format, _FORMATS, op, "format")
    saveable = _saveable(arrays, op)
    try:
        with files.replacing(name) as draft:
            _write(draft, saveable, format)
    except ValueError as cause:
        raise error.ValueError(f"{op}: cannot write {name!r}: {cause}") from None


def _write(file: IO[bytes], saved: Arrays, format: str) -> None:
    if format == "params":
        params.write(file, saved)
    elif format == "npy":
        if isinstance(saved, dict) or len(saved) != 1:
            raise ValueError("a .npy file holds one array, without a name")
        npy.write(file, saved[0])
    else:
        named = saved if isinstance(saved, dict) else npz.numbered(saved)
        (npz if format == "npz" else safetensors).write(file, named)


def _saveable(given: Sequence[Any] | Mapping[str, Any], op: str) -> Arrays:
    def checked(key: object, value: Any) -> ndarray:
        if not hasattr(value, "dtype"):
            raise error.TypeError(
                f"{op}: entry {key!r} must be an array, got {type(value).__name__}"
            )
        return arrays.computed(arrays.as_array(value, op))

    if isinstance(given, list | tuple):
        return [checked(*entry) for entry in enumerate(given)]
    if not isinstance(given, Mapping):
        raise error.TypeError(
            f"{op}: expected a list or dict of arrays, got {type(given).__name__}"
        )
    for name in given:
        if not isinstance(name, str):
            raise error.TypeError(f"{op}: the names of arrays must be strings, got {name!r}")
        if "\0" in name:
            raise error.ValueError(f"{op}: a name must not hold NUL, got {name!r}")
    return {name: checked(name, value) for name, value in given.items()}
