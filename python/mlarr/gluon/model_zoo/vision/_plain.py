"""Networks without branches, which end in wide dense layers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mlarr import error, initializer
from mlarr.gluon import nn
from mlarr.gluon.model_zoo.vision._parts import Classifier, chain, conv, relu

# For each depth, the number of convolutions in each stage.
VGG_STAGES = {11: (1, 1, 2, 2, 2), 13: (2, 2, 2, 2, 2), 16: (2, 2, 3, 3, 3), 19: (2, 2, 4, 4, 4)}
VGG_WIDTHS = (64, 128, 256, 512, 512)


def _add_hidden_layers(features: nn.HybridSequential, init: str | None) -> None:
    for _ in range(2):
        features.add(nn.Dense(4096, "relu", weight_initializer=init), nn.Dropout(0.5))


class AlexNet(Classifier):
    """Krizhevsky's network of 2014."""

    def __init__(self, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.features = chain(nn.Conv2D(64, 11, 4, 2, activation="relu"))
        for size, widths in ((5, [192]), (3, [384, 256, 256])):
            layers = [conv(width, size, use_bias=True, activation="relu") for width in widths]
            self.features.add(nn.MaxPool2D(3, 2), *layers)
        self.features.add(nn.MaxPool2D(3, 2), nn.Flatten())
        _add_hidden_layers(self.features, None)
        self.output = nn.Dense(classes)


class VGG(Classifier):
    """Stage n has `layers[n]` convolutions with `filters[n]` (Simonyan and Zisserman, 2014)."""

    def __init__(
        self,
        layers: Sequence[int],
        filters: Sequence[int],
        classes: int = 1000,
        batch_norm: bool = False,
        **kwargs: Any,
    ) -> None:
        if len(layers) != len(filters):
            raise error.ValueError(f"VGG: layers {layers} and filters {filters} differ in length")
        super().__init__(**kwargs)
        init = initializer.Xavier("gaussian", "out", 2)
        self.features = chain()
        for count, width in zip(layers, filters, strict=True):
            for _ in range(count):
                norm = [nn.BatchNorm()] if batch_norm else []
                layer = conv(width, 3, use_bias=True, weight_initializer=init)
                self.features.add(layer, *norm, relu())
            self.features.add(nn.MaxPool2D())
        _add_hidden_layers(self.features, "normal")
        self.output = nn.Dense(classes, weight_initializer="normal")
