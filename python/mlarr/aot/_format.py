"""Writes `.mlarr` files, as docs/artifact-format.md specifies them."""

import json
import math
import operator
import os
import struct
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mlarr._core.files import replacing

FORMAT_VERSION = 1

_MAGIC = b"\x89MLARR\r\n"
# Magic, version, the manifest's checksum and size, the data's size and checksum.
_HEADER_FIELDS = struct.Struct("<8sIIQQI")
_HEADER_CHECKSUM = struct.Struct("<I")
_ALIGNMENT = 64
_LARGEST_MANIFEST = 16 << 20
_MAX_RANK = 32
_ITEM_SIZES = {
    "bool": 1,
    **{f"{kind}{8 * size}": size for kind in ("int", "uint") for size in (1, 2, 4, 8)},
    **{"float16": 2, "bfloat16": 2, "float32": 4, "float64": 8},
}


@dataclass(frozen=True)
class TensorSpec:
    """A tensor's name and type. A dimension is a size, a name, or None for any size."""

    name: str
    dtype: str
    shape: tuple[int | str | None, ...]


def write_artifact(
    path: str | os.PathLike[str],
    *,
    inputs: Sequence[TensorSpec],
    outputs: Sequence[TensorSpec],
    weights: Sequence[tuple[TensorSpec, memoryview]],
    code: Mapping[str, bytes],
) -> None:
    """Write an artifact with the one entry point `main`.

    `code` maps each CPU target to a shared object. Its `mlarr_main` takes the inputs and then
    the weights. If writing fails or is interrupted, a file already at `path` stays whole.
    """
    if not code:
        raise ValueError("an artifact needs code for at least one target")
    data = _DataSection()
    manifest = {
        "entries": [
            {
                "name": "main",
                "inputs": _describe_all("input", inputs),
                "outputs": _describe_all("output", outputs),
            }
        ],
        "code": [
            {"target": _checked_name(target), **data.add(memoryview(code[target]))}
            for target in sorted(code)
        ],
        "weights": [
            {**_describe(spec), **data.add(_checked_weight(spec, memoryview(values)))}
            for spec, values in weights
        ],
    }
    text = _encode(manifest)
    fields = _HEADER_FIELDS.pack(
        _MAGIC, FORMAT_VERSION, zlib.crc32(text), len(text), data.size, data.checksum
    )
    with replacing(path) as file:
        file.writelines([fields, _HEADER_CHECKSUM.pack(zlib.crc32(fields)), text, *data.pieces])


class _DataSection:
    def __init__(self) -> None:
        self.pieces: list[memoryview] = []
        self.size = 0
        self.checksum = 0

    def add(self, view: memoryview) -> dict[str, int]:
        """Append `view` at the next aligned offset, and return where it lies."""
        self._append(memoryview(bytes(-self.size % _ALIGNMENT)))
        extent = {"offset": self.size, "bytes": view.nbytes}
        self._append(view if view.c_contiguous else memoryview(view.tobytes()))
        return extent

    def _append(self, view: memoryview) -> None:
        self.pieces.append(view)
        self.size += view.nbytes
        self.checksum = zlib.crc32(view, self.checksum)


def _checked_name(name: str) -> str:
    if not isinstance(name, str):
        raise TypeError(f"a name must be a string, got {name!r}")
    if not name or any(letter == "\0" or "\ud800" <= letter <= "\udfff" for letter in name):
        raise ValueError(f"a name must be nonempty Unicode text without NUL, got {name!r}")
    return name


def _checked_dimension(spec: TensorSpec, dimension: int | str | None) -> int | str | None:
    if dimension is None:
        return None
    if isinstance(dimension, str):
        return _checked_name(dimension)
    if not 0 <= operator.index(dimension) < 2**63:
        raise ValueError(f"{spec.name!r} has an impossible size in its shape {spec.shape}")
    return int(dimension)


def _describe(spec: TensorSpec) -> dict[str, object]:
    if spec.dtype not in _ITEM_SIZES:
        raise TypeError(f"{spec.name!r} has the unsupported dtype {spec.dtype!r}")
    if len(spec.shape) > _MAX_RANK:
        raise ValueError(f"{spec.name!r} has {len(spec.shape)} axes; the limit is {_MAX_RANK}")
    return {
        "name": _checked_name(spec.name),
        "dtype": spec.dtype,
        "shape": [_checked_dimension(spec, dimension) for dimension in spec.shape],
    }


def _describe_all(role: str, specs: Sequence[TensorSpec]) -> list[dict[str, object]]:
    for name, count in Counter(spec.name for spec in specs).items():
        if count > 1:
            raise ValueError(f"{count} {role}s have the name {name!r}")
    return [_describe(spec) for spec in specs]


def _checked_weight(spec: TensorSpec, values: memoryview) -> memoryview:
    sizes = [int(size) for size in spec.shape if not isinstance(size, str | None)]
    if len(sizes) != len(spec.shape):
        raise ValueError(f"weight {spec.name!r} must have a fixed shape, got {spec.shape}")
    if values.format.startswith((">", "!")):
        raise ValueError(f"weight {spec.name!r} must be little-endian")
    expected = math.prod(sizes) * _ITEM_SIZES[spec.dtype]
    if values.nbytes != expected:
        raise ValueError(
            f"weight {spec.name!r}, {spec.dtype} of shape {spec.shape}, "
            f"needs {expected} bytes, got {values.nbytes}"
        )
    return values


def _encode(manifest: Mapping[str, object]) -> bytes:
    """The manifest's JSON, padded so that the data after it is aligned."""
    text = json.dumps(manifest, sort_keys=True, separators=(",", ":")).encode()
    text += b" " * (-(_HEADER_FIELDS.size + _HEADER_CHECKSUM.size + len(text)) % _ALIGNMENT)
    if len(text) > _LARGEST_MANIFEST:
        raise ValueError(f"the manifest has {len(text)} bytes; the limit is {_LARGEST_MANIFEST}")
    return text
