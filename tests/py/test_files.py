"""`npx.save`, `savez`, `load` and `np.genfromtxt`."""

import gzip
import io
import os
import pickle
import tracemalloc
import zipfile

import numpy
import pytest

from mlarr import error, np, npx

TABLE = [[1.5, -2.0, 3.0], [4.0, 5.0, 6000.0]]
CSV = "1.5,-2,3\n4,5,6e3\n"


def described(array):
    return array.dtype.name, array.shape, array.tolist()


def npy(array=None, **header):
    file = io.BytesIO()
    if array is None:
        header = {"descr": "<f4", "fortran_order": False, "shape": (), **header}
        numpy.lib.format.write_array_header_1_0(file, header)
    else:
        numpy.save(file, array, allow_pickle=True)
    return file.getvalue()


def zipped(members, method=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "arrays"


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "bfloat16", "float64"])
def test_round_trip(path, dtype):
    for data in (1, [[], []], [[0, 1], [1, 1]]):
        x = np.array(data, dtype)
        npx.save(path, x)
        assert described(npx.load(path)) == described(x)
        assert dtype == "bfloat16" or described(numpy.load(path)) == described(x)


def test_archive_keeps_any_name(path):
    names = ["file", "a/b.npy", "../größe", ""]
    npx.savez(path, np.ones(1), **dict.fromkeys(names, np.array(TABLE)))
    loaded = npx.load(path)
    assert list(loaded) == ["arr_0", *names]
    with numpy.load(path) as theirs:
        assert all(theirs[name].tolist() == loaded[name].tolist() == TABLE for name in names)
    npx.savez(path)
    assert npx.load(path) == {}


def test_reads_what_numpy_writes(path):
    host = numpy.array(TABLE)
    with path.open("wb") as file:
        numpy.savez_compressed(file, columns=numpy.asfortranarray(host), big=host.astype(">f4"))
    assert [x.tolist() for x in npx.load(path).values()] == [TABLE, TABLE]
    with path.open("wb") as file:
        numpy.lib.format.write_array(file, host, version=(3, 0))
    assert npx.load(path).tolist() == TABLE


def test_failed_save_keeps_the_old_file(path, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    npx.save(path, np.ones(1))
    with pytest.raises(TypeError, match="savez"):
        npx.save(path, {"a": np.ones(1)})
    with pytest.raises(ValueError, match="arr_0"):
        npx.savez(path, np.ones(1), arr_0=np.ones(1))
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"No space.*arrays"):
        npx.savez(path, np.zeros(2))
    assert npx.load(path).tolist() == [1] and os.listdir(path.parent) == ["arrays"]


BAD_FILES = {
    "empty": b"",
    "pickle": pickle.dumps([1]),
    "neither": b"1,2,3",
    "no dtype object": npy(numpy.array([{}])),
    "no dtype complex64": npy(descr="<c8"),
    "needs 4398046511104 bytes, got 0": npy(shape=(1 << 40,)),
    "impossible": npy(shape=(-1,)),
    "too long": b"\x93NUMPY\x02\x00\xff\xff\xff\xff",
    "version 9.0": b"\x93NUMPY\x09\x00",
    "'a.npy': it is truncated": zipped({"a.npy": npy(shape=(1 << 40,))}),
    "'data.pkl': it is not in the .npy": zipped({"data.pkl": pickle.dumps([1])}),
    "CRC": zipped({"a.npy": npy() + b"good"}).replace(b"good", b"evil"),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_bad_file_is_named_with_the_cause(path, cause):
    path.write_bytes(BAD_FILES[cause])
    tracemalloc.start()
    try:
        with pytest.raises(error.ValueError, match=f"arrays'.*{cause}"):
            npx.load(path)
        assert tracemalloc.get_traced_memory()[1] < 1 << 25
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("is_archive", [False, True])
def test_every_truncation_and_changed_byte_loads_or_is_explained(path, is_archive):
    good = npy(numpy.array(TABLE))
    good = zipped({"a.npy": good}, zipfile.ZIP_DEFLATED) if is_archive else good
    for position in range(len(good)):
        path.write_bytes(good[:position])
        with pytest.raises(error.ValueError, match="arrays"):
            npx.load(path)
        for byte in b"\x00\xff({9":
            path.write_bytes(good[:position] + bytes([byte]) + good[position + 1 :])
            try:
                loaded = npx.load(path)
            except error.ValueError:
                continue
            # Only an archive has a checksum.
            assert not is_archive or [x.tolist() for x in loaded.values()] == [TABLE]


@pytest.mark.parametrize(
    "data",
    [
        CSV.encode("utf-8-sig"),
        CSV.encode("utf-16"),
        CSV.replace("-2", '"-2"').encode(),
        CSV.replace("\n", "\r").encode(),
        f"# größe\r\n\r\n{CSV}".encode("cp1252"),
    ],
)
def test_text_in_any_common_encoding(path, data):
    path.write_bytes(data)
    path.with_suffix(".gz").write_bytes(gzip.compress(data))
    for source in (path, str(path.with_suffix(".gz")), io.BytesIO(data)):
        assert described(np.genfromtxt(source, delimiter=",")) == ("float64", (2, 3), TABLE)


def test_text_that_is_not_a_number_is_never_silent(path):
    path.write_text(f"width,b,c\n{CSV}")
    with pytest.warns(UserWarning, match=r"arrays.*'width'.*skip_header"):
        assert np.genfromtxt(path, delimiter=",")[1:].tolist() == TABLE
    for options in ({}, {"delimiter": ",", "loose": False}):
        with pytest.raises(error.ValueError, match=r"arrays.*width"):
            np.genfromtxt(path, **options)
    with pytest.warns(UserWarning, match="DIV/0"):
        assert np.genfromtxt(["#DIV/0!,2", "3,4"], delimiter=",")[:, 1].tolist() == [2, 4]
    with pytest.raises(error.ValueError, match="Line #2"):
        np.genfromtxt(["1 2", "3"])
    assert np.genfromtxt(["1,,3"], "int8", delimiter=",", filling_values=9).tolist() == [1, 9, 3]
