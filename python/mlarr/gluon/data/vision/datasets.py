"""Datasets of images in local files. A sample is a uint8 image, channels last, and its label.

Their `transform(image, label)` is the older spelling of `Dataset.transform`.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from mlarr import base, error, image, recordio, util
from mlarr._core import files
from mlarr.gluon.data.dataset import Dataset, RecordFileDataset
from mlarr.gluon.data.vision import _archives

__all__ = [
    "CIFAR10",
    "CIFAR100",
    "MNIST",
    "FashionMNIST",
    "ImageFolderDataset",
    "ImageListDataset",
    "ImageRecordDataset",
]

type Transform = Callable[[Any, Any], Any] | None

_EXTENSIONS = (".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")


def _sample(transform: Transform, picture: Any, label: Any) -> Any:
    return (picture, label) if transform is None else transform(picture, label)


def _expanded(root: files.Path, op: str) -> str:
    return os.path.expanduser(files.as_path(root, op, "root"))


class _InMemory(Dataset):
    _folder: str

    def __init__(
        self, root: files.Path | None = None, train: bool = True, transform: Transform = None
    ) -> None:
        default = os.path.join(base.data_dir(), "datasets", self._folder)
        name = type(self).__name__
        pictures, labels = self._read(
            _archives.Folder(_expanded(root or default, name), name), train
        )
        self._data = util.default_array(pictures, dtype="uint8")
        self._label = labels.astype("int32")
        self._transform = transform

    def _read(self, folder: _archives.Folder, train: bool) -> tuple[Any, Any]:
        raise NotImplementedError

    def __getitem__(self, idx: Any) -> Any:
        return _sample(self._transform, self._data[idx], self._label[idx])

    def __len__(self) -> int:
        return len(self._label)


class MNIST(_InMemory):
    """Handwritten digits, from the IDX files in `root`: by default ~/.mxnet/datasets/mnist."""

    _folder = "mnist"

    def _read(self, folder: _archives.Folder, train: bool) -> tuple[Any, Any]:
        part = "train" if train else "t10k"
        pictures = folder.bytes_array(f"{part}-images", 3)
        labels = folder.bytes_array(f"{part}-labels", 1)
        if len(pictures) != len(labels):
            raise error.ValueError(
                f"{folder.op}: {folder.root} has {len(pictures)} images but {len(labels)} labels"
            )
        return pictures[..., None], labels


class FashionMNIST(MNIST):
    """Clothes in the format of `MNIST`; by default in ~/.mxnet/datasets/fashion-mnist."""

    _folder = "fashion-mnist"


def _as_pictures(records: Any) -> Any:
    return records[:, -3 * 32 * 32 :].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)


class CIFAR10(_InMemory):
    """Photos, from the binary version in `root`: by default ~/.mxnet/datasets/cifar10."""

    _folder = "cifar10"

    def _read(self, folder: _archives.Folder, train: bool) -> tuple[Any, Any]:
        names = [f"data_batch_{n}.bin" for n in range(1, 6)] if train else ["test_batch.bin"]
        records = folder.records(names, "cifar-10-binary.tar.gz", [10])
        return _as_pictures(records), records[:, 0]


class CIFAR100(_InMemory):
    """Like `CIFAR10`, with 20 classes, or with `fine_label` 100; by default in .../cifar100."""

    _folder = "cifar100"

    def __init__(
        self,
        root: files.Path | None = None,
        fine_label: bool = False,
        train: bool = True,
        transform: Transform = None,
    ) -> None:
        self._fine_label = bool(fine_label)
        super().__init__(root, train, transform)

    def _read(self, folder: _archives.Folder, train: bool) -> tuple[Any, Any]:
        names = ["train.bin" if train else "test.bin"]
        records = folder.records(names, "cifar-100-binary.tar.gz", [20, 100])
        return _as_pictures(records), records[:, int(self._fine_label)]


class _ImageFiles(Dataset):
    items: list[tuple[str, Any]]
    _flag: int
    _transform: Transform = None

    def __getitem__(self, idx: Any) -> Any:
        path, label = self.items[idx]
        return _sample(self._transform, image.imread(path, self._flag), label)

    def __len__(self) -> int:
        return len(self.items)


def _visible(folder: str) -> list[str]:
    """Without what file managers and archivers leave behind."""
    clutter = ("__MACOSX", "Thumbs.db", "desktop.ini")
    return sorted(name for name in os.listdir(folder) if name[0] != "." and name not in clutter)


class ImageFolderDataset(_ImageFiles):
    """The images in `root`'s folders, whose sorted names are the classes; gray if `flag` is 0.

    `synsets` lists those names, and `items` each image's path and label.
    """

    def __init__(self, root: files.Path, flag: int = 1, transform: Transform = None) -> None:
        root = _expanded(root, "ImageFolderDataset")
        if not os.path.isdir(root):
            raise error.FileNotFoundError(
                f"ImageFolderDataset: there is no folder {root}; put each image at"
                f" {os.path.join(root, '<class>', '<name>.jpg')}"
            )
        self._flag, self._transform = flag, transform
        entries = _visible(root)
        self.synsets = [name for name in entries if os.path.isdir(os.path.join(root, name))]
        self.items = []
        skipped = [os.path.join(root, name) for name in entries if name not in self.synsets]
        for label, synset in enumerate(self.synsets):
            for name in _visible(os.path.join(root, synset)):
                path = os.path.join(root, synset, name)
                if name.lower().endswith(_EXTENSIONS) and os.path.isfile(path):
                    self.items.append((path, label))
                else:
                    skipped.append(path)
        if skipped:
            warnings.warn(
                f"ImageFolderDataset: skips {len(skipped)} entries that are not images in a class's"
                f" folder, such as {skipped[0]}",
                stacklevel=2,
            )


class ImageListDataset(_ImageFiles):
    """Images under `root`, each with a vector of labels.

    `imglist` holds `(label, ..., path)` entries, or names a file whose lines have a number, the
    labels and the path, with tabs between them.
    """

    def __init__(self, root: files.Path = ".", imglist: Any = None, flag: int = 1) -> None:
        root, self._flag = _expanded(root, "ImageListDataset"), flag
        entries: Sequence[Any] = imglist
        if not isinstance(imglist, list | tuple):
            name = files.as_path(imglist, "ImageListDataset", "imglist")
            entries = _archives.image_list(os.path.join(root, name))
        self.items = [
            (os.path.join(root, path), util.default_array(numpy.ravel(labels), dtype="float32"))
            for *labels, path in entries
        ]


class ImageRecordDataset(RecordFileDataset):
    """The images and labels of a RecordIO file; gray if `flag` is 0."""

    def __init__(self, filename: files.Path, flag: int = 1, transform: Transform = None) -> None:
        super().__init__(filename)
        self._flag, self._transform = flag, transform

    def __getitem__(self, idx: Any) -> Any:
        header, encoded = recordio.unpack(super().__getitem__(idx))
        return _sample(self._transform, image.imdecode(encoded, self._flag), header.label)
