"""What the built-in layers share."""

from __future__ import annotations

from typing import Any

from mlarr import error, util
from mlarr._core import modes
from mlarr._core.arguments import as_int, check_choice
from mlarr.gluon.block import HybridBlock
from mlarr.gluon.parameter import Parameter
from mlarr.initializer import Initializer

type Init = Initializer | str | None


class Layer(HybridBlock):
    """A block that prints as its name and `_settings`."""

    def _settings(self) -> list[Any]:
        return []

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(str, self._settings()))})"

    def _learned(self, name: str, shape: tuple[int, ...], init: Init, **options: Any) -> Parameter:
        """A parameter whose sizes of 0 or -1 come from the first batch."""
        return self._parameter(name, shape=shape, init=init, allow_deferred_init=True, **options)

    def _positive(self, value: Any, name: str) -> int:
        number = as_int(value, type(self).__name__, name)
        if number < 1:
            raise error.ValueError(f"{type(self).__name__}: {name} must be positive, got {value}")
        return number

    def _layout_of(self, layout: str | None, rank: int) -> str:
        """`layout`, checked. By default the channels come second."""
        choices = f"NC{'DHW'[-rank:]}", f"N{'DHW'[-rank:]}C"
        check_choice(layout or choices[0], choices, type(self).__name__, "layout")
        return layout or choices[0]


def follows_mxnet_1() -> bool:
    """Whether a block that is made now takes MXNet 1's side where the versions disagree."""
    return modes.mxnet_api == 1 or not util.is_np_array()


def probability(value: Any, op: str, name: str) -> Any:
    if not 0 <= value <= 1:
        raise error.ValueError(f"{op}: {name} must be between 0 and 1, got {value}")
    return value


def values(parameter: Parameter | None) -> Any:
    return None if parameter is None else parameter.data()


def size_of(parameter: Parameter, axis: int) -> int:
    """A size of `parameter`, or -1 while it is unknown."""
    return (parameter.shape or ())[axis] or -1
