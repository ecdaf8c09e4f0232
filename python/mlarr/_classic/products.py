"""Products of matrices and tensors."""

from __future__ import annotations

import functools

from mlarr import error
from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._classic.reductions import with_an_axis
from mlarr._classic.table import operator
from mlarr._core import ops
from mlarr._core.arguments import check_choice
from mlarr.numpy import ndarray


@operator("dot")
def dot(
    lhs: ndarray,
    rhs: ndarray,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: str | None = None,
) -> ndarray:
    """Sums over the last axis of `lhs` and the first of `rhs`; transposed, over the other end."""
    check_choice(forward_stype, (None, "default"), "dot", "forward_stype")
    if lhs.ndim == rhs.ndim == 2:
        return ops.matmul(lhs.T if transpose_a else lhs, rhs.T if transpose_b else rhs)
    axes = ([0 if transpose_a else -1], [-1 if transpose_b else 0])
    return with_an_axis(np.tensordot(lhs, rhs, axes))


@operator("batch_dot")
def batch_dot(
    lhs: ndarray,
    rhs: ndarray,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: str = "default",
) -> ndarray:
    return npx.batch_dot(lhs, rhs, transpose_a, transpose_b, forward_stype)


@operator("khatri_rao", count="num_args")
def khatri_rao(*args: ndarray) -> ndarray:
    """The Kronecker product of each column."""
    if any(each.ndim != 2 or each.shape[1] != args[0].shape[1] for each in args):
        shapes = [each.shape for each in args]
        raise error.ValueError(f"needs matrices with equally many columns, got shapes {shapes}")

    def product(a: ndarray, b: ndarray) -> ndarray:
        return (np.expand_dims(a, 1) * b).reshape(a.shape[0] * b.shape[0], a.shape[1])

    return functools.reduce(product, args[1:], args[0].copy())
