"""Iterators over batches of arrays, from memory and from CSV, libsvm and MNIST files."""

from mlarr.io._arrays import NDArrayIter
from mlarr.io._base import DataBatch, DataDesc, DataIter
from mlarr.io._files import CSVIter, LibSVMIter, MNISTIter, MXDataIter
from mlarr.io._wrappers import PrefetchingIter, ResizeIter

__all__ = [
    "CSVIter",
    "DataBatch",
    "DataDesc",
    "DataIter",
    "LibSVMIter",
    "MNISTIter",
    "MXDataIter",
    "NDArrayIter",
    "PrefetchingIter",
    "ResizeIter",
]
