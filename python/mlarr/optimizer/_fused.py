"""Applies a rule to many weights with few launches, of kernels that serve all shapes."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from mlarr import _runtime
from mlarr import numpy as np
from mlarr._core import arrays, dtypes, modes
from mlarr._core.dtypes import DType
from mlarr._jit import trees
from mlarr._jit.function import jit
from mlarr._jit.traced import Traced
from mlarr._sparse import updates
from mlarr.numpy import ndarray
from mlarr.optimizer._rules import prepared

# Compile time grows with the weights of a launch. A larger weight is launched alone, so that the
# memory for new values is reused at once.
_MOST_PER_LAUNCH = 32
_ALONE_FROM = 1 << 20


class Rule(NamedTuple):
    function: Callable[..., None]
    # Whether the function takes the gradient's scale, limit and decay, and applies them itself.
    is_raw: bool = False
    # Whether it needs the weight's axes. Otherwise it gets vectors.
    needs_axes: bool = False


class Target:
    """A weight and its state. The views on them that launches use last as long as they do."""

    def __init__(self, weight: ndarray, state: Any, master: ndarray | None) -> None:
        self.weight = weight
        self.state = state
        # The weight in float32, if that has 16 bits.
        self.master = master
        self.leaves, self.structure = trees.flatten((weight, state, master))
        self.is_sparse = any(x is not None and arrays.storage_of(x) for x in self.leaves)

    @functools.cached_property
    def vectors(self) -> list[Any]:
        shape, size = self.weight.shape, (self.weight.size,)
        return [
            _runtime.view(x, 0, size) if x is not None and x.shape == shape else x
            for x in self.leaves
        ]

    @functools.cached_property
    def layout(self) -> _Layout:
        shape = self.weight.shape
        kinds = [x if x is None else (x.dtype, x.shape == shape or x.shape) for x in self.leaves]
        return _layout(self.structure, tuple(kinds), self.weight.size >= _ALONE_FROM)

    def with_arrays(self, replacements: Iterable[ndarray]) -> Target:
        remaining = iter(replacements)
        leaves = [x if x is None else next(remaining) for x in self.leaves]
        return Target(*trees.unflatten(self.structure, leaves))


@dataclasses.dataclass(eq=False)
class _Layout:
    """What targets must share to share a kernel. There is one object for each, to hash quickly."""

    structure: trees.Structure
    # For each leaf None, or a dtype with a shape, or with True for that of the weight.
    kinds: tuple[Any, ...]
    is_large: bool


_layout = functools.cache(_Layout)

type Member = tuple[Target, ndarray]


def _step(rule: Rule, members: Sequence[Any], numbers: Sequence[Any]) -> None:
    for (weight, state, master), gradient in members:
        wide = weight.astype(dtypes.promote(weight.dtype, dtypes.FLOAT32))
        if master is not None:
            # Where the two differ, someone has set the weight since the last step.
            wide = np.where(master.astype(weight.dtype) == weight, master, wide)
        gradient = arrays.converted(arrays.moved(gradient, weight._device), wide.dtype)
        if rule.is_raw:
            rule.function(wide, gradient, state, *numbers)
        else:
            rule.function(wide, prepared(gradient, wide, *numbers[:3]), state, *numbers[3:])
        for target in (weight,) if master is None else (weight, master):
            target[...] = wide


@functools.lru_cache(maxsize=64)
def _step_with_axes(rule: Rule) -> Callable[..., None]:
    return jit(functools.partial(_step, rule))


def apply(rule: Rule, members: Sequence[Member], numbers: Sequence[Any], is_lazy: bool) -> None:
    """Update in place. With `is_lazy`, a row_sparse gradient updates only the rows it stores."""
    dense = []
    for target, gradient in members:
        if not (target.is_sparse or arrays.storage_of(gradient)):
            dense.append((target, gradient))
            continue
        tables = [x for x in target.leaves if x is not None]
        if is_lazy and gradient.stype == "row_sparse":
            with updates.rows_of(arrays.moved(gradient, None), tables) as (values, rows):
                _apply_dense(rule, [(target.with_arrays(rows), values)], numbers)
            continue
        *copies, gradient = (arrays.stored_as(each, "") for each in (*tables, gradient))
        _apply_dense(rule, [(target.with_arrays(copies), gradient)], numbers)
        for table, copy in zip(tables, copies, strict=True):
            arrays.overwrite(table, copy)
    if dense:
        _apply_dense(rule, dense, numbers)


def _apply_dense(rule: Rule, members: Sequence[Member], numbers: Sequence[Any]) -> None:
    if modes.current.trace is not None or rule.needs_axes:
        whole = [((x.weight, x.state, x.master), gradient) for x, gradient in members]
        _step_with_axes(rule)(whole, numbers)
        return
    groups: dict[Any, list[list[Any]]] = {}
    for target, gradient in members:
        vectors = target.vectors
        if vectors[0].shape != (0,):
            if gradient._device is not target.weight._device:
                gradient = arrays.beside(target.weight, gradient)
            leaves = [*vectors, _runtime.view(gradient, 0, vectors[0].shape)]
            groups.setdefault(
                (target.layout, gradient.dtype, id(target.weight._device)), []
            ).append(leaves)
    pattern = tuple([float if type(x) is float else x for x in numbers])
    for (layout, dtype, _), group in groups.items():
        for batch in itertools.batched(group, 1 if layout.is_large else _MOST_PER_LAUNCH):
            _traced(rule, layout, dtype, len(batch), pattern)([*itertools.chain(*batch), *numbers])


@functools.lru_cache(maxsize=256)
def _traced(rule: Rule, layout: _Layout, gradient: DType, count: int, pattern: Any) -> Traced:
    """The step for `count` members, each of which has a length of its own."""
    kinds = (*layout.kinds, (gradient, True))
    *example, given = [x and np.zeros((2,) if x[1] is True else x[1], x[0]) for x in kinds]
    members = [(trees.unflatten(layout.structure, example), given)] * count
    numbers = [1.0 if each is float else each for each in pattern]
    leaves, structure = trees.flatten(((members, numbers), {}))
    dynamic = {
        (position, 0): (f"size{position // len(kinds)}", 2)
        for position, kind in enumerate(kinds * count)
        if kind and kind[1] is True
    }
    return Traced(functools.partial(_step, rule), leaves, structure, dynamic, static_floats=False)
