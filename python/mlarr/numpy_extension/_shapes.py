"""Ops that take a shape from codes or from another array, and those that cut or pad."""

from __future__ import annotations

import builtins
import math
from collections.abc import Sequence
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import (
    Axes,
    Shape,
    as_axis,
    as_int,
    as_sequence,
    as_size,
    check_choice,
    check_order,
)
from mlarr._graph.size import Size, same_size
from mlarr.device import Device, placed
from mlarr.numpy import ndarray
from mlarr.numpy._axes import apply_as, made_from, may_equal, with_size
from mlarr.numpy._creation import positions
from mlarr.numpy._index_plan import slice_window
from mlarr.numpy._shapes import resolve_shape
from mlarr.numpy._splitting import split_along
from mlarr.numpy_extension._layer_support import nameable

__all__ = [
    "arange_like",
    "batch_flatten",
    "broadcast_like",
    "pad",
    "reshape",
    "reshape_like",
    "shape_array",
    "slice",
    "slice_channel",
    "slice_like",
]

_INFER, _KEEP, _DROP, _KEEP_REST, _MERGE, _SPLIT = range(-1, -7, -1)


def _decode_shape(shape: Shape, codes: Sequence[Any]) -> list[Any] | None:
    """The sizes that `codes` make of `shape`, with any -1 left in; None if they do not fit."""
    old, pending, new = list(shape), list(codes), []
    while pending:
        code = pending.pop(0)
        if isinstance(code, Size) or code >= _INFER:
            new.append(code)
            del old[:1]
        elif code == _KEEP_REST:
            new, old = new + old, []
        elif code == _KEEP and old:
            new.append(old.pop(0))
        elif code == _DROP and old and may_equal(old[0], 1):
            del old[0]
        elif code == _MERGE and len(old) > 1:
            new.append(old.pop(0) * old.pop(0))
        elif code == _SPLIT and old and (factors := _factors(old.pop(0), pending[:2])):
            new, pending = new + factors, pending[2:]
        else:
            return None
    return new


def _factors(size: Any, given: list[Any]) -> list[Any] | None:
    known = [factor for factor in given if not same_size(factor, _INFER)]
    if len(given) != 2 or not known or any(factor < 0 for factor in known):
        return None
    if len(known) == 1 and not same_size(known[0], 0):
        given = [size // known[0] if same_size(each, _INFER) else each for each in given]
    return given if may_equal(given[0] * given[1], size) else None


@nameable
def reshape(a: Any, newshape: Any, reverse: bool = False, order: str = "C") -> ndarray:
    """`np.reshape` with codes that read the axes of `a` in turn, from the last if `reverse`.

    A size, or -1 to infer it, passes one axis. -2 keeps an axis, -3 drops one of size 1, -4 keeps
    all that remain, -5 merges two, and -6 splits one into the next two sizes, of which one may be
    -1.
    """
    check_order(order, "reshape")
    a = arrays.as_array(a, "reshape")
    codes = tuple(as_size(code, "reshape") for code in as_sequence(newshape))
    step = -1 if reverse else 1
    sizes = _decode_shape(a.shape[::step], codes[::step])
    if sizes is None:
        raise error.ValueError(f"reshape: the codes {codes} do not fit shape {a.shape}")
    return arrays.reshaped(a, resolve_shape(a, sizes[::step], "reshape"))


def _axis_range(shape: Shape, begin: int | None, end: int | None) -> tuple[int, int]:
    rank = len(shape)
    given = (begin or 0, rank if end is None else end)
    first, last = (as_int(each, "reshape_like", "an axis") + rank * (each < 0) for each in given)
    if not 0 <= first <= last <= rank:
        raise error.AxisError(f"reshape_like: shape {shape} has no axes from {begin} to {end}")
    return first, last


@nameable
def reshape_like(
    lhs: Any,
    rhs: Any,
    lhs_begin: int | None = None,
    lhs_end: int | None = None,
    rhs_begin: int | None = None,
    rhs_end: int | None = None,
    out: ndarray | None = None,
) -> ndarray:
    """`lhs` with a range of its axes, by default all, reshaped to a range of those of `rhs`."""
    lhs, rhs = arrays.as_array(lhs, "reshape_like"), arrays.as_array(rhs, "reshape_like")
    first, last = _axis_range(lhs.shape, lhs_begin, lhs_end)
    sizes = rhs.shape[builtins.slice(*_axis_range(rhs.shape, rhs_begin, rhs_end))]
    shape = lhs.shape[:first] + sizes + lhs.shape[last:]
    if not may_equal(math.prod(shape), lhs.size):
        raise error.ValueError(f"reshape_like: cannot reshape {lhs.shape} into {shape}")
    return arrays.store(arrays.reshaped(lhs, shape), out, "reshape_like")


@nameable
def batch_flatten(data: Any, out: ndarray | None = None) -> ndarray:
    """`data` as a matrix that keeps its first axis."""
    data = arrays.as_array(data, "batch_flatten")
    shape = (math.prod(data.shape[:1]), math.prod(data.shape[1:]))
    return arrays.store(arrays.reshaped(data, shape), out, "batch_flatten")


@nameable
def broadcast_like(lhs: Any, rhs: Any, lhs_axes: Axes = None, rhs_axes: Axes = None) -> ndarray:
    """`lhs` broadcast to the shape of `rhs`, or just its `lhs_axes` to the sizes of `rhs_axes`."""
    op = "broadcast_like"
    lhs, rhs = arrays.as_array(lhs, op), arrays.as_array(rhs, op)
    if lhs_axes is None and rhs_axes is None:
        return apply_as(op, ops.broadcast_to, lhs, shape=rhs.shape)
    targets, sources, shape = as_sequence(lhs_axes), as_sequence(rhs_axes), lhs.shape
    if len(targets) != len(sources):
        raise error.ValueError(f"{op}: axes must come in pairs, got {lhs_axes} and {rhs_axes}")
    for target, source in zip(targets, sources, strict=True):
        size = rhs.shape[as_axis(source, rhs.ndim, op)]
        shape = with_size(shape, as_axis(target, lhs.ndim, op), size)
    return apply_as(op, ops.broadcast_to, lhs, shape=shape)


def shape_array(data: Any, out: ndarray | None = None) -> ndarray:
    """The shape of `data`, as an int64 vector."""
    data = arrays.as_array(data, "shape_array")
    sizes = np.array(data.shape, dtype=dtypes.INT64)
    return arrays.store(made_from(sizes, data), out, "shape_array")


@nameable
def arange_like(
    data: Any,
    start: float = 0.0,
    step: float = 1.0,
    repeat: int = 1,
    ctx: Device | None = None,
    axis: int | None = None,
    *,
    device: Device | None = None,
) -> ndarray:
    """Evenly spaced values, each `repeat` times, with the dtype and shape of `data`.

    With an axis, the result is a vector as long as that axis.
    """
    op = "arange_like"
    data, repeat = arrays.as_array(data, op), as_int(repeat, op, "repeat")
    if repeat < 1:
        raise error.ValueError(f"{op}: repeat must be positive, got {repeat}")
    shape = data.shape if axis is None else (data.shape[as_axis(axis, data.ndim, op)],)
    count = math.prod(shape)
    if all(type(each) in (int, float) for each in (start, step)) and (start, step, repeat) == (
        0,
        1,
        1,
    ):
        result = positions(count, data.dtype)
    else:
        exact = arrays.converted(positions(count) // repeat, dtypes.FLOAT64)
        result = arrays.converted(exact * step + start, data.dtype)
    return placed(made_from(arrays.reshaped(result, shape), data), op, device, ctx, data._device)


def slice(data: Any, begin: Any, end: Any, step: Any = None, out: ndarray | None = None) -> ndarray:
    """A copy of `data[begin[0]:end[0]:step[0], ...]`. Any entry may be None."""
    data = arrays.as_array(data, "slice")
    starts, stops = as_sequence(begin), as_sequence(end)
    steps = (() if step is None else as_sequence(step)) or (None,) * len(starts)
    if not len(starts) == len(stops) == len(steps) <= data.ndim:
        raise error.ValueError(
            f"slice: begin {begin}, end {end} and step {step} do not fit shape {data.shape}"
        )
    entries = [*map(builtins.slice, starts, stops, steps)]
    entries += [builtins.slice(None)] * (data.ndim - len(entries))
    windows = [slice_window(*pair, "slice") for pair in zip(entries, data.shape, strict=True)]
    offsets, sizes, strides = ([window[i] for window in windows] for i in range(3))
    return arrays.store(
        ops.slice(data, offsets=offsets, sizes=sizes, strides=strides), out, "slice"
    )


@nameable
def slice_like(data: Any, shape_like: Any, axes: Axes = (), out: ndarray | None = None) -> ndarray:
    """The start of `data`, cut to the sizes of `shape_like` on these axes; by default on all."""
    op = "slice_like"
    data, model = arrays.as_array(data, op), arrays.as_array(shape_like, op)
    chosen = () if axes is None else as_sequence(axes)
    if not chosen and data.ndim != model.ndim:
        raise error.ValueError(f"{op}: ranks must match, got {data.shape} and {model.shape}")
    sizes = data.shape
    for given in chosen or range(data.ndim):
        axis = as_axis(given, data.ndim, op)
        sizes = with_size(sizes, axis, model.shape[as_axis(axis, model.ndim, op)])
    origin, strides = (0,) * data.ndim, (1,) * data.ndim
    result = apply_as(op, ops.slice, data, offsets=origin, sizes=sizes, strides=strides)
    return arrays.store(result, out, op)


@nameable
def slice_channel(data: Any, num_outputs: int, axis: int = 1, squeeze_axis: bool = False) -> Any:
    """A list of equal sections along `axis`, or the only one. `squeeze_axis` drops that axis."""
    count = as_int(num_outputs, "slice_channel", "num_outputs")
    parts = split_along(data, count, axis, "slice_channel")
    if squeeze_axis:
        parts = [np.squeeze(part, axis) for part in parts]
    return parts[0] if count == 1 else parts


@nameable
def pad(
    data: Any, mode: str, pad_width: Any, constant_value: float = 0, out: ndarray | None = None
) -> ndarray:
    """`np.pad` with the widths in one flat sequence: before and after each axis."""
    check_choice(mode, ("constant", "edge", "reflect"), "pad", "mode")
    data, widths = arrays.as_array(data, "pad"), as_sequence(pad_width)
    if len(widths) != 2 * data.ndim:
        raise error.ValueError(
            f"pad: shape {data.shape} needs {2 * data.ndim} widths, got {widths}"
        )
    options = {"constant_values": constant_value} if mode == "constant" or constant_value else {}
    pairs = list(zip(widths[::2], widths[1::2], strict=True))
    return arrays.store(np.pad(data, pairs, mode, **options), out, "pad")
