"""Layers that enlarge images without learning anything."""

from __future__ import annotations

import math
import numbers
from typing import Any

from mlarr import error
from mlarr import numpy_extension as npx
from mlarr.gluon.block import on_np
from mlarr.gluon.nn._layer import Layer
from mlarr.numpy import ndarray
from mlarr.numpy_extension._sliding import per_axis

__all__ = ["PixelShuffle1D", "PixelShuffle2D", "PixelShuffle3D", "ReflectionPad2D"]


class ReflectionPad2D(Layer):
    """Mirrors "NCHW" images at their edges. `padding` is one width, or two for each axis."""

    def __init__(self, padding: Any = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        given = (0,) * 4 + (padding,) * 4 if isinstance(padding, numbers.Integral) else padding
        widths = per_axis(given, 8, 0, "ReflectionPad2D", "padding")
        self._widths = tuple(zip(widths[::2], widths[1::2], strict=True))

    def _settings(self) -> list[Any]:
        return [*self._widths[2:]]

    @on_np
    def forward(self, x: ndarray) -> ndarray:
        return npx.pad(x, "reflect", sum(self._widths, ()))


class _PixelShuffle(Layer):
    _rank: int

    def __init__(self, factor: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._factors = per_axis(factor, self._rank, 1, type(self).__name__, "factor")

    def _settings(self) -> list[Any]:
        return [*self._factors]

    @on_np
    def forward(self, x: ndarray) -> ndarray:
        rank, block = self._rank, math.prod(self._factors)
        if x.ndim != rank + 2 or x.shape[1] % block:
            raise error.ValueError(
                f"{type(self).__name__}: needs {rank + 2} axes and a multiple of {block} channels,"
                f" got shape {x.shape}"
            )
        batch, channels, *sizes = x.shape
        parts = x.reshape(batch, channels // block, *self._factors, *sizes)
        pairs = (axis for n in range(2, 2 + rank) for axis in (n + rank, n))
        enlarged = (size * factor for size, factor in zip(sizes, self._factors, strict=True))
        return parts.transpose(0, 1, *pairs).reshape(batch, channels // block, *enlarged)


class PixelShuffle1D(_PixelShuffle):
    """Interleaves groups of channels: (N, C * f, W) becomes (N, C, W * f)."""

    _rank = 1


class PixelShuffle2D(_PixelShuffle):
    """Interleaves groups of channels: (N, C * f * g, H, W) becomes (N, C, H * f, W * g)."""

    _rank = 2


class PixelShuffle3D(_PixelShuffle):
    """Like `PixelShuffle2D`, with three factors."""

    _rank = 3
