"""Checkpoints: a `<prefix>-symbol.json` file, and its arrays in `<prefix>-<epoch>.params`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from mlarr import _formats, error, symbol
from mlarr._core.arguments import as_int
from mlarr._core.files import as_path
from mlarr.ndarray.ndarray import NDArray, wrap

__all__ = ["BatchEndParam", "load_checkpoint", "load_params", "save_checkpoint"]

type _Path = str | os.PathLike[str]
type _Arrays = dict[str, NDArray]


class BatchEndParam(NamedTuple):
    """What a callback gets after a batch."""

    epoch: int
    nbatch: int
    eval_metric: Any
    locals: dict[str, Any] | None


def _params_file(prefix: _Path, epoch: int, op: str, ending: str = "params") -> str:
    return f"{as_path(prefix, op, 'prefix')}-{as_int(epoch, op, 'epoch'):04d}.{ending}"


def _write(path: _Path, arguments: Mapping[str, Any], states: Mapping[str, Any], op: str) -> None:
    groups = {"arg": arguments, "aux": states}
    saved = {f"{kind}:{name}": x for kind, group in groups.items() for name, x in group.items()}
    _formats.save_arrays(path, saved, op=op)


def _read(path: _Path, op: str) -> tuple[_Arrays, _Arrays]:
    saved = _formats.load_arrays(path, op) or {}
    names = saved if isinstance(saved, dict) else [""]
    stray = [name for name in names if not name.startswith(("arg:", "aux:"))]
    if not isinstance(saved, dict) or stray:
        raise error.ValueError(
            f"{op}: {os.fspath(path)!r} is not a checkpoint, in which each name starts with 'arg:'"
            f" or 'aux:'; it has {stray[0]!r}"
        )
    arguments, states = (
        {name[4:]: wrap(array) for name, array in saved.items() if name.startswith(kind)}
        for kind in ("arg:", "aux:")
    )
    return arguments, states


def save_checkpoint(
    prefix: _Path,
    epoch: int,
    symbol: symbol.Symbol | None,
    arg_params: Mapping[str, Any],
    aux_params: Mapping[str, Any],
    remove_amp_cast: bool = True,
) -> None:
    """Write the arrays, and the symbol unless it is None."""
    op = "save_checkpoint"
    _write(_params_file(prefix, epoch, op), arg_params, aux_params, op)
    if symbol is not None:
        symbol.save(f"{os.fspath(prefix)}-symbol.json", remove_amp_cast)


def load_params(prefix: _Path, epoch: int) -> tuple[_Arrays, _Arrays]:
    """A checkpoint's arguments and auxiliary states, by name."""
    return _read(_params_file(prefix, epoch, "load_params"), "load_params")


def load_checkpoint(prefix: _Path, epoch: int) -> tuple[symbol.Symbol, _Arrays, _Arrays]:
    """A checkpoint's symbol, arguments and auxiliary states."""
    op = "load_checkpoint"
    path = _params_file(prefix, epoch, op)
    return symbol.load(f"{os.fspath(prefix)}-symbol.json"), *_read(path, op)
