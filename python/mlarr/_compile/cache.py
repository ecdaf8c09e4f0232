"""Finds a graph's machine code on disk, or has it compiled."""

from __future__ import annotations

import functools
import hashlib
import importlib.util
import os
from typing import NamedTuple

from mlarr import _runtime
from mlarr._compile import toolchain
from mlarr._core import events
from mlarr._graph.graph import Graph


class Split(NamedTuple):
    """Asks `mlarr-split-backward` to part a graph after so many inputs and outputs."""

    inputs: int
    outputs: int
    residuals: bool


class Loader:
    """What a graph's kernels call for their code on a target."""

    def __init__(self, graph: Graph, split: Split | None = None, marks_steps: bool = False) -> None:
        self.graph, self.split, self._marks_steps = graph, split, marks_steps
        self._loaded: dict[str, _runtime.SharedObject] = {}

    def __call__(self, target: str) -> _runtime.SharedObject:
        if target not in self._loaded:
            # A GPU runs its steps long after the host has passed them.
            marks_steps = self._marks_steps and not target.startswith("sm_")
            code = machine_code(self.graph, target, self.split, marks_steps)
            self._loaded[target] = load_code(code)
        return self._loaded[target]


def load_code(code: bytes) -> _runtime.SharedObject:
    _locate_lapack()
    return _runtime.SharedObject(code)


def key_for(description: str) -> str:
    return hashlib.sha256(f"{_compiler_version()} {description}".encode()).hexdigest()


def machine_code(
    graph: Graph, target: str, split: Split | None = None, marks_steps: bool = False
) -> bytes:
    """The graph as a shared object. `marks_steps` instruments it for the profiler."""
    key = key_for(f"{target} {split} {marks_steps} {graph.fingerprint}")
    code = _runtime.read_cached_kernel(key)
    if code is None:
        with events.timing(events.Kind.COMPILE, "compile"):
            from mlarr._compile import driver

            code = driver.compile_graph(graph, target, split, marks_steps)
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
