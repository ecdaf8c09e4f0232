"""Runs `.mlarr` artifacts. Needs NumPy, and neither mlarr nor its compiler."""

from ._errors import MXNetError
from ._model import Model, TensorSpec, load
from ._native import release_cached_memory, set_num_threads

__all__ = ["MXNetError", "Model", "TensorSpec", "load", "release_cached_memory", "set_num_threads"]
