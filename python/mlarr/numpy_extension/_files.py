"""Arrays in files."""

from __future__ import annotations

from typing import Any

from mlarr import error
from mlarr._core.files import Path
from mlarr._formats import load_arrays, npz, save_arrays
from mlarr.numpy import ndarray

__all__ = ["load", "save", "savez"]


def save(file: Path, arr: ndarray) -> None:
    """Write one array in the `.npy` format, to exactly this name. A failure keeps the old file.

    A sparse array is written as `scipy.sparse.save_npz` would, and loads under the name "".
    """
    if not hasattr(arr, "dtype"):
        raise error.TypeError(
            f"save: arr must be an array, got {type(arr).__name__};"
            " savez takes several arrays, as *args or **kwds"
        )
    if getattr(arr, "stype", "default") == "default":
        save_arrays(file, [arr], "npy")
    else:
        save_arrays(file, {"": arr}, "npz")


def savez(file: Path, /, *args: ndarray, **kwds: ndarray) -> None:
    """Like `save`, in the `.npz` format. Arrays without a name are "arr_0", "arr_1" and so on."""
    numbered = npz.numbered(args)
    for name in numbered.keys() & kwds.keys():
        raise error.ValueError(f"savez: {name!r} is also the name of a positional array")
    save_arrays(file, numbered | kwds, "npz", "savez")


def load(file: Path) -> Any:
    """The arrays in a `.npy`, `.npz`, `.params` or safetensors file. Nothing is unpickled.

    Named arrays come as a dict, several unnamed ones as a list, and a single one as itself.
    """
    loaded = load_arrays(file)
    return loaded[0] if isinstance(loaded, list) and len(loaded) == 1 else loaded
