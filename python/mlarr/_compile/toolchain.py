"""Where the compiler's native parts are. Only `context` loads MLIR."""

from __future__ import annotations

import functools
import importlib
import os
import threading
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mlir import ir

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_loading = threading.Lock()


@functools.cache
def build_id() -> str:
    """A hash of the compiler's binary."""
    with open(os.path.join(_PACKAGE, "_compile", "build_id.txt")) as file:
        return file.read()


def math_library() -> str:
    """The path of the SLEEF library that kernels link against."""
    return os.path.join(os.path.dirname(_PACKAGE), "mlarr_runtime", "libsleef.so.3")


def context() -> ir.Context:
    """The process's one MLIR context, with the mlarr dialect loaded."""
    with _loading:
        return _load()


@functools.cache
def _load() -> ir.Context:
    from mlir import ir

    new = ir.Context()
    # MLIR's threads would not survive a fork, and kernels are too small to gain from them.
    new.enable_multithreading(False)
    importlib.import_module("mlarr._compiler").register(new)
    importlib.import_module("mlarr._compile.dialect.mlarr")
    return new
