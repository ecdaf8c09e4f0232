"""Max pooling over regions of interest."""

from __future__ import annotations

from typing import Any

from mlarr import error
from mlarr._core import arrays, dtypes, ops
from mlarr._jit.function import jit
from mlarr.numpy import ndarray
from mlarr.numpy_extension._layer_support import along, nameable, non_negative, widened, with_axes
from mlarr.numpy_extension._sliding import per_axis

__all__ = ["roi_pooling"]

# Corners further out than this are moved in, so that arithmetic on them cannot overflow.
_FARTHEST = 2**30


def _counter(size: Any, axis: int) -> ndarray:
    """Positions along one of the axes (region, bin row, bin column, tap row, tap column)."""
    return along(ops.iota(shape=(size,), axis=0, dtype=dtypes.INT64), axis, 5)


def _bin_taps(
    first: ndarray, last: ndarray, bins: int, size: Any, axis: int
) -> tuple[ndarray, ndarray]:
    """The positions that the bins read along an axis of the image, and whether each has any.

    All bins get as many taps as the largest has; the others repeat their last position.
    """
    length, number = ops.maximum(last - first + 1, 1), _counter(bins, axis)
    start = ops.maximum(first + number * length // bins, 0)
    end = ops.minimum(first + ((number + 1) * length + bins - 1) // bins, size)
    lengths = [arrays.reshaped(end - start, (start.size,)), arrays.filled((1,), 1, dtypes.INT64)]
    most = arrays.size_from(ops.max(arrays.concatenate(lengths, 0), axes=(0,), keepdims=False))
    return ops.minimum(start + _counter(most, axis + 2), end - 1), end > start


# As one kernel, it never stores the taps of all channels.
@jit
def _pool_regions(data: ndarray, rois: ndarray, bins: tuple[int, int], scale: float) -> ndarray:
    batch, channels, height, width = data.shape
    regions = rois.shape[0]
    rois = widened(arrays.detached(rois), "roi_pooling")[0]

    def column(number: int) -> ndarray:
        part = ops.slice(rois, offsets=(0, number), sizes=(regions, 1), strides=(1, 1))
        return arrays.reshaped(part, (regions, 1, 1, 1, 1))

    def corner(number: int) -> ndarray:
        exact = column(number) * scale
        whole = ops.copysign(ops.minimum(ops.floor(abs(exact) + 0.5), _FARTHEST), exact)
        return arrays.converted(whole, dtypes.INT64)

    rows, has_rows = _bin_taps(corner(2), corner(4), bins[0], height, 1)
    columns, has_columns = _bin_taps(corner(1), corner(3), bins[1], width, 2)
    image = arrays.converted(column(0), dtypes.INT64)
    is_filled = has_rows & has_columns & (image >= 0) & (image < batch)
    places = (image * height + rows) * width + columns

    cells, taps = regions * bins[0] * bins[1], places.shape[3] * places.shape[4]
    places = arrays.reshaped(places, (cells, taps))
    pixels = ops.transpose(data, axes=(0, 2, 3, 1))
    pixels = arrays.reshaped(pixels, (batch * height * width, channels))
    best = ops.argmax(ops.gather(pixels, places, axis=0, mode="clip"), axis=1)
    cell, channel = (ops.iota(shape=best.shape, axis=a, dtype=dtypes.INT64) for a in (0, 1))
    place = ops.gather(places, cell, best, axis=0, mode="clip")
    maxima = ops.gather(pixels, place, channel, axis=0, mode="clip")
    maxima = ops.where(arrays.reshaped(is_filled, (cells, 1)), maxima, 0)
    return ops.transpose(arrays.reshaped(maxima, (regions, *bins, channels)), axes=(0, 3, 1, 2))


@nameable
def roi_pooling(
    data: Any, rois: Any, pooled_size: Any, spatial_scale: float, out: ndarray | None = None
) -> ndarray:
    """Cut each region into `pooled_size` bins, and take each bin's maximum, or 0 if it is empty.

    A row of `rois` is (image, left, top, right, bottom). Corners are inclusive; they are
    multiplied by `spatial_scale` and rounded. The result is (regions, channels, *pooled_size).
    """
    op = "roi_pooling"
    data = with_axes(data, ("batch", "channels", "height", "width"), op)
    rois = arrays.as_array(rois, op)
    if rois.shape[1:] != (5,):
        raise error.ValueError(f"{op}: rois must have shape (regions, 5), got {rois.shape}")
    scale = non_negative(spatial_scale, op, "spatial_scale")
    bins = per_axis(pooled_size, 2, 1, op, "pooled_size")
    return arrays.store(_pool_regions(data, rois, bins, scale), out, op)
