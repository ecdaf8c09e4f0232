import gzip
import io
import struct
import tarfile

import numpy
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import mlarr
from mlarr import image, nd, recordio
from mlarr.gluon.data import DataLoader, vision

PIXELS = numpy.random.default_rng(0).integers(0, 256, (4, 6, 3), "uint8")
MAGIC = bytes.fromhex("0a23d7ce")


def encoded(picture, **options):
    file = io.BytesIO()
    picture.save(file, "PNG", **options)
    return file.getvalue()


PNG = encoded(Image.fromarray(PIXELS))


def test_decoding_gives_upright_bytes_whatever_the_file_holds():
    assert_array_equal(image.imdecode(PNG), PIXELS)
    assert_array_equal(image.imdecode(PNG, to_rgb=False), PIXELS[..., ::-1])
    assert_array_equal(image.imdecode(encoded(Image.fromarray(PIXELS).convert("RGBA"))), PIXELS)
    deep = Image.fromarray(PIXELS[..., 0].astype("uint16") * 257)
    assert_array_equal(image.imdecode(encoded(deep), 0), PIXELS[..., :1])
    exif = Image.Exif()
    exif[0x0112] = 6
    turned = encoded(Image.fromarray(PIXELS), exif=exif)
    assert_array_equal(image.imdecode(turned), numpy.rot90(PIXELS, -1))
    with mlarr.np_array(False):
        assert type(image.imdecode(PNG)) is nd.NDArray


@pytest.mark.parametrize(
    ("contents", "cause"), [(b"", "empty"), (b"<html>", "web page"), (PNG[:60], "truncated")]
)
def test_an_unreadable_image_is_named(tmp_path, contents, cause):
    (tmp_path / "cat.png").write_bytes(contents)
    with pytest.raises(mlarr.error.ValueError, match=rf"cat\.png.*{cause}"):
        image.imread(tmp_path / "cat.png")


def test_folders_are_classes_and_clutter_is_skipped(tmp_path):
    for name in ("dog/a.PNG", "cat/b.png", "cat/._b.png", "cat/notes.txt", ".cache/c.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(PNG)
    with pytest.warns(UserWarning, match=r"skips 1 .*notes\.txt"):
        dataset = vision.ImageFolderDataset(tmp_path)
    ((pictures, labels),) = DataLoader(dataset, 2, num_workers=1)
    assert dataset.synsets == ["cat", "dog"] and labels.tolist() == [0, 1]
    assert_array_equal(pictures, [PIXELS] * 2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_list_file_names_images_and_labels(tmp_path, encoding):
    (tmp_path / "é x.png").write_bytes(PNG)
    (tmp_path / "all.lst").write_bytes('0\t"1"\t2.5\té x.png\r\n\r\n'.encode(encoding))
    ((picture, label),) = vision.ImageListDataset(tmp_path, "all.lst")
    assert label.tolist() == [1, 2.5]
    assert_array_equal(picture, PIXELS)
    (tmp_path / "all.lst").write_bytes("0,1,x.png".encode(encoding))
    with pytest.raises(ValueError, match=r"all\.lst.*line 1 .*tabs"):
        vision.ImageListDataset(tmp_path, "all.lst")


def idx(array):
    return struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape) + array.tobytes()


def test_mnist_reads_packed_and_unpacked_files_and_says_what_is_wrong(tmp_path, monkeypatch):
    monkeypatch.setenv("MXNET_HOME", str(tmp_path))
    root = tmp_path / "datasets" / "fashion-mnist"
    with pytest.raises(FileNotFoundError, match=f"put t10k-images-idx3-ubyte.gz.* in {root}"):
        vision.FashionMNIST(train=False)
    root.mkdir(parents=True)
    (root / "t10k-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(PIXELS)))
    (root / "t10k-labels.idx1-ubyte").write_bytes(idx(numpy.uint8([7, 8, 9, 0])))
    picture, label = vision.FashionMNIST(train=False)[2]
    assert_array_equal(picture, PIXELS[2, :, :, None])
    assert label == 9 and label.dtype == "int32"
    (root / "t10k-images-idx3-ubyte.gz").write_bytes(idx(PIXELS)[:-1])
    with pytest.raises(ValueError, match=r"t10k-images.*truncated"):
        vision.FashionMNIST(train=False)


def test_cifar_reads_its_archive_or_its_files(tmp_path):
    planes = numpy.random.default_rng(0).integers(0, 256, (3, 32, 32), "uint8")
    unpacked = tmp_path / "unpacked" / "cifar-100-binary"
    unpacked.mkdir(parents=True)
    (unpacked / "test.bin").write_bytes(bytes([19, 99]) + planes.tobytes())
    (tmp_path / "packed").mkdir()
    archive = tmp_path / "packed" / "cifar-100-binary.tar.gz"
    with tarfile.open(archive, "w:gz") as file:
        file.add(unpacked, unpacked.name)
    for root, is_fine, expected in ((unpacked.parent, False, 19), (archive.parent, True, 99)):
        ((picture, label),) = vision.CIFAR100(root, is_fine, train=False)
        assert label == expected
        assert_array_equal(picture, planes.transpose(1, 2, 0))
    with pytest.raises(ValueError, match=r"lacks train\.bin"):
        vision.CIFAR100(archive.parent)
    archive.write_bytes(archive.read_bytes()[:500])
    with pytest.raises(mlarr.error.ValueError, match=r"cannot read .*tar\.gz"):
        vision.CIFAR100(archive.parent, train=False)
    with pytest.raises(FileNotFoundError, match=r"put cifar-10-binary\.tar\.gz"):
        vision.CIFAR10(tmp_path)


def test_a_record_is_cut_where_it_holds_the_magic_number(tmp_path):
    path, records = tmp_path / "a.rec", [b"abcd" + MAGIC + b"e", b"", MAGIC * 2, b"x" + MAGIC]
    with recordio.MXRecordIO(path, "w") as file:
        for record in records:
            file.write(record)
    parts = (MAGIC + b"\4\0\0\x20abcd", MAGIC + b"\1\0\0\x60e\0\0\0", MAGIC + bytes(4))
    assert path.read_bytes().startswith(b"".join(parts))
    assert list(iter(recordio.MXRecordIO(path, "r").read, None)) == records
    path.write_bytes(path.read_bytes()[:10])
    with pytest.raises(ValueError, match=r"a\.rec' is cut short"):
        recordio.MXRecordIO(path, "r").read()
    with pytest.raises(KeyboardInterrupt), recordio.MXRecordIO(path, "w"):
        raise KeyboardInterrupt
    assert [file.stat().st_size for file in tmp_path.iterdir()] == [10]


def test_image_records_reach_workers(tmp_path):
    with recordio.MXIndexedRecordIO(tmp_path / "a.idx", tmp_path / "a.rec", "w") as file:
        for key in range(4):
            header = recordio.IRHeader(0, [key, 0.5], key, 0)
            file.write_idx(9 - key, recordio.pack_img(header, PIXELS[..., ::-1], 1, ".png"))
    batches = list(DataLoader(vision.ImageRecordDataset(tmp_path / "a.rec"), 2, num_workers=2))
    assert [labels.tolist() for _, labels in batches] == [[[n, 0.5], [n + 1, 0.5]] for n in (0, 2)]
    assert_array_equal(batches[1][0], [PIXELS] * 2)
    header, pixels = recordio.unpack_img(recordio.pack((0, 3, 1, 2), PNG))
    assert header == (0, 3, 1, 2)
    assert_array_equal(pixels, PIXELS[..., ::-1])
