"""Runs `.mlarr` artifacts. Needs NumPy, and neither mlarr nor its compiler."""

import os

from ._errors import MXNetError
from ._gpu import GpuArray, num_gpus, synchronize, to_gpu
from ._model import Model, inspect, load
from ._native import release_cached_memory, set_num_threads
from ._sparse import CSR, RowSparse
from ._tensors import TensorSpec

__all__ = [
    "CSR",
    "GpuArray",
    "MXNetError",
    "Model",
    "RowSparse",
    "TensorSpec",
    "cmake_dir",
    "inspect",
    "load",
    "num_gpus",
    "release_cached_memory",
    "set_num_threads",
    "synchronize",
    "to_gpu",
]


def cmake_dir() -> str:
    """The value of `mlarr_DIR` with which CMake's `find_package(mlarr)` finds the C library."""
    return os.path.join(os.path.dirname(os.path.abspath(__file__)), "cmake")
