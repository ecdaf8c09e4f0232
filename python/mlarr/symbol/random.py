"""Random symbols. A sampler's parameters are numbers, or else all symbols."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mlarr import error
from mlarr._classic import expose, find
from mlarr._core.arguments import is_symbol
from mlarr.symbol._functions import function_for
from mlarr.symbol.symbol import Symbol

_DEFAULTS: dict[str, dict[str, float]] = {
    "uniform": {"low": 0, "high": 1},
    "normal": {"loc": 0, "scale": 1},
    "gamma": {"alpha": 1, "beta": 1},
    "poisson": {"lam": 1},
    "negative_binomial": {"k": 1, "p": 1},
    "generalized_negative_binomial": {"mu": 1, "alpha": 1},
}
_OWN = (*_DEFAULTS, "categorical", "exponential", "multinomial", "randn", "shuffle")
__getattr__, __dir__ = expose(globals(), function_for, "_random_")


def _sampler(kind: str, defaults: dict[str, float]) -> Callable[..., Symbol]:
    def sample(*args: Any, **kwargs: Any) -> Symbol:
        given = {**dict(zip((*defaults, "shape", "dtype"), args, strict=False)), **kwargs}
        parameters = [given.pop(name, default) for name, default in defaults.items()]
        are_symbols = set(map(is_symbol, parameters))
        if len(are_symbols) > 1:
            raise error.TypeError(f"{kind}: the parameters must be all numbers or all symbols")
        family = "_sample_" if True in are_symbols else "_random_"
        return Symbol._apply(family + kind, *parameters, **given)

    sample.__name__ = sample.__qualname__ = kind
    sample.__doc__ = f"Like `nd.random.{kind}`."
    return sample


globals().update({kind: _sampler(kind, defaults) for kind, defaults in _DEFAULTS.items()})
categorical = multinomial = function_for(find("_sample_multinomial"), "multinomial")
shuffle = function_for(find("_shuffle"), "shuffle")


def exponential(scale: Any = 1, *args: Any, **kwargs: Any) -> Symbol:
    """Like `nd.random.exponential`."""
    return _sampler("exponential", {"lam": 1})(1.0 / scale, *args, **kwargs)


def randn(*shape: int, **kwargs: Any) -> Symbol:
    """`normal`, with the sizes as arguments."""
    return _sampler("normal", _DEFAULTS["normal"])(shape=shape, **kwargs)
