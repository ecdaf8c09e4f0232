"""An artifact's inputs and outputs, from and to files."""

import zipfile
from collections.abc import Mapping, Sequence
from typing import Any

import numpy

from mlarr import error
from mlarr._core import files
from mlarr._formats import load_arrays, save_arrays
from mlarr_runtime import CSR, RowSparse, TensorSpec


def read_inputs(arguments: Sequence[str], specs: Sequence[TensorSpec]) -> dict[str, Any]:
    """The arrays in the files, by input. Those without the name of one fill the rest in order."""
    names = [spec.name for spec in specs]
    inputs: dict[str, Any] = {}
    unnamed: list[Any] = []
    for argument in arguments:
        name, _, path = argument.partition("=")
        is_named = name in names and bool(path)
        found = _read(path if is_named else argument)
        if is_named and len(found) != 1 and name not in found:
            raise error.ValueError(f"{path!r} holds {len(found)} arrays, and none is {name!r}")
        if is_named:
            found = {name: found.get(name, next(iter(found.values())))}
        for key, array in found.items():
            if key in inputs:
                raise error.ValueError(f"the input {key!r} is given twice")
            if key in names:
                inputs[key] = array
            elif len(found) == 1 or key.startswith("arr_"):
                unnamed.append(array)
            else:
                raise error.ValueError(f"{argument!r} holds {key!r}, but the inputs are {names}")
    remaining = [name for name in names if name not in inputs]
    if len(unnamed) > len(remaining):
        raise error.ValueError(f"got {len(inputs) + len(unnamed)} arrays for the inputs {names}")
    return inputs | dict(zip(remaining, unnamed, strict=False))


def _read(path: str) -> dict[str, Any]:
    if (matrix := _read_scipy_matrix(path)) is not None:
        return {"arr_0": matrix}
    found = load_arrays(path, "run")
    pairs = found.items() if isinstance(found, dict) else enumerate(found)
    return {key if isinstance(key, str) else f"arr_{key}": _on_host(x) for key, x in pairs}


def _read_scipy_matrix(path: str) -> CSR | None:
    """What `scipy.sparse.save_npz` wrote. Damage is left for the usual reader to describe."""
    try:
        with files.reading(path) as file, numpy.lib.npyio.NpzFile(file) as saved:
            if not {"format", "shape", "data"} <= set(saved):
                return None
            layout = saved["format"].astype(str).item()
            if layout == "csr":
                return CSR(saved["data"], saved["indices"], saved["indptr"], tuple(saved["shape"]))
    except (zipfile.BadZipFile, KeyError, ValueError):
        return None
    raise error.ValueError(f"{path!r} holds a {layout} matrix; save its tocsr() instead")


def _on_host(array: Any) -> Any:
    if array.stype == "default":
        return array.asnumpy()
    data, indices = array.data.asnumpy(), array.indices.asnumpy()
    if array.stype == "row_sparse":
        return RowSparse(data, indices, array.shape)
    return CSR(data, indices, array.indptr.asnumpy(), array.shape)


def write_outputs(path: str, outputs: Mapping[str, Any]) -> None:
    """A sparse output becomes its components, as NAME.data and so on."""
    arrays: dict[str, Any] = {}
    for name, value in outputs.items():
        if isinstance(value, CSR | RowSparse):
            arrays |= {f"{name}.{part}": numpy.asarray(x) for part, x in value._asdict().items()}
        else:
            arrays[name] = value
    if not path.endswith(".npy"):
        save_arrays(path, arrays, "npz" if path.endswith(".npz") else None, "run")
    elif len(arrays) == 1:
        save_arrays(path, [*arrays.values()], "npy", "run")
    else:
        raise error.ValueError(f"a .npy file cannot hold all of {[*arrays]}; name a .npz file")
