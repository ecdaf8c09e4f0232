"""Two helpers that custom losses import from MXNet. In 1.x, `F` is their first argument."""

from types import ModuleType
from typing import Any

from mlarr import numpy_extension as npx
from mlarr import util


def _split(arguments: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
    """The module of classic operators, if those apply, and the other arguments."""
    if not isinstance(arguments[0], ModuleType):
        return None, arguments
    return None if util.is_np_array() else arguments[0], arguments[1:]


def _apply_weighting(*arguments: Any, **options: Any) -> Any:
    classic, rest = _split(arguments)

    def weighted(loss: Any, weight: float | None = None, sample_weight: Any = None) -> Any:
        if sample_weight is not None:
            loss = classic.broadcast_mul(loss, sample_weight) if classic else loss * sample_weight
        return loss if weight is None else loss * weight

    return weighted(*rest, **options)


def _reshape_like(*arguments: Any) -> Any:
    classic, (array, model) = _split(arguments)
    return (classic or npx).reshape_like(array, model)
