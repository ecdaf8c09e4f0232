"""Networks that join the channels of several branches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mlarr.gluon import nn
from mlarr.gluon.block import HybridBlock
from mlarr.gluon.model_zoo.vision._parts import Classifier, chain, conv, relu, side_by_side

# For each depth, the arguments of `DenseNet`.
DENSENETS = {
    121: (64, 32, (6, 12, 24, 16)),
    161: (96, 48, (6, 12, 36, 24)),
    169: (64, 32, (6, 12, 32, 32)),
    201: (64, 32, (6, 12, 48, 32)),
}


def _norm() -> tuple[HybridBlock, ...]:
    return nn.BatchNorm(), relu()


class DenseNet(Classifier):
    """Each unit adds `growth_rate` channels to its input; for 224×224 images (Huang et al., 2016).

    `block_config` has the number of units in each stage.
    """

    def __init__(
        self,
        num_init_features: int,
        growth_rate: int,
        block_config: Sequence[int],
        bn_size: int = 4,
        dropout: float = 0,
        classes: int = 1000,
        **kwargs: Any,
    ) -> None:
        def unit() -> HybridBlock:
            new = chain(*_norm(), conv(bn_size * growth_rate, 1), *_norm(), conv(growth_rate, 3))
            if dropout:
                new.add(nn.Dropout(dropout))
            return side_by_side(nn.Identity(), new)

        super().__init__(**kwargs)
        width = num_init_features
        self.features = chain(conv(width, 7, 2), *_norm(), nn.MaxPool2D(3, 2, 1))
        for number, count in enumerate(block_config):
            if number:
                width //= 2
                self.features.add(chain(*_norm(), conv(width, 1), nn.AvgPool2D()))
            self.features.add(chain(*(unit() for _ in range(count))))
            width += count * growth_rate
        self.features.add(*_norm(), nn.AvgPool2D(7), nn.Flatten())
        self.output = nn.Dense(classes)


def _rectified(layer: nn.Conv2D) -> HybridBlock:
    return chain(layer, nn.BatchNorm(epsilon=1e-3), relu())


def _keeping(width: int, rows: int = 1, columns: int | None = None) -> HybridBlock:
    """A convolution that keeps the image's size."""
    kernel = (rows, columns or rows)
    padding = [size // 2 for size in kernel]
    return _rectified(nn.Conv2D(width, kernel, 1, padding, use_bias=False))


def _shrinking(width: int, stride: int = 2) -> HybridBlock:
    return _rectified(nn.Conv2D(width, 3, stride, use_bias=False))


def _mixed(direct: int, pooled: int, *branches: HybridBlock) -> HybridBlock:
    smoothed = chain(nn.AvgPool2D(3, 1, 1), _keeping(pooled))
    return side_by_side(chain(_keeping(direct)), *branches, smoothed)


def _halving(*branches: HybridBlock) -> HybridBlock:
    return side_by_side(*branches, chain(nn.MaxPool2D(3, 2)))


def _with_squares(pooled: int) -> HybridBlock:
    deep = chain(_keeping(64), _keeping(96, 3), _keeping(96, 3))
    return _mixed(64, pooled, chain(_keeping(48), _keeping(64, 5)), deep)


def _with_lines(width: int) -> HybridBlock:
    shallow = chain(_keeping(width), _keeping(width, 1, 7), _keeping(192, 7, 1))
    lines = (_keeping(width, *kernel) for kernel in ((7, 1), (1, 7), (7, 1)))
    return _mixed(192, 192, shallow, chain(_keeping(width), *lines, _keeping(192, 1, 7)))


def _with_forks() -> HybridBlock:
    def forked(*stem: HybridBlock) -> HybridBlock:
        ends = chain(_keeping(384, 1, 3)), chain(_keeping(384, 3, 1))
        return chain(chain(*stem), side_by_side(*ends))

    return _mixed(320, 192, forked(_keeping(384)), forked(_keeping(448), _keeping(384, 3)))


class Inception3(Classifier):
    """For 299×299 images (Szegedy et al., 2015)."""

    def __init__(self, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.features = chain(
            *(_shrinking(32), _shrinking(32, 1), _keeping(64, 3), nn.MaxPool2D(3, 2)),
            *(_keeping(80), _shrinking(192, 1), nn.MaxPool2D(3, 2)),
            *map(_with_squares, (32, 64, 64)),
            _halving(chain(_shrinking(384)), chain(_keeping(64), _keeping(96, 3), _shrinking(96))),
            *map(_with_lines, (128, 160, 160, 192)),
            _halving(
                chain(_keeping(192), _shrinking(320)),
                chain(_keeping(192), _keeping(192, 1, 7), _keeping(192, 7, 1), _shrinking(192)),
            ),
            *(_with_forks(), _with_forks(), nn.AvgPool2D(8), nn.Dropout(0.5)),
        )
        self.output = nn.Dense(classes)
