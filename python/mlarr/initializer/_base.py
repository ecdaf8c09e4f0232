"""What initializers share: choosing by a parameter's name, and being named by a string."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Mapping
from typing import Any, Self

from mlarr import error
from mlarr import numpy as np
from mlarr._core.arrays import unwrapped
from mlarr._core.registry import Registry

# The method for a variable that has no initializer of its own, by the end of its name.
_BY_ENDING = {
    "weight": "_init_weight",
    "bias": "_init_bias",
    "gamma": "_init_gamma",
    "beta": "_init_beta",
    **dict.fromkeys(["min", "_mean", "moving_avg", "moving_inv_var"], "_init_zero"),
    **dict.fromkeys(["max", "_var"], "_init_one"),
}


class InitDesc(str):
    """A variable's name. `attrs["__init__"]` is its own initializer, if it has one."""

    attrs: Mapping[str, Any]
    global_init: Initializer | None

    def __new__(
        cls,
        name: str,
        attrs: Mapping[str, Any] | None = None,
        global_init: Initializer | None = None,
    ) -> Self:
        described = super().__new__(cls, name)
        described.attrs, described.global_init = attrs or {}, global_init
        return described


class Initializer:
    """A subclass overrides `_init_weight`, which writes to the array.

    The keywords that it passes to this constructor are what `dumps` writes and `==` compares.
    """

    _kwargs: Mapping[str, Any] = {}
    _describe: Callable[[Any], str] | None = None

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Initializer)
            and type(self) is type(other)
            and _plain(self._kwargs) == _plain(other._kwargs)
        )

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self._kwargs.items())
        return f"{type(self).__name__}({options})"

    def dumps(self) -> str:
        """JSON text that `create` reads."""
        return json.dumps([type(self).__name__.lower(), _plain(self._kwargs)])

    def set_verbosity(
        self, verbose: bool = False, print_func: Callable[[Any], str] | None = None
    ) -> Self:
        """Log `print_func(array)`, by default its root mean square, for each array."""
        self._describe = (print_func or _root_mean_square) if verbose else None
        return self

    def __call__(self, desc: str, arr: Any) -> None:
        """Fill `arr` with the variable's own initializer, or else as the end of its name says."""
        if not isinstance(desc, str):
            raise error.TypeError(f"{type(self).__name__}: expected a name, got {desc!r}")
        if isinstance(desc, InitDesc) and desc.global_init is None:
            desc.global_init = self
        if own := getattr(desc, "attrs", {}).get("__init__"):
            create(own)._init_weight(desc, arr)
        else:
            methods = (method for end, method in _BY_ENDING.items() if desc.endswith(end))
            getattr(self, next(methods, "_init_default"))(desc, arr)
        if self._describe is not None:
            logging.getLogger("mlarr").info("initialized %s: %s", desc, self._describe(arr))

    def _init_weight(self, name: str, arr: Any) -> None:
        raise error.NotImplementedError(f"{type(self).__name__} must define _init_weight")

    def _init_zero(self, name: str, arr: Any) -> None:
        unwrapped(arr)[...] = 0

    def _init_one(self, name: str, arr: Any) -> None:
        unwrapped(arr)[...] = 1

    _init_bias = _init_beta = _init_zero
    _init_gamma = _init_one

    def _init_default(self, name: str, arr: Any) -> None:
        raise error.ValueError(
            f"{type(self).__name__}: {name!r} does not end in weight, bias, gamma or beta;"
            " give the variable an init of its own"
        )


def _root_mean_square(array: Any) -> str:
    return str(np.sqrt(np.mean(np.square(unwrapped(array).astype("float64")))))


def _plain(options: Mapping[str, Any]) -> dict[str, Any]:
    def converted(value: Any) -> Any:
        if isinstance(value, Initializer):
            return value.dumps()
        if isinstance(value, list | tuple):
            return [*map(converted, value)]
        if isinstance(value, Mapping):
            return _plain(value)
        return unwrapped(value).tolist() if hasattr(value, "dtype") else value

    return {name: converted(value) for name, value in options.items()}


_registry = Registry[Initializer]("the initializer")
register = _registry.register


def alias[C: type](*aliases: str) -> Callable[[C], C]:
    """A class decorator that registers an initializer under further names."""
    return lambda cls: register(cls, *(name.lower() for name in aliases))


def create(initializer: Any, *args: Any, **options: Any) -> Initializer:
    """An initializer from its name or the text of its `dumps`, or `initializer` itself."""
    if isinstance(initializer, Initializer) and not args and not options:
        return initializer
    if not isinstance(initializer, str):
        raise error.TypeError(f"create: expected an initializer or its name, got {initializer!r}")
    if initializer.startswith("["):
        try:
            initializer, saved = json.loads(initializer)
            options = {**saved, **options}
        except (ValueError, TypeError):
            raise error.ValueError(f"create: {initializer!r} describes no initializer") from None
    return _registry.create(initializer, *args, **options)
