"""`array[key]` and `array[key] = value`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from mlarr import _runtime, error
from mlarr._core import arrays, modes, ops
from mlarr._graph.size import Size, is_one, same_size
from mlarr.numpy._index_plan import IndexPlan, plan_index

if TYPE_CHECKING:
    from mlarr.numpy import ndarray


def get_item(array: ndarray, key: Any) -> ndarray:
    """Basic indexing gives a view if the elements are contiguous; all else copies."""
    plan = plan_index(key, array.shape)
    if not plan.indices and plan.is_contiguous(array.shape):
        return arrays.viewed(array, (*plan.offsets,), (*plan.sizes,), (*plan.shape,))
    window = _read_window(array, plan)
    if not plan.indices:
        return window
    order, axis = _index_order(plan)
    gathered = _permuted(window, order)
    return ops.gather(gathered, *plan.indices.values(), axis=axis, mode="raise")


def set_item(array: ndarray, key: Any, value: Any) -> None:
    values = arrays.as_operand(_with_dtype(value, array), "setitem")
    arrays.check_writable(array, "setitem", values)
    if _is_masked_fill(array, key, values):
        mask = arrays.reshaped(key, key.shape + (1,) * (array.ndim - key.ndim))
        filling = arrays.filled((), values, array.dtype)
        arrays.overwrite(array, ops.where(mask, filling, array))
        return

    plan = plan_index(key, array.shape)
    if plan.indices:
        _scatter(array, plan, values)
    else:
        _write_window(array, plan, _aligned(values, plan))


def _with_dtype(value: Any, array: ndarray) -> Any:
    """A list goes straight to the array's dtype, so that float64 loses no digits."""
    is_list = isinstance(value, list | tuple) and not arrays.holds_arrays(value)
    return arrays.read_host(value, array.dtype, "setitem") if is_list else value


def _is_masked_fill(array: ndarray, key: Any, values: Any) -> bool:
    """Whether one value goes where a mask says. That needs no size that depends on data."""
    return (
        isinstance(key, _runtime.Array)
        and key.dtype.kind == "b"
        and getattr(values, "ndim", 0) == 0
        and key.shape == array.shape[: key.ndim]
    )


def _read_window(array: ndarray, plan: IndexPlan) -> ndarray:
    window = array if plan.is_whole(array.shape) else ops.slice(array, **plan.window())
    return _with_shape(window, plan.shape)


def _with_shape(array: ndarray, shape: Any) -> ndarray:
    if array.ndim == len(shape) and all(map(same_size, array.shape, shape)):
        return array
    return arrays.reshaped(array, tuple(shape))


def _write_window(array: ndarray, plan: IndexPlan, values: Any) -> None:
    if not plan.is_whole(array.shape):
        result = ops.update(array, values, **plan.window(), in_place=True)
    elif getattr(values, "shape", None) == array.shape and values.dtype == array.dtype:
        result = values
    elif modes.current.trace is None and not arrays.is_taped(values):
        result = ops.update(array, values, **plan.window(), in_place=True)
    else:
        result = arrays.filled(array.shape, values, array.dtype)
    arrays.overwrite(array, result)


def _without_leading_ones(values: Any, rank: int) -> Any:
    extra = getattr(values, "ndim", 0) - rank
    if extra > 0 and all(map(is_one, values.shape[:extra])):
        return arrays.reshaped(values, values.shape[extra:])
    return values


def _aligned(values: Any, plan: IndexPlan) -> Any:
    """`values`, which broadcast to the plan's shape, with the axes of its window."""
    values = _without_leading_ones(values, len(plan.shape))
    if isinstance(values, Size) or getattr(values, "ndim", 0) == 0:
        return values
    padded = (1,) * (len(plan.shape) - values.ndim) + values.shape
    if len(padded) != len(plan.shape) or any(
        not is_one(given) and is_one(size) for given, size in zip(padded, plan.shape, strict=True)
    ):
        raise error.ValueError(
            f"setitem: shape {values.shape} could not be broadcast to {tuple(plan.shape)}"
        )
    # The two shapes differ only in axes of size 1.
    spanning = (given for given, size in zip(padded, plan.shape, strict=True) if not is_one(size))
    return _with_shape(values, [1 if is_one(size) else next(spanning) for size in plan.sizes])


def _index_order(plan: IndexPlan) -> tuple[list[int], int]:
    """An order of the window's axes that has the indexed ones together, and the first of them."""
    axes = list(range(len(plan.shape)))
    if not plan.indices_lead:
        return axes, next(iter(plan.indices))
    return [*plan.indices, *(axis for axis in axes if axis not in plan.indices)], 0


def _permuted(array: ndarray, order: list[int]) -> ndarray:
    return array if order == sorted(order) else ops.transpose(array, axes=order)


def _scatter(array: ndarray, plan: IndexPlan, values: Any) -> None:
    order, axis = _index_order(plan)
    indices = plan.indices.values()
    rank = len(plan.shape) - len(indices) + max(index.ndim for index in indices)
    target = _permuted(_read_window(array, plan), order)
    result = ops.scatter(
        target,
        _without_leading_ones(values, rank),
        *indices,
        axis=axis,
        mode="raise",
        accumulate=False,
        in_place=True,
    )
    if result is not array:
        restored = _permuted(result, sorted(range(len(order)), key=order.__getitem__))
        _write_window(array, plan, _with_shape(restored, plan.sizes))
