"""`.params` and safetensors files. Those in fixtures/ were written by MXNet itself."""

import gzip
import io
import json
import pathlib
import pickle
import random
import struct
import subprocess
import sys
import zipfile

import numpy
import pytest
import safetensors.numpy
import scipy.sparse

from mlarr import error, np, npx
from mlarr._core import dtypes
from mlarr._formats import load_arrays, load_buffer, save_arrays

FIXTURES = pathlib.Path(__file__).with_name("fixtures")
TABLE = [[0, 1, 0], [0, 0, 0], [2, 0, 3], [0, 0, 0]]
V1, V2 = 0xF993FAC8, 0xF993FAC9


def described(array):
    return array.dtype.name, array.shape, array.tolist()


def params(*records, names=()):
    listed = b"".join(struct.pack("<Q", len(name)) + name for name in names)
    head = struct.pack("<QQQ", 0x112, 0, len(records))
    return head + b"".join(records) + struct.pack("<Q", len(names)) + listed


def record(shape=(1,), dtype=0, stype=0):
    fields = f"<Iii{len(shape)}qiiif"
    return struct.pack(fields, V2, stype, len(shape), *shape, 1, 0, dtype, 1.0)


def tensors(data=b"", **header):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def zipped(name):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(name, "?")
    return file.getvalue()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.params"


@pytest.fixture(params=[npx.set_np, npx.reset_np])
def either_mode(request):
    request.param()
    yield
    npx.set_np()


@pytest.mark.parametrize("version", [1, 2])
def test_reads_what_mxnet_wrote(version, either_mode):
    dense = load_arrays(FIXTURES / f"mxnet{version}-dense.params")
    assert list(dense) == ["float32", "float64", "float16", "uint8", "int32", "int8", "int64"]
    assert all(described(x) == (name, (4, 3), TABLE) for name, x in dense.items())
    listed = load_arrays(FIXTURES / f"mxnet{version}-list.params")
    assert [x.tolist() for x in listed] == [TABLE, TABLE[2]]
    modern = npx.load(FIXTURES / f"mxnet{version}-numpy.params")
    assert described(modern["scalar"]) == ("float32", (), 1.5)
    assert described(modern["empty"]) == ("float32", (0, 3), [])
    assert described(modern["bool"]) == ("bool", (4, 3), numpy.array(TABLE, bool).tolist())


@pytest.mark.parametrize("name", ["mxnet1-dense", "mxnet1-list", "mxnet1-numpy", "mxnet2-dense"])
def test_writes_the_bytes_that_mxnet_does(path, name):
    original = FIXTURES / f"{name}.params"
    save_arrays(path, load_arrays(original))
    assert path.read_bytes() == original.read_bytes()


@pytest.mark.parametrize("name", ["1-sparse.params", "2-sparse.params", "2-sparse.npz"])
def test_sparse_arrays_come_back(path, name, either_mode):
    loaded = load_arrays(FIXTURES / f"mxnet{name}")
    save_arrays(path, loaded, name.partition(".")[2])
    for arrays in (loaded, load_arrays(path)):
        assert list(arrays) == ["csr", "row_sparse", "no csr", "no row_sparse"]
        for key, array in arrays.items():
            assert array.stype == key.removeprefix("no ")
            assert (array.asnumpy() == numpy.array(TABLE) * (key == array.stype)).all()


def test_sparse_array_that_mxnet_saved_while_computing_it():
    data = bytearray((FIXTURES / "mxnet1-sparse.params").read_bytes())
    stored_count = slice(36, 44)
    assert data[stored_count] == struct.pack("<q", 3)
    data[stored_count] = bytes(8)
    assert load_buffer(data)["csr"].asnumpy().tolist() == TABLE


def test_sparse_matrices_go_to_and_from_scipy(tmp_path):
    path = tmp_path / "matrix.npz"
    scipy.sparse.save_npz(path, scipy.sparse.csr_array(TABLE))
    npx.save(path, npx.load(path)[""])
    assert scipy.sparse.load_npz(path).toarray().tolist() == TABLE
    scipy.sparse.save_npz(path, scipy.sparse.coo_array(TABLE))
    with pytest.raises(error.ValueError, match="'coo'; save it as 'csr'"):
        npx.load(path)


def test_reads_the_layouts_before_1_0():
    on_gpu = struct.pack("<iii2d", 2, 3, 1, 0.5, -8)
    first = struct.pack("<3I", 2, 1, 2) + on_gpu
    second = struct.pack("<Ii2q", V1, 2, 2, 1) + on_gpu
    loaded = load_buffer(params(first, second, names=[b"arg:w", b"aux:mean"]))
    assert described(loaded["arg:w"]) == ("float64", (1, 2), [[0.5, -8]])
    assert described(loaded["aux:mean"]) == ("float64", (2, 1), [[0.5], [-8]])


@pytest.mark.parametrize("format", ["params", "npz", "safetensors"])
def test_every_dtype_and_shape_comes_back(path, format):
    saved = {
        f"größe/{dtype}.{number}": np.array(
            numpy.array(data, dtypes.as_dtype(dtype, "test")), dtype
        )
        for dtype in dtypes.NAMES
        for number, data in enumerate((1, [[], []], TABLE))
    }
    save_arrays(path, saved, format)
    for loaded in (load_arrays(path), load_buffer(path.read_bytes())):
        assert loaded.keys() == saved.keys()
        assert all(described(loaded[name]) == described(x) for name, x in saved.items())


def test_safetensors_go_to_and_from_the_library(tmp_path):
    path = tmp_path / "model.safetensors"
    host = {"odd": numpy.arange(3, dtype="int8"), "wide": numpy.array(TABLE, "float64")}
    safetensors.numpy.save_file(host, path, metadata={"format": "pt"})
    save_arrays(path, load_arrays(path))
    theirs = safetensors.numpy.load_file(path)
    assert all(described(theirs[name]) == described(x) for name, x in host.items())


def test_loaded_arrays_are_ordinary(path):
    save_arrays(path, [np.arange(4.0)[1:]])
    (loaded,) = load_arrays(path)
    before = loaded.copy()
    loaded += 1
    assert (before.tolist(), loaded.tolist()) == ([1, 2, 3], [2, 3, 4])


BAD_FILES = {
    "web page": b"\n<!DOCTYPE html><html><title>404</title>",
    "web page,": b'<?xml version="1.0"?><Error><Code>AccessDenied</Code></Error>',
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n",
    "pickle": pickle.dumps({"weight": [1.0]}),
    "PyTorch": zipped("model/data.pkl"),
    "unpack the archive": zipped("resnet-0000.params"),
    "gzip": gzip.compress(params(record())),
    "symbol file": b'{\n  "nodes": [\n    {"op": "null"',
    "starts with zeros": bytes(4096),
    "a list of 1099511627776 arrays": struct.pack("<QQQ", 0x112, 0, 1 << 40),
    r"array 2 of 2: it is truncated.*needs 4398046511104": params(record(), record((1 << 40,))),
    "impossible": params(record((1 << 40, 0, 1 << 40))),
    "dtype 13": params(record(dtype=13)),
    "storage type 3": params(record(stype=3)),
    "without values": params(record((), stype=-1)),
    "unknown layout 0xf993facb": params(struct.pack("<I", V2 + 2)),
    "2 arrays, but 1 names": params(record(), record(), names=[b"w"]),
    "'w' occurs twice": params(record(), record(), names=[b"w", b"w"]),
    "not UTF-8": params(record(), names=[b"\xff"]),
    "3 more bytes": params(record()) + b"end",
    "safetensors file is truncated": tensors(
        w={"dtype": "F32", "shape": [1 << 38], "data_offsets": [0, 1 << 40]}
    ),
    "no dtype F8_E4M3": tensors(b"?", w={"dtype": "F8_E4M3", "shape": [], "data_offsets": [0, 1]}),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_bad_file_is_named_with_the_cause(path, cause):
    path.write_bytes(BAD_FILES[cause])
    with pytest.raises(error.ValueError, match=f"model.params'.*{cause}"):
        load_arrays(path)


def test_missing_file_is_both_kinds_of_error(path):
    with pytest.raises(FileNotFoundError, match=r"model\.params") as caught:
        load_arrays(path)
    assert isinstance(caught.value, error.MXNetError)


def test_refused_save_keeps_the_old_file(path):
    save_arrays(path, [np.ones(1)])
    for bad in ({1: np.ones(1)}, {"w": [1]}, np.ones(1), {"\ud800": np.ones(1)}):
        with pytest.raises(error.MXNetError, match="save"):
            save_arrays(path, bad)
    assert npx.load(path).tolist() == [1] and list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("source", ["mxnet1-dense.params", "mxnet1-sparse.params", "safetensors"])
def test_mutated_file_loads_or_is_explained(path, source):
    if source == "safetensors":
        save_arrays(path, load_arrays(FIXTURES / "mxnet1-dense.params"), source)
    good = (path if source == "safetensors" else FIXTURES / source).read_bytes()
    for length in range(0, len(good), 3):
        with pytest.raises(error.ValueError):
            load_buffer(good[:length])
    generator, refused = random.Random(source), 0
    for _ in range(400):
        data = bytearray(good)
        for _ in range(generator.randint(1, 3)):
            start = generator.randrange(len(data))
            data[start : start + generator.choice((0, 1, 1, 1, 4))] = generator.choice(
                (b"", b"\0", b"\1", b"\2", b"\x7f", b"9", b"\xff" * 4, generator.randbytes(1))
            )
        path.write_bytes(data)
        try:
            loaded = load_arrays(path)
        except error.ValueError as failure:
            assert "model.params" in str(failure)
            refused += 1
        else:
            # What is accepted must be a whole file again.
            save_arrays(path, loaded)
            assert len(load_arrays(path)) == len(loaded)
    assert 100 < refused < 400


@pytest.mark.parametrize("format", ["params", "npz", "safetensors"])
def test_a_large_array_is_held_once(path, format):
    script = """if True:
        import re, sys, safetensors, zipfile
        from mlarr._formats import load_arrays, save_arrays
        peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        before = peak()
        save_arrays(sys.argv[1], load_arrays(sys.argv[1]), sys.argv[2])
        print((peak() - before) * 1024)
    """
    size = 1 << 26
    save_arrays(path, {"w": numpy.ones(size, "uint8")}, format)
    growth = int(subprocess.check_output([sys.executable, "-c", script, path, format]))
    assert 0.9 * size < growth < 1.4 * size
