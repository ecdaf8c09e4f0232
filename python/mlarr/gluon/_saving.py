"""Parameters to files and back. A load checks everything before it changes anything."""

from __future__ import annotations

import collections
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mlarr import _formats, error
from mlarr import numpy as np
from mlarr._core import arrays
from mlarr._core.arguments import check_choice
from mlarr.gluon._replicas import Devices, as_devices
from mlarr.gluon.parameter import Parameter

type Naming = Mapping[str, Parameter]


def listed(names: Iterable[str]) -> str:
    """The first few names, for a message."""
    texts = [*map(repr, names)]
    more = f" and {len(texts) - 6} more" if len(texts) > 6 else ""
    return ", ".join(texts[:6]) + more or "none"


def by_name(parameters: Naming, prefix: str = "") -> dict[str, Parameter]:
    """The parameters by name, without `prefix`. Those that share a name keep their keys."""
    counts = collections.Counter(each.name for each in set(parameters.values()))
    return {
        each.name.removeprefix(prefix) if counts[each.name] == 1 else key: each
        for key, each in parameters.items()
    }


def save(filename: Any, parameters: Naming, op: str) -> None:
    _formats.save_arrays(filename, {k: each._reduce() for k, each in parameters.items()}, op=op)


def read(filename: Any, op: str) -> dict[str, np.ndarray]:
    saved = _formats.load_arrays(filename, op)
    if isinstance(saved, list) and saved:
        raise error.ValueError(f"{op}: the arrays in {os.fspath(filename)!r} have no names")
    return saved if isinstance(saved, dict) else {}


def as_saved(given: Mapping[str, Any], source: str) -> dict[str, np.ndarray]:
    """`np` arrays by name, without the marks that a checkpoint puts before the names."""
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise error.TypeError(f"{source}: expected arrays by name, got {type(given).__name__}")
    return {
        name[4:] if name.startswith(("arg:", "aux:")) else name: arrays.as_array(value, source)
        for name, value in given.items()
    }


def load(
    namings: Sequence[Naming],
    saved: Mapping[str, np.ndarray],
    source: str,
    device: Devices,
    allow_missing: bool,
    ignore_extra: bool,
    cast_dtype: bool,
    dtype_source: str,
) -> None:
    """Load by whichever of `namings`, which name the same parameters, fits `saved` best."""
    check_choice(dtype_source, ("current", "saved"), source, "dtype_source")
    devices = as_devices(source, device)
    naming = max(namings, key=lambda each: len(each.keys() & saved.keys()))
    found = {naming[name]: name for name in saved if name in naming}
    missing = [name for name, parameter in naming.items() if parameter not in found]
    if missing and not allow_missing:
        raise error.AssertionError(
            f"{source}: it lacks {listed(missing)}, and has {listed(saved)};"
            " allow_missing=True loads the rest"
        )
    extra = [name for name in saved if name not in naming]
    if extra and not ignore_extra:
        raise error.AssertionError(
            f"{source}: no parameter is named {listed(extra)}; ignore_extra=True loads the rest"
        )
    for parameter, name in found.items():
        parameter._check_replaceable()
        try:
            parameter._check_saved(saved[name], cast_dtype)
        except error.AssertionError as cause:
            raise error.AssertionError(f"{source}: {name!r} does not fit: {cause}") from None
    for parameter, name in found.items():
        parameter._load_init(saved[name], devices, cast_dtype, dtype_source)
