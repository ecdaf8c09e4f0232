"""The array's methods that are functions of `np` under another spelling."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from mlarr import error
from mlarr import numpy as np
from mlarr.numpy._operators import Operators

if TYPE_CHECKING:
    from mlarr.numpy import ndarray


def _method(name: str) -> Callable[..., ndarray]:
    def method(self: ndarray, *args: Any, **kwargs: Any) -> Any:
        return getattr(np, name)(self, *args, **kwargs)

    method.__name__ = name
    method.__doc__ = f"See `np.{name}`."
    return method


class Methods(Operators):
    __slots__ = ()

    def reshape(self, *shape: Any, order: str = "C") -> ndarray:
        if not shape:
            raise error.TypeError("reshape: needs a shape")
        return np.reshape(self, shape[0] if len(shape) == 1 else shape, order)

    def transpose(self, *axes: Any) -> ndarray:
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    @property
    def T(self) -> ndarray:
        return np.transpose(self)

    def flatten(self, order: str = "C") -> ndarray:
        return np.ravel(self, order)

    @property
    def mT(self) -> ndarray:
        """Each matrix in the last two axes, transposed."""
        if self.ndim < 2:
            raise error.ValueError(f"mT: needs at least two axes, got shape {self.shape}")
        return np.swapaxes(self, -1, -2)

    def clip(self, min: Any = None, max: Any = None, out: ndarray | None = None) -> ndarray:
        """See `np.clip`."""
        return np.clip(self, min, max, out=out)

    def take(
        self, indices: Any, axis: int | None = None, mode: str = "raise", out: ndarray | None = None
    ) -> ndarray:
        """See `np.take`."""
        return np.take(self, indices, axis=axis, mode=mode, out=out)

    all = _method("all")
    any = _method("any")
    argmax = _method("argmax")
    argmin = _method("argmin")
    argsort = _method("argsort")
    broadcast_to = _method("broadcast_to")
    cumprod = _method("cumprod")
    cumsum = _method("cumsum")
    diagonal = _method("diagonal")
    dot = _method("dot")
    max = _method("max")
    mean = _method("mean")
    min = _method("min")
    nonzero = _method("nonzero")
    prod = _method("prod")
    ravel = _method("ravel")
    repeat = _method("repeat")
    round = _method("round")
    # As in MXNet, it returns a sorted copy.
    sort = _method("sort")
    squeeze = _method("squeeze")
    std = _method("std")
    sum = _method("sum")
    swapaxes = _method("swapaxes")
    tile = _method("tile")
    trace = _method("trace")
    var = _method("var")
