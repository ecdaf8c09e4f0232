"""Batches from files. A file is read and checked whole when its iterator is made."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable
from typing import Any

import numpy

from mlarr import error, util
from mlarr._core import arrays, dtypes, files
from mlarr._core.arguments import Shape, as_int, as_shape, check_choice
from mlarr._core.dtypes import DType
from mlarr._formats import csv, idx, libsvm
from mlarr._formats.lines import Host
from mlarr._sparse import construct
from mlarr.io._base import DataBatch, DataDesc, WholeBatches, as_count
from mlarr.numpy import ndarray

# Gives the examples with these numbers.
type Source = Callable[[Host], ndarray]


class MXDataIter(WholeBatches):
    """The base of the iterators over files. Their `getdata` and `getlabel` give a single array.

    The last batch is filled from the start. With `round_batch`, the next pass goes on from there.
    `prefetch_buffer` and `ctx` tune MXNet's reading thread, and have no effect.
    """

    def __init__(
        self,
        data: Source,
        label: Source,
        examples: Host,
        batch_size: int,
        round_batch: bool,
        is_classic: bool,
        *,
        data_name: str = "data",
        label_name: str = "softmax_label",
        prefetch_buffer: int = 4,
        ctx: str = "gpu",
    ) -> None:
        op = type(self).__name__
        super().__init__(as_count(batch_size, op, "batch_size"))
        check_choice(ctx, ("cpu", "gpu", "cpu_pinned"), op, "ctx")
        if not len(examples):
            raise error.ValueError(f"{op}: there are no examples to read")
        self._sources, self._examples = (data, label), examples
        self._is_round, self._is_classic = round_batch, is_classic
        self._position = 0
        self.provide_data, self.provide_label = (
            [DataDesc(name, (self.batch_size, *sample.shape[1:]), sample.dtype)]
            for name, sample in ((data_name, data(examples[:1])), (label_name, label(examples[:1])))
        )

    def reset(self) -> None:
        overshoot = max(self._position - len(self._examples), 0)
        self._position = overshoot % len(self._examples) if self._is_round else 0

    def _advance(self) -> DataBatch | None:
        start, count = self._position, len(self._examples)
        if start >= count:
            return None
        self._position += self.batch_size
        rows = self._examples[numpy.arange(start, self._position) % count]
        data, label = (source(rows) for source in self._sources)
        batch = ([x.as_nd_ndarray() if self._is_classic else x] for x in (data, label))
        return DataBatch(next(batch), next(batch), max(self._position - count, 0), rows)

    def getdata(self) -> Any:
        return super().getdata()[0]

    def getlabel(self) -> Any:
        return super().getlabel()[0]


class CSVIter(MXDataIter):
    """An example from each line of a CSV file, or of a folder's files. Labels default to zeros."""

    def __init__(
        self,
        data_csv: files.Path,
        data_shape: Any,
        label_csv: files.Path | None = None,
        label_shape: Any = (1,),
        *,
        batch_size: int,
        round_batch: bool = True,
        dtype: Any = None,
        **options: Any,
    ) -> None:
        op = "CSVIter"
        dtype = dtypes.as_dtype(dtype, op, dtypes.FLOAT32)

        def read(path: Any, name: str, shape: Shape) -> Host:
            table = csv.read(files.as_path(path, op, name), op, math.prod(shape), dtype)
            return table.reshape(_nonempty(table, path, op), *shape)

        data = read(data_csv, "data_csv", _example_shape(data_shape, op, "data_shape"))
        label_shape = _example_shape(label_shape, op, "label_shape")
        label_shape = () if label_shape == (1,) else label_shape
        if label_csv in (None, "NULL"):
            labels = numpy.zeros((len(data), *label_shape), dtype)
        else:
            labels = read(label_csv, "label_csv", label_shape)
        _check_label_count(op, data_csv, len(data), label_csv, len(labels))
        sources, examples = (_dense(data), _dense(labels)), numpy.arange(len(data))
        is_classic = not util.is_np_array()
        super().__init__(*sources, examples, batch_size, round_batch, is_classic, **options)


class LibSVMIter(MXDataIter):
    """CSR batches from a libsvm file, or a folder of them, whose indices count from 0.

    Labels are the lines' own. With `label_libsvm` they are that file's features, as CSR too, or
    its labels if `label_shape` is 1. Only part `part_index` of `num_parts` is served.
    """

    def __init__(
        self,
        data_libsvm: files.Path,
        data_shape: Any,
        label_libsvm: files.Path | None = None,
        label_shape: Any = (1,),
        num_parts: int = 1,
        part_index: int = 0,
        *,
        batch_size: int,
        round_batch: bool = True,
        dtype: Any = None,
        **options: Any,
    ) -> None:
        op = "LibSVMIter"
        dtype = dtypes.as_dtype(dtype, op, dtypes.FLOAT32)
        width, label_width = _width(data_shape, "data_shape"), _width(label_shape, "label_shape")
        data = labelled = libsvm.read(files.as_path(data_libsvm, op), op, width, dtype)
        count = _nonempty(data.labels, data_libsvm, op)
        if label_libsvm not in (None, "NULL"):
            labelled = libsvm.read(files.as_path(label_libsvm, op), op, label_width, dtype)
            _check_label_count(op, data_libsvm, count, label_libsvm, len(labelled.labels))
        elif label_width > 1:
            raise error.ValueError(f"{op}: label_shape {label_shape} needs a label_libsvm")
        labels = _csr(labelled, label_width) if label_width > 1 else _dense(labelled.labels)
        part = _part(count, num_parts, part_index, op)
        super().__init__(_csr(data, width), labels, part, batch_size, round_batch, True, **options)


class MNISTIter(MXDataIter):
    """Whole batches from MNIST's IDX files, which may be gzipped. Pixels are divided by 256.

    With `shuffle`, the examples are shuffled once, by `seed`.
    """

    def __init__(
        self,
        image: files.Path = "./train-images-idx3-ubyte",
        label: files.Path = "./train-labels-idx1-ubyte",
        batch_size: int = 128,
        shuffle: bool = True,
        flat: bool = False,
        seed: int = 0,
        silent: bool = False,
        num_parts: int = 1,
        part_index: int = 0,
        dtype: Any = None,
        *,
        data_shape: Any = None,
        input_shape: Any = None,
        **options: Any,
    ) -> None:
        op = "MNISTIter"
        real: DType = dtypes.as_dtype(dtype, op, dtypes.FLOAT32)
        if not dtypes.is_float(real):
            raise error.TypeError(f"{op}: pixels are fractions, got dtype {real}")
        pixels = idx.read(files.as_path(image, op, "image"), op, 3)
        digits = idx.read(files.as_path(label, op, "label"), op, 1)
        _check_label_count(op, image, len(pixels), label, len(digits))
        size = math.prod(pixels.shape[1:])
        pixels = pixels.reshape(len(pixels), size) if flat else pixels[:, None]
        # Programs often state the shape, though it is the file's and `flat`'s to decide.
        for stated in (data_shape, input_shape):
            if stated is not None and math.prod(as_shape(stated, op)) != size:
                raise error.ValueError(f"{op}: an image has {size} pixels, got the shape {stated}")
        examples = _part(len(pixels), num_parts, part_index, op)
        if shuffle:
            numpy.random.default_rng(as_int(seed, op, "seed") % 2**64).shuffle(examples)
        examples = examples[
            : len(examples) - len(examples) % as_count(batch_size, op, "batch_size")
        ]
        if not silent:
            logging.getLogger("mlarr").info("%s: %d images from %s", op, len(examples), image)

        def images(rows: Host) -> ndarray:
            return arrays.from_host(pixels[rows], op).astype(real) / 256

        sources = (images, _dense(digits.astype(real)))
        super().__init__(*sources, examples, batch_size, False, not util.is_np_array(), **options)


def _dense(table: Host) -> Source:
    return lambda rows: arrays.from_host(table[rows], "next")


def _csr(examples: libsvm.Examples, width: int) -> Source:
    starts = numpy.cumsum(examples.counts) - examples.counts

    def take(rows: Host) -> ndarray:
        counts = examples.counts[rows]
        indptr = numpy.concatenate([[0], numpy.cumsum(counts)])
        places = numpy.repeat(starts[rows] - indptr[:-1], counts) + numpy.arange(indptr[-1])
        values, indices = examples.values[places], examples.indices[places]
        return construct.csr(values, indices, indptr, (len(rows), width))

    return take


def _example_shape(shape: Any, op: str, name: str) -> Shape:
    sizes = as_shape(shape, op)
    if not math.prod(sizes):
        raise error.ValueError(f"{op}: {name} must not be empty, got {shape}")
    return sizes


def _width(shape: Any, name: str) -> int:
    sizes = _example_shape(shape, "LibSVMIter", name)
    if len(sizes) != 1 or sizes[0] > libsvm.MOST_FEATURES:
        raise error.ValueError(f"LibSVMIter: {name} must be one size, up to 2**53, got {shape}")
    return sizes[0]


def _nonempty(table: Host, path: Any, op: str) -> int:
    if not len(table):
        raise error.ValueError(f"{op}: {str(path)!r} has no examples")
    return len(table)


def _check_label_count(op: str, data: Any, count: int, labels: Any, label_count: int) -> None:
    if label_count != count:
        raise error.ValueError(
            f"{op}: {str(data)!r} has {count} examples, but {str(labels)!r} has {label_count}"
        )


def _part(count: int, num_parts: int, part_index: int, op: str) -> Host:
    """The numbers of a part's examples. Parts differ in size by one at most."""
    parts, index = as_count(num_parts, op, "num_parts"), as_int(part_index, op, "part_index")
    if not 0 <= index < parts:
        raise error.ValueError(
            f"{op}: part_index must be below {parts} and not negative, got {index}"
        )
    return numpy.arange(count * index // parts, count * (index + 1) // parts)
