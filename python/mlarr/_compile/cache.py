"""Finds a graph's machine code on disk, or has it compiled."""

from __future__ import annotations

import functools
import hashlib
import importlib.util
import os
from collections.abc import Callable
from typing import NamedTuple

from mlarr import _runtime
from mlarr._compile import toolchain
from mlarr._graph.graph import Graph


class Split(NamedTuple):
    """Asks `mlarr-split-backward` to part a graph after so many inputs and outputs."""

    inputs: int
    outputs: int
    residuals: bool


def loader(graph: Graph, split: Split | None = None) -> Callable[[str], _runtime.SharedObject]:
    """What the graph's kernels call for their code on a target."""
    return functools.cache(lambda target: load_code(machine_code(graph, target, split)))


def load_code(code: bytes) -> _runtime.SharedObject:
    _locate_lapack()
    return _runtime.SharedObject(code)


def key_for(description: str) -> str:
    return hashlib.sha256(f"{_compiler_version()} {description}".encode()).hexdigest()


def machine_code(graph: Graph, target: str, split: Split | None = None) -> bytes:
    """The graph as a shared object."""
    key = key_for(f"{target} {split} {graph.fingerprint}")
    code = _runtime.read_cached_kernel(key)
    if code is None:
        from mlarr._compile import driver

        code = driver.compile_graph(graph, target, split)
        _runtime.write_cached_kernel(key, code)
    return code


@functools.cache
def _compiler_version() -> str:
    """Covers the native passes and the Python that writes their input."""
    with open(os.path.join(os.path.dirname(__file__), "emit.py"), "rb") as file:
        return toolchain.build_id() + hashlib.sha256(file.read()).hexdigest()


@functools.cache
def _locate_lapack() -> None:
    """The runtime loads it only when a kernel asks for a routine."""
    spec = importlib.util.find_spec("scipy_openblas64")
    if spec and spec.origin:
        _runtime.set_lapack_folder(os.fsencode(os.path.join(os.path.dirname(spec.origin), "lib")))
