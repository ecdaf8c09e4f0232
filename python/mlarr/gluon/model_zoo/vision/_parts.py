"""What the families of networks share."""

from __future__ import annotations

import glob
import os
from typing import Any

from mlarr import base, error
from mlarr.gluon import nn
from mlarr.gluon.block import HybridBlock


class Classifier(HybridBlock):
    """`features` and then `output`, which gives a score for each class."""

    features: nn.HybridSequential
    output: HybridBlock

    def forward(self, x: Any) -> Any:
        return self.output(self.features(x))


def chain(*blocks: HybridBlock) -> nn.HybridSequential:
    result = nn.HybridSequential()
    result.add(*blocks)
    return result


def side_by_side(*branches: HybridBlock) -> nn.HybridConcatenate:
    """Joins the channels that each branch makes of the input."""
    result = nn.HybridConcatenate(axis=1)
    result.add(*branches)
    return result


def conv(
    channels: int, size: int, stride: int = 1, use_bias: bool = False, **options: Any
) -> nn.Conv2D:
    """Padded, so that only the stride shrinks an image."""
    return nn.Conv2D(channels, size, stride, size // 2, use_bias=use_bias, **options)


def relu() -> nn.Activation:
    return nn.Activation("relu")


def build[T: HybridBlock](
    name: str,
    family: type[T],
    arguments: tuple[Any, ...],
    pretrained: bool = False,
    device: Any = None,
    root: str | None = None,
    *,
    ctx: Any = None,
    **options: Any,
) -> T:
    """If `pretrained`, the net's parameters go to `device` from the file for `name` in `root`.

    That is where MXNet keeps what it has downloaded, by default ~/.mxnet/models.
    """
    net = family(*arguments, **options)
    if pretrained:
        folder = os.path.expanduser(root or os.path.join(base.data_dir(), "models"))
        stem = os.path.join(folder, name)
        found = [x for end in ("-*.params", ".params") for x in glob.glob(glob.escape(stem) + end)]
        if len(found) != 1:
            raise error.FileNotFoundError(
                f"{name}: mlarr downloads no models; put one file at {stem}.params or"
                f" {stem}-<hash>.params, where there are {len(found)}"
            )
        net.load_parameters(found[0], device, ctx=ctx)
    return net
