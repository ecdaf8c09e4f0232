"""Pooling layers. `strides` defaults to `pool_size`, and `ceil_mode` keeps a partial window."""

from __future__ import annotations

from typing import Any

from mlarr import numpy_extension as npx
from mlarr.gluon.block import on_np
from mlarr.gluon.nn._layer import Layer
from mlarr.numpy import ndarray
from mlarr.numpy_extension._sliding import Sliding

__all__ = [
    "AvgPool1D",
    "AvgPool2D",
    "AvgPool3D",
    "GlobalAvgPool1D",
    "GlobalAvgPool2D",
    "GlobalAvgPool3D",
    "GlobalMaxPool1D",
    "GlobalMaxPool2D",
    "GlobalMaxPool3D",
    "MaxPool1D",
    "MaxPool2D",
    "MaxPool3D",
]


class _Pooling(Layer):
    _rank: int
    _pool_type: str

    def __init__(
        self,
        pool_size: Any = 2,
        strides: Any = None,
        padding: Any = 0,
        layout: str | None = None,
        ceil_mode: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        strides = pool_size if strides is None else strides
        sliding = Sliding.parse(type(self).__name__, self._rank, pool_size, strides, None, padding)
        self._kwargs: dict[str, Any] = {
            "kernel": sliding.kernel,
            "stride": sliding.strides,
            "pad": sliding.pad_before,
            "global_pool": False,
            "pool_type": self._pool_type,
            "layout": self._layout_of(layout, self._rank),
            "pooling_convention": "full" if ceil_mode else "valid",
        }

    def _alias(self) -> str:
        return "pool"

    def _settings(self) -> list[Any]:
        text = "size={kernel}, stride={stride}, padding={pad}, layout={layout}"
        rounds_up = self._kwargs["pooling_convention"] == "full"
        return [text.format(**self._kwargs), f"ceil_mode={rounds_up}"]

    @on_np
    def forward(self, x: ndarray) -> ndarray:
        return npx.pooling(x, **self._kwargs)


class MaxPool1D(_Pooling):
    """The largest element of each window of "NCW" or "NWC" data."""

    _rank, _pool_type = 1, "max"


class MaxPool2D(_Pooling):
    """The largest element of each window of "NCHW" or "NHWC" data."""

    _rank, _pool_type = 2, "max"


class MaxPool3D(_Pooling):
    """The largest element of each window of "NCDHW" or "NDHWC" data."""

    _rank, _pool_type = 3, "max"

    def __init__(
        self,
        pool_size: Any = 2,
        strides: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        layout: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(pool_size, strides, padding, layout, ceil_mode, **kwargs)


class _AvgPool(_Pooling):
    _pool_type = "avg"

    def __init__(
        self,
        pool_size: Any = 2,
        strides: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        layout: str | None = None,
        count_include_pad: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(pool_size, strides, padding, layout, ceil_mode, **kwargs)
        self._kwargs["count_include_pad"] = count_include_pad


class AvgPool1D(_AvgPool):
    """The mean of each window of "NCW" or "NWC" data."""

    _rank = 1

    def __init__(
        self,
        pool_size: Any = 2,
        strides: Any = None,
        padding: Any = 0,
        layout: str | None = None,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        **kwargs: Any,
    ) -> None:
        window = pool_size, strides, padding
        super().__init__(*window, ceil_mode, layout, count_include_pad, **kwargs)


class AvgPool2D(_AvgPool):
    """The mean of each window of "NCHW" or "NHWC" data."""

    _rank = 2


class AvgPool3D(_AvgPool):
    """The mean of each window of "NCDHW" or "NDHWC" data."""

    _rank = 3


class _GlobalPool(_Pooling):
    def __init__(self, layout: str | None = None, **kwargs: Any) -> None:
        super().__init__(1, layout=layout, **kwargs)
        self._kwargs["global_pool"] = True

    def _settings(self) -> list[Any]:
        return [f"layout={self._kwargs['layout']}"]


class GlobalMaxPool1D(_GlobalPool):
    """The largest element of each channel. Its axis stays, with size 1."""

    _rank, _pool_type = 1, "max"


class GlobalMaxPool2D(_GlobalPool):
    """The largest element of each channel. Its two axes stay, with size 1."""

    _rank, _pool_type = 2, "max"


class GlobalMaxPool3D(_GlobalPool):
    """The largest element of each channel. Its three axes stay, with size 1."""

    _rank, _pool_type = 3, "max"


class GlobalAvgPool1D(_GlobalPool):
    """The mean of each channel. Its axis stays, with size 1."""

    _rank, _pool_type = 1, "avg"


class GlobalAvgPool2D(_GlobalPool):
    """The mean of each channel. Its two axes stay, with size 1."""

    _rank, _pool_type = 2, "avg"


class GlobalAvgPool3D(_GlobalPool):
    """The mean of each channel. Its three axes stay, with size 1."""

    _rank, _pool_type = 3, "avg"
