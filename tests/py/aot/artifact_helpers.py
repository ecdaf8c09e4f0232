"""Builds artifacts around the kernels in fixtures/kernels.c."""

import contextlib
import functools
import json
import struct
import subprocess
import tempfile
import zlib
from pathlib import Path

import numpy as np
import pytest

import mlarr_runtime
from mlarr.aot._format import CompiledEntry, Stored, TensorSpec, write_artifact

FIXTURES = Path(__file__).parent / "fixtures"
INCLUDE = Path(__file__).parents[3] / "runtime" / "include"
KERNELS = (FIXTURES / "kernels.c").read_text()
SCALE = np.array([2, 3, 4], np.float32)


@functools.cache
def compile_library(source, *options):
    with tempfile.TemporaryDirectory() as folder:
        command = ["g++", "-shared", "-fPIC", "-nostdlib", "-s", f"-I{INCLUDE}", *options]
        subprocess.run([*command, "-xc", "-"], input=source, text=True, cwd=folder, check=True)
        return Path(folder, "a.out").read_bytes()


def stored(array, name=""):
    return Stored(array.dtype.name, array.shape, memoryview(array), name)


def write_affine(path, state=(), **changes):
    """The kernel `main`, with any field of its entry replaced."""
    arguments = {
        "name": "main",
        "inputs": [
            TensorSpec("x", "float32", ("batch", 3)),
            TensorSpec("shift", "float32", ("batch",)),
        ],
        "outputs": [TensorSpec("y", "float32", ("batch", 3)), TensorSpec("rows", "int64", ())],
        "weights": [stored(SCALE)],
        "code": {"x86-64-v2": compile_library(KERNELS)},
    }
    write_artifact(path, [CompiledEntry(**arguments | changes)], state)
    return path


def affine_inputs(batch=4):
    return np.arange(3 * batch, dtype="f4").reshape(batch, 3), np.arange(batch, dtype="f4") * 10


def check_affine(model, x, shift):
    y, rows = model(x, shift)
    np.testing.assert_array_equal(y, x * SCALE + shift[:, None], strict=True)
    assert rows.shape == () and rows == len(x)


def split(path):
    """An artifact's manifest and data, read as docs/artifact-format.md describes them."""
    contents = path.read_bytes()
    (size,) = struct.unpack_from("<Q", contents, 16)
    return json.loads(contents[40 : 40 + size]), contents[40 + size :]


def assemble(path, text, data, *, version=1, data_size=None):
    """Write any manifest text and data, with the right checksums."""
    text += b" " * (-(40 + len(text)) % 64)
    header = b"\x89MLARR\r\n" + struct.pack(
        "<IIQQI", version, zlib.crc32(text), len(text), data_size or len(data), zlib.crc32(data)
    )
    path.write_bytes(header + struct.pack("<I", zlib.crc32(header)) + text + data)
    return path


@contextlib.contextmanager
def edited_manifest(path):
    manifest, data = split(path)
    yield manifest
    assemble(path, json.dumps(manifest).encode(), data)


def load_kernel(path, name, inputs, outputs, weights=()):
    """Another kernel than `main`, as a model's only entry point."""
    write_affine(path, name=name, function=name, inputs=inputs, outputs=outputs, weights=weights)
    return mlarr_runtime.load(path)


@contextlib.contextmanager
def refused(builtin, match):
    with pytest.raises(builtin, match=match) as caught:
        yield caught
    assert isinstance(caught.value, mlarr_runtime.MXNetError)
