"""Reductions and orderings. Where no axis remains, the result has shape (1,)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._classic.attributes import Ints
from mlarr._classic.table import operator
from mlarr._core import arrays, dtypes
from mlarr._core.arguments import as_axes
from mlarr._core.dtypes import DType
from mlarr._sparse import products as sparse_products
from mlarr.numpy import ndarray


def with_an_axis(result: ndarray) -> ndarray:
    return result if result.ndim else arrays.reshaped(result, (1,))


def reduced_axes(data: ndarray, axis: Ints | None, exclude: bool = False) -> Ints:
    """No axis means all of them, even with `exclude`."""
    named = as_axes(axis or None, data.ndim, "reduce")
    return tuple(i for i in range(data.ndim) if i not in named) if axis and exclude else named


def _register_reduction(compute: Callable[..., ndarray], *names: str) -> None:
    @operator(*names)
    def reduction(
        data: ndarray, *, axis: Ints | None = None, keepdims: bool = False, exclude: bool = False
    ) -> ndarray:
        result = compute(data, axis=reduced_axes(data, axis, exclude), keepdims=keepdims)
        is_count = data.dtype == dtypes.BOOL
        return with_an_axis(result if is_count else arrays.converted(result, data.dtype))


def _mean(data: ndarray, **options: Any) -> ndarray:
    # The default float would round large integers.
    return np.mean(data, dtype=dtypes.FLOAT64 if dtypes.is_integer(data.dtype) else None, **options)


def _square_sum(data: ndarray, axis: Ints, keepdims: bool) -> ndarray:
    if arrays.storage_of(data):
        return sparse_products.square_sum(data, axis, keepdims)
    return np.sum(np.square(data), axis, keepdims=keepdims)


_register_reduction(np.sum, "sum", "sum_axis")
_register_reduction(np.max, "max", "max_axis")
_register_reduction(np.min, "min", "min_axis")
_register_reduction(_mean, "mean")
_register_reduction(np.prod, "prod")
_register_reduction(np.nansum, "nansum")
_register_reduction(np.nanprod, "nanprod")
_register_reduction(_square_sum, "_square_sum")


@operator("norm")
def norm(
    data: ndarray,
    *,
    ord: int = 2,
    axis: Ints | None = None,
    out_dtype: DType | None = None,
    keepdims: bool = False,
) -> ndarray:
    return npx.norm(data, ord, axis, out_dtype, keepdims)


@operator("moments", outputs=2)
def moments(data: ndarray, *, axes: Ints | None = None, keepdims: bool = False) -> list[ndarray]:
    axes = reduced_axes(data, axes)
    return [with_an_axis(each(data, axis=axes, keepdims=keepdims)) for each in (np.mean, np.var)]


def _register_search(name: str) -> None:
    @operator(name)
    def search(data: ndarray, *, axis: int | None = None, keepdims: bool = False) -> ndarray:
        return _as_positions(getattr(np, name)(data, axis, keepdims=keepdims), data)


def _as_positions(found: ndarray, data: ndarray) -> ndarray:
    """In the data's dtype, unless that is too narrow to count with."""
    dtype = data.dtype if data.dtype.itemsize >= 4 else dtypes.FLOAT32
    return with_an_axis(arrays.converted(found, dtype))


_register_search("argmax")
_register_search("argmin")


@operator("argmax_channel")
def argmax_channel(data: ndarray) -> ndarray:
    return _as_positions(np.argmax(data, 1), data)


@operator("sort")
def sort(data: ndarray, *, axis: int | None = -1, is_ascend: bool = True) -> ndarray:
    return np.sort(data, axis, descending=not is_ascend)


@operator("argsort")
def argsort(
    data: ndarray, *, axis: int | None = -1, is_ascend: bool = True, dtype: DType = dtypes.FLOAT32
) -> ndarray:
    return np.argsort(data, axis, descending=not is_ascend).astype(dtype, copy=False)


@operator("topk", outputs=lambda a: 2 if a.ret_typ == "both" else 1)
def topk(
    data: ndarray,
    *,
    axis: int | None = -1,
    k: int = 1,
    ret_typ: str = "indices",
    is_ascend: bool = False,
    dtype: DType = dtypes.FLOAT32,
) -> Any:
    return npx.topk(data, axis, k, ret_typ, is_ascend, dtype)


@operator(
    "_histogram",
    present={"bins": lambda a: a.bin_cnt is None},
    outputs=2,
)
def histogram(
    data: ndarray, bins: ndarray | None = None, *, bin_cnt: int | None = None, range: Any = None
) -> list[ndarray]:
    return list(np.histogram(data, bin_cnt if bins is None else bins, range))


@operator("_contrib_allclose")
def allclose(
    a: ndarray, b: ndarray, *, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = True
) -> ndarray:
    return np.all(np.isclose(a, b, rtol, atol, equal_nan)).astype("int32")
