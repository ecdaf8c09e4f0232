"""A graph with the kernels that run it and its gradient."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from mlarr import _runtime
from mlarr._compile import cache
from mlarr._compile.cache import Split
from mlarr._graph.graph import Graph

type Mask = tuple[bool, ...]


class Program:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._halves: dict[tuple[Mask, Mask, bool], tuple[_runtime.Kernel, ...]] = {}
        self._gradients: dict[tuple[Mask, Mask], Program] = {}

    @functools.cached_property
    def kernel(self) -> _runtime.Kernel:
        return cache.load(self.graph).kernel("main")

    def forward_and_backward(self, wanted: Mask, given: Mask) -> Sequence[_runtime.Kernel]:
        """Kernels for the gradients of the `wanted` inputs, from cotangents of `given` outputs.

        Forward maps inputs to outputs and residuals. Backward maps inputs, outputs, residuals and
        cotangents to gradients.
        """
        return self._split(wanted, given, residuals=True)

    def backward(self, wanted: Mask, given: Mask) -> _runtime.Kernel:
        """A backward kernel that needs no residuals, and so can follow `kernel`."""
        return self._split(wanted, given, residuals=False)[0]

    def gradient(self, wanted: Mask, given: Mask) -> Program:
        """A program from inputs and cotangents to gradients, which has gradients of its own."""
        if (wanted, given) not in self._gradients:
            both = self.graph.with_gradient(wanted, given)
            gradients = both.outputs[len(given) :]
            graph = Graph(both.inputs, both.operations, gradients, both.sizes)
            self._gradients[wanted, given] = Program(graph)
        return self._gradients[wanted, given]

    def _split(self, wanted: Mask, given: Mask, residuals: bool) -> Sequence[_runtime.Kernel]:
        key = (wanted, given, residuals)
        if key not in self._halves:
            split = Split(len(wanted), len(given), residuals)
            library = cache.load(self.graph.with_gradient(wanted, given), split)
            names = ("forward", "backward") if residuals else ("backward",)
            self._halves[key] = tuple(map(library.kernel, names))
        return self._halves[key]
