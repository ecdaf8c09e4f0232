"""A graph with the kernels that run it and its gradient."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mlarr import _runtime
from mlarr._compile import cache
from mlarr._compile.cache import Split
from mlarr._graph.graph import Form, Graph, Value
from mlarr._sparse import gradients as sparse_gradients

if TYPE_CHECKING:
    from mlarr._sparse.kernels import SparseKernel

type Mask = tuple[Form, ...]
type Kernel = _runtime.Kernel | SparseKernel


class Program:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._halves: dict[tuple[Mask, Mask, bool], tuple[Kernel, ...]] = {}
        self._gradients: dict[tuple[Mask, Mask], Program] = {}

    @functools.cached_property
    def kernel(self) -> Kernel:
        return self.adapted(_runtime.Kernel("main", cache.Loader(self.graph)), self.graph.outputs)

    def adapted(self, kernel: _runtime.Kernel, results: Sequence[Value]) -> Kernel:
        """A kernel of this program, which starts with `results`, for arrays of any storage."""
        if not self.is_sparse:
            return kernel
        from mlarr._sparse.kernels import SparseKernel

        return SparseKernel(kernel, [each.storage for each in results])

    @functools.cached_property
    def is_sparse(self) -> bool:
        """Whether an argument, a result or an argument's gradient may be sparse."""
        graph = self.graph
        return any(v.storage or v.has_sparse_gradient for v in (*graph.inputs, *graph.outputs))

    @functools.cached_property
    def contracts(self) -> list[bool]:
        """For each input, whether it is sparse and enters a product or a sum."""
        return [
            bool(value.storage) and sparse_gradients.is_contracted(value, self.graph.operations)
            for value in self.graph.inputs
        ]

    @functools.cached_property
    def sparsifies(self) -> bool:
        """Whether it drops zeros of a dense value, which have a gradient all the same."""
        conversions = (each for each in self.graph.operations if each.name == "convert")
        return any(not each.operands[0].storage for each in conversions)

    def forward_and_backward(self, wanted: Mask, given: Mask) -> Sequence[Kernel]:
        """Kernels for the gradients of the `wanted` inputs, from cotangents of `given` outputs.

        Forward maps inputs to outputs and residuals. Backward maps inputs, outputs, residuals and
        cotangents to gradients.
        """
        return self._split(wanted, given, residuals=True)

    def backward(self, wanted: Mask, given: Mask) -> Kernel:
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

    def _split(self, wanted: Mask, given: Mask, residuals: bool) -> Sequence[Kernel]:
        key = (wanted, given, residuals)
        if key not in self._halves:
            split = Split(len(wanted), len(given), residuals)
            both = self.graph.with_gradient(wanted, given)
            load = cache.Loader(both, split)
            results = {"forward": self.graph.outputs, "backward": both.outputs[len(given) :]}
            names = ("forward", "backward") if residuals else ("backward",)
            self._halves[key] = tuple(
                self.adapted(_runtime.Kernel(n, load), results[n]) for n in names
            )
        return self._halves[key]
