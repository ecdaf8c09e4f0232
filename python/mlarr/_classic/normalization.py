"""Normalization layers."""

from __future__ import annotations

import functools
from types import SimpleNamespace
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._classic.table import Rule, operator
from mlarr._core import arrays, dtypes, modes
from mlarr._core.arguments import Shape, as_axis, check_choice
from mlarr.numpy import ndarray
from mlarr.numpy._axes import slice_along
from mlarr.numpy_extension._layer_support import widened, with_axes

_VECTORS = ("gamma", "beta", "moving_mean", "moving_var")


def _channel_shapes(a: SimpleNamespace, data: Shape) -> dict[str, Shape]:
    axis = as_axis(getattr(a, "axis", 1), len(data), "infer_shape")
    return dict.fromkeys(_VECTORS, (data[axis],))


def _statistics(*names: str) -> Rule[list[str]]:
    return lambda a: ["output", *names] if a.output_mean_var else ["output"]


_BATCH_NORM = {
    "auxiliary": ("moving_mean", "moving_var"),
    "shapes": _channel_shapes,
    "dtypes": lambda _, data: dict.fromkeys(_VECTORS, dtypes.promote(data, dtypes.FLOAT32)),
    "outputs": _statistics("mean", "var"),
}


@operator("BatchNorm", "BatchNorm_v1", "CuDNNBatchNorm", hints=("cudnn_off",), **_BATCH_NORM)
def batch_norm(
    data: ndarray,
    gamma: ndarray,
    beta: ndarray,
    moving_mean: ndarray,
    moving_var: ndarray,
    *,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    axis: int = 1,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> Any:
    if fix_gamma and any(map(arrays.storage_of, (data, gamma, beta, moving_mean, moving_var))):
        raise error.NotImplementedError("as in MXNet, sparse inputs need fix_gamma=False")
    return npx.batch_norm(
        *(data, gamma, beta, moving_mean, moving_var),
        eps=eps,
        momentum=momentum,
        fix_gamma=fix_gamma,
        use_global_stats=use_global_stats,
        output_mean_var=output_mean_var,
        axis=axis,
        min_calib_range=min_calib_range,
        max_calib_range=max_calib_range,
    )


@operator("_contrib_BatchNormWithReLU", hints=("cudnn_off",), **_BATCH_NORM)
@functools.wraps(batch_norm)
def batch_norm_with_relu(*inputs: ndarray, **options: Any) -> Any:
    result = batch_norm(*inputs, **options)
    return [npx.relu(result[0]), *result[1:]] if isinstance(result, list) else npx.relu(result)


@operator("_contrib_SyncBatchNorm", hints=("key",), **_BATCH_NORM)
def sync_batch_norm(
    data: ndarray,
    gamma: ndarray,
    beta: ndarray,
    moving_mean: ndarray,
    moving_var: ndarray,
    *,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    ndev: int = 1,
) -> Any:
    if ndev != 1 and modes.current.training and not use_global_stats:
        raise error.NotImplementedError(f"training shares no statistics among ndev={ndev} devices")
    options = (eps, momentum, fix_gamma, use_global_stats, output_mean_var)
    return npx.batch_norm(data, gamma, beta, moving_mean, moving_var, *options)


@operator("LayerNorm", shapes=_channel_shapes, outputs=_statistics("mean", "std"))
def layer_norm(
    data: ndarray,
    gamma: ndarray,
    beta: ndarray,
    *,
    axis: int = -1,
    eps: float = 1e-5,
    output_mean_var: bool = False,
) -> Any:
    return npx.layer_norm(data, gamma, beta, axis, eps, output_mean_var)


@operator("GroupNorm", shapes=_channel_shapes, outputs=_statistics("mean", "std"))
def group_norm(
    data: ndarray,
    gamma: ndarray,
    beta: ndarray,
    *,
    num_groups: int = 1,
    eps: float = 1e-5,
    output_mean_var: bool = False,
) -> Any:
    return npx.group_norm(data, gamma, beta, num_groups, eps, output_mean_var)


@operator("InstanceNorm", shapes=_channel_shapes)
def instance_norm(data: ndarray, gamma: ndarray, beta: ndarray, *, eps: float = 1e-3) -> ndarray:
    return npx.instance_norm(data, gamma, beta, eps)


@operator("L2Normalization")
def l2_normalization(data: ndarray, *, eps: float = 1e-10, mode: str = "instance") -> ndarray:
    op, rest = "L2Normalization", range(2, data.ndim)
    axes = {"instance": (1, *rest), "channel": (1,), "spatial": tuple(rest)}
    check_choice(mode, axes, op, "mode")
    x, dtype = widened(with_axes(data, ("batch", "channels", "..."), op), op)
    return arrays.converted(x / np.sqrt(np.sum(x * x, axes[mode], keepdims=True) + eps), dtype)


@operator("LRN")
def local_response_norm(
    data: ndarray, *, alpha: float = 1e-4, beta: float = 0.75, knorm: float = 2, nsize: int
) -> ndarray:
    """Each element is damped by the squares of its `nsize` nearest channels."""
    if nsize < 1 or nsize % 2 == 0:
        raise error.ValueError(f"nsize must be odd and positive, got {nsize}")
    x, dtype = widened(with_axes(data, ("batch", "channels", "..."), "LRN"), "LRN")
    channels = x.shape[1]
    reach = min(nsize // 2, channels)
    squares = np.pad(x * x, [(0, 0), (reach, reach), *[(0, 0)] * (x.ndim - 2)])
    total = sum(slice_along(squares, 1, offset, channels) for offset in range(2 * reach + 1))
    return arrays.converted(x * (knorm + alpha / nsize * total) ** -beta, dtype)
