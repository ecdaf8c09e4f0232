"""Blocks that change an image, or a batch of them, and pass further arguments on unchanged.

Images have their channels last, except after `ToTensor`. A size is (width, height), or one number
for both. See `npx.image` for the codes of `interpolation`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

from mlarr import error, image
from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._core.arguments import as_sequence
from mlarr.gluon.block import Block, HybridBlock, on_np
from mlarr.gluon.nn import HybridSequential, Sequential
from mlarr.gluon.nn._layer import Layer, probability
from mlarr.numpy import ndarray
from mlarr.numpy_extension import image as ops
from mlarr.numpy_extension._sliding import per_axis
from mlarr.numpy_extension.image._color import random_gray

__all__ = [
    "Cast",
    "CenterCrop",
    "Compose",
    "CropResize",
    "HybridCompose",
    "HybridRandomApply",
    "Normalize",
    "RandomApply",
    "RandomBrightness",
    "RandomColorJitter",
    "RandomContrast",
    "RandomCrop",
    "RandomFlipLeftRight",
    "RandomFlipTopBottom",
    "RandomGray",
    "RandomHue",
    "RandomLighting",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomSaturation",
    "Resize",
    "Rotate",
    "ToTensor",
]


def _with_rest(x: Any, rest: tuple[Any, ...]) -> Any:
    return (x, *rest) if rest else x


class Compose(Sequential):
    """Transforms in turn. They are blocks, or functions of the image."""

    def __init__(self, transforms: Iterable[Any] = ()) -> None:
        super().__init__()
        self.add(*(each if isinstance(each, Block) else _Function(each) for each in transforms))


class HybridCompose(HybridSequential):
    """Transforms in turn, compiled as a whole."""

    def __init__(self, transforms: Iterable[HybridBlock] = ()) -> None:
        super().__init__()
        for each in transforms:
            if not isinstance(each, HybridBlock):
                raise error.ValueError(f"HybridCompose: {each!r} is no HybridBlock; use Compose")
            self.add(each)
        self.hybridize()


class _Function(Block):
    def __init__(self, transforms: Callable[[Any], Any]) -> None:
        super().__init__()
        self.transforms = transforms

    def forward(self, x: Any, *args: Any) -> Any:
        return _with_rest(self.transforms(x), args)


class RandomApply(_Function):
    """Applies a transform with probability `p`."""

    def __init__(self, transforms: Callable[[Any], Any], p: float = 0.5) -> None:
        super().__init__(transforms)
        self.p = probability(p, type(self).__name__, "p")

    def forward(self, x: Any, *args: Any) -> Any:
        chosen = npx.cond(np.random.uniform() < self.p, self.transforms, lambda x: x, [x])
        return _with_rest(chosen, args)


class HybridRandomApply(RandomApply, HybridBlock):
    """A `RandomApply` that can be compiled, for a transform that keeps the shape and dtype."""


class _Transform(Layer):
    def __init__(self, function: Callable[..., ndarray], **options: Any) -> None:
        super().__init__()
        self._change = functools.partial(function, **options)

    def _settings(self) -> list[Any]:
        return [f"{name}={value}" for name, value in self._change.keywords.items()]

    def forward(self, x: Any, *args: Any) -> Any:
        return _with_rest(on_np(self._change)(x), args)

    def _size(self, size: Any) -> dict[str, int]:
        width, height = per_axis(size, 2, 1, type(self).__name__, "size")
        return {"width": width, "height": height}


class Cast(HybridBlock):
    """Converts all its arguments to `dtype`."""

    def __init__(self, dtype: Any = "float32") -> None:
        super().__init__()
        self._dtype = dtype

    def forward(self, x: Any, *args: Any) -> Any:
        return _with_rest(x.astype(self._dtype), tuple(each.astype(self._dtype) for each in args))


class ToTensor(_Transform):
    """Moves the channels before the height, and divides by 255."""

    def __init__(self) -> None:
        super().__init__(ops.to_tensor)


class Normalize(_Transform):
    """`(x - mean) / std` for each channel, after `ToTensor`."""

    def __init__(self, mean: Any = 0.0, std: Any = 1.0) -> None:
        super().__init__(ops.normalize, mean=mean, std=std)


class Resize(_Transform):
    """Scales to `size`. With `keep_ratio`, one number is that of the shorter side."""

    def __init__(self, size: Any, keep_ratio: bool = False, interpolation: int = 1) -> None:
        super().__init__(ops.resize, size=size, keep_ratio=keep_ratio, interp=interpolation)


def _crop_resize(data: ndarray, box: tuple[int, ...], size: Any, interp: int) -> ndarray:
    part = ops.crop(data, *box)
    return ops.resize(part, size, interp=interp) if size else part


class CropResize(_Transform):
    """Crops from the corner (`x`, `y`), and then scales to `size` if that is given."""

    def __init__(
        self,
        x: int,
        y: int,
        width: int,
        height: int,
        size: Any = None,
        interpolation: int | None = None,
    ) -> None:
        interp = 1 if interpolation is None else interpolation
        super().__init__(_crop_resize, box=(x, y, width, height), size=size, interp=interp)


class CenterCrop(_Transform):
    """The middle of the image. One that is too small is enlarged."""

    def __init__(self, size: Any, interpolation: int = 1) -> None:
        middle = {"xrange": (0.5, 0.5), "yrange": (0.5, 0.5)}
        super().__init__(ops.random_crop, **middle, **self._size(size), interp=interpolation)


def _padded_crop(data: ndarray, pad: tuple[int, ...], pad_value: float, **options: Any) -> ndarray:
    if any(pad):
        widths = [(0, 0)] * (data.ndim - 3) + [pad[:2], pad[2:], (0, 0)]
        data = np.pad(data, widths, constant_values=pad_value)
    return ops.random_crop(data, **options)


class RandomCrop(_Transform):
    """A part at a random place, after a `pad` of one width or (top, bottom, left, right)."""

    def __init__(
        self, size: Any, pad: Any = None, pad_value: float = 0, interpolation: int = 1
    ) -> None:
        padding = {"pad": per_axis(pad, 4, 0, "RandomCrop", "pad"), "pad_value": pad_value}
        super().__init__(_padded_crop, **padding, **self._size(size), interp=interpolation)


class RandomResizedCrop(_Transform):
    """A part with a share of the area in `scale` and an aspect in `ratio`, scaled to `size`."""

    def __init__(
        self,
        size: Any,
        scale: Any = (0.08, 1.0),
        ratio: Any = (3 / 4, 4 / 3),
        interpolation: int = 1,
    ) -> None:
        part = {"area": (*as_sequence(scale), 1.0)[:2], "ratio": ratio}
        super().__init__(ops.random_resized_crop, **self._size(size), **part, interp=interpolation)


class RandomFlipLeftRight(_Transform):
    """Mirrors with probability `p`."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__(ops.random_flip_left_right, p=p)


class RandomFlipTopBottom(_Transform):
    """Turns upside down with probability `p`."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__(ops.random_flip_top_bottom, p=p)


class RandomColorJitter(_Transform):
    """`RandomBrightness`, `RandomContrast`, `RandomSaturation` and `RandomHue` in one."""

    def __init__(
        self, brightness: float = 0, contrast: float = 0, saturation: float = 0, hue: float = 0
    ) -> None:
        amounts = {"brightness": brightness, "contrast": contrast, "saturation": saturation}
        super().__init__(ops.random_color_jitter, **amounts, hue=hue)


class RandomBrightness(RandomColorJitter):
    """Scales the pixels by a factor within `brightness` of 1."""

    def __init__(self, brightness: float) -> None:
        super().__init__(brightness=brightness)


class RandomContrast(RandomColorJitter):
    """Scales the distance from the image's mean gray by a factor within `contrast` of 1."""

    def __init__(self, contrast: float) -> None:
        super().__init__(contrast=contrast)


class RandomSaturation(RandomColorJitter):
    """Scales the distance from each pixel's gray by a factor within `saturation` of 1."""

    def __init__(self, saturation: float) -> None:
        super().__init__(saturation=saturation)


class RandomHue(RandomColorJitter):
    """Shifts the hue by up to `hue` turns either way."""

    def __init__(self, hue: float) -> None:
        super().__init__(hue=hue)


class RandomLighting(_Transform):
    """Adds AlexNet's color noise, with the deviation `alpha`."""

    def __init__(self, alpha: float) -> None:
        super().__init__(ops.random_lighting, alpha_std=alpha)


class RandomGray(_Transform):
    """Converts to float32, and with probability `p` to gray in all three channels."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__(random_gray, p=p)


class Rotate(_Transform):
    """See `image.imrotate`. It comes after `ToTensor`."""

    def __init__(
        self, rotation_degrees: float, zoom_in: bool = False, zoom_out: bool = False
    ) -> None:
        zoom = {"zoom_in": zoom_in, "zoom_out": zoom_out}
        super().__init__(image.imrotate, rotation_degrees=rotation_degrees, **zoom)


def _rotate_sometimes(data: ndarray, p: float, **options: Any) -> ndarray:
    return np.where(np.random.uniform() < p, image.random_rotate(data, **options), data)


class RandomRotation(_Transform):
    """With probability `rotate_with_proba`, a `Rotate` by an angle between `angle_limits`."""

    def __init__(
        self,
        angle_limits: Any,
        zoom_in: bool = False,
        zoom_out: bool = False,
        rotate_with_proba: float = 1.0,
    ) -> None:
        if not angle_limits[0] <= angle_limits[1]:
            raise error.ValueError(f"RandomRotation: limits must ascend, got {angle_limits}")
        p = probability(rotate_with_proba, "RandomRotation", "rotate_with_proba")
        zoom = {"zoom_in": zoom_in, "zoom_out": zoom_out}
        super().__init__(_rotate_sometimes, p=p, angle_limits=angle_limits, **zoom)
