"""The keys and arrays that a store's calls take."""

from __future__ import annotations

import functools
import numbers
import operator
from collections.abc import Iterable
from typing import Any

from mlarr import error
from mlarr._core import arrays
from mlarr._core.arguments import is_array
from mlarr._core.modes import Scope
from mlarr.numpy import ndarray

type Key = int | str
type Groups = dict[Key, list[ndarray]]

# What a store does is never differentiated, even inside `autograd.record()`.
UNRECORDED = functools.partial(Scope, False)


def pairs(op: str, key: Any, value: Any, name: str = "value") -> list[tuple[Key, Any]]:
    """Each key with what was given for it."""
    if not isinstance(key, list | tuple):
        return [(_as_key(op, key), value)]
    if not isinstance(value, list | tuple) or len(value) != len(key):
        found = len(value) if isinstance(value, list | tuple) else type(value).__name__
        raise error.ValueError(f"{op}: {name} must be a list for {len(key)} keys, got {found}")
    return [(_as_key(op, one), given) for one, given in zip(key, value, strict=True)]


def by_key(op: str, key: Any, value: Any, name: str = "value") -> Groups:
    """The `np` arrays of each key. A key that is given twice has the arrays of both."""
    groups: Groups = {}
    for one, given in pairs(op, key, value, name):
        groups.setdefault(one, []).extend(as_arrays(op, one, given, name))
    return groups


def as_arrays(op: str, key: Key, given: Any, name: str) -> list[ndarray]:
    listed = [*map(arrays.unwrapped, given if isinstance(given, list | tuple) else [given])]
    if not listed or not all(map(is_array, listed)):
        found = ", ".join(type(item).__name__ for item in listed) or "an empty list"
        raise error.TypeError(f"{op}: {name} for key {key!r} must be mlarr arrays, got {found}")
    return listed


def _as_key(op: str, key: Any) -> Key:
    if isinstance(key, str):
        return str(key)
    if isinstance(key, numbers.Integral) and not isinstance(key, bool):
        return int(key)
    raise error.TypeError(f"{op}: a key must be an integer or a string, got {key!r}")


def total(values: Iterable[ndarray]) -> ndarray:
    """The sum, as a new array on the first one's device."""
    first, *others = values
    if not others:
        return first.detach().copy()
    return functools.reduce(operator.add, (x.to_device(first.device) for x in others), first)
