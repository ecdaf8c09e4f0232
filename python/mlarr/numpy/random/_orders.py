"""Random orders and selections."""

from __future__ import annotations

import math
from typing import Any

from mlarr import error
from mlarr._core import arrays, ops
from mlarr._core.arguments import as_shape, as_size, is_array
from mlarr._core.dtypes import FLOAT64, INT64, UINT64
from mlarr.device import Device
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy.random._categories import as_weights, pick_categories, total_of
from mlarr.numpy.random._draw import POSITIVE, Draw, as_tensor, check
from mlarr.random import next_key

__all__ = ["choice", "permutation", "shuffle"]


def _population(value: Any, op: str) -> tuple[ndarray | None, Any]:
    """The rows to draw from, unless they are the integers below `value`, and their number."""
    if isinstance(value, range):
        value = list(value)
    if isinstance(value, list | tuple) or (hasattr(value, "ndim") and value.ndim):
        rows = arrays.as_array(value, op)
        return rows, rows.shape[0]
    return None, as_shape(as_size(value, op, "a population that is no array"), op)[0]


def _order(count: Any, device: Device | None) -> ndarray:
    ranks = ops.random_bits(next_key(device), shape=(count,), dtype=UINT64)
    return ops.argsort(ranks, axis=0, descending=False)


def _take(rows: ndarray | None, positions: ndarray) -> ndarray:
    return positions if rows is None else ops.gather(rows, positions, axis=0, mode="clip")


def permutation(x: Any) -> ndarray:
    """The rows of `x`, or the integers below it, in a random order."""
    rows, count = _population(x, "permutation")
    return _take(rows, _order(count, getattr(rows, "_device", None)))


def shuffle(x: ndarray) -> None:
    """Put the rows of `x` in a random order, in place."""
    if not is_array(x) or not x.ndim:
        given = "a 0-d array" if is_array(x) else type(x).__name__
        raise error.TypeError(f"shuffle: x must be an mlarr array with rows, got {given}")
    arrays.check_writable(x, "shuffle")
    arrays.overwrite(x, _take(x, _order(x.shape[0], x._device)))


def _weighted(p: Any, population: Any, count: Any, replace: bool) -> ndarray:
    weights, _ = as_weights(p, "choice", "p")
    if weights.shape != (population,):
        raise error.ValueError(f"choice: p must have shape {(population,)}, got {weights.shape}")
    check("choice", "the sum of p", total_of(weights), POSITIVE)
    if replace:
        return pick_categories(arrays.reshaped(weights, (1, population)), count)
    possible = total_of(ops.cast(weights > 0, dtype=INT64))
    message = "choice: cannot take {} without replacement when p has {} positive entries"
    wanted = as_tensor(count, INT64)
    arrays.require(possible >= wanted, error.ValueError, message, wanted, possible)
    # Clocks that ring at these rates ring in the order of successive draws.
    times = ops.random_exponential(next_key(weights._device), shape=(population,), dtype=FLOAT64)
    return ops.argsort(ops.log(times) - ops.log(weights), axis=0, descending=False)[:count]


def choice(
    a: Any,
    size: Any = None,
    replace: bool = True,
    p: Any = None,
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Draw from the rows of `a`, or the integers below it, with chances proportional to `p`."""
    rows, population = _population(a, "choice")
    dtype, row_shape = (INT64, ()) if rows is None else (rows.dtype, rows.shape[1:])
    if size is not None:
        size = (*as_shape(size, "choice"), *row_shape)
    draw = Draw(
        "choice",
        row_shape if size is None and out is None else size,
        dtype,
        out,
        (device, ctx),
        dtype,
    )
    shape = draw.shape[: max(len(draw.shape) - len(row_shape), 0)]
    if (*shape, *row_shape) != draw.shape:
        raise error.ValueError(f"choice: rows of shape {row_shape} do not fit out, {draw.shape}")
    count = math.prod(shape)
    if (population == 0 or not replace) and count > population:
        how = "" if replace else " without replacement"
        raise error.ValueError(f"choice: cannot take {count} of {population}{how}")

    if p is not None:
        positions = _weighted(p, population, count, replace)
    elif replace:
        bounds = as_tensor(0, INT64), as_tensor(population - 1, INT64)
        positions = ops.random_integer(next_key(draw.gpu), *bounds, shape=shape, dtype=INT64)
    else:
        positions = _order(population, draw.gpu)[:count]
    return draw.deliver(_take(rows, arrays.reshaped(positions, shape)))
