"""Functions that make arrays."""

from __future__ import annotations

import math
from typing import Any

import numpy

from mlarr import _runtime, error
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import as_shape, as_size, check_order, is_array
from mlarr._core.dtypes import DType, as_dtype
from mlarr._graph.size import Size, size_max
from mlarr.device import Device, chosen_gpu, placed
from mlarr.numpy._ndarray import ndarray

__all__ = [
    "arange",
    "array",
    "asarray",
    "astype",
    "empty",
    "empty_like",
    "eye",
    "full",
    "full_like",
    "identity",
    "ones",
    "ones_like",
    "tri",
    "zeros",
    "zeros_like",
]


def array(
    object: Any, dtype: Any = None, device: Device | None = None, *, ctx: Device | None = None
) -> ndarray:
    """A copy of `object`. Unless that is an mlarr array, the dtype defaults to float32."""
    return placed(_copy_of(object, dtype), "array", device, ctx)


def _copy_of(object: Any, dtype: Any) -> ndarray:
    if is_array(object):
        return object.astype(object.dtype if dtype is None else dtype)
    if isinstance(object, Size) or (
        isinstance(object, list | tuple) and arrays.holds_arrays(object)
    ):
        return arrays.as_array(object, "array").astype(as_dtype(dtype, "array"), copy=False)
    if dtype is None and dtypes.default_float() == dtypes.FLOAT64:
        dtype = getattr(object, "dtype", None)
    if isinstance(object, numpy.ndarray) and object.dtype.kind == "c":
        as_dtype(object.dtype, "array")
    return arrays.from_host(arrays.read_host(object, as_dtype(dtype, "array"), "array"), "array")


def asarray(
    obj: Any, dtype: Any = None, device: Device | None = None, copy: bool | None = None
) -> ndarray:
    """`obj` as an array with its own dtype. An mlarr array is copied only if it must be."""
    wanted = None if dtype is None else as_dtype(dtype, "asarray")
    if is_array(obj) and (wanted is None or wanted == obj.dtype) and device in (None, obj.device):
        return obj.copy() if copy else obj
    if copy is False:
        raise error.ValueError("asarray: this needs a copy; from_dlpack shares memory")
    if wanted is None and not is_array(obj):
        return placed(arrays.as_array(obj, "asarray"), "asarray", device)
    return array(obj, wanted, device)


def astype(x: Any, dtype: Any, *, copy: bool = True) -> ndarray:
    """`x` in another dtype. Without `copy`, it is `x` itself if that has the dtype already."""
    return arrays.as_array(x, "astype").astype(dtype, copy=copy)


def _filled(op: str, shape: Any, value: Any, dtype: DType, order: str, *devices: Any) -> ndarray:
    check_order(order, op)
    result = arrays.filled(
        as_shape(shape, op), arrays.as_operand(value, op), dtype, chosen_gpu(op, *devices)
    )
    return placed(result, op, *devices)


def _constant_maker(op: str, value: int, doc: str) -> Any:
    def make(
        shape: Any,
        dtype: Any = None,
        order: str = "C",
        device: Device | None = None,
        *,
        ctx: Device | None = None,
    ) -> ndarray:
        return _filled(op, shape, value, as_dtype(dtype, op), order, device, ctx)

    def make_like(
        a: Any,
        dtype: Any = None,
        order: str = "C",
        device: Device | None = None,
        out: ndarray | None = None,
        *,
        ctx: Device | None = None,
    ) -> ndarray:
        return _filled_like(f"{op}_like", a, value, dtype, order, out, device, ctx)

    make.__name__ = make.__qualname__ = op
    make.__doc__ = f"An array of {doc}."
    make_like.__name__ = make_like.__qualname__ = f"{op}_like"
    make_like.__doc__ = f"An array of {doc}, with the shape and dtype of `a`."
    return make, make_like


def _filled_like(
    op: str, a: Any, value: Any, dtype: Any, order: str, out: ndarray | None, *devices: Any
) -> ndarray:
    model = arrays.as_array(a, op)
    dtype = as_dtype(dtype, op, model.dtype)
    result = _filled(op, model.shape, value, dtype, order, *devices, model._device)
    return arrays.store(result, out, op)


zeros, zeros_like = _constant_maker("zeros", 0, "zeros")
ones, ones_like = _constant_maker("ones", 1, "ones")
empty, _ = _constant_maker("empty", 0, "unspecified values")


def empty_like(
    prototype: Any,
    dtype: Any = None,
    device: Device | None = None,
    order: str = "C",
    subok: bool = False,
    shape: Any = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """An array of unspecified values, by default with the shape and dtype of `prototype`."""
    if subok:
        raise error.NotImplementedError("empty_like: subok=True is not supported")
    model = arrays.as_array(prototype, "empty_like")
    shape, dtype = (
        model.shape if shape is None else shape,
        as_dtype(dtype, "empty_like", model.dtype),
    )
    return _filled("empty_like", shape, 0, dtype, order, device, ctx, model._device)


def full(
    shape: Any,
    fill_value: Any,
    dtype: Any = None,
    order: str = "C",
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """An array of `fill_value`, which may be an array that broadcasts."""
    dtype = as_dtype(dtype, "full", arrays.as_array(fill_value, "full").dtype)
    return arrays.store(_filled("full", shape, fill_value, dtype, order, device, ctx), out, "full")


def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: str = "C",
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """An array of `fill_value`, with the shape and dtype of `a`."""
    return _filled_like("full_like", a, fill_value, dtype, order, out, device, ctx)


def positions(count: Any, dtype: DType = dtypes.INT64) -> ndarray:
    """0, 1, ..., count - 1."""
    return ops.iota(shape=(count,), axis=0, dtype=dtype)


def arange(
    start: Any,
    stop: Any = None,
    step: Any = 1,
    dtype: Any = None,
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """`start + i * step` for as long as that is short of `stop`. The default dtype is float32."""
    if stop is None:
        start, stop = 0, start
    start, stop, step = (_real(each) for each in (start, stop, 1 if step is None else step))
    if step == 0:
        raise error.ValueError("arange: step must not be zero")
    is_whole = not any(isinstance(each, float) for each in (start, stop, step))
    if dtype is None and is_whole and dtypes.default_float() == dtypes.FLOAT64:
        dtype = dtypes.INT64
    dtype = as_dtype(dtype, "arange")

    if is_whole:
        count = -((start - stop) // step)
    elif math.isfinite(span := (float(stop) - float(start)) / step):
        count = math.ceil(span)
    else:
        raise error.ValueError(f"arange: cannot count from {start} to {stop} by {step}")
    count = size_max(count, 0)
    if type(start) is int and (start, step) == (0, 1):
        return placed(positions(count, dtype), "arange", device, ctx)
    exact = positions(count, dtypes.INT64 if is_whole else dtypes.FLOAT64)
    return placed(arrays.converted(exact * step + start, dtype), "arange", device, ctx)


def _real(number: Any) -> Any:
    value = number.item() if hasattr(number, "item") else number
    if not isinstance(value, int | float | Size):
        raise error.TypeError(f"arange: expected a number, got {number!r}")
    return value


def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: Any = None,
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """An N by M matrix with ones on diagonal `k`."""
    return _by_diagonal("eye", ops.equal, N, M, k, dtype, device, ctx)


def identity(
    n: int, dtype: Any = None, device: Device | None = None, *, ctx: Device | None = None
) -> ndarray:
    """The n by n identity matrix."""
    return _by_diagonal("identity", ops.equal, n, n, 0, dtype, device, ctx)


def tri(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: Any = None,
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """An N by M matrix with ones on and below diagonal `k`."""
    return _by_diagonal("tri", ops.greater_equal, N, M, k, dtype, device, ctx)


def _by_diagonal(
    op: str, compare: _runtime.Op, N: int, M: int | None, k: int, dtype: Any, *devices: Any
) -> ndarray:
    rows, columns = as_shape((N, N if M is None else M), op)
    row = arrays.reshaped(positions(rows) + as_size(k, op, "k"), (rows, 1))
    result = arrays.converted(compare(row, positions(columns)), as_dtype(dtype, op))
    return placed(result, op, *devices)
