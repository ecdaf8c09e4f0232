"""Order statistics. `overwrite_input` only gives a permission, which none of them needs."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Protocol

from mlarr import error
from mlarr import numpy as np
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import Axes, as_axes, check_choice
from mlarr.numpy._creation import positions
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._numeric import as_double, as_float, column

__all__ = ["median", "nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile"]

# Each method moves a fractional position in the sorted line before it is read.
_METHODS: dict[str, Callable[[ndarray], ndarray]] = {
    "linear": lambda position: position,
    "lower": ops.floor,
    "higher": ops.ceil,
    "nearest": ops.rint,
    "midpoint": lambda position: (ops.floor(position) + ops.ceil(position)) / 2,
}


def _read_between(lines: ndarray, position: ndarray) -> ndarray:
    """Interpolate each row of `lines` at its column of `position`."""
    rows, below = positions(lines.shape[0]), ops.floor(position)
    low, high = (
        arrays.converted(ops.gather(lines, rows, place, axis=0, mode="clip"), dtypes.FLOAT64)
        for place in (below, ops.ceil(position))
    )
    weight = position - below
    # Unlike `low + (high - low) * weight`, this holds for infinite and huge neighbours.
    return ops.where(low == high, low, low * (1 - weight) + high * weight)


def _quantile(
    name: str, a: Any, q: Any, axis: Axes, method: str, keepdims: bool, skips_nan: bool
) -> ndarray:
    check_choice(method, _METHODS, name, "interpolation")
    a = as_float(a, name)
    axes = sorted(as_axes(axis, a.ndim, name))
    kept = [each for each in range(a.ndim) if each not in axes]
    rows, length = (math.prod(a.shape[each] for each in group) for group in (kept, axes))
    lines = arrays.reshaped(np.transpose(a, kept + axes), (rows, length))
    count = np.count_nonzero(lines == lines, axis=1)
    # A NaN after each line is the result for one that is empty or spoilt.
    ending = arrays.filled((rows, 1), math.nan, a.dtype)
    lines = arrays.concatenate([np.sort(lines, axis=1), ending], 1)

    position = _METHODS[method](column(q) * ops.maximum(count - 1, 0))
    if not skips_nan:
        position = ops.where(count < length, length, position)
    shape = [1 if each in axes else size for each, size in enumerate(a.shape)]
    shape = shape if keepdims else [shape[each] for each in kept]
    result = arrays.converted(_read_between(lines, position), a.dtype)
    return arrays.reshaped(result, (*q.shape, *shape))


class _Quantile(Protocol):
    def __call__(
        self,
        a: Any,
        q: Any,
        axis: Axes = None,
        out: ndarray | None = None,
        overwrite_input: bool | None = None,
        interpolation: str = "linear",
        keepdims: bool = False,
        *,
        method: str | None = None,
    ) -> ndarray: ...


def _quantile_function(name: str, whole: int, skips_nan: bool) -> _Quantile:
    def function(
        a: Any,
        q: Any,
        axis: Axes = None,
        out: ndarray | None = None,
        overwrite_input: bool | None = None,
        interpolation: str = "linear",
        keepdims: bool = False,
        *,
        method: str | None = None,
    ) -> ndarray:
        if method is not None and interpolation != "linear":
            raise error.TypeError(f"{name}: give method or interpolation, not both")
        q = as_double(q, name) / whole
        message = f"{name}: q must lie between 0 and {whole}"
        arrays.require(np.all((q >= 0) & (q <= 1)), error.ValueError, message)
        result = _quantile(name, a, q, axis, method or interpolation, keepdims, skips_nan)
        return arrays.store(result, out, name)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"""The value at `q`, from 0 to {whole}, of the sorted {
        "numbers; NaN is skipped" if skips_nan else "elements"
    }.

    The axes of `q` come first. Between two elements, `interpolation` (or `method`) is one of
    {", ".join(_METHODS)}.
    """
    return function


quantile = _quantile_function("quantile", 1, skips_nan=False)
percentile = _quantile_function("percentile", 100, skips_nan=False)
nanquantile = _quantile_function("nanquantile", 1, skips_nan=True)
nanpercentile = _quantile_function("nanpercentile", 100, skips_nan=True)


def _median(name: str, a: Any, axis: Axes, out: Any, keepdims: bool, skips_nan: bool) -> ndarray:
    half = arrays.filled((), 0.5, dtypes.FLOAT64)
    return arrays.store(_quantile(name, a, half, axis, "linear", keepdims, skips_nan), out, name)


def median(
    a: Any,
    axis: Axes = None,
    out: ndarray | None = None,
    overwrite_input: bool | None = None,
    keepdims: bool = False,
) -> ndarray:
    """The middle element, or the mean of the two middle ones."""
    return _median("median", a, axis, out, keepdims, skips_nan=False)


def nanmedian(
    a: Any,
    axis: Axes = None,
    out: ndarray | None = None,
    overwrite_input: bool | None = None,
    keepdims: bool = False,
) -> ndarray:
    """The median of the numbers; NaN is skipped."""
    return _median("nanmedian", a, axis, out, keepdims, skips_nan=True)
