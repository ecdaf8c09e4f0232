"""The models of models.py in PyTorch."""

import itertools
from typing import Any

import models
from torch import nn
from torch.nn import functional


def mlp() -> Any:
    pairs = itertools.pairwise(models.MLP_SIZES)
    layers = [layer for pair in pairs for layer in (nn.Linear(*pair), nn.ReLU(inplace=True))]
    return nn.Sequential(*layers[:-1])


def _normed(channels: int, filters: int, side: int, stride: int) -> Any:
    convolution = nn.Conv2d(channels, filters, side, stride, side // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(filters))


class _Residual(nn.Module):
    def __init__(self, channels: int, filters: int, stride: int) -> None:
        super().__init__()
        self.first = _normed(channels, filters, 3, stride)
        self.second = _normed(filters, filters, 3, 1)
        self.shortcut = _normed(channels, filters, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Any) -> Any:
        return self.second(self.first(x).relu_()).add_(self.shortcut(x)).relu_()


def resnet18() -> Any:
    stem = _normed(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, models.IMAGE_CLASSES)
    return nn.Sequential(*stem, *itertools.starmap(_Residual, models.RESNET_BLOCKS), *head)


class _Transformer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.projections = nn.ModuleList(nn.Linear(width, width) for _ in range(3))
        self.output = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Any) -> Any:
        normed = self.norm(x)
        heads = [
            each(normed).unflatten(2, (models.HEADS, -1)).transpose(1, 2)
            for each in self.projections
        ]
        mixed = functional.scaled_dot_product_attention(*heads)
        x = x + self.output(mixed.transpose(1, 2).flatten(2))
        return (x + self.feed_forward(x)).flatten(0, 1)


def transformer() -> Any:
    return _Transformer(models.WIDTH)


class _Lstm(nn.LSTM):
    def forward(self, x: Any) -> Any:
        return super().forward(x)[0].flatten(0, 1)


def lstm() -> Any:
    return _Lstm(models.LSTM_SIZE, models.LSTM_SIZE, models.LSTM_LAYERS)
