"""Writes `.mlarr` files, as docs/artifact-format.md specifies them."""

import errno
import hashlib
import json
import math
import operator
import os
import struct
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import mlarr
from mlarr import _runtime, error
from mlarr._compile.targets import is_gpu
from mlarr._core import dtypes
from mlarr._core.files import Path, as_path, replacing

FORMAT_VERSION = 1
# The revisions of kernel_abi.h that code needs.
KERNEL_ABI, GPU_KERNEL_ABI = 1, 2
IR_FORMAT = "mlarr-primitives-1"

_MAGIC = b"\x89MLARR\r\n"
# Magic, version, the manifest's checksum and size, the data's size and checksum.
_HEADER_FIELDS = struct.Struct("<8sIIQQI")
_HEADER_CHECKSUM = struct.Struct("<I")
HEADER_SIZE = _HEADER_FIELDS.size + _HEADER_CHECKSUM.size
_ALIGNMENT = 64
_LARGEST_MANIFEST = 16 << 20

type Record = dict[str, Any]


@dataclass(frozen=True)
class TensorSpec:
    """An input or output. A dimension is a size, a name, or None for any size."""

    name: str
    dtype: str
    shape: tuple[int | str | None, ...]
    storage: str = "default"
    index_dtype: str | None = None


@dataclass(frozen=True)
class Stored:
    """A dense tensor in the file. Only those of the state have a name, and perhaps a role."""

    dtype: str
    shape: tuple[int, ...]
    values: memoryview
    name: str = ""
    role: str | None = None


@dataclass(frozen=True)
class CompiledEntry:
    """`code` maps each target to a shared object, in which `function` is the kernel.

    The kernel takes the inputs, the state that it `reads`, and the weights. It gives the outputs
    and the state that it `writes`. A target in `other_weights` takes those instead.
    """

    name: str
    inputs: Sequence[TensorSpec]
    outputs: Sequence[TensorSpec]
    weights: Sequence[Stored]
    code: Mapping[str, bytes]
    reads: Sequence[int] = ()
    writes: Sequence[int] = ()
    ir: str | None = None
    function: str = "main"
    other_weights: Mapping[str, Sequence[Stored]] = field(default_factory=dict)


def as_destination(given: Path, op: str) -> str:
    """Finds a missing folder now, and not after a long compile."""
    path = as_path(given, op, "path")
    if not os.path.isdir(os.path.dirname(os.path.realpath(path))):
        raise error.FileNotFoundError(errno.ENOENT, f"{op}: there is no folder for the file", path)
    return path


def write_artifact(
    path: Path, entries: Sequence[CompiledEntry], state: Sequence[Stored] = ()
) -> None:
    """If writing fails or is interrupted, a file already at `path` stays whole."""
    check_names("entry point", (entry.name for entry in entries))
    check_names("state tensor", (tensor.name for tensor in state))
    data = _DataSection()
    manifest = {
        "producer": f"mlarr {mlarr._RELEASE}",
        "entries": [_describe_entry(entry, data) for entry in entries],
        "state": [
            {"name": tensor.name, **_describe_stored(tensor), **data.add(tensor.values)}
            | ({"role": tensor.role} if tensor.role else {})
            for tensor in state
        ],
        "weights": data.weights,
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
        self.weights: list[Record] = []
        self._shared: dict[bytes, Record] = {}

    def add(self, contents: bytes | memoryview) -> Record:
        """Append `contents` at the next aligned offset, and return where they lie."""
        self._append(memoryview(bytes(-self.size % _ALIGNMENT)))
        view = _contiguous(contents)
        extent = {"offset": self.size, "bytes": view.nbytes}
        self._append(view)
        return extent

    def add_weight(self, weight: Stored) -> int:
        """Its position among the weights. Equal bytes are stored once."""
        description = _describe_stored(weight)
        digest = hashlib.sha256(_contiguous(weight.values)).digest()
        if digest not in self._shared:
            self._shared[digest] = self.add(weight.values)
        self.weights.append(description | self._shared[digest])
        return len(self.weights) - 1

    def _append(self, view: memoryview) -> None:
        self.pieces.append(view)
        self.size += view.nbytes
        self.checksum = zlib.crc32(view, self.checksum)


def _contiguous(contents: bytes | memoryview) -> memoryview:
    view = memoryview(contents)
    return view if view.c_contiguous and view.nbytes else memoryview(view.tobytes())


def _describe_entry(entry: CompiledEntry, data: _DataSection) -> Record:
    if not entry.code:
        raise error.ValueError("an artifact needs code for at least one target")
    weights = [*map(data.add_weight, entry.weights)]

    def describe_code(target: str) -> Record:
        own = entry.other_weights.get(target)
        return {
            "target": target,
            "abi": GPU_KERNEL_ABI if is_gpu(target) else KERNEL_ABI,
            "function": entry.function,
            "weights": weights if own is None else [*map(data.add_weight, own)],
            **data.add(entry.code[target]),
        }

    record: Record = {
        "name": entry.name,
        "inputs": _describe_all("input", entry.inputs),
        "outputs": _describe_all("output", entry.outputs),
        "reads": list(entry.reads),
        "writes": list(entry.writes),
        "code": [*map(describe_code, sorted(entry.code))],
    }
    if entry.ir is not None:
        record["ir"] = {"format": IR_FORMAT, "weights": weights, **data.add(entry.ir.encode())}
    return record


def check_names(role: str, names: Iterable[str]) -> None:
    for name, count in Counter(map(_checked_name, names)).items():
        if count > 1:
            raise error.ValueError(f"{count} {role}s have the name {name!r}")


def _checked_name(name: str) -> str:
    if not isinstance(name, str):
        raise error.TypeError(f"a name must be a string, got {name!r}")
    if not name or any(letter == "\0" or "\ud800" <= letter <= "\udfff" for letter in name):
        raise error.ValueError(f"a name must be nonempty Unicode text without NUL, got {name!r}")
    return name


def _describe_type(dtype: str, shape: Sequence[int | str | None]) -> Record:
    def dimension(size: int | str | None) -> int | str | None:
        if size is None or isinstance(size, str):
            return size if size is None else _checked_name(size)
        if not 0 <= operator.index(size) < 2**63:
            raise error.ValueError(f"the shape {shape} has an impossible size")
        return int(size)

    if dtype not in _runtime.DTYPE_NAMES:
        raise error.TypeError(f"the dtype {dtype!r} is not supported")
    if len(shape) > _runtime.MAX_RANK:
        raise error.ValueError(f"a tensor has {len(shape)} axes; the limit is {_runtime.MAX_RANK}")
    return {"dtype": dtype, "shape": [*map(dimension, shape)]}


def _describe_all(role: str, specs: Sequence[TensorSpec]) -> list[Record]:
    check_names(role, (spec.name for spec in specs))
    return [
        {"name": spec.name, "storage": spec.storage, **_describe_type(spec.dtype, spec.shape)}
        | ({"index_dtype": spec.index_dtype} if spec.index_dtype else {})
        for spec in specs
    ]


def _describe_stored(tensor: Stored) -> Record:
    record = _describe_type(tensor.dtype, tensor.shape)
    expected = math.prod(tensor.shape) * dtypes.as_dtype(tensor.dtype, "export").itemsize
    if tensor.values.nbytes != expected:
        raise error.ValueError(
            f"{tensor.dtype} of shape {tensor.shape} needs {expected} bytes,"
            f" got {tensor.values.nbytes}"
        )
    return record


def _encode(manifest: Record) -> bytes:
    """The manifest's JSON, padded so that the data after it is aligned."""
    text = json.dumps(manifest, sort_keys=True, separators=(",", ":")).encode()
    text += b" " * (-(HEADER_SIZE + len(text)) % _ALIGNMENT)
    if len(text) > _LARGEST_MANIFEST:
        raise error.ValueError(
            f"the manifest has {len(text)} bytes; the limit is {_LARGEST_MANIFEST}"
        )
    return text
