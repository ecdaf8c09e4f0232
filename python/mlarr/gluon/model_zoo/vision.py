"""Residual networks for images (He et al., 2015 and 2016)."""

from __future__ import annotations

import functools
import glob
import os
from collections.abc import Callable, Sequence
from typing import Any

from mlarr import base, error
from mlarr._core.arguments import check_choice
from mlarr.gluon import nn
from mlarr.gluon.block import HybridBlock, on_np
from mlarr.numpy_extension import activation

_relu = on_np(activation)

# For each depth, the number of units in each stage.
_STAGES = {
    18: (2, 2, 2, 2),
    34: (3, 4, 6, 3),
    50: (3, 4, 6, 3),
    101: (3, 4, 23, 3),
    152: (3, 8, 36, 3),
}


def _chain(*blocks: HybridBlock) -> nn.HybridSequential:
    chain = nn.HybridSequential()
    chain.add(*blocks)
    return chain


def _conv(channels: int, size: int, stride: int = 1, use_bias: bool = False) -> nn.Conv2D:
    return nn.Conv2D(channels, size, stride, size // 2, use_bias=use_bias)


class _UnitV1(HybridBlock):
    """Normalizes after each convolution, and rectifies the sum."""

    def __init__(self, convolutions: list[nn.Conv2D], shortcut: nn.Conv2D | None) -> None:
        super().__init__()
        triples = [(each, nn.BatchNorm(), nn.Activation("relu")) for each in convolutions]
        self.body = _chain(*[layer for triple in triples for layer in triple][:-1])
        self.downsample = shortcut and _chain(shortcut, nn.BatchNorm())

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
        return [_conv(width, 3, stride), _conv(width, 3)]
    narrow = width // 4
    if version == 1:
        return [_conv(narrow, 1, stride, True), _conv(narrow, 3), _conv(width, 1, 1, True)]
    return [_conv(narrow, 1), _conv(narrow, 3, stride), _conv(width, 1)]


class ResNet(HybridBlock):
    """`features` and then the dense layer `output`. A `thumbnail` net is for 32×32 images."""

    def __init__(
        self,
        version: int,
        num_layers: int,
        classes: int = 1000,
        thumbnail: bool = False,
        **kwargs: Any,
    ) -> None:
        check_choice(version, (1, 2), "ResNet", "version")
        check_choice(num_layers, _STAGES, "ResNet", "num_layers")
        super().__init__(**kwargs)
        self.features = _chain()
        if version == 2:
            self.features.add(nn.BatchNorm(scale=False, center=False))
        if thumbnail:
            self.features.add(_conv(64, 3))
        else:
            stem = _conv(64, 7, 2), nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D(3, 2, 1)
            self.features.add(*stem)
        width = self._add_stages(version, _STAGES[num_layers], num_layers >= 50)
        if version == 1:
            self.features.add(nn.GlobalAvgPool2D())
        else:
            ending = nn.BatchNorm(), nn.Activation("relu"), nn.GlobalAvgPool2D(), nn.Flatten()
            self.features.add(*ending)
        self.output = nn.Dense(classes, in_units=width)

    def _add_stages(self, version: int, counts: Sequence[int], is_bottleneck: bool) -> int:
        unit, earlier = _UnitV1 if version == 1 else _UnitV2, 64
        for number, count in enumerate(counts):
            stage, width = _chain(), (256 if is_bottleneck else 64) << number
            for position in range(count):
                stride = 2 if number and not position else 1
                shortcut = None if width == earlier else _conv(width, 1, stride)
                stage.add(unit(_convolutions(version, is_bottleneck, width, stride), shortcut))
                earlier = width
            self.features.add(stage)
        return earlier

    def forward(self, x: Any) -> Any:
        return self.output(self.features(x))


def get_resnet(
    version: int,
    num_layers: int,
    pretrained: bool = False,
    device: Any = None,
    root: str | None = None,
    *,
    ctx: Any = None,
    **kwargs: Any,
) -> ResNet:
    """A `ResNet`. If `pretrained`, its parameters go to `device` from a file in `root`.

    That is where MXNet keeps what it has downloaded, by default ~/.mxnet/models.
    """
    net = ResNet(version, num_layers, **kwargs)
    if pretrained:
        folder = os.path.expanduser(root or os.path.join(base.data_dir(), "models"))
        stem = os.path.join(folder, f"resnet{num_layers}_v{version}")
        found = glob.glob(glob.escape(stem) + "-*.params") + glob.glob(
            glob.escape(stem) + ".params"
        )
        if len(found) != 1:
            raise error.FileNotFoundError(
                f"get_resnet: mlarr downloads no models; put one file at {stem}.params or"
                f" {stem}-<hash>.params, where there are {len(found)}"
            )
        net.load_parameters(found[0], device, ctx=ctx)
    return net


_MODELS: dict[str, Callable[..., HybridBlock]] = {
    f"resnet{depth}_v{version}": functools.partial(get_resnet, version, depth)
    for version in (1, 2)
    for depth in _STAGES
}
globals().update(_MODELS)
__all__ = ["ResNet", "get_model", "get_resnet", *_MODELS]


def get_model(name: str, **kwargs: Any) -> HybridBlock:
    """The network of a name such as "resnet50_v2". Each is also a function of this module."""
    check_choice(name.lower(), _MODELS, "get_model", "name")
    return _MODELS[name.lower()](**kwargs)
