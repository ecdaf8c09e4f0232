"""Convolutions and their transposes."""

from __future__ import annotations

from typing import Any

from mlarr import error
from mlarr import numpy_extension as npx
from mlarr.gluon.block import on_np
from mlarr.gluon.nn._activations import Activated
from mlarr.gluon.nn._layer import Init, size_of, values
from mlarr.gluon.parameter import Parameter
from mlarr.numpy import ndarray
from mlarr.numpy_extension._sliding import Sliding, per_axis

__all__ = ["Conv1D", "Conv1DTranspose", "Conv2D", "Conv2DTranspose", "Conv3D", "Conv3DTranspose"]


def in_layout(layout: str, first: int, channels: int, sizes: tuple[int, ...]) -> tuple[int, ...]:
    """The shape of a batch or of filters."""
    return (first, channels, *sizes) if layout[1] == "C" else (first, *sizes, channels)


class Filters(Activated):
    """Holds, as `_kwargs`, the keywords of a convolution of `npx` along `_rank` axes."""

    _rank: int

    def _configure(
        self, channels: int, window: tuple[Any, Any, Any, Any], groups: int, layout: str | None
    ) -> None:
        """`window` is the kernel, the strides, the dilation and the padding."""
        sliding = Sliding.parse(type(self).__name__, self._rank, *window)
        self._channels = self._positive(channels, "channels")
        self._groups = self._positive(groups, "groups")
        self._layout = self._layout_of(layout, self._rank)
        self._per_group(self._channels)
        self._kwargs: dict[str, Any] = {
            "kernel": sliding.kernel,
            "stride": sliding.strides,
            "dilate": sliding.dilations,
            "pad": sliding.pad_before,
            "num_filter": self._channels,
            "num_group": self._groups,
            "layout": self._layout,
        }

    def _per_group(self, channels: int) -> int:
        if channels > 0 and channels % self._groups:
            raise error.ValueError(
                f"{type(self).__name__}: {channels} channels do not divide into"
                f" {self._groups} groups"
            )
        return max(channels, 0) // self._groups

    def _weight_shape(self, filters: int, in_channels: int) -> tuple[int, ...]:
        taps = self._kwargs["kernel"]
        return in_layout(self._layout, filters, self._per_group(in_channels), taps)

    def _channels_of(self, x: ndarray) -> int:
        if x.ndim != self._rank + 2:
            raise error.ValueError(
                f"{type(self).__name__}: needs data in layout {self._layout}, got shape {x.shape}"
            )
        return x.shape[self._layout.index("C")]

    def _in_channels(self, weight: Parameter) -> int:
        return max(size_of(weight, self._layout.index("C")) * self._groups, -1)

    def _describe(self, weight: Parameter, bias: Parameter | None) -> list[Any]:
        options = self._kwargs
        entries = (
            f"{self._in_channels(weight)} -> {self._channels}",
            f"kernel_size={options['kernel']}, stride={options['stride']}",
            any(options["pad"]) and f"padding={options['pad']}",
            max(options["dilate"]) > 1 and f"dilation={options['dilate']}",
            any(options.get("adj", ())) and f"output_padding={options['adj']}",
            self._groups > 1 and f"groups={self._groups}",
            bias is None and "bias=False",
            self.act,
        )
        return [entry for entry in entries if entry]


class _Conv(Filters):
    def __init__(
        self,
        channels: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        layout: str | None = None,
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Init = None,
        bias_initializer: Init = "zeros",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._configure(channels, (kernel_size, strides, dilation, padding), groups, layout)
        self._kwargs["no_bias"] = not use_bias
        shape = self._weight_shape(channels, in_channels)
        self.weight = self._learned("weight", shape, weight_initializer)
        self.bias = self._learned("bias", (channels,), bias_initializer) if use_bias else None
        self._end_with(activation)

    def _alias(self) -> str:
        return "conv"

    def _settings(self) -> list[Any]:
        return self._describe(self.weight, self.bias)

    def infer_shape(self, x: ndarray, *args: Any) -> None:
        self.weight.shape = self._weight_shape(self._channels, self._channels_of(x))

    @on_np
    def forward(self, x: ndarray) -> ndarray:
        operands = x, self.weight.data(), values(self.bias)
        return self._activate(npx.convolution(*operands, **self._kwargs))


class _ConvTranspose(_Conv):
    def __init__(
        self,
        channels: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(channels, kernel_size, strides, padding, *args, **kwargs)
        name = type(self).__name__
        self._kwargs["adj"] = per_axis(output_padding, self._rank, 0, name, "output_padding")

    def _weight_shape(self, filters: int, in_channels: int) -> tuple[int, ...]:
        return super()._weight_shape(in_channels, filters)

    def _in_channels(self, weight: Parameter) -> int:
        return size_of(weight, 0)

    @on_np
    def forward(self, x: ndarray) -> ndarray:
        operands = x, self.weight.data(), values(self.bias)
        return self._activate(npx.deconvolution(*operands, **self._kwargs))


class Conv1D(_Conv):
    """A convolution of "NCW" or "NWC" data. With `in_channels` 0, the first batch gives those."""

    _rank = 1


class Conv2D(_Conv):
    """Like `Conv1D`, for "NCHW" or "NHWC" data. Sizes are pairs, or one number for both axes."""

    _rank = 2


class Conv3D(_Conv):
    """Like `Conv2D`, for "NCDHW" or "NDHWC" data."""

    _rank = 3


class Conv1DTranspose(_ConvTranspose):
    """The transpose of `Conv1D`, with its arguments. `output_padding` lengthens the far end."""

    _rank = 1


class Conv2DTranspose(_ConvTranspose):
    """The transpose of `Conv2D`, with its arguments. `output_padding` lengthens the far ends."""

    _rank = 2


class Conv3DTranspose(_ConvTranspose):
    """The transpose of `Conv3D`, with its arguments. `output_padding` lengthens the far ends."""

    _rank = 3
