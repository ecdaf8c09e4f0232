"""`array[key]` and `array[key] = value`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from mlarr import error
from mlarr._core import arrays, gpus, modes, ops
from mlarr._core.arguments import Shape, is_array
from mlarr._graph.size import is_one
from mlarr._sparse.cells import storage_of
from mlarr._sparse.functions import zeros_like
from mlarr.numpy._axes import apply_as, may_equal, parsed_as
from mlarr.numpy._index_plan import IndexPlan, check_mask, is_mask, plan_index

if TYPE_CHECKING:
    from mlarr.numpy import ndarray


def get_item(array: ndarray, key: Any) -> ndarray:
    """Basic indexing gives a view if the elements are contiguous; all else copies."""
    plan = plan_index(key, array.shape)
    if plan.indices:
        axis, indices = plan.gather_indices()
        source = _with_shape(array, plan.extents)
        if gpus.opened:
            indices = [_brought_to(array, index) for index in indices]
        return apply_as("getitem", ops.gather, source, *indices, axis=axis, mode="raise")
    if plan.is_contiguous():
        return arrays.viewed(array, (*plan.offsets,), (*plan.sizes,), (*plan.shape,))
    return _with_shape(ops.slice(array, **plan.window()), plan.shape)


def set_item(array: ndarray, key: Any, value: Any) -> None:
    parsed = value if type(value) is float else parsed_as(value, array.dtype, "setitem")
    values = arrays.as_operand(parsed, "setitem")
    if is_array(values):
        values = arrays.moved(values, array._device)
    arrays.check_writable(array, "setitem", values)
    if gpus.opened:
        key = (
            tuple(_brought_to(array, x) for x in key)
            if type(key) is tuple
            else _brought_to(array, key)
        )
    if is_mask(key) and key.ndim <= array.ndim and getattr(values, "ndim", 0) == 0:
        result = _filled_where(array, key, values)
    else:
        plan = plan_index(key, array.shape)
        result = (_scattered if plan.indices else _updated)(array, plan, values)
    arrays.overwrite(array, result)


def updated(array: ndarray, key: Any, values: ndarray) -> ndarray:
    """A new array, like `array` after `array[key] = values` for a key of slices."""
    plan = plan_index(key, array.shape)
    return _updated(arrays.reshaped(array, array.shape), plan, values).copy()


def _brought_to(array: ndarray, index: Any) -> Any:
    """As in MXNet, an index may be on another device than the array."""
    return arrays.moved(index, array._device) if array._device and is_array(index) else index


def _with_shape(array: ndarray, shape: Any) -> ndarray:
    return array if arrays.has_shape(array, shape) else arrays.reshaped(array, tuple(shape))


def _filled_where(array: ndarray, mask: ndarray, value: Any) -> ndarray:
    """One value goes where a mask says. That needs no size that depends on data."""
    check_mask(mask, array.shape, 0)
    spread = arrays.reshaped(mask, mask.shape + (1,) * (array.ndim - mask.ndim))
    return ops.where(spread, arrays.filled((), value, array.dtype), array)


def _aligned(values: ndarray, shape: Shape) -> Shape:
    """The shape of `values` with as many axes as `shape`, to which it must broadcast."""
    extra = max(values.ndim - len(shape), 0)
    aligned = (1,) * (len(shape) - values.ndim) + values.shape[extra:]
    pairs = zip(aligned, shape, strict=True)
    if not all(map(is_one, values.shape[:extra])) or not all(
        is_one(given) or may_equal(given, size) for given, size in pairs
    ):
        raise error.ValueError(f"setitem: shape {values.shape} could not be broadcast to {shape}")
    return aligned


def _updated(array: ndarray, plan: IndexPlan, values: Any) -> ndarray:
    if is_array(values) and values.ndim:
        aligned = _aligned(values, tuple(plan.shape))
        sizes = [aligned[plan.places[i]] if i in plan.places else 1 for i in range(array.ndim)]
        values = _with_shape(values, sizes)
    if plan.is_whole():
        if is_array(values) and arrays.has_shape(values, array.shape):
            return arrays.converted(values, array.dtype)
        if storage_of(array) and not is_array(values) and values == 0:
            return zeros_like(array)
        # Then nothing depends on the old values.
        if modes.current.trace is not None or arrays.is_taped(values) or storage_of(array):
            return arrays.filled(array.shape, values, array.dtype)
    return ops.update(array, values, **plan.window(), in_place=True)


def _scattered(array: ndarray, plan: IndexPlan, values: Any) -> ndarray:
    axis, indices = plan.gather_indices()
    if is_array(values):
        index_rank = max(getattr(index, "ndim", 0) for index in indices)
        extra = values.ndim - (len(plan.extents) - len(indices) + index_rank)
        if extra > 0 and all(map(is_one, values.shape[:extra])):
            values = arrays.reshaped(values, values.shape[extra:])
    target = _with_shape(array, plan.extents)
    options = {"axis": axis, "mode": "raise", "accumulate": False, "in_place": True}
    result = apply_as("setitem", ops.scatter, target, values, *indices, **options)
    return _with_shape(result, array.shape)
