"""Reads einsum's subscripts and chooses the order of its products."""

from __future__ import annotations

import functools
import string
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy

from mlarr import error
from mlarr._core.arguments import as_int, check_choice
from mlarr._graph.size import estimate

# A label is a letter, or for the axes under "..." a number that counts them from the last.
type Labels = tuple[str, ...]
# Each step takes these positions out of the list of operands and appends their product.
type Path = Sequence[Sequence[int]]

_LETTERS = string.ascii_uppercase + string.ascii_lowercase


class Equation(NamedTuple):
    inputs: tuple[Labels, ...]
    output: Labels


def subscripts_from_lists(arguments: tuple[Any, ...]) -> tuple[str, tuple[Any, ...]]:
    """The subscripts and the operands of `einsum(a, [0, 1], b, [1, 2], [0, 2])`."""
    terms = [_term_from_list(labels) for labels in arguments[1::2]]
    if len(arguments) % 2 == 0:
        return ",".join(terms), arguments[::2]
    return f"{','.join(terms)}->{_term_from_list(arguments[-1])}", arguments[:-1:2]


def _term_from_list(labels: Any) -> str:
    if not isinstance(labels, list | tuple | range):
        raise error.TypeError(
            f"einsum: expected subscripts or a list of axis labels, got {type(labels).__name__}"
        )
    term = ""
    for label in labels:
        if label is not Ellipsis and not 0 <= as_int(label, "einsum", "a label") < len(_LETTERS):
            raise error.ValueError(f"einsum: labels must be from 0 to 51, got {label}")
        term += "..." if label is Ellipsis else _LETTERS[label]
    return term


@functools.lru_cache(1024)
def parse(subscripts: str, ranks: tuple[int, ...]) -> Equation:
    """The labels of each axis of operands with these ranks, and of the result."""

    def refusal(problem: str) -> error.ValueError:
        return error.ValueError(f"einsum: {problem}, in {subscripts!r}")

    def split(term: str) -> tuple[str, str, str]:
        before, dots, after = term.partition("...")
        if invalid := [each for each in before + after if each not in _LETTERS]:
            raise refusal(f"labels must be letters or one '...', got {invalid[0]!r}")
        return before, dots, after

    left, arrow, right = subscripts.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(ranks):
        raise refusal(f"got {len(ranks)} operands for {len(terms)} terms")
    inputs, most_hidden = [], 0
    for term, rank in zip(terms, ranks, strict=True):
        before, dots, after = split(term)
        hidden = rank - len(before + after)
        if hidden < 0 or (hidden and not dots):
            raise refusal(f"{term!r} does not fit an operand of {rank} axes")
        inputs.append((*before, *_hidden_labels(hidden), *after))
        most_hidden = max(most_hidden, hidden)

    uses = Counter(left)
    if not arrow:
        right = "..." + "".join(letter for letter in _LETTERS if uses[letter] == 1)
    before, dots, after = split(right)
    if most_hidden and not dots:
        raise refusal("the output needs a '...' for those of the operands")
    for letter in before + after:
        if not uses[letter] or right.count(letter) > 1:
            raise refusal(f"the output's label {letter!r} must be in it once, and in an operand")
    return Equation(tuple(inputs), (*before, *_hidden_labels(most_hidden), *after))


def _hidden_labels(count: int) -> Labels:
    return tuple(map(str, range(-count, 0)))


def choose_path(equation: Equation, sizes: dict[str, Any], optimize: Any) -> Path:
    count = len(equation.inputs)
    if isinstance(optimize, list | tuple) and optimize and optimize[0] == "einsum_path":
        return _checked_path(optimize[1:], count)
    check_choice(optimize, (False, True, None, "greedy", "optimal"), "einsum", "optimize")
    if count <= 2 or len(sizes) > len(_LETTERS):
        return [range(count)]
    estimates = tuple((label, estimate(size)) for label, size in sizes.items())
    return _search(equation, estimates, "optimal" if optimize == "optimal" else "greedy")


@functools.lru_cache(1024)
def _search(equation: Equation, sizes: tuple[tuple[str, int], ...], strategy: str) -> Path:
    """NumPy's planner reads only the shapes of what it is given."""
    size_of = dict(sizes)
    # Even an array that repeats one element has a largest size.
    for labels in equation.inputs:
        for label in labels:
            size_of[label] = min(size_of[label], 2 ** (62 // len(labels)))
    number_of = {label: number for number, label in enumerate(size_of)}
    arguments: list[Any] = []
    for labels in equation.inputs:
        shape = [size_of[label] for label in labels]
        arguments += [numpy.broadcast_to(False, shape), [number_of[label] for label in labels]]
    present = set().union(*equation.inputs)
    output = [number_of[label] for label in equation.output if label in present]
    # Without a limit on intermediates, every step is a pair.
    path, _ = numpy.einsum_path(*arguments, output, optimize=(strategy, 2**256))
    return path[1:]


def _checked_path(path: Sequence[Any], count: int) -> Path:
    for step in path:
        positions = set(step) if isinstance(step, tuple | list) else set()
        if not positions or len(positions) != len(step) or not positions <= set(range(count)):
            raise error.ValueError(f"einsum: the path's step {step} does not fit {count} operands")
        count -= len(step) - 1
    if count != 1:
        raise error.ValueError(f"einsum: the path {list(path)} leaves {count} operands")
    return path
