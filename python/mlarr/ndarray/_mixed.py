"""The functions of `nd` that choose an operator by their arguments."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr._classic import custom
from mlarr._classic.elementwise import ARITHMETIC, PREDICATES, as_element
from mlarr._core import arrays
from mlarr._core.arguments import as_sequence, is_array
from mlarr.ndarray import _internal, op
from mlarr.ndarray.ndarray import NDArray, wrap

__all__ = [
    "Custom",
    "add",
    "concatenate",
    "divide",
    "equal",
    "greater",
    "greater_equal",
    "histogram",
    "lesser",
    "lesser_equal",
    "logical_and",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "modulo",
    "moveaxis",
    "multiply",
    "not_equal",
    "onehot_encode",
    "power",
    "reset_arrays",
    "split_v2",
    "subtract",
    "true_divide",
]


def _binary(kind: str, on_numbers: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def function(lhs: Any, rhs: Any) -> Any:
        """Either operand may be an array or a number. Arrays broadcast."""
        lhs, rhs = arrays.as_operand(lhs, kind), arrays.as_operand(rhs, kind)
        if not is_array(lhs) and not is_array(rhs):
            return on_numbers(lhs, rhs) if kind in ARITHMETIC else int(on_numbers(lhs, rhs))
        if kind in PREDICATES:
            return wrap(PREDICATES[kind](lhs, rhs))
        lhs = as_element(lhs, rhs) if is_array(rhs) else lhs
        return wrap(ARITHMETIC[kind](lhs, as_element(rhs, lhs) if is_array(lhs) else rhs))

    return function


add = _binary("add", operator.add)
subtract = _binary("sub", operator.sub)
multiply = _binary("mul", operator.mul)
divide = true_divide = _binary("div", operator.truediv)
modulo = _binary("mod", operator.mod)
power = _binary("power", operator.pow)
maximum = _binary("maximum", max)
minimum = _binary("minimum", min)
equal = _binary("equal", operator.eq)
not_equal = _binary("not_equal", operator.ne)
greater = _binary("greater", operator.gt)
greater_equal = _binary("greater_equal", operator.ge)
lesser = _binary("lesser", operator.lt)
lesser_equal = _binary("lesser_equal", operator.le)
logical_and = _binary("logical_and", lambda a, b: bool(a and b))
logical_or = _binary("logical_or", lambda a, b: bool(a or b))
logical_xor = _binary("logical_xor", lambda a, b: bool(a) != bool(b))


def concatenate(arrays: Sequence[NDArray], axis: int = 0, always_copy: bool = True) -> NDArray:
    """`concat` for a list. Without `always_copy`, a lone array is itself the result."""
    return arrays[0] if len(arrays) == 1 and not always_copy else op.concat(*arrays, dim=axis)


def moveaxis(tensor: NDArray, source: Any, destination: Any) -> NDArray:
    """See `np.moveaxis`."""
    return wrap(np.moveaxis(arrays.unwrapped(tensor), source, destination))


def split_v2(
    ary: NDArray, indices_or_sections: Any, axis: int = 0, squeeze_axis: bool = False
) -> Any:
    """Equal sections, or the parts between indices."""
    if isinstance(indices_or_sections, int):
        return op.split(ary, indices_or_sections, axis, squeeze_axis)
    return _internal._split_v2(ary, (0, *as_sequence(indices_or_sections)), axis, squeeze_axis)


def histogram(a: NDArray, bins: Any = 10, range: Any = None) -> list[NDArray]:
    """The counts and the edges. `bins` is their number, or an array of edges."""
    if isinstance(bins, NDArray):
        return _internal._histogram(a, bins)
    return _internal._histogram(a, bin_cnt=bins, range=range)


def Custom(*data: NDArray, op_type: str, **options: Any) -> Any:
    """An operator of `mlarr.operator.register`. Inputs may be given by their names."""
    call = {key: options.pop(key) for key in ("out", "name") if key in options}
    named = {key: options.pop(key) for key, x in list(options.items()) if isinstance(x, NDArray)}
    remaining = custom.input_names(custom.describe(op_type, **options))[len(data) :]
    if named.keys() != set(remaining):
        raise error.TypeError(f"Custom: {op_type!r} also needs {remaining}, got {list(named)}")
    return op.Custom(*data, *map(named.get, remaining), op_type=op_type, **call, **options)


def reset_arrays(*data: NDArray, num_arrays: int) -> None:
    """Write zeros to each array."""
    if num_arrays != len(data):
        raise error.ValueError(f"reset_arrays: num_arrays is {num_arrays}, got {len(data)}")
    for each in data:
        each[...] = 0


def onehot_encode(indices: NDArray, out: NDArray) -> NDArray:
    """Write a one-hot row to `out` for each index."""
    return op.one_hot(indices, out.shape[-1], dtype=out.dtype, out=out)
