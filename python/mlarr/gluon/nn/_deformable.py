"""Convolutions that learn where their taps read."""

from __future__ import annotations

import math
from typing import Any

from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr.gluon.block import on_np
from mlarr.gluon.nn._convolution import Filters
from mlarr.gluon.nn._layer import Init, values
from mlarr.numpy import ndarray

__all__ = ["DeformableConvolution", "ModulatedDeformableConvolution"]


class DeformableConvolution(Filters):
    """A `Conv2D` whose taps move by offsets, which a plain convolution of the data gives."""

    _rank = 2
    _numbers_per_tap = 2

    def __init__(
        self,
        channels: int,
        kernel_size: Any = 1,
        strides: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        num_deformable_group: int = 1,
        layout: str = "NCHW",
        use_bias: bool = True,
        in_channels: int = 0,
        activation: str | None = None,
        weight_initializer: Init = None,
        bias_initializer: Init = "zeros",
        offset_weight_initializer: Init = "zeros",
        offset_bias_initializer: Init = "zeros",
        offset_use_bias: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._configure(channels, (kernel_size, strides, dilation, padding), groups, layout)
        offset_groups = self._positive(num_deformable_group, "num_deformable_group")
        self._taps = offset_groups * math.prod(self._kwargs["kernel"])
        depth = self._taps * self._numbers_per_tap
        self._offset_kwargs = {**self._kwargs, "num_filter": depth, "no_bias": not offset_use_bias}
        self._kwargs.update(num_deformable_group=offset_groups, no_bias=not use_bias)

        self.offset_weight = self._learned(
            "offset_weight", self._weight_shape(depth, in_channels), offset_weight_initializer
        )
        self.deformable_conv_weight = self._learned(
            "deformable_conv_weight", self._weight_shape(channels, in_channels), weight_initializer
        )
        self.offset_bias = self.deformable_conv_bias = None
        if offset_use_bias:
            self.offset_bias = self._learned("offset_bias", (depth,), offset_bias_initializer)
        if use_bias:
            name = "deformable_conv_bias"
            self.deformable_conv_bias = self._learned(name, (channels,), bias_initializer)
        self._end_with(activation)

    def _alias(self) -> str:
        return "deformable_conv"

    def _settings(self) -> list[Any]:
        return self._describe(self.deformable_conv_weight, self.deformable_conv_bias)

    def infer_shape(self, x: ndarray, *args: Any) -> None:
        channels = self._channels_of(x)
        self.offset_weight.shape = self._weight_shape(self._offset_kwargs["num_filter"], channels)
        self.deformable_conv_weight.shape = self._weight_shape(self._channels, channels)

    @on_np
    def forward(self, x: ndarray) -> ndarray:
        offset_filters = self.offset_weight.data(), values(self.offset_bias)
        offsets = npx.convolution(x, *offset_filters, **self._offset_kwargs)
        filters = self.deformable_conv_weight.data(), values(self.deformable_conv_bias)
        return self._activate(self._convolve(x, offsets, *filters))

    def _convolve(self, x: ndarray, offsets: ndarray, *filters: Any) -> ndarray:
        return npx.deformable_convolution(x, offsets, *filters, **self._kwargs)


class ModulatedDeformableConvolution(DeformableConvolution):
    """A `DeformableConvolution` that also learns a factor between 0 and 2 for each tap."""

    _numbers_per_tap = 3

    def _alias(self) -> str:
        return "modulated_deformable_conv"

    def _convolve(self, x: ndarray, offsets: ndarray, *filters: Any) -> ndarray:
        offsets, scores = np.split(offsets, [2 * self._taps], axis=self._layout.index("C"))
        factors = 2 * npx.sigmoid(scores)
        return npx.modulated_deformable_convolution(x, offsets, factors, *filters, **self._kwargs)
