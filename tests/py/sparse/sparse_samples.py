"""Matrices in every format, with the NumPy arrays that they stand for."""

import contextlib
import warnings

import numpy

import mlarr
from mlarr import np

DCSC = "#sparse_tensor.encoding<{ map = (i, j) -> (j : compressed, i : compressed) }>"
FORMATS = ["csr", "row_sparse", "coo", "csc", "dcsr", "bsr(2, 3)", DCSC]
IDS = [*FORMATS[:-1], "dcsc"]


def host_matrix(rng, shape=(6, 9), density=0.4, dtype="float32"):
    """Small whole numbers, so that sums are exact; with an empty row and an empty column."""
    values = rng.integers(-4, 5, shape) * (rng.random(shape) < density)
    if min(shape) > 2:
        values[rng.integers(shape[0])] = values[:, rng.integers(shape[1])] = 0
    return values.astype(dtype)


def stored(host, stype):
    return np.asarray(numpy.asarray(host)).tostype(stype)


@contextlib.contextmanager
def no_fallback():
    with warnings.catch_warnings():
        warnings.simplefilter("error", mlarr.error.StorageFallbackWarning)
        yield


def compiles():
    """Kernels that were compiled or read from the cache."""
    counters = mlarr.profiler.counters()
    return counters["compiles"] + counters["cache_hits"]
