"""Files of `nd` arrays."""

from __future__ import annotations

from typing import Any

from mlarr import _formats
from mlarr._core.arguments import is_array
from mlarr._core.arrays import unwrapped
from mlarr.ndarray.ndarray import NDArray, wrap

__all__ = ["load", "load_frombuffer", "save"]

type Loaded = list[NDArray] | dict[str, NDArray]


def _wrapped(arrays: Any) -> Loaded:
    if isinstance(arrays, dict):
        return {name: wrap(array) for name, array in arrays.items()}
    return [*map(wrap, arrays)]


def save(fname: Any, data: Any) -> None:
    """Save an array, a list or a dict of them, in the format that MXNet reads."""
    _formats.save_arrays(fname, [data] if is_array(unwrapped(data)) else data)


def load(fname: Any) -> Loaded:
    """The arrays of a `.params`, safetensors, npz or npy file; a dict if they have names."""
    return _wrapped(_formats.load_arrays(fname))


def load_frombuffer(buf: bytes) -> Loaded:
    """`load` for a file's bytes."""
    return _wrapped(_formats.load_buffer(buf, "load_frombuffer"))
