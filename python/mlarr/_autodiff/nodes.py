"""What the tape records."""

from __future__ import annotations

import itertools
import threading
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mlarr import _runtime
from mlarr._compile.program import Kernel, Mask, Program
from mlarr._core import arrays, gpus

if TYPE_CHECKING:
    from mlarr.numpy import ndarray

# A node and the number of one of its outputs. An array's `_source` is one of these, or None.
type Source = tuple[Node, int]
type Gradients = Sequence[ndarray | None]

_serials = itertools.count()


class Node:
    """A recorded step. This base passes no gradient on, as a comparison does."""

    __slots__ = ("observers", "released", "serial", "sources")
    passes_gradient = False
    # Whether its cotangents may be sparse.
    takes_sparse = False
    released: bool

    def __init__(self, sources: Sequence[Source | None] = ()) -> None:
        # What an earlier backward pass has released is a constant from then on.
        self.sources = [None if s is None or s[0].released else s for s in sources]
        self.serial = next(_serials)
        self.released = False
        # Outputs that got `attach_grad` after they were recorded, by their number.
        self.observers: dict[int, tuple[Variable, weakref.ref[ndarray]]] | None = None

    def backward(self, cotangents: dict[int, ndarray], wanted: Mask) -> Gradients:
        """A gradient for each source that is `wanted`, in any shape with the right size."""
        return [None] * len(self.sources)

    def release(self) -> None:
        self.sources = []
        self.released = True
        if self.observers is None:
            return
        # With no graph behind them any more, these are variables like any other.
        for variable, reference in self.observers.values():
            array = reference()
            if array is not None and array._source is not None and array._source[0] is self:
                array._source = (variable, 0)
        self.observers = None

    def observe(self, number: int, array: ndarray, variable: Variable) -> None:
        """Have `variable` receive the gradient of `array`, which is output `number`."""
        self.observers = {**(self.observers or {}), number: (variable, weakref.ref(array))}

    def copy_of(self, number: int) -> Source:
        """The source for a copy of an output, in any shape."""
        return (Copy([(self, number)]), 0)

    def transfer_of(self, number: int, gpu: gpus.Place) -> Source:
        """The source for a copy of an output whose memory is on `gpu`, to another device."""
        return (Transfer((self, number), gpu), 0)

    def adopt(self, results: Sequence[ndarray]) -> None:
        if any(self.sources):
            for number, result in enumerate(results):
                result._source = (self, number)


class Variable(Node):
    """An array whose gradient is asked for. `grad` receives it as `request` says."""

    __slots__ = ("grad", "is_fresh", "lock", "request")
    takes_sparse = True

    def __init__(self, grad: ndarray | None, request: str) -> None:
        super().__init__()
        self.grad = grad
        self.request = request
        # Whether backward has written `grad` since an optimizer last read it.
        self.is_fresh = False
        # Kernels run without the GIL, and several threads may add to `grad`.
        self.lock = threading.Lock()

    def release(self) -> None:
        """A variable outlives the graphs that use it."""


class Copy(Node):
    """A copy or a reshape. The tape holds gradients by element, so it needs no kernel."""

    __slots__ = ()
    passes_gradient = takes_sparse = True

    def backward(self, cotangents: dict[int, ndarray], wanted: Mask) -> Gradients:
        return [cotangents[0]]


class Transfer(Copy):
    """A copy between devices. The gradient goes back, so that each step's runs where it ran."""

    __slots__ = ("_gpu",)

    def __init__(self, source: Source, gpu: gpus.Place) -> None:
        super().__init__([source])
        self._gpu = gpu

    def backward(self, cotangents: dict[int, ndarray], wanted: Mask) -> Gradients:
        return [arrays.transferred(cotangents[0], self._gpu)]


class Identity(Copy):
    """Marks a point at which `mlarr.grad` reads a gradient."""

    __slots__ = ()

    def release(self) -> None:
        """It holds no memory."""


class KernelCall(Node):
    """A program's run. It keeps snapshots, so later writes to the arrays change no gradient."""

    __slots__ = ("_arguments", "_outputs", "_prepared", "_program", "_sizes")
    passes_gradient = True

    def __init__(
        self,
        program: Program,
        arguments: Sequence[ndarray],
        sources: Sequence[Source | None],
        sizes: Sequence[int],
        outputs: Sequence[ndarray],
    ) -> None:
        super().__init__(sources)
        self._program = program
        self._arguments = arguments
        self._sizes = sizes
        self._outputs = outputs
        self._prepared: tuple[Kernel, Mask, Mask, Sequence[ndarray]] | None = None

    def prepare(
        self, backward: Kernel, wanted: Mask, given: Mask, residuals: Sequence[ndarray]
    ) -> None:
        """Use the backward half of the kernel that ran, which need not recompute."""
        self._prepared = (backward, wanted, given, residuals)

    def backward(self, cotangents: dict[int, ndarray], wanted: Mask) -> Gradients:
        given: Mask = tuple([number in cotangents for number in range(len(self._outputs))])
        if _runtime.is_recording():
            arguments = with_sources(self._arguments, self.sources)
            arguments += self._shaped(cotangents, given)
            gradients = run(self._program.gradient(wanted, given), arguments, self._sizes)
        else:
            prepared = self._prepared or (self._program.backward(wanted, given), wanted, given, ())
            kernel, wanted, given, residuals = prepared
            saved = (*self._arguments, *self._outputs, *residuals)
            gradients = kernel((*saved, *self._shaped(cotangents, given)), self._sizes)
        remaining = iter(gradients)
        return [next(remaining) if each else None for each in wanted]

    def release(self) -> None:
        super().release()
        self._arguments = self._outputs = ()
        self._prepared = None

    def _shaped(self, cotangents: dict[int, ndarray], given: Mask) -> list[ndarray]:
        return [
            with_shape(cotangents[number], output.shape)
            if number in cotangents
            else arrays.filled(output.shape, 0, output.dtype, gpus.place_of(output._device))
            for number, output in enumerate(self._outputs)
            if given[number]
        ]


def with_sources(saved: Sequence[ndarray], sources: Sequence[Source | None]) -> list[ndarray]:
    """Saved arguments, back in their places on the tape."""
    arguments = [*map(arrays.detached, saved)]
    for argument, source in zip(arguments, sources, strict=True):
        argument._source = source
    return arguments


def with_shape(gradient: ndarray, shape: tuple[int, ...]) -> ndarray:
    return (
        gradient
        if gradient.shape == shape
        else arrays.reshaped(arrays.stored_as(gradient, ""), shape)
    )


def run(
    program: Program,
    arguments: Sequence[ndarray],
    sizes: Sequence[int] = (),
    differentiable: Mask | None = None,
) -> Sequence[ndarray]:
    """Run a whole program, and tape it if the thread is recording.

    `differentiable` marks the outputs that may get a cotangent; the default is all.
    """
    wanted = tuple(map(arrays.is_taped, arguments)) if _runtime.is_recording() else ()
    given = differentiable or (True,) * len(program.graph.outputs)
    if not (any(wanted) and any(given)):
        return program.kernel(tuple(arguments), sizes)
    if program.is_sparse:
        from mlarr._autodiff.sparse import SparseCall

        return SparseCall(program, arguments, sizes).run(given)

    forward, backward = program.forward_and_backward(wanted, given)
    snapshots = tuple([_runtime.snapshot(each, each.shape) for each in arguments])
    results = forward(snapshots, sizes)
    outputs, residuals = results[: len(given)], results[len(given) :]
    node = KernelCall(program, snapshots, [each._source for each in arguments], sizes, outputs)
    node.prepare(backward, wanted, given, residuals)
    results = tuple([_runtime.snapshot(each, each.shape) for each in outputs])
    for number in itertools.compress(range(len(given)), given):
        results[number]._source = (node, number)
    return results


def _record_eager_op(
    program: Program | None,
    arguments: Sequence[ndarray],
    sources: Sequence[Source | None],
    sizes: Sequence[int],
    outputs: Sequence[ndarray],
    results: Sequence[ndarray],
) -> None:
    if program is None:
        Node(sources).adopt(results)
    else:
        KernelCall(program, arguments, sources, sizes, outputs).adopt(results)


_runtime.configure(record=_record_eager_op)
