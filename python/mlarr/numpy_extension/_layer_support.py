"""What the layers share: checks of their arguments, and the dtype that they compute in."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import mlarr
from mlarr import error
from mlarr._core import arrays, dtypes
from mlarr._core.arguments import Shape, is_symbol
from mlarr._core.dtypes import DType
from mlarr._core.modes import current
from mlarr.numpy import ndarray


def nameable[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Mark a function that is one operator in MXNet: it takes symbols, and exports as one node.

    It also takes MXNet's `name` keyword, which its errors then carry as a note.
    """

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        first = args[0] if args else next(iter(kwargs.values()), None)
        if type(first) is not ndarray and is_symbol(first):
            return getattr(mlarr.sym.npx, function.__name__)(*args, **kwargs)
        name = kwargs.pop("name", None)
        try:
            if current.trace is not None and current.trace.recorder is not None:
                return current.trace.recorder.layer(function, args, kwargs)
            return function(*args, **kwargs)
        except error.MXNetError as cause:
            if name is not None:
                cause.add_note(f"in the op named {name!r}")
            raise

    return call


def widened(data: Any, op: str) -> tuple[ndarray, DType]:
    """`data` as floats of 32 bits or more, and the dtype that a result goes back to."""
    data = arrays.as_array(data, op)
    dtype = dtypes.float_for(data.dtype)
    return arrays.converted(data, dtypes.promote(dtype, dtypes.FLOAT32)), dtype


def non_negative(value: Any, op: str, name: str) -> float:
    try:
        number = float(value)
    except error.MXNetError:
        raise
    except (TypeError, ValueError):
        raise error.TypeError(f"{op}: {name} must be a number, got {value!r}") from None
    if not number >= 0:
        raise error.ValueError(f"{op}: {name} must not be negative, got {value}")
    return number


def with_shape(value: Any, shape: Shape, op: str, name: str) -> ndarray:
    array = arrays.as_array(value, op)
    if array.shape != shape:
        raise error.ValueError(f"{op}: {name} must have shape {shape}, got {array.shape}")
    return array


def with_axes(value: Any, layout: tuple[str, ...], op: str, name: str = "data") -> ndarray:
    """`value` as an array with the named axes. A last name "..." stands for any more."""
    array = arrays.as_array(value, op)
    fits = array.ndim >= len(layout) - 1 if layout[-1] == "..." else array.ndim == len(layout)
    if not fits:
        axes = ", ".join(layout)
        raise error.ValueError(f"{op}: {name} must have shape ({axes}), got {array.shape}")
    return array


def along(vector: ndarray, axis: int, ndim: int) -> ndarray:
    """A vector that broadcasts along `axis` of an array with `ndim` axes."""
    return arrays.reshaped(vector, (*vector.shape, *(1,) * (ndim - axis - 1)))


def optional_bias(bias: Any, no_bias: bool | None, op: str) -> tuple[ndarray, ...]:
    """The bias as the last operands of an op."""
    if no_bias is not None and bool(no_bias) != (bias is None):
        given = "no" if bias is None else "a"
        raise error.ValueError(f"{op}: no_bias is {no_bias}, but {given} bias is given")
    return () if bias is None else (arrays.as_array(bias, op),)


def check_stated(stated: Any, size: Any, weight: ndarray, op: str, name: str) -> None:
    """Check an argument that only repeats a size of the weight."""
    if stated is not None and stated != size:
        raise error.ValueError(f"{op}: {name} is {stated}, but the weight has shape {weight.shape}")
