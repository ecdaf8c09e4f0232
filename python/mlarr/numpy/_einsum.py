"""Einstein summation, as a sequence of batched matrix products."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from mlarr import error
from mlarr._core import arrays, dtypes, ops
from mlarr._graph.size import is_one
from mlarr.numpy._einsum_plan import Equation, Labels, choose_path, parse, subscripts_from_lists
from mlarr.numpy._ndarray import ndarray
from mlarr.numpy._shapes import transpose

__all__ = ["einsum"]


class _Term(NamedTuple):
    """An array with a label on each axis."""

    array: ndarray
    labels: Labels

    def sizes(self, labels: Sequence[str]) -> list[Any]:
        """The size for each of `labels`; 1 for those that it lacks."""
        known = dict(zip(self.labels, self.array.shape, strict=True))
        return [known.get(label, 1) for label in labels]

    def arranged(self, labels: Sequence[str], shape: Sequence[Any]) -> ndarray:
        """The array with its axes in the order of `labels`, then reshaped."""
        axes = [self.labels.index(label) for label in labels if label in self.labels]
        return arrays.reshaped(transpose(self.array, axes), tuple(shape))


def einsum(
    *operands: Any, out: ndarray | None = None, dtype: Any = None, optimize: Any = False
) -> ndarray:
    """Multiply arrays and sum over the labels that the output lacks: `einsum("ij,jk->ik", a, b)`.

    A label that repeats in one operand takes a diagonal, "..." stands for further axes, and sizes
    of 1 broadcast. Operands may instead alternate with lists of integer labels. They are multiplied
    in pairs, in an order found greedily; `optimize` may ask for "optimal", or give a path.
    """
    if len(operands) < 2:
        raise error.ValueError("einsum: needs subscripts and at least one operand")
    if isinstance(operands[0], str):
        subscripts, values = operands[0], operands[1:]
    else:
        subscripts, values = subscripts_from_lists(operands)
    inputs = [arrays.as_array(value, "einsum") for value in values]
    equation = parse(subscripts, tuple(each.ndim for each in inputs))
    sizes = _label_sizes(equation, inputs, subscripts)
    common = dtypes.as_dtype(dtype, "einsum", dtypes.promote(*(each.dtype for each in inputs)))
    terms = [
        _with_distinct_labels(_Term(arrays.converted(each, common), labels))
        for each, labels in zip(inputs, equation.inputs, strict=True)
    ]

    remaining = Equation(tuple(term.labels for term in terms), equation.output)
    for step in choose_path(remaining, sizes, optimize):
        product, *waiting = (terms[position] for position in step)
        terms = [term for position, term in enumerate(terms) if position not in step]
        while waiting:
            factor = waiting.pop(0)
            needed = set(equation.output).union(*(term.labels for term in terms + waiting))
            product = _contract(product, factor, needed)
        terms.append(product)
    result = _summed(terms[0], equation.output)
    shape = [sizes[label] for label in equation.output]
    return arrays.store(result.arranged(equation.output, shape), out, "einsum")


def _label_sizes(equation: Equation, inputs: Sequence[ndarray], subscripts: str) -> dict[str, Any]:
    sizes: dict[str, Any] = {}
    for labels, array in zip(equation.inputs, inputs, strict=True):
        own: dict[str, Any] = {}
        for label, size in zip(labels, array.shape, strict=True):
            if is_one(sizes.get(label, 1)):
                sizes[label] = size
            if own.setdefault(label, size) != size or not (is_one(size) or sizes[label] == size):
                shapes = " and ".join(str(each.shape) for each in inputs)
                name = label if label.isalpha() else "..."
                raise error.ValueError(
                    f"einsum: the sizes for {name!r} in {subscripts!r} differ, got shapes {shapes}"
                )
    return sizes


def _with_distinct_labels(term: _Term) -> _Term:
    """Drop the axes of size 1, so that nothing broadcasts, and take the diagonals."""
    kept = [pair for pair in zip(term.labels, term.array.shape, strict=True) if not is_one(pair[1])]
    array = arrays.reshaped(term.array, tuple(size for _, size in kept))
    labels = tuple(label for label, _ in kept)
    for label in dict.fromkeys(labels):
        repeats = [axis for axis, each in enumerate(labels) if each == label]
        if len(repeats) > 1:
            others = [axis for axis in range(array.ndim) if axis not in repeats]
            diagonal = ops.iota(shape=(array.shape[repeats[0]],), axis=0, dtype=dtypes.INT64)
            array = transpose(array, others + repeats)
            array = ops.gather(array, *[diagonal] * len(repeats), axis=len(others), mode="clip")
            labels = (*(labels[axis] for axis in others), label)
    return _Term(array, labels)


def _summed(term: _Term, needed: Collection[str]) -> _Term:
    axes = [axis for axis, label in enumerate(term.labels) if label not in needed]
    if not axes:
        return term
    kept = tuple(label for label in term.labels if label in needed)
    return _Term(ops.sum(term.array, axes=axes, keepdims=False), kept)


def _contract(a: _Term, b: _Term, needed: set[str]) -> _Term:
    """The product of two terms, summed over all but the `needed` labels."""
    a, b = _summed(a, needed.union(b.labels)), _summed(b, needed.union(a.labels))
    batch = [label for label in a.labels if label in b.labels and label in needed]
    inner = [label for label in a.labels if label not in needed]
    rows = [label for label in a.labels if label not in b.labels]
    columns = [label for label in b.labels if label not in a.labels]
    if not inner or (batch and not rows and not columns):
        labels = (*a.labels, *columns)
        left, right = (term.arranged(labels, term.sizes(labels)) for term in (a, b))
        return _summed(_Term(left * right, labels), needed)

    stack, height, width = a.sizes(batch), a.sizes(rows), b.sizes(columns)
    depth = math.prod(a.sizes(inner))
    left = a.arranged(batch + rows + inner, (*stack, math.prod(height), depth))
    right = b.arranged(batch + inner + columns, (*stack, depth, math.prod(width)))
    product = arrays.reshaped(ops.matmul(left, right), (*stack, *height, *width))
    return _Term(product, (*batch, *rows, *columns))
