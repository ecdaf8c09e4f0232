"""What a block remembers of its last call, from which it can be exported."""

from __future__ import annotations

import dataclasses
import functools
from typing import Any

from mlarr import numpy as np
from mlarr._jit import trees
from mlarr.gluon._kinds import are_np

type Remembered = tuple[trees.Structure, list[Any]]

NO_CALL: Remembered = (None, [None])


@dataclasses.dataclass(slots=True)
class _Like:
    """What is remembered of an array."""

    shape: tuple[int, ...]
    dtype: Any


@functools.cache
def _flat_structure(count: int) -> trees.Structure:
    return trees.flatten(((None,) * count, {}))[1]


def remembered(args: Any, kwargs: Any) -> Remembered:
    if not kwargs and are_np(args):
        return _flat_structure(len(args)), [_Like(x.shape, x.dtype) for x in args]
    leaves, structure = trees.flatten((args, kwargs), unwrap=True)
    return structure, [_Like(x.shape, x.dtype) if isinstance(x, np.ndarray) else x for x in leaves]


def with_zeros(call: Remembered) -> Any:
    structure, likes = call
    leaves = [np.zeros(x.shape, x.dtype) if type(x) is _Like else x for x in likes]
    return trees.unflatten(structure, leaves)
