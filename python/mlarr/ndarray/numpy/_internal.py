"""The ops that MXNet programs call as `_npi.*`, because it cannot hybridize boolean indices."""

from __future__ import annotations

from typing import Any

from mlarr import error
from mlarr._core import arrays, dtypes
from mlarr._core.arguments import as_axis
from mlarr.numpy import ndarray

__all__ = ["boolean_mask", "boolean_mask_assign_scalar", "boolean_mask_assign_tensor"]


def _key(mask: Any, axis: int, op: str) -> tuple[Any, ...]:
    return *[slice(None)] * axis, arrays.converted(arrays.as_array(mask, op), dtypes.BOOL)


def boolean_mask(data: Any, index: Any, axis: int = 0, out: ndarray | None = None) -> ndarray:
    """The slices along `axis` where `index` is not zero."""
    op = "boolean_mask"
    data = arrays.as_array(data, op)
    return arrays.store(data[_key(index, as_axis(axis, data.ndim, op), op)], out, op)


def boolean_mask_assign_tensor(
    data: Any, mask: Any, value: Any, start_axis: int = 0, out: ndarray | None = None
) -> ndarray:
    """`data` with `value` where `mask`, whose axes start at `start_axis`, is not zero."""
    op = "boolean_mask_assign"
    result = arrays.as_array(data, op).copy()
    if start_axis < 0:
        raise error.ValueError(f"{op}: start_axis must not be negative, got {start_axis}")
    result[_key(mask, start_axis, op)] = value
    return arrays.store(result, out, op)


boolean_mask_assign_scalar = boolean_mask_assign_tensor
