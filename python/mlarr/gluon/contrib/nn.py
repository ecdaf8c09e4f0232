"""Layers of `gluon.nn` under MXNet 1's names, and an embedding with a sparse weight."""

from __future__ import annotations

from typing import Any

from mlarr.gluon import nn
from mlarr.gluon.nn import Identity, PixelShuffle1D, PixelShuffle2D, PixelShuffle3D, SyncBatchNorm
from mlarr.gluon.nn._layer import Init
from mlarr.numpy import ndarray

__all__ = [
    "Concurrent",
    "HybridConcurrent",
    "Identity",
    "PixelShuffle1D",
    "PixelShuffle2D",
    "PixelShuffle3D",
    "SparseEmbedding",
    "SyncBatchNorm",
]


class Concurrent(nn.Concatenate):
    """`nn.Concatenate`."""


class HybridConcurrent(nn.HybridConcatenate):
    """`nn.HybridConcatenate`."""


class SparseEmbedding(nn.Embedding):
    """An `Embedding` whose weight and gradient are row_sparse. Its `Trainer` must exist first."""

    _stype = "row_sparse"

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        dtype: Any = "float32",
        weight_initializer: Init = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(input_dim, output_dim, dtype, weight_initializer, True, **kwargs)

    def _table(self, indices: ndarray) -> ndarray:
        return self.weight.row_sparse_data(indices)

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:
        """It stays eager, since the indices decide which rows are fetched."""
