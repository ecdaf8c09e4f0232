"""Residual networks for images (He et al., 2015 and 2016)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mlarr._core.arguments import check_choice
from mlarr.gluon import nn
from mlarr.gluon.block import HybridBlock, on_np
from mlarr.gluon.model_zoo.vision._parts import Classifier, chain, conv, relu
from mlarr.numpy_extension import activation

_relu = on_np(activation)

# For each depth, the number of units in each stage.
STAGES = {
    18: (2, 2, 2, 2),
    34: (3, 4, 6, 3),
    50: (3, 4, 6, 3),
    101: (3, 4, 23, 3),
    152: (3, 8, 36, 3),
}


class _UnitV1(HybridBlock):
    """Normalizes after each convolution, and rectifies the sum."""

    def __init__(self, convolutions: list[nn.Conv2D], shortcut: nn.Conv2D | None) -> None:
        super().__init__()
        triples = [(each, nn.BatchNorm(), relu()) for each in convolutions]
        self.body = chain(*[layer for triple in triples for layer in triple][:-1])
        self.downsample = shortcut and chain(shortcut, nn.BatchNorm())

    def forward(self, x: Any) -> Any:
        return _relu(self.body(x) + (self.downsample(x) if self.downsample else x))


class _UnitV2(HybridBlock):
    """Normalizes and rectifies before each convolution."""

    def __init__(self, convolutions: list[nn.Conv2D], shortcut: nn.Conv2D | None) -> None:
        super().__init__()
        self._depth = len(convolutions)
        for number, convolution in enumerate(convolutions, 1):
            setattr(self, f"bn{number}", nn.BatchNorm())
            setattr(self, f"conv{number}", convolution)
        self.downsample = shortcut

    def forward(self, x: Any) -> Any:
        shortcut = x
        for number in range(1, self._depth + 1):
            x = _relu(self._children[f"bn{number}"](x))
            if number == 1 and self.downsample:
                shortcut = self.downsample(x)
            x = self._children[f"conv{number}"](x)
        return x + shortcut


def _convolutions(version: int, is_bottleneck: bool, width: int, stride: int) -> list[nn.Conv2D]:
    if not is_bottleneck:
        return [conv(width, 3, stride), conv(width, 3)]
    narrow = width // 4
    if version == 1:
        return [conv(narrow, 1, stride, True), conv(narrow, 3), conv(width, 1, 1, True)]
    return [conv(narrow, 1), conv(narrow, 3, stride), conv(width, 1)]


class ResNet(Classifier):
    """Of `version` 1 or 2. A `thumbnail` net is for 32×32 images."""

    def __init__(
        self,
        version: int,
        num_layers: int,
        classes: int = 1000,
        thumbnail: bool = False,
        **kwargs: Any,
    ) -> None:
        check_choice(version, (1, 2), "ResNet", "version")
        check_choice(num_layers, STAGES, "ResNet", "num_layers")
        super().__init__(**kwargs)
        self.features = chain()
        if version == 2:
            self.features.add(nn.BatchNorm(scale=False, center=False))
        if thumbnail:
            self.features.add(conv(64, 3))
        else:
            stem = conv(64, 7, 2), nn.BatchNorm(), relu(), nn.MaxPool2D(3, 2, 1)
            self.features.add(*stem)
        width = self._add_stages(version, STAGES[num_layers], num_layers >= 50)
        if version == 1:
            self.features.add(nn.GlobalAvgPool2D())
        else:
            ending = nn.BatchNorm(), relu(), nn.GlobalAvgPool2D(), nn.Flatten()
            self.features.add(*ending)
        self.output = nn.Dense(classes, in_units=width)

    def _add_stages(self, version: int, counts: Sequence[int], is_bottleneck: bool) -> int:
        unit, earlier = _UnitV1 if version == 1 else _UnitV2, 64
        for number, count in enumerate(counts):
            stage, width = chain(), (256 if is_bottleneck else 64) << number
            for position in range(count):
                stride = 2 if number and not position else 1
                shortcut = None if width == earlier else conv(width, 1, stride)
                stage.add(unit(_convolutions(version, is_bottleneck, width, stride), shortcut))
                earlier = width
            self.features.add(stage)
        return earlier
