"""A block's parameters in files."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from mlarr import numpy as np
from mlarr.gluon import _saving
from mlarr.gluon._replicas import Devices
from mlarr.gluon._tree import Tree


class StoredTree(Tree):
    def save_parameters(self, filename: Any, deduplicate: bool = False) -> None:
        """Write the parameters by path. With `deduplicate`, a shared one is written once.

        The format is MXNet's `.params`, unless the name ends in ".safetensors" or ".npz".
        """
        paths = {
            path + block._saved_name(name): parameter
            for path, block in self._blocks()
            for name, parameter in block._own_parameters().items()
        }
        if deduplicate:
            paths = {path: each for each, path in {v: k for k, v in paths.items()}.items()}
        _saving.save(filename, paths, "save_parameters")

    def load_parameters(
        self,
        filename: Any,
        device: Devices = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        cast_dtype: bool = False,
        dtype_source: str = "current",
        *,
        ctx: Devices = None,
    ) -> None:
        """Read parameters that were saved by path or by name. An error leaves them unchanged.

        With `cast_dtype`, `dtype_source` says which dtype wins: "current" or "saved".
        """
        saved = _saving.read(filename, "load_parameters")
        source = f"load_parameters: cannot load {os.fspath(filename)!r}"
        options = (allow_missing, ignore_extra, cast_dtype, dtype_source)
        self._load(saved, source, ctx if device is None else device, *options)

    def load_dict(
        self,
        param_dict: Mapping[str, Any],
        device: Devices = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        cast_dtype: bool = False,
        dtype_source: str = "current",
        *,
        ctx: Devices = None,
    ) -> None:
        """As `load_parameters`, from a dict of arrays."""
        options = (allow_missing, ignore_extra, cast_dtype, dtype_source)
        self._load(param_dict, "load_dict", ctx if device is None else device, *options)

    def _load(self, given: Mapping[str, Any], source: str, *options: Any) -> None:
        saved = _saving.as_saved(given, source)
        for path, block in self._blocks():
            block._adapt_saved(saved, path)
        paths = self._paths()
        namings = [paths, _saving.by_name(paths), _saving.by_name(paths, self.prefix)]
        _saving.load(namings, saved, source, *options)

    def _saved_name(self, name: str) -> str:
        """What MXNet's files call this block's parameter `name`."""
        return name

    def _adapt_saved(self, saved: dict[str, np.ndarray], path: str) -> None:
        """Rewrite the entries that another MXNet version saved for this block, under `path`."""

    def save_params(self, filename: Any) -> None:
        """Write the parameters by name, as MXNet did before 1.2."""
        self.collect_params().save(filename, strip_prefix=self.prefix)

    load_params = load_parameters

    def save(self, prefix: str) -> None:
        """Write the parameters to `<prefix>-model.params`."""
        self.save_parameters(f"{prefix}-model.params")

    def load(self, prefix: str) -> None:
        """Read what `save` wrote."""
        self.load_parameters(f"{prefix}-model.params")
