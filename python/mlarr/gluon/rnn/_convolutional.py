"""Cells whose inputs and states are images, and whose linear maps are convolutions."""

from __future__ import annotations

from typing import Any

from mlarr import error
from mlarr import numpy_extension as npx
from mlarr._core.arguments import Shape
from mlarr.gluon.nn._convolution import in_layout
from mlarr.gluon.nn._layer import Init, size_of
from mlarr.gluon.rnn._gates import Activation, Elman, GatedCell, GatedRecurrent, LongShortTerm
from mlarr.numpy import ndarray
from mlarr.numpy_extension._sliding import Sliding

__all__ = [
    "Conv1DGRUCell",
    "Conv1DLSTMCell",
    "Conv1DRNNCell",
    "Conv2DGRUCell",
    "Conv2DLSTMCell",
    "Conv2DRNNCell",
    "Conv3DGRUCell",
    "Conv3DLSTMCell",
    "Conv3DRNNCell",
]


class _ConvCell(GatedCell):
    _rank: int

    def __init__(
        self,
        input_shape: Shape,
        hidden_channels: int,
        i2h_kernel: Any,
        h2h_kernel: Any,
        i2h_pad: Any = 0,
        i2h_dilate: Any = 1,
        h2h_dilate: Any = 1,
        i2h_weight_initializer: Init = None,
        h2h_weight_initializer: Init = None,
        i2h_bias_initializer: Init = "zeros",
        h2h_bias_initializer: Init = "zeros",
        conv_layout: str | None = None,
        activation: Activation = "tanh",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        name, rank = type(self).__name__, self._rank
        self._layout = layout = self._layout_of(conv_layout, rank)
        self._channel_axis = layout.index("C")
        self._hidden_channels = hidden = self._positive(hidden_channels, "hidden_channels")
        self._use(activation)
        if len(input_shape) != rank + 1:
            raise error.ValueError(f"{name}: input_shape must be {layout[1:]}, got {input_shape}")

        i2h = Sliding.parse(name, rank, i2h_kernel, 1, i2h_dilate, i2h_pad)
        h2h = Sliding.parse(name, rank, h2h_kernel, 1, h2h_dilate, 0)
        if not all(taps % 2 for taps in h2h.kernel):
            raise error.AssertionError(f"{name}: h2h_kernel must be odd, got {h2h_kernel}")
        # This padding keeps the state's sizes.
        self._windows = i2h, h2h._replace(pad_before=tuple(span // 2 for span in h2h.spans))

        sizes = list(input_shape)
        channels = sizes.pop(self._channel_axis - 1)
        axes = zip(sizes, i2h.pad_before, i2h.spans, strict=True)
        self._sizes = tuple(size + 2 * pad - span + 1 for size, pad, span in axes)
        if min(self._sizes) < 1:
            raise error.ValueError(f"{name}: kernel {i2h.kernel} exceeds the inputs {input_shape}")
        self._make_parameters(
            in_layout(layout, self._gates * hidden, channels, i2h.kernel),
            in_layout(layout, self._gates * hidden, hidden, h2h.kernel),
            i2h_weight_initializer,
            h2h_weight_initializer,
            i2h_bias_initializer,
            h2h_bias_initializer,
        )

    def _alias(self) -> str:
        return {1: "conv_rnn", 3: "conv_gru", 4: "conv_lstm"}[self._gates]

    def _settings(self) -> list[Any]:
        channels = size_of(self.i2h_weight, self._channel_axis)
        return [f"{channels} -> {self._hidden_channels}", self._activation, self._layout]

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        shape = in_layout(self._layout, batch_size, self._hidden_channels, self._sizes)
        return [self._info(shape, self._layout) for _ in range(self._states)]

    def infer_shape(self, *args: Any) -> None:
        super().infer_shape(*(args if isinstance(args[0], int) else (0, args[0])))

    def _expect(self, shape: Shape | None, call: tuple[Any, ...]) -> Shape | None:
        if shape is not None:
            channels = shape[self._channel_axis - self._rank - 2]
            rows, kernel = size_of(self.i2h_weight, 0), self._windows[0].kernel
            self.i2h_weight.shape = in_layout(self._layout, rows, channels, kernel)
        return self.state_info()[0]["shape"][1:]

    def _products(self, inputs: ndarray, state: ndarray) -> tuple[ndarray, ndarray]:
        sides = (inputs, self.i2h_weight, self.i2h_bias), (state, self.h2h_weight, self.h2h_bias)
        driven, recurrent = (
            npx.convolution(
                x,
                weight.data(),
                bias.data(),
                kernel=window.kernel,
                dilate=window.dilations,
                pad=window.pad_before,
                num_filter=self._gates * self._hidden_channels,
                layout=self._layout,
            )
            for (x, weight, bias), window in zip(sides, self._windows, strict=True)
        )
        return driven, recurrent


class Conv1DRNNCell(Elman, _ConvCell):
    """An `RNNCell` on samples whose `input_shape` is (channels, width)."""

    _rank = 1


class Conv2DRNNCell(Elman, _ConvCell):
    """An `RNNCell` on samples whose `input_shape` is (channels, height, width)."""

    _rank = 2


class Conv3DRNNCell(Elman, _ConvCell):
    """An `RNNCell` on samples whose `input_shape` is (channels, depth, height, width)."""

    _rank = 3


class Conv1DLSTMCell(LongShortTerm, _ConvCell):
    """An `LSTMCell` on samples whose `input_shape` is (channels, width)."""

    _rank = 1


class Conv2DLSTMCell(LongShortTerm, _ConvCell):
    """An `LSTMCell` on samples whose `input_shape` is (channels, height, width)."""

    _rank = 2


class Conv3DLSTMCell(LongShortTerm, _ConvCell):
    """An `LSTMCell` on samples whose `input_shape` is (channels, depth, height, width)."""

    _rank = 3


class Conv1DGRUCell(GatedRecurrent, _ConvCell):
    """A `GRUCell` on samples whose `input_shape` is (channels, width)."""

    _rank = 1


class Conv2DGRUCell(GatedRecurrent, _ConvCell):
    """A `GRUCell` on samples whose `input_shape` is (channels, height, width)."""

    _rank = 2


class Conv3DGRUCell(GatedRecurrent, _ConvCell):
    """A `GRUCell` on samples whose `input_shape` is (channels, depth, height, width)."""

    _rank = 3
