"""Small networks. A `multiplier` scales the number of channels."""

from __future__ import annotations

from typing import Any

from mlarr import numpy as np
from mlarr._core.arguments import check_choice
from mlarr.gluon import nn
from mlarr.gluon.block import HybridBlock, on_np
from mlarr.gluon.model_zoo.vision._parts import Classifier, chain, conv, relu, side_by_side

# The channels, the number of units and the first one's stride, in each stage.
_V1_STAGES = ((64, 1, 1), (128, 2, 2), (256, 2, 2), (512, 6, 2), (1024, 2, 2))
_V2_STAGES = ((16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))

# The first convolution's channels and size, and the narrow widths after each pooling.
_SQUEEZENETS = {
    "1.0": (96, 7, ([16, 16, 32], [32, 48, 48, 64], [64])),
    "1.1": (64, 3, ([16, 16], [32, 32], [48, 48, 64, 64])),
}


def _units(stages: tuple[tuple[int, int, int], ...], multiplier: float) -> list[tuple[int, int]]:
    """The channels and the stride of each."""
    return [
        (int(width * multiplier), 1 if position else stride)
        for width, count, stride in stages
        for position in range(count)
    ]


class MobileNet(Classifier):
    """Depthwise and pointwise convolutions in turn (Howard et al., 2017)."""

    def __init__(self, multiplier: float = 1.0, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        earlier = int(32 * multiplier)
        self.features = chain(conv(earlier, 3, 2), nn.BatchNorm(), relu())
        for width, stride in _units(_V1_STAGES, multiplier):
            for layer in (conv(earlier, 3, stride, groups=earlier), conv(width, 1)):
                self.features.add(layer, nn.BatchNorm(), relu())
            earlier = width
        self.features.add(nn.GlobalAvgPool2D(), nn.Flatten())
        self.output = nn.Dense(classes)


class _ReLU6(HybridBlock):
    @on_np
    def forward(self, x: Any) -> Any:
        return np.clip(x, 0, 6)


def _clipped(layer: nn.Conv2D) -> tuple[HybridBlock, ...]:
    return layer, nn.BatchNorm(), _ReLU6()


class _InvertedUnit(HybridBlock):
    def __init__(self, earlier: int, wide: int, width: int, stride: int) -> None:
        super().__init__()
        self._adds_input = stride == 1 and earlier == width
        widening = *_clipped(conv(wide, 1)), *_clipped(conv(wide, 3, stride, groups=wide))
        self.out = chain(*widening, conv(width, 1), nn.BatchNorm())

    def forward(self, x: Any) -> Any:
        return self.out(x) + x if self._adds_input else self.out(x)


class MobileNetV2(Classifier):
    """Inverted residual units (Sandler et al., 2018)."""

    def __init__(self, multiplier: float = 1.0, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        earlier = int(32 * multiplier)
        self.features = chain(*_clipped(conv(earlier, 3, 2)))
        for number, (width, stride) in enumerate(_units(_V2_STAGES, multiplier)):
            self.features.add(_InvertedUnit(earlier, earlier * (6 if number else 1), width, stride))
            earlier = width
        last = conv(int(1280 * max(multiplier, 1)), 1)
        self.features.add(*_clipped(last), nn.GlobalAvgPool2D())
        self.output = chain(conv(classes, 1), nn.Flatten())


def _fire(narrow: int) -> HybridBlock:
    def rectified(width: int, size: int) -> HybridBlock:
        return chain(conv(width, size, use_bias=True), relu())

    return chain(rectified(narrow, 1), side_by_side(*(rectified(4 * narrow, n) for n in (1, 3))))


class SqueezeNet(Classifier):
    """Of `version` "1.0" or "1.1", for 224×224 images (Iandola et al., 2016)."""

    def __init__(self, version: str, classes: int = 1000, **kwargs: Any) -> None:
        check_choice(version, _SQUEEZENETS, "SqueezeNet", "version")
        super().__init__(**kwargs)
        width, size, stages = _SQUEEZENETS[version]
        self.features = chain(nn.Conv2D(width, size, 2), relu())
        for stage in stages:
            self.features.add(nn.MaxPool2D(3, 2, ceil_mode=True), *map(_fire, stage))
        self.features.add(nn.Dropout(0.5))
        self.output = chain(nn.Conv2D(classes, 1), relu(), nn.AvgPool2D(13), nn.Flatten())
