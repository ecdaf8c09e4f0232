"""Functions whose gradient the user writes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from mlarr import _runtime, error
from mlarr._autodiff.nodes import Gradients, Node, Source
from mlarr._compile.program import Mask
from mlarr._core import arrays, modes
from mlarr._core.arguments import is_array
from mlarr._sparse import cells

if TYPE_CHECKING:
    from mlarr.numpy import ndarray


class Function:
    """A subclass defines `forward` and `backward`; each recorded call needs its own instance.

    `backward` gets a gradient for each result and returns one, or None, for each argument. Under
    `create_graph` it is recorded too, and of what `save_for_backward` kept, arguments and results
    then have gradients while other arrays are constants.

    A compiled program cannot call Python. So under `jit` or `hybridize` a Function is its
    `forward`, and it is an error to record it there.
    """

    saved_tensors: tuple[Any, ...] = ()
    _is_used = False

    def forward(self, *inputs: Any) -> Any:
        raise error.NotImplementedError(f"{type(self).__name__} must define forward")

    def backward(self, *output_grads: Any) -> Any:
        raise error.NotImplementedError(f"{type(self).__name__} must define backward")

    def save_for_backward(self, *args: Any) -> None:
        """Keep values for `backward`, which finds them in `saved_tensors`."""
        self.saved_tensors = args

    def __call__(self, *inputs: Any) -> Any:
        if not _runtime.is_recording():
            return self.forward(*inputs)
        name = type(self).__name__
        if modes.current.trace is not None:
            raise error.TracingError(
                f"{name}: a compiled program cannot call a Function's backward; record it outside"
                " jit and hybridize, or express it with detach()"
            )
        if self._is_used:
            raise error.MXNetError(f"{name}: this instance was recorded before; make a new one")
        self._is_used = True
        with modes.Scope(recording=False):
            returned = self.forward(*inputs)
        outputs = _as_sequence(returned)
        if not all(is_array(arrays.unwrapped(output)) for output in outputs):
            raise error.TypeError(f"{name}: forward must return arrays, got {returned!r}")
        # New arrays, since `forward` may return an argument, which has its own place on the tape.
        results = [_snapshot(output) for output in outputs]
        _Call(self, inputs, outputs).adopt([*map(arrays.unwrapped, results)])
        return tuple(results) if outputs is returned else results[0]


def _as_sequence(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else (value,)


def _snapshot(value: Any, source: Source | None = None) -> Any:
    """An array's present values, as the same kind of array. Anything else is returned as it is."""
    array = arrays.unwrapped(value)
    if not is_array(array):
        return value
    copy = cells.snapshot(array)
    copy._source = source
    return copy if array is value else copy.as_nd_ndarray()


class _Call(Node):
    __slots__ = ("_argument_types", "_function", "_is_legacy", "_result_types", "_saved")
    passes_gradient = True

    def __init__(self, function: Function, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        arguments = [*map(arrays.unwrapped, inputs)]
        results = [*map(arrays.unwrapped, outputs)]
        super().__init__([getattr(argument, "_source", None) for argument in arguments])
        self._function: Any = function
        self._is_legacy = any(a is not b for a, b in zip(outputs, results, strict=True))
        self._argument_types = [(x.shape, x.dtype) if is_array(x) else None for x in arguments]
        self._result_types = [(x.shape, x.dtype) for x in results]

        # A result is known by its number, since its source would tie this node to itself.
        origins: dict[int, Any] = {id(result): number for number, result in enumerate(results)}
        origins.update(zip(map(id, arguments), self.sources, strict=True))
        saved = function.saved_tensors
        self._saved = [(_snapshot(x), origins.get(id(arrays.unwrapped(x)))) for x in saved]
        function.saved_tensors = ()

    def backward(self, cotangents: dict[int, ndarray], wanted: Mask) -> Gradients:
        given: list[Any] = [
            # A copy, because other nodes may hold the same cotangent and `backward` may write.
            arrays.reshaped(cotangents[number], shape)
            if number in cotangents
            else arrays.filled(shape, 0, dtype)
            for number, (shape, dtype) in enumerate(self._result_types)
        ]
        self._function.saved_tensors = tuple(
            _snapshot(value, (self, origin) if isinstance(origin, int) else origin)
            for value, origin in self._saved
        )
        try:
            returned = self._function.backward(
                *(each.as_nd_ndarray() if self._is_legacy else each for each in given)
            )
        finally:
            self._function.saved_tensors = ()
        gradients = _as_sequence(returned)
        if len(gradients) != len(wanted):
            raise error.ValueError(
                f"{self._name()}: got {len(gradients)} gradients for {len(wanted)} arguments"
            )
        return [
            self._checked(gradient, number) if wanted[number] else None
            for number, gradient in enumerate(gradients)
        ]

    def _checked(self, gradient: Any, number: int) -> ndarray | None:
        expected = self._argument_types[number]
        if gradient is None or expected is None:
            return None
        array = arrays.as_array(gradient, self._name())
        shape, dtype = expected
        if array.shape != shape:
            raise error.ValueError(
                f"{self._name()}: argument {number} has shape {shape}, got a gradient of shape"
                f" {array.shape}"
            )
        return arrays.converted(array, dtype)

    def _name(self) -> str:
        return f"{type(self._function).__name__}.backward"

    def release(self) -> None:
        super().release()
        self._function = None
        self._saved = []
