"""Pooling over sliding windows and over whole axes."""

from __future__ import annotations

import math
from typing import Any

from mlarr import error
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import as_int, check_choice
from mlarr.numpy import ndarray
from mlarr.numpy_extension._layer_support import along, nameable, widened
from mlarr.numpy_extension._sliding import Layout, Sliding

__all__ = ["pooling"]


class _WholeAxes:
    """One window that holds every position."""

    def max(self, data: ndarray) -> ndarray:
        return ops.max(data, axes=tuple(range(2, data.ndim)), keepdims=True)

    def sum(self, data: ndarray) -> ndarray:
        return ops.sum(data, axes=tuple(range(2, data.ndim)), keepdims=True)

    def mean(self, data: ndarray) -> ndarray:
        return ops.mean(data, axes=tuple(range(2, data.ndim)), keepdims=True)


class _Windows:
    """Sliding windows. A convention other than "valid" lets the last ones hang over the end."""

    def __init__(self, sliding: Sliding, convention: str, counts_padding: bool) -> None:
        if convention == "same" and any(sliding.pad_before):
            raise error.ValueError(
                f"pooling: the convention 'same' takes no pad, got {sliding.pad_before}"
            )
        reach = {"valid": (1,) * len(sliding.kernel), "full": sliding.strides}
        ends = zip(sliding.pad_after, reach.get(convention, sliding.kernel), strict=True)
        self._sliding = sliding._replace(pad_after=tuple(pad + more - 1 for pad, more in ends))
        self._counts_padding = counts_padding

    def max(self, data: ndarray) -> ndarray:
        return ops.max_pool(data, **self._sliding._asdict())

    def sum(self, data: ndarray) -> ndarray:
        return ops.sum_pool(data, **self._sliding._asdict())

    def mean(self, data: ndarray) -> ndarray:
        sliding, sums = self._sliding, self.sum(data)
        uncounted = sliding.pad_before if self._counts_padding else (0,) * len(sliding.kernel)
        if sliding.pad_after == uncounted:
            return sums / float(math.prod(sliding.kernel))
        counts = self._count_taps(data, sums, 2)
        for axis in range(3, data.ndim):
            counts = counts * self._count_taps(data, sums, axis)
        return sums / counts

    def _count_taps(self, data: ndarray, sums: ndarray, axis: int) -> ndarray:
        """The taps of each window that count, and 1 for a window that has none."""
        taps, stride, _, pad, _ = (each[axis - 2] for each in self._sliding)
        margin = pad if self._counts_padding else 0
        starts = ops.iota(shape=(sums.shape[axis],), axis=0, dtype=dtypes.INT64) * stride - pad
        ends = ops.minimum(starts + taps, data.shape[axis] + margin)
        return along(ops.maximum(ends - ops.maximum(starts, -margin), 1), axis, data.ndim)


def _check_fit(data: ndarray, sliding: Sliding) -> None:
    axes = zip(sliding.kernel, data.shape[2:], sliding.pad_before, strict=True)
    if any(taps > size + 2 * pad for taps, size, pad in axes):
        raise error.ValueError(
            f"pooling: kernel {sliding.kernel} exceeds sizes {data.shape[2:]}"
            f" with pad {sliding.pad_before}"
        )


def _root(total: ndarray, degree: int) -> ndarray:
    """The real root. Its infinite slope at 0 counts as 0."""
    if degree == 1:
        return total
    is_zero = total == 0
    size = abs(ops.where(is_zero, 1, total))
    root = ops.sqrt(size) if degree == 2 else ops.copysign(size ** (1 / degree), total)
    return ops.where(is_zero, 0, root)


@nameable
def pooling(
    data: Any,
    kernel: Any = None,
    stride: Any = None,
    pad: Any = None,
    pool_type: str = "max",
    pooling_convention: str = "valid",
    global_pool: bool = False,
    cudnn_off: bool = False,
    p_value: int | None = None,
    count_include_pad: bool | None = None,
    layout: str | None = None,
) -> ndarray:
    """Reduce windows along 1 to 3 axes to their "max", "avg", "sum", or "lp" norm of `p_value`.

    An axis has `(size + 2 * pad - kernel) / stride + 1` windows, rounded down for "valid" and up
    for "full"; "same" gives `size / stride`, rounded up. Averages count the padding unless
    `count_include_pad` is False. With `global_pool`, the one window is the whole of the axes.
    """
    check_choice(pool_type, ("max", "avg", "sum", "lp"), "pooling", "pool_type")
    check_choice(pooling_convention, ("valid", "full", "same"), "pooling", "pooling_convention")
    data = arrays.as_array(data, "pooling")
    axes = Layout(layout, data, "pooling")
    data = axes.to_channels_first(data)
    windows: _WholeAxes | _Windows = _WholeAxes()
    if not global_pool:
        sliding = Sliding.parse("pooling", axes.rank, kernel, stride, None, pad)
        if pooling_convention != "same":
            _check_fit(data, sliding)
        counts_padding = count_include_pad is None or bool(count_include_pad)
        windows = _Windows(sliding, pooling_convention, counts_padding)

    if pool_type in ("max", "sum"):
        return axes.restore(windows.max(data) if pool_type == "max" else windows.sum(data))
    data, dtype = widened(data, "pooling")
    if pool_type == "avg":
        result = windows.mean(data)
    elif p_value is None or (degree := as_int(p_value, "pooling", "p_value")) < 1:
        raise error.ValueError(f"pooling: 'lp' needs a p_value of 1 or more, got {p_value}")
    else:
        result = _root(windows.sum(data**degree), degree)
    return axes.restore(arrays.converted(result, dtype))
