"""Batched products and norms, in the spelling of MXNet's older API."""

from __future__ import annotations

from typing import Any

from mlarr import error
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import Axes, as_axes, check_choice
from mlarr.numpy import ndarray, swapaxes
from mlarr.numpy_extension._layer_support import nameable

__all__ = ["batch_dot", "norm"]


@nameable
def batch_dot(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: str | None = "default",
) -> ndarray:
    """The products of two equal batches of matrices, each transposed first if asked."""
    check_choice(forward_stype, ("default", None), "batch_dot", "forward_stype")
    a, b = arrays.as_array(a, "batch_dot"), arrays.as_array(b, "batch_dot")
    if min(a.ndim, b.ndim) < 3 or a.shape[:-2] != b.shape[:-2]:
        raise error.ValueError(
            f"batch_dot: needs two equal batches of matrices, got shapes {a.shape} and {b.shape}"
        )
    left = swapaxes(a, -1, -2) if transpose_a else a
    right = swapaxes(b, -1, -2) if transpose_b else b
    if left.shape[-1] != right.shape[-2]:
        raise error.ValueError(
            f"batch_dot: inner dimensions must match, got {left.shape} and {right.shape}"
            " after transposing"
        )
    return ops.matmul(left, right)


def norm(
    data: Any,
    ord: int = 2,
    axis: Axes = None,
    out_dtype: Any = None,
    keepdims: bool = False,
    out: ndarray | None = None,
) -> ndarray:
    """The sum of magnitudes (`ord=1`) or the Euclidean norm of the elements along `axis`.

    Where no axis remains, the result has shape (1,).
    """
    check_choice(ord, (1, 2), "norm", "ord")
    data = arrays.as_array(data, "norm")
    axes = sorted(as_axes(axis, data.ndim, "norm")) or range(data.ndim)
    dtype = dtypes.as_dtype(out_dtype, "norm", dtypes.float_for(data.dtype))
    computed = dtypes.promote(data.dtype, dtype) if dtypes.is_float(dtype) else dtypes.FLOAT64
    data = arrays.converted(data, computed)
    if ord == 1:
        result = ops.sum(ops.abs(data), axes=axes, keepdims=keepdims)
    else:
        result = ops.norm(data, axes=axes, keepdims=keepdims)
    result = arrays.reshaped(result, result.shape or (1,))
    return arrays.store(arrays.converted(result, dtype), out, "norm")
