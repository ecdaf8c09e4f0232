"""Checks on the arguments that many functions share. `op` is the name that errors give."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from typing import Any

from mlarr import _runtime, error
from mlarr._graph.size import Size

# While a function is traced, an entry may be a `Size`, which behaves as an int.
type Shape = tuple[Any, ...]
type Axes = int | Iterable[int] | None


def as_int(value: Any, op: str, name: str) -> int:
    try:
        return operator.index(value)
    except error.TracingError:
        raise
    except TypeError:
        raise error.TypeError(f"{op}: {name} must be an integer, got {value!r}") from None


def as_size(value: Any, op: str, name: str = "a size") -> Any:
    """Like `as_int`, but a traced size stays symbolic."""
    return value if type(value) is int or type(value) is Size else as_int(value, op, name)


def as_sequence(value: Any) -> tuple[Any, ...]:
    """The items of `value`, or just `value` if it is a number."""
    if isinstance(value, tuple | list):
        return tuple(value)
    if isinstance(value, Iterable) and getattr(value, "ndim", 1) != 0:
        return tuple(value)
    return (value,)


def as_shape(shape: Any, op: str) -> Shape:
    """A shape from a size or a sequence of sizes."""
    sizes = tuple(as_size(size, op) for size in as_sequence(shape))
    known = [size for size in sizes if type(size) is int and size]
    if min(known, default=0) < 0:
        raise error.ValueError(f"{op}: sizes must not be negative, got {sizes}")
    if len(sizes) > _runtime.MAX_RANK:
        raise error.ValueError(f"{op}: an array has at most {_runtime.MAX_RANK} axes, got {sizes}")
    if math.prod(known) >= 2**60:
        raise error.ValueError(f"{op}: an array of shape {sizes} is too big")
    return sizes


def as_axis(axis: Any, ndim: int, op: str) -> int:
    """An axis counted from the front."""
    index = axis if type(axis) is int else as_int(axis, op, "axis")
    if not -ndim <= index < ndim:
        raise error.AxisError(f"{op}: axis {index} is out of bounds for an array of {ndim} axes")
    return index % ndim


def as_axes(axes: Axes, ndim: int, op: str) -> tuple[int, ...]:
    """Distinct axes counted from the front, in the given order. None means all."""
    if axes is None:
        return tuple(range(ndim))
    if type(axes) is int:
        return (as_axis(axes, ndim, op),)
    result = tuple(as_axis(axis, ndim, op) for axis in as_sequence(axes))
    if len(set(result)) != len(result):
        raise error.ValueError(f"{op}: axes must not repeat, got {axes}")
    return result


def check_order(order: str | None, op: str, allowed: str = "C") -> None:
    if order is not None and (len(order) != 1 or order not in allowed):
        raise error.NotImplementedError(f"{op}: arrays are row-major, got order={order!r}")


def check_choice(value: object, choices: Iterable[object], op: str, name: str) -> None:
    if value not in choices:
        listed = ", ".join(map(repr, choices))
        raise error.ValueError(f"{op}: {name} must be one of {listed}, got {value!r}")


def is_array(value: object) -> bool:
    return isinstance(value, _runtime.Array)


def is_symbol(value: object) -> bool:
    """Without importing `mlarr.symbol`."""
    return hasattr(type(value), "list_outputs")


def one_of(op: str, **spellings: Any) -> Any:
    """The value of an argument that has several names, or None."""
    given = {name: value for name, value in spellings.items() if value is not None}
    if len(given) > 1:
        raise error.TypeError(f"{op}: {' and '.join(given)} mean the same, so give only one")
    return next(iter(given.values()), None)
