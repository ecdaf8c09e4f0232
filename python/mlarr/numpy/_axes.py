"""Building blocks for functions that work along one axis."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from mlarr import _runtime, error
from mlarr._autodiff.nodes import Node
from mlarr._core import arrays, dtypes, modes, ops
from mlarr._core.arguments import Shape, as_size, is_array
from mlarr._graph.size import Size, same_size

if TYPE_CHECKING:
    from mlarr.numpy import ndarray

# As an operand, it takes the dtype of any array that it meets; 0 would widen bools.
ZERO = False


def apply_as(name: str, op: _runtime.Op, *operands: Any, **attributes: Any) -> ndarray:
    """Apply an op whose errors should name the user's function instead."""
    try:
        return op(*operands, **attributes)
    except error.MXNetError as failure:
        failure.args = (f"{name}: {str(failure).removeprefix(f'{op.name}: ')}",)
        raise


def with_size(shape: Shape, axis: int, *sizes: Any) -> Shape:
    """`shape` with `sizes` in place of one axis."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def lying_along(axis: int, size: Any, rank: int) -> Shape:
    return with_size((1,) * rank, axis, size)


def positions_along(axis: int, size: Any, rank: int, start: Any = 0, step: int = 1) -> ndarray:
    """`start + i * step` on one axis, to broadcast over the others."""
    result = ops.iota(shape=lying_along(axis, size, rank), axis=axis, dtype=dtypes.INT64)
    result = result if same_size(step, 1) else result * step
    return result if same_size(start, 0) else result + start


def slice_along(a: ndarray, axis: int, offset: Any, size: Any, stride: int = 1) -> ndarray:
    return ops.slice(
        a,
        offsets=with_size((0,) * a.ndim, axis, offset),
        sizes=with_size(a.shape, axis, size),
        strides=with_size((1,) * a.ndim, axis, stride),
    )


def select_along(a: ndarray, axis: int, *indices: Any) -> ndarray:
    """A gather with indices that need no check, or that are meant to be clipped."""
    return ops.gather(a, *indices, axis=axis, mode="clip")


def grid_around(shape: Shape, indices: ndarray, axis: int) -> list[ndarray]:
    """An index for each axis: `indices` on `axis`, and every position on the others."""
    return [
        indices if each == axis else positions_along(each, size, len(shape))
        for each, size in enumerate(shape)
    ]


def select_in_lines(a: ndarray, axis: int, indices: ndarray) -> ndarray:
    """Like `select_along`, but each line along `axis` has indices of its own."""
    return select_along(a, 0, *grid_around(a.shape, indices, axis))


def as_offset(value: Any, op: str, name: str) -> Any:
    """A position that may lie outside any array, cut so that sums of a few fit in 64 bits."""
    offset = as_size(value, op, name)
    return max(min(offset, 2**61), -(2**61)) if type(offset) is int else offset


def as_arrays(values: Iterable[Any], op: str) -> list[ndarray]:
    """Arrays that will meet. Python's floats lose no digits on the way to a float64 array."""
    given = list(values)
    if any(is_array(value) and value.dtype == dtypes.FLOAT64 for value in given):
        given = [parsed_as(value, dtypes.FLOAT64, op) for value in given]
    return [arrays.as_array(value, op) for value in given]


def parsed_as(value: Any, dtype: dtypes.DType, op: str) -> Any:
    """Python's numbers and lists go straight to `dtype`; anything else stays as it is."""
    is_list = isinstance(value, list | tuple) and not arrays.holds_arrays(value)
    return arrays.read_host(value, dtype, op) if is_list or type(value) is float else value


def may_equal(a: Any, b: Any) -> bool:
    """Compares sizes. One that depends on data passes, so an op must check it at run time."""
    difference = a - b
    is_unknown = isinstance(difference, Size) and difference.scope.hint(difference) is None
    return is_unknown or difference == 0


def may_match(a: Shape, b: Shape) -> bool:
    return len(a) == len(b) and all(map(may_equal, a, b))


def require_between(
    values: ndarray, low: Any, high: Any, kind: type[Any], op: str, name: str
) -> None:
    """Raise unless each of the int64 `values` is at least `low` and less than `high`."""
    outside = (values < low) | (values >= high)
    fits = ~ops.sum(outside, axes=tuple(range(values.ndim)), keepdims=False)
    # An empty array has no maximum, so one more element joins.
    smallest = -(2**63)
    offenders = arrays.reshaped(ops.where(outside, values, smallest), (values.size,))
    padded = arrays.concatenate([offenders, arrays.filled((1,), smallest, dtypes.INT64)], 0)
    offender = ops.max(padded, axes=(0,), keepdims=False)
    message = f"{op}: {name} must be at least {{}} and less than {{}}, got {{}}"
    arrays.require(fits, kind, message, low, high, offender)


def made_from(result: ndarray, source: ndarray) -> ndarray:
    """Tape a result that used only the shape of `source`, so that `backward` gives that zeros."""
    if arrays.is_taped(source) and modes.current.trace is None:
        Node([source._source]).adopt([result])
    return result
