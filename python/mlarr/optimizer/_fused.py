"""Applies a rule to many weights with few launches, of kernels that serve all shapes."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mlarr import _runtime
from mlarr import numpy as np
from mlarr._core import arrays, dtypes, modes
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


class Member(NamedTuple):
    weight: ndarray
    gradient: ndarray
    state: Any
    # The weight in float32, if that has 16 bits.
    master: ndarray | None


def _step(rule: Rule, members: Sequence[Member], numbers: Sequence[Any]) -> None:
    for weight, gradient, state, master in members:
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
    for member in members:
        if not (arrays.storage_of(member.weight) or arrays.storage_of(member.gradient)):
            dense.append(member)
        elif is_lazy and member.gradient.stype == "row_sparse":
            _apply_to_rows(rule, member, numbers)
        else:
            weight, gradient = (arrays.stored_as(each, "") for each in member[:2])
            _apply_dense(rule, [member._replace(weight=weight, gradient=gradient)], numbers)
            arrays.overwrite(member.weight, weight)
    _apply_dense(rule, dense, numbers)


def _apply_to_rows(rule: Rule, member: Member, numbers: Sequence[Any]) -> None:
    leaves, structure = trees.flatten((member.weight, member.state, member.master))
    tables = [leaf for leaf in leaves if leaf is not None]
    with updates.rows_of(arrays.moved(member.gradient, None), tables) as (gradient, parts):
        rows = iter(parts)
        weight, state, master = trees.unflatten(
            structure, [None if leaf is None else next(rows) for leaf in leaves]
        )
        _apply_dense(rule, [Member(weight, gradient, state, master)], numbers)


def _apply_dense(rule: Rule, members: Sequence[Member], numbers: Sequence[Any]) -> None:
    if modes.current.trace is not None or (rule.needs_axes and members):
        _step_with_axes(rule)(members, numbers)
        return
    groups: dict[Any, list[list[Any]]] = {}
    for member in members:
        shape, size = member.weight.shape, member.weight.size
        leaves, structure = trees.flatten(member)
        kinds = tuple([x if x is None else (x.dtype, x.shape == shape or x.shape) for x in leaves])
        vectors = [
            _runtime.view(x, 0, (size,)) if x is not None and x.shape == shape else x
            for x in leaves
        ]
        if size:
            groups.setdefault((structure, kinds, size >= _ALONE_FROM), []).append(vectors)
    pattern = tuple([float if type(x) is float else x for x in numbers])
    for (structure, kinds, is_large), group in groups.items():
        for batch in itertools.batched(group, 1 if is_large else _MOST_PER_LAUNCH):
            traced = _traced(rule, structure, kinds, len(batch), pattern)
            traced([*itertools.chain(*batch), *numbers])


@functools.lru_cache(maxsize=256)
def _traced(rule: Rule, member: trees.Structure, kinds: Any, count: int, pattern: Any) -> Traced:
    """The step for `count` members. A kind is None, or a dtype with a shape or True: a vector."""
    leaves: list[Any] = []
    dynamic = {}
    for number, kind in itertools.product(range(count), kinds):
        if kind is not None and kind[1] is True:
            dynamic[len(leaves), 0] = (f"size{number}", 2)
        leaves.append(kind and np.zeros((2,) if kind[1] is True else kind[1], kind[0]))
    numbers = [1.0 if each is float else each for each in pattern]
    members = [trees.unflatten(member, each) for each in itertools.batched(leaves, len(kinds))]
    flat, structure = trees.flatten(((members, numbers), {}))
    return Traced(functools.partial(_step, rule), flat, structure, dynamic, static_floats=False)
