"""Steps on padded sequences, for `nd` and `np` arrays alike. Time is the first axis."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from mlarr import error, util
from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._core import arrays, dtypes
from mlarr.gluon.block import on_np
from mlarr.numpy import ndarray
from mlarr.numpy._axes import lying_along
from mlarr.numpy_extension._control_flow import _rows

concatenate = on_np(np.concatenate)
dropout = on_np(npx.dropout)
stack = on_np(np.stack)


@on_np
def time_first(inputs: Any, layout: str, length: Any) -> ndarray:
    """One array, from one in `layout` or from a list of steps."""
    if sorted(layout[:2]) != ["N", "T"]:
        raise error.ValueError(f"unroll: layout must start with 'NT' or 'TN', got {layout!r}")
    if isinstance(inputs, list | tuple):
        sequence = np.stack(inputs)
    else:
        sequence = from_time_first(arrays.as_array(inputs, "unroll"), layout)
    if length is not None and sequence.shape[0] != length:
        raise error.AssertionError(
            f"unroll: length is {length}, but the inputs have {sequence.shape[0]} steps"
        )
    return sequence


@on_np
def from_time_first(sequence: ndarray, layout: str) -> ndarray:
    return sequence if layout[0] == "T" else np.swapaxes(sequence, 0, 1)


@on_np
def steps(sequence: ndarray) -> list[ndarray]:
    return list(_rows(sequence))


@on_np
def masked(sequence: ndarray, lengths: Any) -> ndarray:
    return sequence if lengths is None else npx.sequence_mask(sequence, lengths, True)


@on_np
def reversed_in_time(sequence: ndarray, lengths: Any) -> ndarray:
    return npx.sequence_reverse(sequence, lengths, lengths is not None)


@on_np
def advanced(old: list[ndarray], new: list[ndarray], time: Any, lengths: Any) -> list[ndarray]:
    """The new states of the sequences that reach `time`, and the old ones of the others."""
    goes_on = time < arrays.as_array(lengths, "unroll")
    return [
        np.where(goes_on.reshape(lying_along(0, goes_on.size, after.ndim)), after, before)
        for before, after in zip(old, new, strict=True)
    ]


def zeros_beside(data: Any) -> Callable[..., Any]:
    """A `func` for `begin_state`, whose states have the kind and the device of `data`."""

    @on_np
    def zeros(like: ndarray, shape: Any, dtype: Any) -> ndarray:
        wide = dtypes.promote(like.dtype, dtypes.as_dtype(dtype, "begin_state"))
        return np.zeros(shape, wide)

    return lambda shape, dtype="float32", **_: zeros(data, shape, dtype)


def make_states(
    infos: Iterable[Mapping[str, Any] | None], func: Callable[..., Any] | None, options: Any
) -> list[Any]:
    if func is None:
        func = np.zeros if util.is_np_array() else lambda **given: np.zeros(**given).as_nd_ndarray()
    keywords = ({**(info or {}), **options} for info in infos)
    return [func(**{k: v for k, v in each.items() if k != "__layout__"}) for each in keywords]
