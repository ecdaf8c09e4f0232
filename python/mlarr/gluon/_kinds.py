"""Lets code that is written for `np` arrays take `nd` arrays, and answer in kind."""

from __future__ import annotations

import functools
import inspect
import threading
from collections.abc import Callable, Iterable
from typing import Any

from mlarr._core import arguments
from mlarr._core.front import Front
from mlarr._jit import trees
from mlarr.numpy import ndarray

_ARRAYS = (ndarray, Front)
_ONLY_NP = frozenset([ndarray])


class _Calling(threading.local):
    # Whether the innermost running block works on `nd` arrays; None outside blocks.
    is_nd: bool | None = None
    depth = 0
    block: Any = None
    # Arrays that a 1.x subclass passes to a built-in layer in place of its parameters' values.
    stand_ins: dict[Any, ndarray] | None = None


calling = _Calling()


def is_nd(value: Any) -> bool:
    return isinstance(value, Front)


def is_symbol(value: Any) -> bool:
    return not isinstance(value, _ARRAYS) and arguments.is_symbol(value)


def are_np(args: Iterable[Any]) -> bool:
    """Whether there is nothing but `np` arrays. That commonest call needs no search."""
    return _ONLY_NP.issuperset(map(type, args))


def tensors_in(values: Iterable[Any]) -> list[Any]:
    """The arrays and symbols among `values` and in their lists, tuples and dicts."""
    found = []
    for value in values:
        if isinstance(value, _ARRAYS) or is_symbol(value):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += tensors_in(value)
        elif isinstance(value, dict):
            found += tensors_in(value.values())
    return found


def as_np(tree: Any) -> Any:
    leaves, structure = trees.flatten(tree)
    return trees.unflatten(structure, [x._array if is_nd(x) else x for x in leaves])


def as_nd(tree: Any) -> Any:
    leaves, structure = trees.flatten(tree)
    wrapped = [x.as_nd_ndarray() if isinstance(x, ndarray) else x for x in leaves]
    return trees.unflatten(structure, wrapped)


def on_np[F: Callable[..., Any]](function: F) -> F:
    """Give `function` only `np` arrays. Its results have the kind of the first array passed."""

    is_method = next(iter(inspect.signature(function).parameters), None) == "self"

    @functools.wraps(function)
    def in_kind(*args: Any, **kwargs: Any) -> Any:
        if is_method and calling.is_nd is False and not kwargs and are_np(args[1:]):
            return function(*args)
        kinds = [*map(is_nd, tensors_in((*args, *kwargs.values())))]
        if any(kinds):
            args, kwargs = as_np((args, kwargs))
        outer, calling.is_nd = calling.is_nd, False
        try:
            result = function(*args, **kwargs)
        finally:
            calling.is_nd = outer
        return as_nd(result) if kinds and kinds[0] else result

    return in_kind  # type: ignore[return-value]
