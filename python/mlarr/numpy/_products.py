"""Matrix and tensor products."""

from __future__ import annotations

import math
from typing import Any

from mlarr import error
from mlarr._core import arrays, ops
from mlarr._core.arguments import as_axes, as_axis, as_int, as_sequence
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._shapes import moveaxis, ravel, transpose

__all__ = ["cross", "dot", "inner", "kron", "matmul", "outer", "tensordot", "vdot"]


def matmul(a: Any, b: Any, out: ndarray | None = None) -> ndarray:
    """The matrix product over the last two axes. A vector stands for one row or column."""
    a, b = arrays.as_array(a, "matmul"), arrays.as_array(b, "matmul")
    if a.ndim >= 2 and b.ndim >= 2:
        return arrays.store(ops.matmul(a, b), out, "matmul")
    if a.ndim == 0 or b.ndim == 0 or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise error.ValueError(f"matmul: inner dimensions must match, got {a.shape} and {b.shape}")
    rows, columns = a.shape[-2:-1], b.shape[1:][-1:]
    product = ops.matmul(
        a if rows else arrays.reshaped(a, (1, *a.shape)),
        b if columns else arrays.reshaped(b, (*b.shape, 1)),
    )
    shape = product.shape[:-2] + rows + columns
    return arrays.store(arrays.reshaped(product, shape), out, "matmul")


def contract(a: ndarray, b: ndarray, a_axes: Any, b_axes: Any, op: str) -> ndarray:
    """Sum the products over pairs of axes, as one matrix product."""
    a_axes, b_axes = as_axes(a_axes, a.ndim, op), as_axes(b_axes, b.ndim, op)
    summed = [a.shape[axis] for axis in a_axes]
    if summed != [b.shape[axis] for axis in b_axes]:
        raise error.ValueError(
            f"{op}: axes {a_axes} of shape {a.shape} must match axes {b_axes} of shape {b.shape}"
        )
    a_free = [axis for axis in range(a.ndim) if axis not in a_axes]
    b_free = [axis for axis in range(b.ndim) if axis not in b_axes]
    rows, columns = [a.shape[axis] for axis in a_free], [b.shape[axis] for axis in b_free]
    depth = math.prod(summed)
    left = arrays.reshaped(transpose(a, [*a_free, *a_axes]), (math.prod(rows), depth))
    right = arrays.reshaped(transpose(b, [*b_axes, *b_free]), (depth, math.prod(columns)))
    return arrays.reshaped(ops.matmul(left, right), (*rows, *columns))


def dot(a: Any, b: Any, out: ndarray | None = None) -> ndarray:
    """The sum over the last axis of `a` and the second to last of `b`; for a 0-d one, `a * b`."""
    a, b = arrays.as_array(a, "dot"), arrays.as_array(b, "dot")
    if a.ndim == 0 or b.ndim == 0:
        return arrays.store(a * b, out, "dot")
    if b.ndim == 2 <= a.ndim and a.shape[-1] == b.shape[0]:
        return arrays.store(ops.matmul(a, b), out, "dot")
    return arrays.store(contract(a, b, -1, -min(b.ndim, 2), "dot"), out, "dot")


def tensordot(a: Any, b: Any, axes: Any = 2) -> ndarray:
    """Contract the last `axes` axes of `a` with the first of `b`, or a pair of lists of axes."""
    a, b = arrays.as_array(a, "tensordot"), arrays.as_array(b, "tensordot")
    if isinstance(axes, tuple | list):
        if len(axes) != 2:
            raise error.ValueError(f"tensordot: axes must be a number or a pair, got {axes}")
        return contract(a, b, as_sequence(axes[0]), as_sequence(axes[1]), "tensordot")
    count = as_int(axes, "tensordot", "axes")
    if count < 0:
        raise error.ValueError(f"tensordot: axes must not be negative, got {count}")
    return contract(a, b, range(-count, 0), range(count), "tensordot")


def inner(a: Any, b: Any) -> ndarray:
    """The sum of products over the last axis of both; for a 0-d one, `a * b`."""
    a, b = arrays.as_array(a, "inner"), arrays.as_array(b, "inner")
    return a * b if a.ndim == 0 or b.ndim == 0 else contract(a, b, -1, -1, "inner")


def vdot(a: Any, b: Any) -> ndarray:
    """The dot product of the flattened arrays."""
    a, b = arrays.as_array(a, "vdot"), arrays.as_array(b, "vdot")
    if a.size != b.size:
        raise error.ValueError(f"vdot: sizes must match, got shapes {a.shape} and {b.shape}")
    return matmul(ravel(a), ravel(b))


def outer(a: Any, b: Any, out: ndarray | None = None) -> ndarray:
    """The matrix of each element of `a` times each of `b`."""
    a, b = arrays.as_array(a, "outer"), arrays.as_array(b, "outer")
    return arrays.store(arrays.reshaped(a, (a.size, 1)) * ravel(b), out, "outer")


def kron(a: Any, b: Any) -> ndarray:
    """The Kronecker product: blocks that are `b` times each element of `a`."""
    a, b = arrays.as_array(a, "kron"), arrays.as_array(b, "kron")
    rank = max(a.ndim, b.ndim)
    blocks, block = ((1,) * (rank - x.ndim) + x.shape for x in (a, b))
    left = arrays.reshaped(a, tuple(size for n in blocks for size in (n, 1)))
    right = arrays.reshaped(b, tuple(size for n in block for size in (1, n)))
    return arrays.reshaped(left * right, tuple(m * n for m, n in zip(blocks, block, strict=True)))


def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> ndarray:
    """The cross product of vectors of 2 or 3 elements. For two of 2, only its third element.

    The vectors lie along `axisa`, `axisb` and, in the result, `axisc`; `axis` sets all three.
    """
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = _vectors_last(a, axisa), _vectors_last(b, axisb)
    batch = arrays.broadcast_shapes([a.shape[:-1], b.shape[:-1]], "cross")
    first, second = _components(a), _components(b)

    def minor(i: int, j: int) -> ndarray:
        # A missing component is left out, since 0 times infinity would be NaN.
        if i >= len(first) or j >= len(second):
            return -(first[j] * second[i])
        if j >= len(first) or i >= len(second):
            return first[i] * second[j]
        return first[i] * second[j] - first[j] * second[i]

    if len(first) == len(second) == 2:
        return arrays.reshaped(minor(0, 1), batch)
    product = ops.concatenate(minor(1, 2), minor(2, 0), minor(0, 1), axis=len(batch))
    return moveaxis(product, -1, as_axis(axisc, product.ndim, "cross"))


def _vectors_last(vectors: Any, axis: int) -> ndarray:
    vectors = arrays.as_array(vectors, "cross")
    axis = as_axis(axis, vectors.ndim, "cross")
    if int(vectors.shape[axis]) not in (2, 3):
        raise error.ValueError(
            f"cross: vectors must have 2 or 3 elements, got axis {axis} of shape {vectors.shape}"
        )
    return moveaxis(vectors, axis, -1)


def _components(vectors: ndarray) -> list[ndarray]:
    return [vectors[..., i : i + 1] for i in range(vectors.shape[-1])]
