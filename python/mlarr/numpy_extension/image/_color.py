"""Changes of the pixels' values. Colors are red, green and blue."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr._core import arrays
from mlarr._jit.function import Jitted, jit
from mlarr.numpy import ndarray
from mlarr.numpy_extension._layer_support import non_negative, widened
from mlarr.numpy_extension.image._pixels import as_images, as_range, between, saturated

__all__ = [
    "adjust_lighting",
    "normalize",
    "random_brightness",
    "random_color_jitter",
    "random_contrast",
    "random_hue",
    "random_lighting",
    "random_saturation",
    "to_tensor",
]

type Change = Callable[[ndarray, Any], ndarray]

# ITU-R BT.601.
_LUMA = (0.299, 0.587, 0.114)
# The principal components of ImageNet's colors, as columns, and their weights.
_COMPONENTS = ((-0.5675, 0.7192, 0.4009), (-0.5808, -0.0045, -0.8140), (-0.5836, -0.6948, 0.4203))
_COMPONENT_WEIGHTS = (55.46, 4.794, 1.148)


@jit
def _to_tensor(images: ndarray) -> ndarray:
    return np.moveaxis(images, -1, -3).astype("float32") / 255


def to_tensor(data: Any) -> ndarray:
    """Float32 values divided by 255, with the channels before the height."""
    return _to_tensor(as_images(data, "to_tensor"))


def normalize(data: Any, mean: Any = 0.0, std: Any = 1.0) -> ndarray:
    """`(data - mean) / std` after `to_tensor`. Each is one number, or one for each channel."""
    pixels, dtype = widened(as_images(data, "normalize"), "normalize")
    mean, std = (np.array(arrays.unwrapped(x), pixels.dtype).reshape(-1, 1, 1) for x in (mean, std))
    if not all(len(each) == 1 or len(each) == pixels.shape[-3] for each in (mean, std)):
        raise error.ValueError(
            f"normalize: {len(mean)} means and {len(std)} deviations do not fit images of shape"
            f" {pixels.shape}, whose channels come before the height"
        )
    return arrays.converted((pixels - mean) / std, dtype)


def _as_colors(data: Any, op: str) -> ndarray:
    images = as_images(data, op)
    if images.shape[-1] != 1 and images.shape[-1] != 3:
        raise error.ValueError(f"{op}: needs 1 or 3 channels, last, got shape {images.shape}")
    return images


def _channels(pixels: ndarray) -> list[ndarray]:
    return [pixels[..., n : n + 1] for n in range(pixels.shape[-1])]


def _gray(pixels: ndarray) -> ndarray:
    if pixels.shape[-1] == 1:
        return pixels
    return functools.reduce(np.add, map(np.multiply, _channels(pixels), _LUMA))


def _contrast(pixels: ndarray, factor: Any) -> ndarray:
    return pixels * factor + _gray(pixels).mean((-3, -2), keepdims=True) * (1 - factor)


def _saturation(pixels: ndarray, factor: Any) -> ndarray:
    return pixels * factor + _gray(pixels) * (1 - factor)


def _hue(pixels: ndarray, turns: Any) -> ndarray:
    """Keeps each pixel's largest and smallest value. Angles are in sixths of a turn."""
    if pixels.shape[-1] == 1:
        return pixels
    red, green, blue = _channels(pixels)
    most = np.maximum(np.maximum(red, green), blue)
    chroma = most - np.minimum(np.minimum(red, green), blue)
    unless_red = np.where(most == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    angle = np.where(most == red, green - blue, unless_red) / np.where(chroma > 0, chroma, 1)
    phase = (angle + 6 * turns + np.array([5, 3, 1], pixels.dtype)) % 6
    return most - chroma * np.clip(np.minimum(phase, 4 - phase), 0, 1)


@functools.lru_cache(64)
def _jitter(*steps: tuple[Change, tuple[float, float]]) -> Jitted:
    @jit
    def jittered(images: ndarray) -> ndarray:
        for change, ends in steps:
            images = saturated(change(widened(images, "image")[0], between(ends)), images.dtype)
        return images.copy()

    return jittered


def _changed(data: Any, change: Change, ends: tuple[float, float], op: str) -> ndarray:
    return _jitter((change, as_range(ends, op, "the factors")))(_as_colors(data, op))


def random_brightness(data: Any, min_factor: float, max_factor: float) -> ndarray:
    """Scale the pixels by a random factor."""
    return _changed(data, np.multiply, (min_factor, max_factor), "random_brightness")


def random_contrast(data: Any, min_factor: float, max_factor: float) -> ndarray:
    """Scale the distance from each image's mean gray by a random factor."""
    return _changed(data, _contrast, (min_factor, max_factor), "random_contrast")


def random_saturation(data: Any, min_factor: float, max_factor: float) -> ndarray:
    """Scale the distance from each pixel's gray by a random factor."""
    return _changed(data, _saturation, (min_factor, max_factor), "random_saturation")


def random_hue(data: Any, min_factor: float, max_factor: float) -> ndarray:
    """Shift the hue by a random number of turns."""
    return _changed(data, _hue, (min_factor, max_factor), "random_hue")


def random_color_jitter(
    data: Any, brightness: float, contrast: float, saturation: float, hue: float
) -> ndarray:
    """The four changes in this order, each by up to its amount either way."""
    op = "random_color_jitter"
    amounts = (non_negative(x, op, "an amount") for x in (brightness, contrast, saturation, hue))
    changes: list[Change] = [np.multiply, _contrast, _saturation, _hue]
    steps = [
        (change, (-amount, amount) if change is _hue else (max(1 - amount, 0), 1 + amount))
        for change, amount in zip(changes, amounts, strict=True)
        if amount
    ]
    return _jitter(*steps)(_as_colors(data, op))


@jit
def _lit(images: ndarray, alpha: ndarray) -> ndarray:
    if images.shape[-1] == 1:
        return images.copy()
    shift = (np.array(_COMPONENTS) * (np.array(_COMPONENT_WEIGHTS) * alpha)).sum(axis=1)
    return saturated(widened(images, "image")[0] + shift, images.dtype)


def adjust_lighting(data: Any, alpha: Any) -> ndarray:
    """Add the principal components of natural colors, on a scale of 255, times three `alpha`."""
    factors = np.array(alpha, "float32")
    if factors.shape != (3,):
        raise error.ValueError(f"adjust_lighting: alpha must be three numbers, got {alpha}")
    return _lit(_as_colors(data, "adjust_lighting"), factors)


def random_lighting(data: Any, alpha_std: float = 0.05) -> ndarray:
    """`adjust_lighting` by normal numbers."""
    return _lit(_as_colors(data, "random_lighting"), np.random.normal(0, alpha_std, 3))


@jit
def random_gray(data: ndarray, p: float) -> ndarray:
    pixels = _as_colors(data, "RandomGray").astype("float32")
    return np.where(between((0, 1)) < p, _gray(pixels), pixels)
