"""Reads an index expression: a strided window, and the arrays that index some of its axes."""

from __future__ import annotations

import operator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy

from mlarr import _runtime, error
from mlarr import numpy as np
from mlarr._core import arrays, dtypes
from mlarr._core.arguments import Shape, as_int
from mlarr._graph.size import Size, is_one, same_size, size_max, size_min
from mlarr.numpy._axes import as_offset, may_match, positions_along

if TYPE_CHECKING:
    from mlarr.numpy import ndarray


@dataclass(slots=True)
class IndexPlan:
    # The array's shape, with the axes under each mask joined into one.
    extents: list[Any] = field(default_factory=list)
    # The window, with an entry for each of `extents`.
    offsets: list[Any] = field(default_factory=list)
    sizes: list[Any] = field(default_factory=list)
    strides: list[int] = field(default_factory=list)
    # The axes that slices and None give to the result.
    shape: list[Any] = field(default_factory=list)
    # For each sliced axis of the window, its place in `shape`.
    places: dict[int, int] = field(default_factory=dict)
    # What indexes the other axes. Integers are here only if an array is.
    indices: dict[int, Any] = field(default_factory=dict)
    # Where in `shape` the axes of the indices go.
    indices_place: int = 0

    def window(self) -> dict[str, Any]:
        return {"offsets": self.offsets, "sizes": self.sizes, "strides": self.strides}

    def covers(self, axis: int) -> bool:
        return self.strides[axis] == 1 and same_size(self.sizes[axis], self.extents[axis])

    def is_whole(self) -> bool:
        return all(map(self.covers, range(len(self.extents))))

    def is_contiguous(self) -> bool:
        spans = False
        for axis, size in enumerate(self.sizes):
            if self.strides[axis] != 1 or (spans and not self.covers(axis)):
                return False
            spans = spans or not is_one(size)
        return True

    def add_axis(self, extent: Any, offset: Any, size: Any, stride: int = 1) -> None:
        self.extents.append(extent)
        self.offsets.append(offset)
        self.sizes.append(size)
        self.strides.append(stride)

    def add_slice(self, extent: Any, offset: Any, size: Any, stride: int = 1) -> None:
        self.places[len(self.extents)] = len(self.shape)
        self.shape.append(size)
        self.add_axis(extent, offset, size, stride)

    def add_index(self, extent: Any, index: Any) -> None:
        self.indices[len(self.extents)] = index
        self.add_axis(extent, 0, extent)

    def gather_indices(self) -> tuple[int, list[Any]]:
        """The first axis and the indices of one gather, or scatter, that does all the indexing.

        Whole axes at either end stay out of it, and slices between them become indices. So the
        work is that of the result, however large the array is.
        """
        first, end = 0, len(self.extents)
        while first < self.indices_place and self._stays(first, first):
            first += 1
        last_place = len(self.shape)
        while last_place > self.indices_place and self._stays(end - 1, last_place - 1):
            end, last_place = end - 1, last_place - 1

        index_rank = max(getattr(index, "ndim", 0) for index in self.indices.values())
        rank = last_place - first + index_rank
        after = (1,) * (last_place - self.indices_place)

        def spread(axis: int) -> Any:
            if axis in self.places:
                place = self.places[axis]
                place += index_rank * (place >= self.indices_place) - first
                offset, size, stride = (each[axis] for each in self.window().values())
                return positions_along(place, size, rank, offset, stride)
            index = self.indices[axis]
            if not isinstance(index, _runtime.Array) or (index.ndim == rank and not after):
                return index
            before = (1,) * (rank - index.ndim - len(after))
            return arrays.reshaped(index, before + index.shape + after)  # type: ignore[arg-type]

        return first, [*map(spread, range(first, end))]

    def _stays(self, axis: int, place: int) -> bool:
        return self.places.get(axis) == place and self.covers(axis)


def _read_entry(entry: Any) -> Any:
    """An entry as None, Ellipsis, a slice, a bool, an int, a Size or an array."""
    if entry is None or entry is Ellipsis or type(entry) in (int, slice, Size, bool):
        return entry
    if isinstance(entry, _runtime.Array):
        return entry
    if isinstance(entry, numpy.bool_):
        return bool(entry)
    try:
        if hasattr(entry, "__len__"):
            return arrays.as_array(entry, "index")
        return operator.index(entry)
    except error.TracingError:
        raise
    except (TypeError, ValueError):
        raise error.IndexError(
            f"an index is an integer, a slice, ..., None or an array, got {entry!r}"
        ) from None


def is_mask(entry: Any) -> bool:
    return isinstance(entry, _runtime.Array) and entry.dtype == dtypes.BOOL


def _axes_used(entry: Any) -> int:
    if entry is None or entry is Ellipsis or type(entry) is bool:
        return 0
    return entry.ndim if is_mask(entry) else 1


def slice_window(entry: slice, extent: Any, op: str = "index") -> tuple[Any, Any, int]:
    """The offset, size and stride of a slice."""
    step = 1 if entry.step is None else as_offset(as_int(entry.step, op, "a step"), op, "a step")
    if step == 0:
        raise error.ValueError(f"{op}: a slice's step must not be zero")
    lowest, highest = (0, extent) if step > 0 else (-1, extent - 1)

    def bound(value: Any, default: Any) -> Any:
        if value is None:
            return default
        position = as_offset(value, op, "a slice's bound")
        return size_max(position + extent, lowest) if position < 0 else size_min(position, highest)

    start = bound(entry.start, lowest if step > 0 else highest)
    stop = bound(entry.stop, highest if step > 0 else lowest)
    distance = stop - start if step > 0 else start - stop
    size = size_max((distance + abs(step) - 1) // abs(step), 0)
    return (0, 0, 1) if same_size(size, 0) else (start, size, 1 if is_one(size) else step)


def _check_position(index: Any, extent: Any, axis: int) -> None:
    # With a symbolic size, the op that takes the index checks it.
    if type(index) is int and type(extent) is int and not -extent <= index < extent:
        raise error.IndexError(f"index {index} is out of bounds for axis {axis} with size {extent}")


def check_mask(mask: ndarray, shape: Shape, axis: int) -> None:
    if not may_match(mask.shape, shape[axis : axis + mask.ndim]):
        raise error.MaskError(
            f"a boolean index of shape {mask.shape} does not match shape {shape} at axis {axis}"
        )


def _add_pointer(plan: IndexPlan, entry: Any, shape: Shape, axis: int) -> None:
    """A mask is the positions of its true elements. A bool is a mask on a new axis."""
    if type(entry) is bool:
        plan.add_index(1, positions_along(0, int(entry), 1))
    elif is_mask(entry):
        check_mask(entry, shape, axis)
        plan.add_index(entry.size, np.flatnonzero(entry))
    else:
        _check_position(entry, shape[axis], axis)
        plan.add_index(shape[axis], entry)


def plan_index(key: Any, shape: Shape) -> IndexPlan:
    entries = [*map(_read_entry, key if isinstance(key, tuple) else (key,))]
    unused = len(shape) - sum(map(_axes_used, entries))
    if unused < 0:
        raise error.IndexError(
            f"too many indices: got {len(shape) - unused} for an array of shape {shape}"
        )
    ellipses = sum(entry is Ellipsis for entry in entries)
    if ellipses > 1:
        raise error.IndexError("an index may have only one ellipsis")
    is_basic = not any(isinstance(entry, (_runtime.Array, bool)) for entry in entries)

    plan, axis = IndexPlan(), 0
    pointers: list[int] = []
    for number, entry in enumerate(entries if ellipses else [*entries, Ellipsis]):
        if entry is None:
            plan.shape.append(1)
        elif entry is Ellipsis:
            for extent in shape[axis : axis + unused]:
                plan.add_slice(extent, 0, extent)
            axis += unused
        elif type(entry) is slice:
            plan.add_slice(shape[axis], *slice_window(entry, shape[axis]))
        elif is_basic:
            _check_position(entry, shape[axis], axis)
            plan.add_axis(shape[axis], entry + shape[axis] if entry < 0 else entry, 1)
        else:
            _add_pointer(plan, entry, shape, axis)
            pointers.append(number)
            # NumPy puts the indices' axes first if anything stands between two of them.
            are_adjacent = number - pointers[0] < len(pointers)
            plan.indices_place = len(plan.shape) if are_adjacent else 0
        axis += _axes_used(entry)
    return plan
