"""`pad`. Axes are padded one after another, so corners follow the later axis."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import as_shape, as_size, check_choice
from mlarr._graph.size import same_size, size_max, size_min
from mlarr.numpy._axes import (
    ZERO,
    lying_along,
    positions_along,
    select_along,
    slice_along,
    with_size,
)
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._shapes import moveaxis

__all__ = ["pad"]

# Something for before an axis and for after it.
type Pair = tuple[Any, ...]

_STATISTICS = {"maximum": "max", "minimum": "min", "mean": "mean", "median": "median"}
# For each mode, the name and the default of its one option.
_OPTIONS: dict[str, dict[str, Any]] = {
    "constant": {"constant_values": 0},
    "edge": {},
    "empty": {},
    "linear_ramp": {"end_values": 0},
    "reflect": {"reflect_type": "even"},
    "symmetric": {"reflect_type": "even"},
    "wrap": {},
    **{mode: {"stat_length": None} for mode in _STATISTICS},
}


def pad(
    x: Any, pad_width: Any, mode: str | Callable[..., Any] = "constant", **options: Any
) -> ndarray:
    """`x` with `pad_width` more elements before and after each axis.

    Widths and options are one value, one pair, or a pair for each axis. The modes:

    - "constant" (`constant_values`), "empty", "linear_ramp" (`end_values`)
    - "edge", "wrap", "reflect" and "symmetric" (`reflect_type` "even" or "odd")
    - "maximum", "minimum", "mean", "median" (of the nearest `stat_length` elements)
    - a function `mode(line, widths, axis, options)` that writes the ends of a padded line
    """
    a = arrays.as_array(x, "pad")
    widths = [as_shape(pair, "pad") for pair in _pairs(pad_width, a.ndim, "pad_width")]
    if callable(mode):
        return _pad_by_function(_surround(a, widths, 0), widths, mode, options)
    check_choice(mode, tuple(_OPTIONS), "pad", "mode")
    if unknown := sorted(options.keys() - _OPTIONS[mode].keys()):
        raise error.ValueError(f"pad: mode {mode!r} does not take {', '.join(unknown)}")
    ((name, option),) = (_OPTIONS[mode] | options or {"": 0}).items()
    if name == "reflect_type":
        check_choice(option, ("even", "odd"), "pad", name)
    if mode in ("constant", "empty") and not _is_sequence(option):
        return _surround(a, widths, option)

    result = a.copy()
    for axis, (width, pair) in enumerate(zip(widths, _pairs(option, a.ndim, name), strict=True)):
        if same_size(sum(width), 0):
            continue
        if mode != "constant" and same_size(a.shape[axis], 0):
            raise error.ValueError(f"pad: mode {mode!r} cannot extend axis {axis} of {a.shape}")
        result = _pad_axis(result, axis, width, mode, pair)
    return result


def _is_sequence(value: Any) -> bool:
    return (
        isinstance(value, Iterable) and not isinstance(value, str) and getattr(value, "ndim", 1) > 0
    )


def _pairs(value: Any, rank: int, name: str) -> list[Pair]:
    def spread(items: Any, count: int) -> list[Any]:
        listed = list(items) if _is_sequence(items) else [items]
        if len(listed) not in (1, count):
            raise error.ValueError(
                f"pad: {name} must be one value, one pair or {rank} pairs, got {value!r}"
            )
        return listed * (count // len(listed))

    is_nested = _is_sequence(value) and all(map(_is_sequence, value))
    return [tuple(spread(pair, 2)) for pair in spread(value if is_nested else [value], rank)]


def _surround(a: ndarray, widths: list[Pair], value: Any) -> ndarray:
    shape = tuple(size + sum(width) for size, width in zip(a.shape, widths, strict=True))
    result = arrays.filled(shape, arrays.as_operand(value, "pad"), a.dtype)
    offsets = [before for before, _ in widths]
    return ops.update(
        result, a, offsets=offsets, sizes=a.shape, strides=(1,) * a.ndim, in_place=True
    )


def _pad_axis(a: ndarray, axis: int, width: Pair, mode: str, option: Pair) -> ndarray:
    if mode in ("edge", "wrap", "reflect", "symmetric"):
        places = positions_along(0, a.shape[axis] + sum(width), 1, -width[0])
        if mode in ("edge", "wrap"):
            return ops.gather(a, places, axis=axis, mode="clip" if mode == "edge" else mode)
        return _mirrored(a, axis, places, mode == "symmetric", option[0] == "odd")

    def border(side: int) -> ndarray:
        if mode == "constant":
            value = arrays.as_operand(option[side], "pad")
        elif mode == "linear_ramp":
            value = _ramp(a, axis, side, width[side], option[side])
        else:
            value = _statistic(a, axis, side, mode, option[side])
        return arrays.filled(with_size(a.shape, axis, width[side]), value, a.dtype)

    return arrays.concatenate([border(0), a, border(1)], axis)


def _end(a: ndarray, axis: int, side: int, length: Any = 1) -> ndarray:
    return slice_along(a, axis, side * (a.shape[axis] - length), length)


def _mirrored(a: ndarray, axis: int, places: ndarray, repeats_edge: bool, is_odd: bool) -> ndarray:
    half = a.shape[axis] - (not repeats_edge)
    phase = places % (2 * half)
    mirrored = select_along(a, axis, ops.minimum(phase, (2 * half - repeats_edge) - phase))
    if not is_odd:
        return mirrored
    # Each mirror on the way turns x into 2 * edge - x.
    mirrors = arrays.reshaped(places // half, lying_along(axis, places.size, a.ndim))
    if not repeats_edge:
        mirrors = ops.where(arrays.reshaped(places, mirrors.shape) == half, 0, mirrors)
    result = ops.where(mirrors % 2 == 0, mirrored, -mirrored)
    for side, times in enumerate((-(mirrors // 2), (mirrors + 1) // 2)):
        shift = arrays.converted(2 * times, a.dtype) * _end(a, axis, side)
        result = result + ops.where(times == 0, ZERO, shift)
    return result


def _ramp(a: ndarray, axis: int, side: int, width: Any, end: Any) -> ndarray:
    """Even steps from `end`, outermost, toward the edge."""
    steps = positions_along(axis, width, a.ndim, *((width - 1, -1) if side else (0, 1)))
    edge = arrays.converted(_end(a, axis, side), dtypes.FLOAT64)
    ramp = steps * ((edge - end) / size_max(width, 1)) + end
    return ops.floor(ramp) if dtypes.is_integer(a.dtype) else ramp


def _statistic(a: ndarray, axis: int, side: int, mode: str, length: Any) -> ndarray:
    if length is not None:
        length = as_size(length, "pad", "stat_length")
        if length < 1:
            raise error.ValueError(f"pad: stat_length must be positive, got {length}")
        a = _end(a, axis, side, size_min(length, a.shape[axis]))
    rounds = mode in ("mean", "median") and dtypes.is_integer(a.dtype)
    source = arrays.converted(a, dtypes.FLOAT64) if rounds else a
    value = getattr(np, _STATISTICS[mode])(source, axis=axis, keepdims=True)
    return ops.rint(value) if rounds else value


def _pad_by_function(
    padded: ndarray, widths: list[Pair], function: Callable[..., Any], options: dict[str, Any]
) -> ndarray:
    for axis, width in enumerate(widths):
        moved = moveaxis(padded, axis, -1)
        lines = arrays.reshaped(moved, (math.prod(moved.shape[:-1]), moved.shape[-1]))
        for line in lines:
            function(line, width, axis, options)
        padded = moveaxis(arrays.reshaped(lines, moved.shape), -1, axis)
    return padded
