"""Operators that read and write by position. Indices may be floats, which are truncated."""

from __future__ import annotations

from mlarr import error
from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._classic.attributes import Ints
from mlarr._classic.reductions import with_an_axis
from mlarr._classic.table import alike, operator
from mlarr._core import arrays, dtypes
from mlarr._core.arguments import as_axis, as_shape
from mlarr._core.dtypes import DType
from mlarr.numpy import ndarray
from mlarr.numpy._axes import made_from, may_match, positions_along
from mlarr.numpy._creation import positions
from mlarr.numpy._indexing import updated
from mlarr.numpy_extension._layer_support import along


@operator("take")
def take(a: ndarray, indices: ndarray, *, axis: int = 0, mode: str = "clip") -> ndarray:
    return np.take(a, indices, axis, mode)


@operator("pick", "choose_element_0index")
def pick(
    data: ndarray,
    index: ndarray,
    *,
    axis: int | None = -1,
    keepdims: bool = False,
    mode: str = "clip",
) -> ndarray:
    lines = data.ravel() if axis is None else data
    return with_an_axis(npx.pick(lines, index, axis or 0, mode, keepdims))


@operator("batch_take")
def batch_take(a: ndarray, indices: ndarray) -> ndarray:
    return npx.pick(a, indices)


@operator("one_hot")
def one_hot(
    indices: ndarray,
    *,
    depth: int,
    on_value: float = 1,
    off_value: float = 0,
    dtype: DType = dtypes.FLOAT32,
) -> ndarray:
    return npx.one_hot(indices, depth, on_value, off_value, dtype)


@operator("gather_nd")
def gather_nd(data: ndarray, indices: ndarray) -> ndarray:
    return with_an_axis(npx.gather_nd(data, indices))


@operator("scatter_nd")
def scatter_nd(data: ndarray, indices: ndarray, *, shape: Ints) -> ndarray:
    zeros = arrays.filled(as_shape(shape, "scatter_nd"), 0, data.dtype)
    return npx.index_update(zeros, indices, data)


@operator("where", shapes=alike("x", "y"))
def where(condition: ndarray, x: ndarray, y: ndarray) -> ndarray:
    """A condition with one axis chooses whole rows."""
    if not may_match(x.shape, y.shape) or not (
        may_match(condition.shape, x.shape) or may_match(condition.shape, x.shape[:1])
    ):
        raise error.ValueError(
            "x and y need one shape, and the condition that shape or their first axis; got"
            f" {x.shape}, {y.shape} and {condition.shape}"
        )
    return np.where(along(condition, 0, x.ndim) if condition.ndim < x.ndim else condition, x, y)


@operator("_slice_assign", "_crop_assign")
def slice_assign(lhs: ndarray, rhs: ndarray, *, begin: Ints, end: Ints, step: Ints = ()) -> ndarray:
    steps = step or (None,) * len(begin)
    if not len(begin) == len(end) == len(steps):
        raise error.ValueError(f"begin {begin}, end {end} and step {step} differ in length")
    return updated(lhs, tuple(map(slice, begin, end, steps)), rhs)


@operator("_slice_assign_scalar", "_crop_assign_scalar")
def slice_assign_scalar(
    data: ndarray, *, scalar: float = 0, begin: Ints, end: Ints, step: Ints = ()
) -> ndarray:
    return slice_assign(
        data, arrays.filled((), scalar, data.dtype), begin=begin, end=end, step=step
    )


@operator("fill_element_0index")
def fill_element(lhs: ndarray, mhs: ndarray, rhs: ndarray) -> ndarray:
    """`lhs` with `mhs[i]` in column `rhs[i]` of each row."""
    columns = arrays.converted(rhs, dtypes.INT64)
    return npx.index_update(lhs, np.stack([positions(columns.size), columns]), mhs)


@operator("_ravel_multi_index", "ravel_multi_index")
def ravel_multi_index(data: ndarray, *, shape: Ints) -> ndarray:
    """The first size plays no part, so it may be -1."""
    if not data.ndim or data.shape[0] != len(shape):
        raise error.ValueError(f"needs a row for each axis of {shape}, got shape {data.shape}")
    flat, *rest = arrays.converted(data, dtypes.INT64)
    for coordinate, size in zip(rest, shape[1:], strict=True):
        flat = flat * size + coordinate
    return with_an_axis(arrays.converted(flat, data.dtype))


@operator("_unravel_index", "unravel_index")
def unravel_index(data: ndarray, *, shape: Ints) -> ndarray:
    rest, coordinates = arrays.converted(data, dtypes.INT64), []
    for size in reversed(as_shape(shape[1:], "unravel_index")):
        rest, coordinate = np.divmod(rest, size)
        coordinates.append(coordinate)
    return arrays.converted(np.stack([rest, *reversed(coordinates)]), data.dtype)


@operator("_contrib_boolean_mask")
def boolean_mask(data: ndarray, index: ndarray, *, axis: int = 0) -> ndarray:
    whole = (slice(None),) * as_axis(axis, data.ndim, "boolean_mask")
    return data[*whole, arrays.converted(index, dtypes.BOOL)]


@operator("_contrib_index_copy")
def index_copy(old_tensor: ndarray, index_vector: ndarray, new_tensor: ndarray) -> ndarray:
    return npx.index_update(old_tensor, index_vector, new_tensor)


@operator("_contrib_index_array")
def index_array(data: ndarray, *, axes: Ints | None = None) -> ndarray:
    """Each element's coordinates, along a new last axis."""
    named = range(data.ndim) if axes is None else axes
    chosen = [as_axis(axis, data.ndim, "index_array") for axis in named]
    grids = [positions_along(axis, data.shape[axis], data.ndim) for axis in chosen]
    parts = [np.broadcast_to(grid, data.shape) for grid in grids]
    result = np.stack(parts, -1) if parts else np.zeros((*data.shape, 0), dtypes.INT64)
    return made_from(result, data)
