"""An op on large or deferred arrays: run it, fuse it and run it, or let it wait."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mlarr import _runtime, error
from mlarr._autodiff.nodes import Gradients, Node, Source
from mlarr._compile.program import Mask
from mlarr._core import arrays, dtypes, gpus, modes, ops
from mlarr._core.arguments import is_array
from mlarr._core.dtypes import DType
from mlarr._deferred import cells, limits
from mlarr._deferred.evaluate import evaluate
from mlarr._deferred.expression import Expression, Step, fuses
from mlarr._graph.builder import plain_attribute

if TYPE_CHECKING:
    from mlarr.numpy import ndarray

# These read each element of their operand once, so it need not be stored.
_STREAMING_RULES = ("argReduce", "reduce", "reduceNonEmpty")
# Each result of these can be computed, in part, without the others.
_SEPARABLE_RULES = ("normalize",)


def apply(
    op: _runtime.Op, operands: Sequence[Any], attributes: Mapping[str, Any], in_place: bool
) -> Any:
    """`operands` are arrays and Python numbers."""
    given = [each for each in operands if is_array(each)]
    computed = _runtime.operand_dtypes(op, [getattr(each, "dtype", each) for each in operands])
    types = [(dtype, getattr(x, "shape", ())) for x, dtype in zip(operands, computed, strict=True)]
    results = _runtime.infer(op, types, attributes)[0]
    size = math.prod(results[0][1])  # type: ignore[arg-type]
    # Each result is an expression of its own, so an op with several would run once for each.
    may_wait = len(results) == 1 or (op.rule in _SEPARABLE_RULES and size >= limits.current.huge)
    if not (may_wait and _gains(op, operands, given, size, in_place)):
        in_place = in_place and cells.whole_if_huge(operands[0]) is None
        return op(*map(_readable, operands), in_place=in_place, now=True, **attributes)

    plain = {name: plain_attribute(kind, attributes[name]) for name, kind in op.attributes}
    if plain.get("mode") == "raise":
        _check_indices(op, operands, plain["axis"])
        plain["mode"] = "wrap"
    values = [cells.expression_of(x) if is_array(x) else x for x in operands]
    sources = [x._source if arrays.is_taped(x) else None for x in operands]
    if len(results) == 1:
        return _result_of(Step(op, values, computed, plain), *results[0], sources)
    return tuple(
        _result_of(Step(op, values, computed, plain, result=number), dtype, shape, sources)
        for number, (dtype, shape) in enumerate(results)
    )


def _result_of(step: Step, dtype: DType, shape: Any, sources: Sequence[Source | None]) -> ndarray:
    expression = Expression(shape, dtype, step)
    if gpus.opened and (device := _runtime.chosen_device()):
        expression.gpu = gpus.place_of(device)
    result = _array_for(expression, step)
    if any(sources):
        node = DeferredCall(step, sources, shape) if step.op.differentiable else Node(sources)
        node.adopt([result])
    return result


def _readable(operand: Any) -> Any:
    if getattr(operand, "_deferred", None) is None:
        return operand
    gpu = gpus.place_of(_runtime.chosen_device())
    values = cells.values_of(cells.on(operand, gpu) if gpu else operand)
    cells.compute(values)
    if values is not operand:
        values = _runtime.view(values, 0, values.shape)
        values._source = operand._source
    return values


def _gains(
    op: _runtime.Op, operands: Sequence[Any], given: Sequence[Any], size: int, in_place: bool
) -> bool:
    """Whether the call gains from being an expression."""
    bounds = limits.current
    waiting = [(array, cells.waiting(array)) for array in given]
    waits = [array for array, whole in waiting if whole is not None]
    if in_place and not any(array is operands[0] for array in waits):
        return bool(waits) and op.broadcasts
    if any(
        whole is None
        and 4 * array.size >= size
        and array.size >= bounds.large
        and not _runtime.snapshot_is_free(array)
        for array, whole in waiting
    ):
        # The expression would need a copy of that operand, which costs as much as the op.
        return any(array.size >= bounds.huge > size for array in waits)
    largest = max([array.size for array in given], default=0)
    if size >= bounds.huge or any(array.size >= bounds.huge for array in waits):
        return True
    if fuses(op):
        return size >= bounds.large or any(array.size >= bounds.large for array in waits)
    if any(map(arrays.is_taped, given)) and largest >= bounds.huge:
        # Its gradient is huge.
        return True
    if op.rule in _STREAMING_RULES:
        return largest >= bounds.large and (bool(waits) or any(map(arrays.is_taped, given)))
    return op is ops.matmul and _store_all_but_transposes(waits)


def _store_all_but_transposes(operands: Sequence[ndarray]) -> bool:
    """Whether a transpose is left, which a product reads for nothing."""
    found = False
    for operand in operands:
        whole = cells.waiting(operand)
        step = whole.step if whole is not None and whole.shape == operand.shape else None
        if step is not None and step.op is ops.transpose and step.gradient_of is None:
            evaluate(step.operands[0])
            found = True
        else:
            arrays.wait_for(operand)
    return found


def _array_for(expression: Expression, step: Step) -> ndarray:
    if not fuses(step.op) and expression.size < limits.current.huge:
        is_spread = step.gradient_of is not None and step.op.rule in _STREAMING_RULES
        if not is_spread:
            evaluate(expression)
    return cells.array_for(cells.settle(expression))


def _check_indices(op: _runtime.Op, operands: Sequence[Any], axis: int) -> None:
    """Raise now what the kernel would raise when it runs."""
    first = [name for name, _ in op.operands].index("index" if op is ops.pick else "indices")
    for extent, operand in zip(operands[0].shape[axis:], operands[first:], strict=False):
        with modes.Scope(recording=False):
            index = arrays.as_array(operand, op.name)
            if not dtypes.is_integer(index.dtype):
                index = arrays.converted(index, dtypes.INT64)
            ends = (int(index.min()), int(index.max())) if index.size else ()
        for end in ends:
            if not -extent <= end < extent:
                raise error.IndexError(
                    f"{op.name}: index {end} is out of bounds for axis with size {extent}"
                )


class DeferredCall(Node):
    """A recorded op whose gradients are expressions too."""

    __slots__ = ("__weakref__", "_shape", "_step")
    passes_gradient = True

    def __init__(
        self, step: Step, sources: Sequence[Source | None], shape: tuple[int, ...]
    ) -> None:
        super().__init__(sources)
        self._step: Step | None = step
        self._shape = shape
        for operand in step.inputs():
            operand.holders.add(self)

    def backward(self, cotangents: dict[int, ndarray], wanted: Mask) -> Gradients:
        step = self._step
        assert step is not None
        if _runtime.is_recording():
            node, number = self._recorded_again(step)
            return node.backward({number: cotangents[0]}, wanted)
        cotangent = cells.expression_of(cotangents[0]).reshaped(self._shape)
        operands, computed = (*step.operands, cotangent), (*step.computed, cotangent.dtype)
        gradients: list[ndarray | None] = [None] * len(wanted)
        for position, operand in enumerate(step.operands):
            if wanted[position]:
                gradient = step._replace(operands=operands, computed=computed, gradient_of=position)
                expression = Expression(operand.shape, operand.dtype, gradient)
                gradients[position] = _array_for(expression, gradient)
        return gradients

    def _recorded_again(self, step: Step) -> Source:
        """The op on stored operands, whose gradient can be recorded."""
        operands = list(step.operands)
        for position, operand in enumerate(operands):
            if type(operand) is Expression:
                operands[position] = _runtime.snapshot(evaluate(operand), operand.shape)
                operands[position]._source = self.sources[position]
        return step.run(operands)._source

    def release(self) -> None:
        for operand in self._step.inputs() if self._step else ():
            operand.holders.discard(self)
        super().release()
        self._step = None
