"""Compositions that run as one kernel, so that their dense intermediates are never stored."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mlarr import error
from mlarr._core import arrays, modes, ops
from mlarr._core.arguments import Shape
from mlarr._sparse import cells, formats, programs, storage_ops

if TYPE_CHECKING:
    from mlarr.numpy import ndarray

type Flips = tuple[bool, bool]


def _product_shape(lhs: ndarray, rhs: ndarray, flips: Flips, op: str) -> Shape:
    left, right = (
        x.shape[::-1] if flip else x.shape for x, flip in zip((lhs, rhs), flips, strict=True)
    )
    # In a trace, the product's own rule compares the sizes.
    is_eager = modes.current.trace is None
    if lhs.ndim != 2 or rhs.ndim != 2 or (is_eager and left[1] != right[0]):
        raise error.ValueError(
            f"{op}: needs matrices whose inner dimensions match, got {left} and {right}"
        )
    return (left[0], right[1])


def _multiply(lhs: ndarray, rhs: ndarray, flips: Flips) -> ndarray:
    pairs = zip((lhs, rhs), flips, strict=True)
    return ops.matmul(*(ops.transpose(x, axes=(1, 0)) if flip else x for x, flip in pairs))


def product(lhs: ndarray, rhs: ndarray, flips: Flips, stype: str | None, op: str) -> ndarray:
    """The product of two matrices, each transposed if `flips` says so, as `stype` if given."""
    shape = _product_shape(lhs, rhs, flips, op)
    storage = None if stype is None else formats.storage_for(stype, shape, op)
    return programs.run(_product, lhs, rhs, broadcasts=True, flips=flips, storage=storage)


def _product(lhs: ndarray, rhs: ndarray, flips: Flips, storage: str | None) -> ndarray:
    result = _multiply(lhs, rhs, flips)
    return result if storage is None else storage_ops.convert(result, storage)


def sampled_product(lhs: ndarray, rhs: ndarray, pattern: ndarray, flips: Flips, op: str) -> ndarray:
    """Of the product of two matrices, just the entries that `pattern` stores."""
    shape = _product_shape(lhs, rhs, flips, op)
    if not cells.storage_of(pattern):
        raise error.TypeError(f"{op}: the pattern must be sparse; see tostype()")
    if pattern.ndim != 2 or (modes.current.trace is None and pattern.shape != shape):
        raise error.ValueError(
            f"{op}: the product has shape {shape}, but the pattern has shape {pattern.shape}"
        )
    result = programs.run(_sampled_product, lhs, rhs, pattern, flips=flips)
    cells.share_indices(result, pattern)
    return result


def _sampled_product(lhs: ndarray, rhs: ndarray, pattern: ndarray, flips: Flips) -> ndarray:
    return storage_ops.sample(_multiply(lhs, rhs, flips), pattern)


def square_sum(array: ndarray, axes: tuple[int, ...], keepdims: bool) -> ndarray:
    return programs.run(_square_sum, array, axes=tuple(sorted(axes)), keepdims=keepdims)


def _square_sum(array: ndarray, axes: tuple[int, ...], keepdims: bool) -> ndarray:
    return ops.sum(array * array, axes=axes, keepdims=keepdims)


def lookup(table: ndarray, indices: ndarray) -> ndarray:
    """Rows of `table`, whose gradient is row_sparse. An index out of range is clipped."""
    if modes.current.trace is None:
        if not arrays.is_taped(table):
            return ops.gather(table, indices, axis=0, mode="clip")
        arrays.result_shape(ops.gather, [table, indices], {"axis": 0, "mode": "clip"})
    return programs.run(_lookup, table, indices)


def _lookup(table: ndarray, indices: ndarray) -> ndarray:
    trace = modes.current.trace
    assert trace is not None
    # Those differ if the function records by itself.
    for value in (trace.cell_of(table).read(), trace.read(table)):
        value.has_sparse_gradient = True
    return ops.gather(table, indices, axis=0, mode="clip")
