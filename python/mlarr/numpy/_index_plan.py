"""Reads an index expression: a strided window, and then the arrays that index it."""

from __future__ import annotations

import operator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from mlarr import _runtime, error
from mlarr import numpy as np
from mlarr._core import arrays, dtypes
from mlarr._core.arguments import as_int, as_size
from mlarr._graph.size import Size, is_one, same_size, size_max, size_min

if TYPE_CHECKING:
    from mlarr.numpy import ndarray


@dataclass(slots=True)
class IndexPlan:
    # The window, with an entry for each axis of the array.
    offsets: list[Any] = field(default_factory=list)
    sizes: list[Any] = field(default_factory=list)
    strides: list[int] = field(default_factory=list)
    # The window's shape once integers have dropped their axes and None has added some.
    shape: list[Any] = field(default_factory=list)
    # Arrays that index axes of `shape`.
    indices: dict[int, ndarray] = field(default_factory=dict)
    # NumPy puts the indices' axes first if anything stands between them.
    indices_lead: bool = False

    def window(self) -> dict[str, Any]:
        return {"offsets": self.offsets, "sizes": self.sizes, "strides": self.strides}

    def is_whole(self, shape: tuple[Any, ...]) -> bool:
        return all(map(same_size, self.sizes, shape)) and all(s == 1 for s in self.strides)

    def is_contiguous(self, shape: tuple[Any, ...]) -> bool:
        spans = False
        for size, stride, extent in zip(self.sizes, self.strides, shape, strict=True):
            if (spans and not same_size(size, extent)) or stride != 1:
                return False
            spans = spans or not is_one(size)
        return True

    def take(self, offset: Any, size: Any, stride: int = 1) -> None:
        self.offsets.append(offset)
        self.sizes.append(size)
        self.strides.append(1 if is_one(size) else stride)


def _read_entry(entry: Any) -> Any:
    """An entry as None, Ellipsis, a slice, an int, a Size or an array."""
    if entry is None or entry is Ellipsis or type(entry) in (int, slice, Size):
        return entry
    if isinstance(entry, _runtime.Array):
        return entry
    if not isinstance(entry, bool) and not hasattr(entry, "__len__"):
        try:
            return operator.index(entry)
        except TypeError:
            pass
    try:
        array = arrays.as_array(entry, "index")
    except (TypeError, ValueError):
        array = None
    is_given_as_array = hasattr(entry, "__array__") and hasattr(entry, "__len__")
    if array is None or (dtypes.is_float(array.dtype) and array.size and not is_given_as_array):
        if array is not None and isinstance(entry, list | tuple):
            return array
        raise error.IndexError(
            f"an index is an integer, a slice, ..., None or an array, got {entry!r}"
        )
    return array


def _is_mask(entry: Any) -> bool:
    return isinstance(entry, _runtime.Array) and entry.dtype == dtypes.BOOL


def _axes_used(entry: Any) -> int:
    if entry is None or entry is Ellipsis:
        return 0
    return entry.ndim if _is_mask(entry) else 1


def slice_window(entry: slice, extent: Any) -> tuple[Any, Any, int]:
    """The offset, size and stride of a slice."""
    step = 1 if entry.step is None else as_int(entry.step, "index", "a slice's step")
    if step == 0:
        raise error.ValueError("index: a slice's step must not be zero")
    lowest, highest = (0, extent) if step > 0 else (-1, extent - 1)

    def bound(value: Any, default: Any) -> Any:
        if value is None:
            return default
        position = as_size(value, "index", "a slice's bound")
        if type(position) is int:
            # Python allows bounds past 64 bits.
            position = max(min(position, 2**62), -(2**62))
        return size_max(position + extent, lowest) if position < 0 else size_min(position, highest)

    start = bound(entry.start, lowest if step > 0 else highest)
    stop = bound(entry.stop, highest if step > 0 else lowest)
    distance = stop - start if step > 0 else start - stop
    size = size_max((distance + abs(step) - 1) // abs(step), 0)
    return (0, 0, 1) if same_size(size, 0) else (start, size, step)


def _position(index: Any, extent: Any, axis: int) -> Any:
    position = index + extent if index < 0 else index
    # With a symbolic size, the slice's own rule checks the bounds.
    if type(position) is int and type(extent) is int and not 0 <= position < extent:
        raise error.IndexError(f"index {index} is out of bounds for axis {axis} with size {extent}")
    return position


def _add_mask(plan: IndexPlan, mask: ndarray, shape: tuple[Any, ...]) -> None:
    """A mask is the positions of its true elements, in its axes joined into one."""
    first = len(plan.sizes)
    masked = shape[first : first + mask.ndim]
    if mask.shape != masked:
        raise error.IndexError(
            f"a boolean index of shape {mask.shape} does not match shape {shape} at axis {first}"
        )
    for extent in masked:
        plan.take(0, extent)
    plan.indices[len(plan.shape)] = np.flatnonzero(mask)
    plan.shape.append(mask.size)


def plan_index(key: Any, shape: tuple[Any, ...]) -> IndexPlan:
    entries = [*map(_read_entry, key if isinstance(key, tuple) else (key,))]
    unused = len(shape) - sum(map(_axes_used, entries))
    if unused < 0:
        raise error.IndexError(
            f"too many indices: got {len(shape) - unused} for an array of shape {shape}"
        )
    ellipses = sum(entry is Ellipsis for entry in entries)
    if ellipses > 1:
        raise error.IndexError("an index may have only one ellipsis")

    plan = IndexPlan()
    # Beside an array, an integer counts as one when NumPy places the result's axes.
    pointing = []
    for number, entry in enumerate(entries if ellipses else [*entries, Ellipsis]):
        axis = len(plan.sizes)
        if entry is None:
            plan.shape.append(1)
        elif entry is Ellipsis:
            for extent in shape[axis : axis + unused]:
                plan.take(0, extent)
                plan.shape.append(extent)
        elif type(entry) is slice:
            plan.take(*slice_window(entry, shape[axis]))
            plan.shape.append(plan.sizes[-1])
        else:
            pointing.append(number)
            if _is_mask(entry):
                _add_mask(plan, entry, shape)
            elif isinstance(entry, _runtime.Array):
                plan.indices[len(plan.shape)] = entry  # type: ignore[assignment]
                plan.take(0, shape[axis])
                plan.shape.append(shape[axis])
            else:
                plan.take(_position(entry, shape[axis], axis), 1)
    plan.indices_lead = bool(plan.indices) and pointing[-1] - pointing[0] >= len(pointing)
    return plan
