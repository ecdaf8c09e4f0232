"""Decides which of the arrays that the entries use can change, and names them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mlarr import error, random
from mlarr._core import arrays, memory
from mlarr._core.arguments import is_array
from mlarr._sparse.kernels import writes_overlap
from mlarr.aot._entry import TracedEntry
from mlarr.aot._format import Stored, check_names

if TYPE_CHECKING:
    from mlarr.numpy import ndarray

_UNSEEDED_KEY = Stored("uint64", (2,), memoryview(b"\xff" * 16), "random_key", "random_key")


def stored(array: ndarray, name: str = "") -> Stored:
    return Stored(array.dtype.name, array.shape, memory.bytes_of(array), name)


def choose_state(entries: Sequence[TracedEntry], named: Mapping[str, Any]) -> dict[int, Stored]:
    """The state, by the `id` of its arrays.

    It is what the caller named, and what one call leaves for another. An array that is written
    and never read, such as a gradient, is neither.
    """
    used = {key: array for entry in entries for key, array in entry.arrays.items()}
    written = {key for entry in entries for key in entry.new}
    if writes_overlap([*used.values()], [i for i, k in enumerate(used) if k in written]):
        raise error.ValueError(
            "export: the function writes to an array that overlaps another which it uses;"
            " take the views inside the function"
        )
    check_names("state tensor", named)
    names = _names_by_array(named)
    for name, item in named.items():
        if used.keys().isdisjoint(_names_by_array({name: item})):
            raise error.ValueError(f"export: state has {name!r}, which no entry point uses")

    kept = names.keys() & used
    # Keeping an array keeps the ops that write it, which may read others.
    while more := {key for entry in entries for key in reads_of(entry, kept)} & written - kept:
        kept |= more
    if sparse := [array for key, array in used.items() if key in kept and arrays.storage_of(array)]:
        raise error.NotImplementedError(
            f"export: state must be dense, got a {sparse[0].stype} array of shape {sparse[0].shape}"
        )

    for entry in entries:
        if hasattr(entry.model, "collect_params"):
            for key, name in _names_by_array(entry.model.collect_params()).items():
                if name not in names.values():
                    names.setdefault(key, name)
    taken = set(names.values())
    spare = (name for number in itertools.count() if (name := f"state{number}") not in taken)
    return {
        key: _UNSEEDED_KEY
        if array is random._state_and_step()[0]
        else stored(array, names.get(key) or next(spare))
        for key, array in used.items()
        if key in kept
    }


def reads_of(entry: TracedEntry, state: Iterable[int]) -> list[int]:
    """The arrays that the entry needs for its outputs, and for what it writes of `state`."""
    results = [*entry.outputs, *(entry.new[key] for key in state if key in entry.new)]
    needed = {*results, *(x for each in entry.operations(results) for x in each.operands)}
    return [key for key, value in entry.old.items() if value in needed]


def _names_by_array(named: Mapping[str, Any]) -> dict[int, str]:
    names: dict[int, str] = {}
    for name, item in named.items():
        if parts := getattr(item, "collect_params", None) or getattr(item, "_state_arrays", None):
            names = _names_by_array({f"{name}.{k}": each for k, each in parts().items()}) | names
            continue
        # A Gluon parameter stands for its array.
        array = arrays.unwrapped(item.data() if hasattr(item, "grad_req") else item)
        if not is_array(array):
            raise error.TypeError(
                f"export: state[{name!r}] must be an array, a parameter, a block or a trainer,"
                f" got {item!r}"
            )
        names.setdefault(id(array), name)
    return names
