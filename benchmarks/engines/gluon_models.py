"""The models of models.py in Gluon."""

import itertools
from typing import Any

import models
from mxnet import npx
from mxnet.gluon import nn, rnn


def attention(query: Any, key: Any, value: Any) -> Any:
    scores = npx.batch_dot(query, key, transpose_b=True) / query.shape[-1] ** 0.5
    return npx.batch_dot(npx.softmax(scores), value)


def _chain(*layers: Any) -> Any:
    net = nn.HybridSequential()
    net.add(*layers)
    return net


def mlp() -> Any:
    *hidden, last = itertools.pairwise(models.MLP_SIZES)
    layers = (nn.Dense(units, "relu", in_units=inputs) for inputs, units in hidden)
    return _chain(*layers, nn.Dense(last[1], in_units=last[0]))


def _normed(channels: int, filters: int, side: int, stride: int) -> Any:
    convolution = nn.Conv2D(filters, side, stride, side // 2, use_bias=False, in_channels=channels)
    return _chain(convolution, nn.BatchNorm(in_channels=filters))


class _Residual(nn.HybridBlock):
    def __init__(self, channels: int, filters: int, stride: int) -> None:
        super().__init__()
        self.first = _normed(channels, filters, 3, stride)
        self.second = _normed(filters, filters, 3, 1)
        self.shortcut = _normed(channels, filters, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Any) -> Any:
        return npx.activation(self.second(npx.activation(self.first(x))) + self.shortcut(x))


def resnet18() -> Any:
    stem = _normed(3, 64, 7, 2), nn.Activation("relu"), nn.MaxPool2D(3, 2, 1)
    head = nn.GlobalAvgPool2D(), nn.Dense(models.IMAGE_CLASSES, in_units=512)
    return _chain(*stem, *itertools.starmap(_Residual, models.RESNET_BLOCKS), *head)


def _dense(inputs: int, units: int) -> Any:
    return nn.Dense(units, flatten=False, in_units=inputs)


class _Transformer(nn.HybridBlock):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(in_channels=width)
        self.projections = _chain(*(_dense(width, width) for _ in range(3)))
        self.output = _dense(width, width)
        hidden = nn.LayerNorm(in_channels=width), _dense(width, 4 * width), nn.GELU()
        self.feed_forward = _chain(*hidden, _dense(4 * width, width))

    def forward(self, x: Any) -> Any:
        normed, size = self.norm(x), models.WIDTH // models.HEADS
        heads = [
            self.projections[index](normed)
            .reshape(-1, models.TOKENS, models.HEADS, size)
            .transpose(0, 2, 1, 3)
            .reshape(-1, models.TOKENS, size)
            for index in range(3)
        ]
        mixed = attention(*heads).reshape(-1, models.HEADS, models.TOKENS, size)
        x = x + self.output(mixed.transpose(0, 2, 1, 3).reshape(-1, models.TOKENS, models.WIDTH))
        return (x + self.feed_forward(x)).reshape(-1, models.WIDTH)


def transformer() -> Any:
    return _Transformer(models.WIDTH)


class _Lstm(nn.HybridBlock):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.layers = rnn.LSTM(size, models.LSTM_LAYERS, input_size=size)

    def forward(self, x: Any) -> Any:
        return self.layers(x).reshape(-1, models.LSTM_SIZE)


def lstm() -> Any:
    return _Lstm(models.LSTM_SIZE)
