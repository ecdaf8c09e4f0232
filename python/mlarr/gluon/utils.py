"""Helpers for training loops, and for fetching files."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import Any

from mlarr import error, util
from mlarr import numpy as np
from mlarr._core import arrays as core
from mlarr._core import modes
from mlarr._core.arguments import as_axis, as_int, is_array
from mlarr._jit.function import jit
from mlarr.device import Device
from mlarr.gluon._download import check_sha1, download, replace_file
from mlarr.gluon._hooks import HookHandle
from mlarr.gluon._kinds import on_np
from mlarr.numpy import ndarray
from mlarr.numpy_extension._rnn_packing import Packing

__all__ = [
    "HookHandle",
    "check_sha1",
    "clip_global_norm",
    "download",
    "replace_file",
    "shape_is_known",
    "split_and_load",
    "split_data",
    "split_rnn_params",
]


@on_np
def split_data(data: Any, num_slice: int, batch_axis: int = 0, even_split: bool = True) -> Any:
    """A list of `num_slice` parts along `batch_axis`. Without `even_split`, sizes may differ."""
    data, count = core.as_array(data, "split_data"), as_int(num_slice, "split_data", "num_slice")
    axis = as_axis(batch_axis, data.ndim, "split_data")
    if count < 1 or (even_split and data.shape[axis] % count):
        raise error.ValueError(
            f"split_data: axis {axis} of shape {data.shape} does not divide into {count} parts"
            + "; even_split=False allows unequal ones" * (count > 0)
        )
    return list(np.array_split(data, count, axis))


def split_and_load(
    data: Any, ctx_list: Sequence[Device], batch_axis: int = 0, even_split: bool = True
) -> list[Any]:
    """`split_data`, with a part on each device."""
    if not is_array(core.unwrapped(data)):
        data = util.default_array(data)
    parts = (
        [data] if len(ctx_list) == 1 else split_data(data, len(ctx_list), batch_axis, even_split)
    )
    return [part.as_in_context(device) for part, device in zip(parts, ctx_list, strict=True)]


@jit
def _sum_of_squares(arrays: list[ndarray]) -> ndarray:
    sums = [np.square(each.astype("float64")).sum() for each in arrays]
    return sum(sums[1:], sums[0])


@jit
def _scale(arrays: list[ndarray], factor: ndarray) -> None:
    for each in arrays:
        each *= factor.astype(each.dtype)


@on_np
def clip_global_norm(arrays: Sequence[Any], max_norm: float, check_isfinite: bool = True) -> Any:
    """Scale the arrays in place, so that their joint 2-norm is at most `max_norm`.

    Returns the norm from before: with `check_isfinite` as a float, with a warning unless it is
    finite, and otherwise as an array of one element. An infinite or NaN norm changes nothing.
    """
    arrays = [*{id(each): each for each in map(core.unwrapped, arrays)}.values()]
    if not arrays or not max_norm >= 0:
        raise error.ValueError(
            "clip_global_norm: needs arrays and a max_norm of 0 or more, got"
            f" {len(arrays)} arrays and {max_norm}"
        )
    groups: dict[Device, list[ndarray]] = {}
    for each in arrays:
        groups.setdefault(each.device, []).append(each)
    with modes.Scope(recording=False):
        sums = [
            _sum_of_squares([each if each.stype == "default" else each.data for each in group])
            for group in groups.values()
        ]
        norm = np.sqrt(sum((each.to_device(arrays[0].device) for each in sums[1:]), sums[0]))
        factor = np.where(np.isfinite(norm) & (norm > max_norm), max_norm / norm, 1)
        if check_isfinite and not math.isfinite(norm.item()):
            message = f"clip_global_norm: the norm is {norm.item()}, so nothing is clipped"
            warnings.warn(message, stacklevel=3)
        if not check_isfinite or factor != 1:
            for device, group in groups.items():
                _scale(
                    [each for each in group if each.stype == "default"], factor.to_device(device)
                )
                for each in group:
                    if each.stype != "default":
                        each *= factor.item()
    return norm.item() if check_isfinite else norm.reshape(1).astype("float32")


def shape_is_known(shape: Sequence[int] | None) -> bool:
    """Whether no size is unknown: -1, or after `npx.reset_np()` also 0 and the empty shape."""
    if shape is None:
        return False
    return min(shape, default=0) >= (0 if util.is_np_shape() else 1)


@on_np
def split_rnn_params(
    param: Any,
    mode: str,
    num_layers: int,
    input_size: int,
    hidden_size: int,
    bidirectional: bool = False,
    projection_size: int | None = None,
) -> dict[str, Any]:
    """The parts of a recurrent layer's `rnn_param`, by names such as "l0_i2h_weight"."""
    packing = Packing.checked(mode, num_layers, hidden_size, bidirectional, projection_size)
    param, size = core.as_array(param, "split_rnn_params"), packing.size(input_size)
    if param.shape != (size,):
        raise error.ValueError(f"split_rnn_params: expected shape {(size,)}, got {param.shape}")
    return packing.split(param)
