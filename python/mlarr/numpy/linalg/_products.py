"""Powers and chains of products, and the array API's names for other products."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from typing import Any

from mlarr import error
from mlarr._core import ops
from mlarr._core.arguments import as_axis, as_int
from mlarr._core.arrays import as_array, broadcast_shapes, store
from mlarr._graph.size import estimate
from mlarr.numpy import _diagonals, _products
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._products import dot, matmul, outer, tensordot
from mlarr.numpy._shapes import moveaxis
from mlarr.numpy.linalg._matrices import as_matrices, identity_like, transposed
from mlarr.numpy.linalg._solvers import invert

__all__ = [
    "cross",
    "diagonal",
    "matmul",
    "matrix_power",
    "matrix_transpose",
    "multi_dot",
    "outer",
    "tensordot",
    "trace",
    "vecdot",
]


def matrix_power(a: Any, n: int) -> ndarray:
    """The product of `n` copies of `a`, or of its inverse for a negative `n`."""
    a, n = as_matrices(a, "matrix_power", square=True), as_int(n, "matrix_power", "n")
    if n == 0:
        return identity_like(a)
    base = invert(a, "matrix_power") if n < 0 else a
    result = base.copy()
    for bit in bin(abs(n))[3:]:
        result = ops.matmul(result, result)
        if bit == "1":
            result = ops.matmul(result, base)
    return result


def multi_dot(arrays: Iterable[Any], *, out: ndarray | None = None) -> ndarray:
    """The product of two or more matrices, in the cheapest order. The ends may be vectors."""
    return store(_chain_product([as_array(each, "multi_dot") for each in arrays]), out, "multi_dot")


def _chain_product(factors: list[ndarray]) -> ndarray:
    if len(factors) < 2:
        raise error.ValueError(f"multi_dot: needs two arrays or more, got {len(factors)}")
    if len(factors) == 2:
        return dot(*factors)
    first, *middle, last = factors
    shapes = " and ".join(str(each.shape) for each in factors)
    if {first.ndim, last.ndim} - {1, 2} or any(each.ndim != 2 for each in middle):
        raise error.LinAlgError(f"multi_dot: needs matrices, got shapes {shapes}")
    if any(a.shape[-1] != b.shape[0] for a, b in itertools.pairwise(factors)):
        raise error.ValueError(f"multi_dot: inner dimensions must match, got shapes {shapes}")
    joints = [each.shape[0] for each in factors[1:]]
    sizes = [math.prod(first.shape[:-1]), *joints, math.prod(last.shape[1:])]
    products = {(i, i + 1): factor for i, factor in enumerate(factors)}
    for begin, split, end in _cheapest_order([*map(estimate, sizes)]):
        products[begin, end] = matmul(products.pop((begin, split)), products.pop((split, end)))
    return products[0, len(factors)]


def _cheapest_order(sizes: list[int]) -> list[tuple[int, int, int]]:
    """Steps (begin, split, end) that join runs of matrices, where number i is sizes[i : i + 2]."""
    count = len(sizes) - 1
    cost = {(i, i + 1): 0 for i in range(count)}
    splits = {}
    for length in range(2, count + 1):
        for i in range(count - length + 1):
            j = i + length
            cost[i, j], splits[i, j] = min(
                (cost[i, k] + cost[k, j] + sizes[i] * sizes[k] * sizes[j], k)
                for k in range(i + 1, j)
            )
    steps, runs = [], [(0, count)]
    for begin, end in runs:
        if split := splits.get((begin, end)):
            steps.append((begin, split, end))
            runs += [(begin, split), (split, end)]
    return steps[::-1]


def vecdot(a: Any, b: Any, axis: int | None = None) -> ndarray:
    """The dot products of the vectors along `axis`, by default the last. Other axes broadcast."""
    a, b = as_array(a, "vecdot"), as_array(b, "vecdot")
    along = -1 if axis is None else axis
    left, right = (moveaxis(x, as_axis(along, x.ndim, "vecdot"), -1) for x in (a, b))
    if left.shape[-1] != right.shape[-1]:
        raise error.ValueError(f"vecdot: axis {along} must match, got {a.shape} and {b.shape}")
    broadcast_shapes([left.shape[:-1], right.shape[:-1]], "vecdot")
    products = left * right
    return ops.sum(products, axes=(products.ndim - 1,), keepdims=False)


def cross(a: Any, b: Any, axis: int = -1) -> ndarray:
    """The cross products of the vectors along `axis`."""
    return _products.cross(a, b, axis=axis)


def matrix_transpose(a: Any) -> ndarray:
    """`a` with its last two axes swapped."""
    return transposed(as_matrices(a, "matrix_transpose"))


def diagonal(a: Any, offset: int = 0) -> ndarray:
    """Each matrix's elements at (i, i + offset)."""
    return _diagonals.diagonal(as_matrices(a, "diagonal"), offset, -2, -1)


def trace(a: Any, offset: int = 0) -> ndarray:
    """The sum of each matrix's `diagonal`."""
    return _diagonals.trace(as_matrices(a, "trace"), offset, -2, -1)
