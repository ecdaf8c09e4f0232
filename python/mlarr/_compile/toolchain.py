"""Where the compiler's native parts are. Only `context` loads MLIR."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
import sys
import threading
from importlib.machinery import ModuleSpec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mlir import ir

_PACKAGE = os.path.dirname(os.path.dirname(__file__))

# A wheel keeps MLIR's bindings and the runtime inside the package. A checkout has the bindings
# in its environment, and the runtime beside the package.
_PRIVATE_MLIR = os.path.join(_PACKAGE, "_vendor", "mlir")
_IS_WHEEL = os.path.isdir(_PRIVATE_MLIR)

_loading = threading.Lock()


@functools.cache
def build_id() -> str:
    """A hash of the compiler's binary."""
    with open(os.path.join(_PACKAGE, "_compile", "build_id.txt")) as file:
        return file.read()


def math_library() -> str:
    """The path of the SLEEF library that kernels link against."""
    parent = os.path.join(_PACKAGE, "_bundled") if _IS_WHEEL else os.path.dirname(_PACKAGE)
    return os.path.join(parent, "mlarr_runtime", "libsleef.so.3")


@functools.cache
def libdevice() -> str | None:
    """The path of NVIDIA's math functions for GPUs, if their package is installed."""
    spec = importlib.util.find_spec("nvidia")
    for folder in (spec and spec.submodule_search_locations) or ():
        path = os.path.join(folder, "cuda_nvcc", "nvvm", "libdevice", "libdevice.10.bc")
        if os.path.isfile(path):
            return path
    return None


def context() -> ir.Context:
    """The process's one MLIR context, with the mlarr dialect loaded."""
    with _loading:
        return _load()


@functools.cache
def _load() -> ir.Context:
    if _IS_WHEEL:
        _claim_mlir_name()
    from mlir import ir

    new = ir.Context()
    # MLIR's threads would not survive a fork, and kernels are too small to gain from them.
    new.enable_multithreading(False)
    importlib.import_module("mlarr._compiler").register(new)
    importlib.import_module("mlarr._compile.dialect.mlarr")
    return new


class _PrivateMlirFinder:
    """Serves the wheel's bindings as `mlir`, the only name that their binaries work under."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "mlir":
            return None
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [_PRIVATE_MLIR]
        return spec


def _claim_mlir_name() -> None:
    """Import the wheel's bindings, even if another package named mlir is installed."""
    sys.meta_path.insert(0, _PrivateMlirFinder)
    try:
        package = importlib.import_module("mlir")
    finally:
        sys.meta_path.remove(_PrivateMlirFinder)
    if list(getattr(package, "__path__", ())) != [_PRIVATE_MLIR]:
        raise ImportError(
            "mlarr compiles with its own copy of MLIR's bindings, but this process has imported "
            f"another package of that name: {package!r}. Use the two in separate processes."
        )


if _IS_WHEEL:
    # Last, so that `import mlir` works after `import mlarr` and hides no installed package.
    sys.meta_path.append(_PrivateMlirFinder)
