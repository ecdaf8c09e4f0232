"""Programs with sparse arguments or results on the tape, and the forms of their gradients."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from mlarr import _runtime
from mlarr._autodiff import nodes
from mlarr._autodiff.nodes import Copy, Gradients, Node, Source, Variable, with_shape
from mlarr._compile.program import Mask, Program
from mlarr._core import arrays
from mlarr._graph.graph import SAMPLED, Form
from mlarr._sparse import cells, gradients

if TYPE_CHECKING:
    from mlarr.numpy import ndarray


def _origin(source: Source) -> Source:
    """Copies of an array share its fate."""
    while isinstance(node := source[0], Copy) and any(node.sources) and not node.observers:
        source = node.sources[0]  # type: ignore[assignment]
    return source


def _destination(source: Source) -> str | None:
    """The storage of the array that receives the gradient, if the source is a variable."""
    node, number = source
    variable = node if isinstance(node, Variable) else (node.observers or {}).get(number, [None])[0]
    return None if variable is None or variable.grad is None else cells.storage_of(variable.grad)


def _needs_every_element(source: Source) -> bool:
    """Whether a sparse array's gradient is wanted where the array stores nothing, too."""
    source = _origin(source)
    destination = _destination(source)
    if destination is not None and not gradients.can_be_sampled(destination):
        return True
    node = source[0]
    return node.needs_every_element if isinstance(node, SparseCall) else any(node.sources)


class SparseCall(Node):
    """A program's run. Its backward kernel depends on the storages that the tape meets."""

    __slots__ = ("_arguments", "_outputs", "_prepared", "_program", "_sizes", "needs_every_element")
    passes_gradient = takes_sparse = True

    def __init__(
        self, program: Program, arguments: Sequence[ndarray], sizes: Sequence[int]
    ) -> None:
        super().__init__([each._source if arrays.is_taped(each) else None for each in arguments])
        self._program = program
        self._arguments: Sequence[ndarray] = [*map(cells.snapshot, arguments)]
        self._sizes = sizes
        self._outputs: Sequence[ndarray] = ()
        self._prepared: tuple[Any, ...] | None = None
        inputs = program.graph.inputs
        self.needs_every_element: bool = any(
            _needs_every_element(source) if value.storage else program.sparsifies
            for source, value in zip(self.sources, inputs, strict=True)
            if source is not None
        )

    def run(self, differentiable: Mask) -> Sequence[ndarray]:
        """Run the program, and keep what the likeliest backward kernel would compute again."""
        graph = self._program.graph
        if self._sizes or len(graph.operations) <= 4:
            results = self._program.kernel(tuple(self._arguments), self._sizes)
            return self.finish(results, differentiable)
        forms = self.forms([*map(bool, self.sources)], self.sampled_sources(()))
        pairs = zip(graph.outputs, differentiable, strict=True)
        given = tuple([is_used and (output.storage or True) for output, is_used in pairs])
        forward, backward = self._program.forward_and_backward(forms, given)
        results = forward(tuple(self._arguments), ())
        self._prepared = (forms, given, backward, results[len(given) :])
        return self.finish(results[: len(given)], differentiable)

    def finish(
        self, results: Sequence[ndarray], differentiable: Mask = (True,)
    ) -> Sequence[ndarray]:
        """Put the program's results on the tape."""
        self._outputs = [*map(cells.snapshot, results)]
        for number in itertools.compress(itertools.count(), differentiable):
            results[number]._source = (self, number)
        return results

    def sampled_sources(self, sampled: Collection[Source]) -> set[Source]:
        """The arguments whose gradients are sampled, if those of `sampled` are."""
        follows = any((self, number) in sampled for number in range(len(self._outputs)))
        steps = zip(self.sources, self._program.graph.inputs, self._program.contracts, strict=True)
        return {
            _origin(source)
            for source, value, is_contracted in steps
            if source is not None
            and gradients.can_be_sampled(value.storage)
            and (is_contracted or follows)
            and not _needs_every_element(source)
        }

    def forms(self, wanted: Sequence[Form], sampled: Collection[Source]) -> Mask:
        origins = [source and _origin(source) for source in self.sources]
        steps = zip(self._program.graph.inputs, self.sources, origins, wanted, strict=True)
        return tuple(
            gradients.form_for(value, self._destination(value, source), origin in sampled)
            if is_wanted and source is not None
            else False
            for value, source, origin, is_wanted in steps
        )

    @staticmethod
    def _destination(value: Any, source: Source) -> str | None:
        # A copy of a dense variable may have another shape.
        return _destination(_origin(source) if value.storage else source)

    def backward(self, cotangents: dict[int, ndarray], wanted: Mask) -> Gradients:
        shaped = {
            n: with_shape(each, self._outputs[n].shape) for n, each in sorted(cotangents.items())
        }
        for number, cotangent in shaped.items():
            if not cells.storage_of(self._outputs[number]):
                shaped[number] = arrays.stored_as(cotangent, "")
        given = tuple(
            number in shaped and (cells.storage_of(shaped[number]) or True)
            for number in range(len(self._outputs))
        )
        if self._prepared and self._prepared[:2] == (wanted, given) and not _runtime.is_recording():
            kernel, residuals = self._prepared[2:]
            results = kernel((*self._arguments, *self._outputs, *residuals, *shaped.values()), ())
        else:
            arguments = [*nodes.with_sources(self._arguments, self.sources), *shaped.values()]
            results = nodes.run(self._program.gradient(wanted, given), arguments, self._sizes)
        remaining = iter(results)
        found = [next(remaining) if each else None for each in wanted]
        for gradient, form, argument in zip(found, wanted, self._arguments, strict=True):
            if form == SAMPLED:
                cells.share_indices(gradient, argument)
        return found

    def release(self) -> None:
        super().release()
        self._arguments = self._outputs = ()
        self._prepared = None


def sampled_sources(tape: Sequence[Node]) -> set[Source]:
    """The arrays whose gradients are sampled. All of an array's uses must agree on that."""
    sampled: set[Source] = set()
    for node in reversed(tape):
        if type(node) is SparseCall:
            sampled |= node.sampled_sources(sampled)
    return sampled
