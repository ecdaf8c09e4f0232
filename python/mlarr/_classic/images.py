"""The functions of `npx.image` as operators."""

from __future__ import annotations

import inspect
from typing import Any

from mlarr._classic.table import operator, with_signature
from mlarr.numpy import ndarray
from mlarr.numpy_extension import image

_NAMES = (
    *("adjust_lighting", "crop", "flip_left_right", "flip_top_bottom", "normalize", "resize"),
    *("random_brightness", "random_color_jitter", "random_contrast", "random_flip_left_right"),
    *("random_flip_top_bottom", "random_hue", "random_lighting", "random_resized_crop"),
    *("random_crop", "random_saturation", "to_tensor"),
)


def _register(name: str) -> None:
    compute = getattr(image, name)

    def function(data: ndarray, **attributes: Any) -> ndarray:
        return compute(data, **attributes)

    _, *parameters = inspect.signature(compute).parameters.values()
    attributes = {each.name: (each.annotation, each.default) for each in parameters}
    function.__doc__ = compute.__doc__
    operator(f"_image_{name}")(with_signature(function, ("data",), **attributes))


for _name in _NAMES:
    _register(_name)
