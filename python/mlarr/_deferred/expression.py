"""The value of an array, as an op on other values or as memory that nothing writes to."""

from __future__ import annotations

import math
import weakref
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from mlarr import _runtime
from mlarr._core import gpus, ops

if TYPE_CHECKING:
    from mlarr._core.dtypes import DType
    from mlarr.numpy import ndarray

# Ops that cost no more inside another's loop than on their own. Elementwise ones are too.
_FUSING_RULES = frozenset(
    ["broadcastTo", "iota", "randomBits", "randomUniform", "reshape", "slice", "transpose"]
)


def fuses(op: _runtime.Op) -> bool:
    return op.broadcasts or op.rule in _FUSING_RULES


class Step(NamedTuple):
    """An op on expressions and Python numbers, which are converted to `computed` first."""

    op: _runtime.Op
    operands: Sequence[Any]
    computed: Sequence[DType]
    attributes: Mapping[str, Any]
    # If set, the step is not the op but its gradient for this operand. The cotangent comes last.
    gradient_of: int | None = None
    # Which of the op's results is meant, if it has several.
    result: int | None = None

    def inputs(self) -> list[Expression]:
        return [each for each in self.operands if type(each) is Expression]

    def run(self, operands: Sequence[Any]) -> ndarray:
        """The op at once, on arrays that hold values and numbers."""
        results = self.op(*operands, now=True, **self.attributes)
        return results if self.result is None else results[self.result]


class Expression:
    """Once it has a `value`, it drops its `step`, and with that its hold on its inputs."""

    __slots__ = (
        "__weakref__",
        "dtype",
        "gpu",
        "holders",
        "reads",
        "shape",
        "size",
        "step",
        "value",
    )

    def __init__(self, shape: tuple[int, ...], dtype: DType, step: Step | None) -> None:
        self.shape = shape
        self.dtype = dtype
        self.size = math.prod(shape)
        self.step = step
        self.value: ndarray | None = None
        # The cells and the expressions that may yet read this one.
        self.holders: weakref.WeakSet[Any] = weakref.WeakSet()
        self.reads = 0
        # Where the value is, or will be computed.
        self.gpu: gpus.Place = None
        for operand in self.inputs():
            operand.holders.add(self)
            self.gpu = self.gpu or operand.gpu

    @classmethod
    def of_values(cls, array: ndarray, shape: tuple[int, ...]) -> Expression:
        leaf = cls(shape, array.dtype, None)
        leaf.value = _runtime.snapshot(array, shape)
        leaf.gpu = _runtime.gpu_of(array) if gpus.opened else None
        return leaf

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def inputs(self) -> list[Expression]:
        step = self.step
        return step.inputs() if step else []

    def resolve(self, value: ndarray) -> None:
        inputs = self.inputs()
        # In this order, another thread that finds no step finds the value.
        self.value, self.step = value, None
        for operand in inputs:
            operand.holders.discard(self)

    def reshaped(self, shape: tuple[int, ...]) -> Expression:
        step = self.step
        if shape == self.shape:
            return self
        if step is None:
            assert self.value is not None
            return Expression.of_values(self.value, shape)
        return self.then(ops.reshape, shape, shape=shape)

    def then(
        self, op: _runtime.Op, result: tuple[int, ...], /, *more: Any, **attributes: Any
    ) -> Expression:
        """`op` on this and on `more` of its dtype, for callers that know the result's shape."""
        operands = (self, *more)
        return Expression(
            result, self.dtype, Step(op, operands, [self.dtype] * len(operands), attributes)
        )


def walk(root: Expression) -> tuple[dict[Expression, Step], list[ndarray]]:
    """The steps that `root` waits for, each after its inputs, and the arrays that they read."""
    steps: dict[Expression, Step] = {}
    leaves: dict[Expression, ndarray] = {}
    entered: dict[Expression, Step] = {}
    pending = [root]
    while pending:
        node = pending[-1]
        if node in entered or node in leaves:
            if pending.pop() in entered:
                steps.setdefault(node, entered[node])
        elif (step := node.step) is None:
            assert node.value is not None
            leaves[node] = node.value
        else:
            entered[node] = step
            pending += step.inputs()
    return steps, list(leaves.values())
