"""Optimizer states as bytes: a `.params` file of their arrays, and of JSON that arranges them."""

from __future__ import annotations

import io
import json
import numbers
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy

from mlarr import _formats, error
from mlarr._core import arrays
from mlarr._core.arguments import is_array
from mlarr._formats import params
from mlarr.numpy import ndarray
from mlarr.optimizer._schedule import Index, plain_attributes

if TYPE_CHECKING:
    from mlarr.optimizer._base import Optimizer

_MANIFEST = "mlarr.optimizer_states"
_VERSION = 1
_CONTAINERS: dict[str, Any] = {"tuple": tuple, "list": list}


class Saved(NamedTuple):
    states: dict[Index, Any]
    counts: dict[Index, int]
    num_update: int
    settings: dict[str, Any]
    schedule: dict[str, Any]

    def restore(self, optimizer: Optimizer) -> None:
        optimizer.num_update = self.num_update
        for owner, values in ((optimizer, self.settings), (optimizer.lr_scheduler, self.schedule)):
            for name in values.keys() & _settings(owner).keys():
                setattr(owner, name, values[name])


def _settings(owner: Any) -> dict[str, Any]:
    found = plain_attributes(owner)
    # A scheduler is the program's, and is kept whether or not the saved optimizer had one.
    found.pop("lr_scheduler", None)
    return {**found, "lr": float(owner.lr)} if hasattr(owner, "lr_scheduler") else found


def encode(optimizer: Optimizer, states: Mapping[Index, Any], with_settings: bool) -> bytes:
    found: dict[str, ndarray] = {}

    def described(state: Any) -> Any:
        array = arrays.unwrapped(state)
        if is_array(array):
            found[name := str(len(found))] = array
            return {"np" if array is state else "nd": name}
        if isinstance(state, list | tuple):
            return {"list" if isinstance(state, list) else "tuple": [*map(described, state)]}
        if isinstance(state, dict):
            return {"dict": [described((key, value)) for key, value in state.items()]}
        if isinstance(state, numbers.Real | str | None):
            return state.item() if isinstance(state, numpy.generic) else state
        raise error.TypeError(f"get_states: cannot save a {type(state).__name__} in a state")

    manifest = {
        "version": _VERSION,
        "optimizer": type(optimizer).__name__,
        "num_update": int(optimizer.num_update),
        "counts": described(optimizer._index_update_count),
        "states": described(dict(states)),
        "settings": _settings(optimizer) if with_settings else {},
        "scheduler": type(optimizer.lr_scheduler).__name__,
        "schedule": _settings(optimizer.lr_scheduler) if with_settings else {},
    }
    text = numpy.frombuffer(json.dumps(manifest).encode(), "uint8")
    stream = io.BytesIO()
    params.write(stream, {_MANIFEST: arrays.from_host(text, "get_states"), **found})
    return stream.getvalue()


def decode(data: bytes, optimizer: Optimizer) -> Saved:
    found = _formats.load_buffer(data, "set_states")
    if not isinstance(found, dict) or _MANIFEST not in found:
        raise error.ValueError("set_states: these are arrays, but not an optimizer's states")

    def built(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        ((kind, content),) = node.items()
        if kind in ("np", "nd"):
            return found[content] if kind == "np" else found[content].as_nd_ndarray()
        return (dict if kind == "dict" else _CONTAINERS[kind])(map(built, content))

    try:
        manifest = json.loads(found[_MANIFEST].tobytes())
        if manifest["version"] > _VERSION:
            raise error.ValueError(
                f"set_states: format version {manifest['version']} needs a newer mlarr"
            )
        if manifest["optimizer"] != type(optimizer).__name__:
            raise error.ValueError(
                f"set_states: the states are of {manifest['optimizer']!r},"
                f" but the optimizer is {type(optimizer).__name__!r}"
            )
        has_same_schedule = manifest["scheduler"] == type(optimizer.lr_scheduler).__name__
        return Saved(
            dict(built(manifest["states"])),
            {index: int(count) for index, count in built(manifest["counts"]).items()},
            int(manifest["num_update"]),
            dict(manifest["settings"]),
            dict(manifest["schedule"]) if has_same_schedule else {},
        )
    except error.MXNetError:
        raise
    except (
        ValueError,
        TypeError,
        KeyError,
        AttributeError,
        RecursionError,
        OverflowError,
    ) as cause:
        raise error.ValueError(f"set_states: the description is damaged ({cause!r})") from None
