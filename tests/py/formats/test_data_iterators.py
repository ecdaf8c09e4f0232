"""`mlarr.io`, and the CSV, libsvm and IDX files that it reads."""

import bz2
import gzip
import io
import pickle
import random
import struct

import numpy
import pytest
import scipy.sparse
import sklearn.datasets

import mlarr as mx
from mlarr import error, nd, np, npx
from mlarr._formats import lines

TABLE = [[1.5, 0, -2], [0, 0, 0], [4, 6000, 0.25]]
LABELS = [1, -1, 1]
CSV = "1.5,0,-2\n0,0,0\n4,6e3,0.25\n"
LIBSVM = "1 0:1.5 2:-2\n-1\n1 0:4 1:6e3 2:0.25\n"


@pytest.fixture
def write(tmp_path):
    def write(contents, name="examples"):
        path = tmp_path / name
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    return write


def one_pass(iterator):
    """Each batch's first column, and its pad."""
    seen = [(b.data[0].asnumpy().reshape(b.data[0].shape[0], -1)[:, 0], b.pad) for b in iterator]
    iterator.reset()
    return [(column.tolist(), pad) for column, pad in seen]


class OnDisk:
    """Takes indices as an h5py dataset does."""

    read_direct = None

    def __init__(self, host):
        self.host, self.shape, self.dtype = host, host.shape, host.dtype

    def __getitem__(self, rows):
        assert (numpy.diff(rows) > 0).all()
        return self.host[rows]


SOURCES = {
    "numpy": lambda host: host,
    "np": np.array,
    "nd": nd.array,
    "csr": lambda host: nd.array(host).tostype("csr"),
    "scipy": scipy.sparse.csr_matrix,
    "h5py": OnDisk,
}
PASSES = {
    "pad": [[([0, 1, 2], 0), ([3, 4, 0], 1)]] * 2,
    "discard": [[([0, 1, 2], 0)]] * 2,
    "roll_over": [
        [([0, 1, 2], 0)],
        [([3, 4, 0], 2), ([1, 2, 3], 0)],
        [([4, 0, 1], 1), ([2, 3, 4], 0)],
    ],
}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("handle", PASSES)
def test_last_batch(source, handle):
    data = SOURCES[source](numpy.arange(5, dtype="float32").repeat(2).reshape(5, 2))
    iterator = mx.io.NDArrayIter(data, batch_size=3, last_batch_handle=handle)
    assert [one_pass(iterator) for _ in PASSES[handle]] == PASSES[handle]
    (batch,) = iterator.next().data
    assert batch.stype == ("csr" if source in ("csr", "scipy") else "default")
    assert isinstance(batch, np.ndarray) == (source == "np")


def test_shuffle_keeps_examples_whole():
    numpy.random.seed(0)
    numbers = numpy.arange(8.0)
    iterator = mx.io.NDArrayIter({"b": -numbers, "a": numbers}, [numbers, numbers], 8, True)
    assert [x.name for x in iterator.provide_data + iterator.provide_label] == [
        *("a", "b", "_0_softmax_label", "_1_softmax_label")
    ]
    orders = []
    for _ in range(2):
        (batch,) = iterator
        a, b, label, _ = (x.asnumpy().tolist() for x in batch.data + batch.label)
        assert a == label == [-x for x in b] and sorted(a) == numbers.tolist()
        orders.append(a)
        iterator.reset()
    assert orders[0] != orders[1]


def test_arrays_must_have_one_length():
    with pytest.raises(error.ValueError, match=r"\(3,\).*softmax_label.*\(2,\)"):
        mx.io.NDArrayIter(numpy.ones(3), numpy.ones(2))


def test_description_is_a_pair_with_more():
    description = pickle.loads(pickle.dumps(mx.io.DataDesc("x", (7, 2), "int8", "TN")))
    assert dict([description]) == {"x": (7, 2)} and description.dtype == "int8"
    assert description.get_batch_axis(description.layout) == 1


def counting(count, **options):
    return mx.io.NDArrayIter(numpy.arange(count), numpy.arange(count), **options)


@pytest.mark.parametrize(("reset_internal", "second"), [(True, [0, 1, 0]), (False, [1, 0, 1])])
def test_resize(reset_internal, second):
    iterator = mx.io.ResizeIter(counting(2), 3, reset_internal)
    assert [[x for (x,), _ in one_pass(iterator)] for _ in range(2)] == [[0, 1, 0], second]


def test_prefetching_joins_iterators_and_passes_errors_on():
    both = [counting(3, batch_size=2), counting(3, batch_size=2)]
    iterator = mx.io.PrefetchingIter(both, rename_data=[{"data": "a"}, {"data": "b"}])
    assert [x.name for x in iterator.provide_data] == ["a", "b"] and len(iterator.next().data) == 2
    iterator.reset()
    assert one_pass(iterator) == one_pass(iterator) == [([0, 1], 0), ([2, 0], 1)]
    with pytest.raises(error.ValueError, match="differ in length"):
        list(mx.io.PrefetchingIter([counting(2), counting(3)]))
    failing = counting(2)
    failing.next = lambda: 1 / 0
    with pytest.raises(ZeroDivisionError):
        mx.io.PrefetchingIter(failing).next()


def test_file_passes_go_on_where_the_last_stopped(write):
    # As MXNet 1.9.1 gives them.
    path = write("1\n2\n3\n4")
    iterator = mx.io.CSVIter(path, (1,), path, batch_size=3)
    first = [([1, 2, 3], 0), ([4, 1, 2], 2)]
    assert [one_pass(iterator) for _ in range(3)] == [first, [([3, 4, 1], 1)], [([2, 3, 4], 0)]]
    assert iterator.provide_label == [("softmax_label", (3,))]
    iterator = mx.io.CSVIter(path, (1,), batch_size=3, round_batch=False)
    assert one_pass(iterator) == one_pass(iterator) == first


def read_csv(path, **options):
    return mx.io.CSVIter(path, 3, batch_size=3, **options).next().data[0].tolist()


def read_libsvm(path):
    batch = mx.io.LibSVMIter(path, 3, batch_size=3).next()
    assert batch.data[0].stype == "csr" and batch.pad == 0
    return batch.data[0].asnumpy().tolist(), batch.label[0].asnumpy().tolist()


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \t\n"),
    "comments": lambda text: ("# größe\n" + text.replace("\n", " # 1:2,3\n")).encode("cp1252"),
    "tabs": lambda text: text.replace(",", "\t").replace(" ", "\t"),
    "plus": lambda text: f"+{text}",
    "no final newline": str.rstrip,
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_text_as_people_save_it(write, way):
    assert read_csv(write(SAVED_AS[way](CSV))) == TABLE
    assert read_libsvm(write(SAVED_AS[way](LIBSVM))) == (TABLE, LABELS)


@pytest.mark.parametrize(
    "text",
    [
        CSV.replace(",", ";"),
        CSV.replace(",", "  "),
        CSV.replace(",", ", "),
        CSV.replace(",", ",\t"),
        CSV.replace("\n", ",\n,,,\n"),
        CSV.replace("-2", '"-2"'),
        f'x1,"width, in cm",größe\n{CSV}',
    ],
)
def test_csv_as_spreadsheets_save_it(write, text):
    assert read_csv(write(text)) == TABLE


@pytest.mark.parametrize("first", ["#N/A", "NA", "null"])
def test_a_missing_first_value_is_no_title(write, first):
    with pytest.raises(error.ValueError, match=f"line 1, field 1: '{first}' is not a number"):
        mx.io.CSVIter(write(f"{first}\n1\n"), 1, batch_size=1)


def test_csv_integers_are_exact(write):
    path = write(f"{2**53 + 1},-1,3\n" * 3)
    assert read_csv(path, dtype="int64") == [[2**53 + 1, -1, 3]] * 3
    path = write(f"{2**53 + 1},-1.0,3e0\n" * 3)
    assert read_csv(path, dtype="int64") == [[2**53 + 1, -1, 3]] * 3
    with pytest.raises(error.ValueError, match=r"line 1, field 1: .* does not fit int32"):
        read_csv(path, dtype="int32")


def test_libsvm_with_query_ids_and_unsorted_features(write):
    text = "1 qid:3 2:-2 0:1.5\n-1 qid:3\n1.0 qid:4  0:1 1:6e3 2:0.25 0:3"
    assert read_libsvm(write(text)) == (TABLE, LABELS)


BAD_LINES = {
    "csv": {
        "1,2": "has 2 fields",
        "1,,3": "field 2: it is empty",
        "1,two,3": "field 2: 'two' is not a number",
        "#N/A,2,3": "'#N/A' is not a number",
        '"1,5",2,3': "with a point",
        "1_0,2,3": "not a number",
        "1e99,2,3": "does not fit float32",
    },
    "libsvm": {
        "1 3:1": "index 3 is out of range for 3 features",
        "1 -1:1": "index -1",
        "1 0.5:1": "does not fit int64",
        "0:1 1:1": "one label first",
        "1,2 0:1": "one label first",
        "1 0:1 2": "index:value, got '2'",
        "1 0: 1": "index:value, got '0:'",
        "1 0:1:2": "'1:2' is not a number",
        "1 : 0:1": "index:value",
        "cat 0:1": "'cat' is not a number",
    },
}


@pytest.mark.parametrize(("kind", "line"), [(k, x) for k in BAD_LINES for x in BAD_LINES[k]])
def test_bad_line_is_named(write, monkeypatch, kind, line):
    monkeypatch.setattr(lines, "_BLOCK", 20)
    good, read = (CSV, read_csv) if kind == "csv" else (LIBSVM, read_libsvm)
    with pytest.raises(error.ValueError, match=f"examples': line 9.*{BAD_LINES[kind][line]}"):
        read(write(f"{good}\n# note\n{good}{line}\n{good}"))


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "no examples"),
        (b"<!DOCTYPE html>", "web page"),
        (b"PK\3\4", "workbook"),
        (gzip.compress(b"1 " * 99, mtime=0)[:-9], "ended before"),
    ],
)
def test_foreign_file_is_named(write, contents, cause):
    for read in (read_csv, read_libsvm):
        with pytest.raises(error.ValueError, match=f"examples'.*{cause}"):
            read(write(contents))


def test_changed_libsvm_text_is_read_as_scikit_learn_reads_it(write):
    generator, accepted = random.Random(0), 0
    for _ in range(300):
        text, place = LIBSVM, generator.randrange(len(LIBSVM))
        text = text[:place] + generator.choice([*" :\n1-.e#", ""]) + text[place + 1 :]
        try:
            batch = mx.io.LibSVMIter(write(text), 30, batch_size=9).next()
        except error.ValueError as failure:
            assert "line" in str(failure)
            continue
        try:
            data, labels = sklearn.datasets.load_svmlight_file(
                io.BytesIO(text.encode()), n_features=30, zero_based=True, dtype="float32"
            )
        except ValueError as failure:
            assert "sorted" in str(failure) or "int()" in str(failure), text
            continue
        accepted += 1
        assert 9 - batch.pad == len(labels)
        assert batch.data[0].asnumpy()[: len(labels)].tolist() == data.toarray().tolist()
        assert batch.label[0].asnumpy()[: len(labels)].tolist() == labels.astype("f4").tolist()
    assert accepted > 50


def test_libsvm_folder_parts_and_label_file(write, tmp_path):
    write("1 0:1\n2 0:2", "part-0")
    write("3 0:3\n4 0:4\n", "part-1")
    write("", "_SUCCESS")
    iterator = mx.io.LibSVMIter(tmp_path, 1, batch_size=2, num_parts=2, part_index=1)
    assert one_pass(iterator) == [([3, 4], 0)]
    path = write(LIBSVM)
    (label,) = mx.io.LibSVMIter(path, 3, path, 3, batch_size=3).next().label
    assert label.stype == "csr" and label.asnumpy().tolist() == TABLE
    with pytest.raises(error.ValueError, match=r"3 examples, but .*part-0' has 2"):
        mx.io.LibSVMIter(path, 3, tmp_path / "part-0", batch_size=3)


def test_mnist(write):
    pixels = struct.pack(">4I", 0x803, 5, 2, 2) + bytes(numpy.arange(5, dtype="uint8").repeat(4))
    images = write(gzip.compress(pixels), "images")
    labels = write(struct.pack(">2I", 0x801, 5) + bytes(range(5)), "labels")
    with npx.np_array(False):
        iterator = mx.io.MNISTIter(images, labels, batch_size=2, seed=3)
    batches = list(iterator)
    assert len(batches) == 2 and iterator.provide_data == [("data", (2, 1, 2, 2))]
    for batch in batches:
        assert (batch.data[0].asnumpy().transpose() * 256 == batch.label[0].asnumpy()).all()
    assert mx.io.MNISTIter(images, labels, 5, flat=True).next().data[0].shape == (5, 4)
    with pytest.raises(error.ValueError, match="labels': it is not an IDX file of images"):
        mx.io.MNISTIter(labels, images)
    with pytest.raises(error.ValueError, match="needs 20 bytes, got 19"):
        mx.io.MNISTIter(write(pixels[:-1]), labels)
