"""Finds `mxnet`, its submodules and its distribution."""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from mlarr._core.aliases import ModuleAliases
from mlarr.compat import _internals

VERSIONS = {1: "1.9.1", 2: "2.0.0"}

# MXNet's files that programs import from, by the package that has all their names here.
_FILES = {
    "gluon.contrib.nn": ("basic_layers",),
    "gluon.data": ("dataloader", "dataset", "sampler"),
    "gluon.data.vision": ("datasets",),
    "gluon.model_zoo.vision": ("resnet",),
    "gluon.nn": ("activations", "basic_layers", "conv_layers"),
    "gluon.rnn": ("conv_rnn_cell", "rnn_cell", "rnn_layer"),
    "image": ("image",),
    "io": ("io",),
    "module": ("base_module", "module"),
    "ndarray": ("ndarray", "op", "utils"),
    "numpy": ("multiarray",),
    "optimizer": ("optimizer", "updater"),
    "symbol": ("op", "symbol"),
}


class Finder(ModuleAliases):
    """For `sys.meta_path`. What it loads are mlarr's own module objects."""

    def __init__(self, api: int) -> None:
        super().__init__("mxnet", {})
        self.api = api

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] == "mxnet":
            self._real[name] = _resolve(name).__name__
            _explain_missing_names()
        return super().find_spec(name)

    def find_distributions(self, context: Any = None) -> Iterator[Any]:
        """For `importlib.metadata.version("mxnet")`."""
        import importlib.metadata

        description = f"Name: mxnet\nVersion: {VERSIONS[self.api]}\nSummary: Served by mlarr\n"

        class Served(importlib.metadata.Distribution):
            def read_text(self, filename: str) -> str | None:
                return description if filename == "METADATA" else None

            def locate_file(self, path: Any) -> Any:
                return path

        if (getattr(context, "name", None) or "").lower() == "mxnet":
            yield Served()


def _resolve(name: str) -> ModuleType:
    outer, _, inner = name.rpartition(".")
    if not outer:
        return importlib.import_module("mlarr")
    package = importlib.import_module(outer)
    real = f"{package.__name__}.{inner}"
    try:
        return importlib.import_module(real)
    except ModuleNotFoundError as cause:
        if cause.name != real:
            raise
    if isinstance(member := getattr(package, inner, None), ModuleType):
        return member
    if inner in _FILES.get(package.__name__.removeprefix("mlarr."), ()):
        return package
    raise ModuleNotFoundError(_lacking(name), name=name)


def _lacking(name: str) -> str:
    return f"mlarr, which serves mxnet in this process, does not have {name}"


def _explain_missing_names() -> None:
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "mlarr" and "._" not in name:
            own = vars(module).get("__getattr__")
            if getattr(own, "func", None) is not _look_up:
                vars(module)["__getattr__"] = functools.partial(_look_up, module.__name__, own)


def _look_up(module: str, own: Callable[[str], Any] | None, name: str) -> Any:
    if name == "__path__":
        # As a package, a module lets the finder speak about the submodules that MXNet has there.
        return []
    if own is not None:
        try:
            found = own(name)
        except AttributeError as cause:
            # Another message says more: what to use instead, or that an import failed.
            if not str(cause).endswith(f"has no attribute {name!r}"):
                raise
        else:
            if isinstance(found, ModuleType):
                _explain_missing_names()
            return found
    asked = f"{module.replace('mlarr', 'mxnet', 1)}.{name}"
    if asked in _internals.BY_NAME:
        return _internals.BY_NAME[asked]
    raise AttributeError(_lacking(asked))
