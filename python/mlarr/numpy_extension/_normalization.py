"""Normalization layers. Floats of 16 bits compute in float32, and results have the data's dtype."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from mlarr import error
from mlarr._core import arrays, dtypes, modes, ops
from mlarr._core.arguments import as_axis, as_int, is_array
from mlarr.numpy import ndarray
from mlarr.numpy_extension._layer_support import (
    along,
    nameable,
    non_negative,
    widened,
    with_axes,
    with_shape,
)

__all__ = ["batch_norm", "group_norm", "instance_norm", "layer_norm"]


def _per_channel(data: ndarray, axis: int, op: str, **vectors: Any) -> list[ndarray]:
    """The vectors, checked and shaped to broadcast along `axis`."""
    shape = (data.shape[axis],)
    return [along(with_shape(v, shape, op, name), axis, data.ndim) for name, v in vectors.items()]


def _like(data: ndarray, result: ndarray) -> ndarray:
    return arrays.converted(result, dtypes.float_for(data.dtype))


def _normalize(
    data: ndarray, gamma: ndarray, beta: ndarray, axes: Iterable[int], eps: float
) -> tuple[ndarray, ndarray, ndarray]:
    """The result, the mean and the variance."""
    if not dtypes.is_float(data.dtype):
        data = _like(data, data)
    result, mean, variance = ops.normalize(data, gamma, beta, axes=tuple(axes), epsilon=eps)
    return _like(data, result), mean, variance


def _update_running(running: ndarray, current: ndarray, momentum: float) -> None:
    with modes.Scope(recording=False):
        old = widened(running, "batch_norm")[0]
        new = old * momentum + arrays.reshaped(arrays.detached(current), old.shape) * (1 - momentum)
        arrays.overwrite(running, arrays.converted(new, running.dtype))


def _under_either_name(running: Any, moving: Any, name: str) -> Any:
    if (running is None) == (moving is None):
        raise error.TypeError(f"batch_norm: needs one of running_{name} and moving_{name}")
    return moving if running is None else running


@nameable
def batch_norm(
    x: Any,
    gamma: Any,
    beta: Any,
    running_mean: Any = None,
    running_var: Any = None,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    axis: int = 1,
    cudnn_off: bool = False,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
    *,
    moving_mean: Any = None,
    moving_var: Any = None,
) -> Any:
    """Normalize each channel along `axis`, then scale by `gamma` (1 if `fix_gamma`) and add `beta`.

    In training, the batch gives the mean and the biased variance, and the running ones move toward
    them in place. Otherwise, or with `use_global_stats`, the running ones serve. `output_mean_var`
    makes the result a list, which goes on with the mean and `1 / sqrt(variance + eps)`. Training
    also sets a fixed gamma to ones. `moving_mean` and `moving_var` are the running ones' old names.
    """
    op = "batch_norm"
    running_mean = _under_either_name(running_mean, moving_mean, "mean")
    running_var = _under_either_name(running_var, moving_var, "var")
    given_gamma = gamma
    if min_calib_range is not None or max_calib_range is not None:
        raise error.NotImplementedError(f"{op}: calibration ranges need quantization")
    x, eps = arrays.as_array(x, op), non_negative(eps, op, "eps")
    axis = as_axis(axis, x.ndim, op)
    gamma, beta, mean, variance = _per_channel(
        x, axis, op, gamma=gamma, beta=beta, running_mean=running_mean, running_var=running_var
    )
    if fix_gamma:
        # Unlike a constant, this gives gamma a gradient: zeros.
        gamma = ops.where(False, gamma, 1)
        if modes.current.training and is_array(given_gamma):
            with modes.Scope(recording=False):
                ones = arrays.filled(given_gamma.shape, 1, given_gamma.dtype)
                arrays.overwrite(given_gamma, ones)

    if modes.current.training and not use_global_stats:
        if not all(is_array(s) and dtypes.is_float(s.dtype) for s in (running_mean, running_var)):
            raise error.TypeError(f"{op}: the running statistics must be mlarr arrays of floats")
        others = (each for each in range(x.ndim) if each != axis)
        result, mean, variance = _normalize(x, gamma, beta, others, eps)
        # An empty batch has no statistics to learn.
        if x.size != 0:
            _update_running(running_mean, mean, momentum)
            _update_running(running_var, variance, momentum)
    else:
        mean, variance = (widened(arrays.detached(s), op)[0] for s in (mean, variance))
        result = _like(x, (x - mean) * (gamma / ops.sqrt(variance + eps)) + beta)
    if not output_mean_var:
        return result
    statistics = (mean, 1 / ops.sqrt(variance + eps))
    return [result, *(arrays.reshaped(each, (x.shape[axis],)) for each in statistics)]


@nameable
def layer_norm(
    data: Any,
    gamma: Any,
    beta: Any,
    axis: int | None = None,
    eps: float | None = None,
    output_mean_var: bool | None = None,
) -> Any:
    """Normalize each line along `axis`, the last by default; then scale and shift its elements.

    `eps` defaults to 1e-5. `output_mean_var` makes the result a list, which goes on with the mean
    and `sqrt(variance + eps)`.
    """
    op = "layer_norm"
    data, eps = arrays.as_array(data, op), non_negative(1e-5 if eps is None else eps, op, "eps")
    axis = as_axis(-1 if axis is None else axis, data.ndim, op)
    gamma, beta = _per_channel(data, axis, op, gamma=gamma, beta=beta)
    result, mean, variance = _normalize(data, gamma, beta, (axis,), eps)
    if not output_mean_var:
        return result
    return [result, _like(data, mean), _like(data, ops.sqrt(variance + eps))]


@nameable
def group_norm(
    data: Any,
    gamma: Any,
    beta: Any,
    num_groups: int = 1,
    eps: float = 1e-3,
    output_mean_var: bool = False,
) -> Any:
    """Normalize each group of each sample's channels; then scale and shift each channel.

    As in MXNet 1.x, `gamma` and `beta` may instead have an element for each group.
    `output_mean_var` makes the result a list, which goes on with the mean and
    `sqrt(variance + eps)`, of shape (batch, num_groups).
    """
    op = "group_norm"
    data, eps = with_axes(data, ("batch", "channels", "..."), op), non_negative(eps, op, "eps")
    batch, channels, *rest = data.shape
    groups = as_int(num_groups, op, "num_groups")
    if groups < 1 or channels % groups != 0:
        raise error.ValueError(f"{op}: {channels} channels do not divide into {groups} group(s)")
    split = (groups, channels // groups)
    grouped = arrays.reshaped(data, (batch, *split, *rest))
    if arrays.as_array(gamma, op).shape == (groups,):
        gamma, beta = _per_channel(grouped, 1, op, gamma=gamma, beta=beta)
    else:
        gamma, beta = (
            arrays.reshaped(each, (*split, *each.shape[1:]))
            for each in _per_channel(data, 1, op, gamma=gamma, beta=beta)
        )
    result, mean, variance = _normalize(grouped, gamma, beta, range(2, grouped.ndim), eps)
    result = arrays.reshaped(result, data.shape)
    if not output_mean_var:
        return result
    statistics = (mean, ops.sqrt(variance + eps))
    return [result, *(_like(data, arrays.reshaped(each, (batch, groups))) for each in statistics)]


@nameable
def instance_norm(
    data: Any, gamma: Any, beta: Any, eps: float = 1e-3, out: ndarray | None = None
) -> ndarray:
    """Normalize each channel of each sample; then scale and shift the channels."""
    op = "instance_norm"
    data = with_axes(data, ("batch", "channels", "size", "..."), op)
    gamma, beta = _per_channel(data, 1, op, gamma=gamma, beta=beta)
    result = _normalize(data, gamma, beta, range(2, data.ndim), non_negative(eps, op, "eps"))[0]
    return arrays.store(result, out, op)
