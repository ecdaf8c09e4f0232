"""Computes an expression with one kernel."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from mlarr import _runtime
from mlarr._compile.program import Program
from mlarr._core import gpus, modes, ops
from mlarr._core.scalars import scalar_array
from mlarr._deferred import limits
from mlarr._deferred.expression import Expression, Step, fuses, walk
from mlarr._graph.builder import GraphBuilder
from mlarr._graph.graph import Value, gradient_operation

if TYPE_CHECKING:
    from mlarr.numpy import ndarray

# Ops that make their elements from nothing, as fast as stored ones could be read.
_GENERATORS = ("broadcastTo", "iota")
_PARTIAL_READS = ("gather", "pick", "slice")


def evaluate(root: Expression) -> ndarray:
    """The values of `root`, which nothing may write to."""
    if root.step is not None:
        # A deferred array may be read inside a trace or while recording, but belongs to neither.
        with modes.tracing(None), modes.Scope(recording=False):
            steps = _after_storing_reused(root)
            if steps:
                root.resolve(_run_on_device(root, steps) if gpus.opened else _run(root, steps))
    assert root.value is not None
    return root.value


def is_generated(step: Step) -> bool:
    return step.op.rule in _GENERATORS and step.gradient_of is None


def _after_storing_reused(root: Expression) -> dict[Expression, Step]:
    """The steps of `root`, once those that others read again and again have been stored."""
    steps = walk(root)[0]
    if root not in steps:
        return {}
    is_partial = steps[root].op.rule in _PARTIAL_READS and steps[root].gradient_of is None
    most = limits.current.most_reads
    costly: set[Expression] = set()
    for node, step in steps.items():
        if not fuses(step.op) or not costly.isdisjoint(node.inputs()):
            costly.add(node)

    # From the root down, since storing one value spares all that is behind it.
    needed, stored_any = {root}, False
    for node in reversed(steps):
        if node not in needed:
            continue
        if node is not root and any(holder not in steps for holder in list(node.holders)):
            # A cheap value is stored when all of it is read again, a costly one the first time.
            node.reads += 1 if is_partial else most + (node in costly)
            if (
                node.reads > most
                and limits.is_affordable(node.nbytes, node.gpu)
                and not is_generated(steps[node])
            ):
                evaluate(node)
                stored_any = True
        needed.update(node.inputs())
    return walk(root)[0] if stored_any else steps


def _run_on_device(root: Expression, steps: dict[Expression, Step]) -> ndarray:
    with gpus.computing_on(root.gpu):
        values = _run(root, steps)
    return values if _runtime.gpu_of(values) is root.gpu else _runtime.copy_to(values, root.gpu)


def _run(root: Expression, steps: dict[Expression, Step]) -> ndarray:
    step = steps[root]
    if len(steps) == 1 and step.gradient_of is None:
        # The eager kernel serves more shapes.
        operands: list[Any] = [
            each.value if type(each) is Expression else each for each in step.operands
        ]
        if step.op is ops.reshape:
            return _runtime.snapshot(operands[0], root.shape)
        return step.run(operands)
    call = _Call(steps, is_static=_needs_sizes(root, steps))
    return _program(call.description).kernel(tuple(call.arrays), call.sizes)[0]


def _needs_sizes(root: Expression, steps: dict[Expression, Step]) -> bool:
    """Whether the compiler must know the sizes, to keep huge values out of memory."""
    if all(node.size < limits.current.huge for node in steps if node is not root):
        return False
    # Elementwise ops stream into a reduction whatever their sizes are.
    return not all(
        step.gradient_of is None
        and (
            step.op.broadcasts or is_generated(step) or (node is root and step.op.rule == "reduce")
        )
        for node, step in steps.items()
    )


class _Call:
    """An expression as the description of a program, and the arguments for it.

    The description has a line for each value: (dtype, shape) for an input, and else (op, numbers
    of earlier lines, dtypes, attributes, gradient_of, result). None stands for a size that is an
    argument.
    """

    def __init__(self, steps: dict[Expression, Step], *, is_static: bool) -> None:
        self.arrays: list[ndarray] = []
        self.sizes: list[int] = []
        self._is_static = is_static
        self._lines: list[Any] = []
        self._numbers: dict[Any, int] = {}
        for node, step in steps.items():
            pairs = zip(step.operands, step.computed, strict=True)
            operands = tuple([self._operand(operand, dtype) for operand, dtype in pairs])
            attributes = tuple(self._attributes(step))
            self._numbers[node] = len(self._lines)
            line = (operands, (*step.computed,), attributes, step.gradient_of, step.result)
            self._lines.append((step.op, *line))
        self.description = tuple(self._lines)

    def _operand(self, operand: Any, dtype: Any) -> int:
        if type(operand) is not Expression:
            return self._input(scalar_array(operand, dtype))
        if operand in self._numbers:
            return self._numbers[operand]
        assert operand.value is not None
        # Two snapshots of one array are one input.
        identity = (_runtime.address(operand.value), operand.shape, operand.dtype)
        if identity not in self._numbers:
            self._numbers[identity] = self._input(operand.value)
        return self._numbers[identity]

    def _input(self, array: ndarray) -> int:
        self.arrays.append(array)
        self._lines.append((array.dtype, tuple(map(self._known, array.shape))))
        return len(self._lines) - 1

    def _known(self, size: int) -> int | None:
        return size if self._is_static or size == 1 else None

    def _attributes(self, step: Step) -> Iterator[Any]:
        for name, kind in step.op.attributes:
            value = step.attributes[name]
            if kind != "sizes":
                yield value
                continue
            # Offsets are always arguments, so one kernel reads every element.
            known = tuple([None if name == "offsets" else self._known(size) for size in value])
            self.sizes += [size for size, each in zip(value, known, strict=True) if each is None]
            yield known


@functools.lru_cache(maxsize=2048)
def _program(description: tuple[Any, ...]) -> Program:
    # Each op's rule has checked the real sizes.
    builder = GraphBuilder(trusts_sizes=True)
    values: list[Value] = []
    for line in description:
        if len(line) == 2:
            dtype, shape = line
            sizes = [builder.scope.new_symbol() if size is None else size for size in shape]
            values.append(builder.add_input(dtype, tuple(sizes)))
        else:
            op, numbers, *rest = line
            values.append(_emit(builder, op, [values[number] for number in numbers], *rest))
    return Program(builder.finish(values[-1:]))


def _emit(
    builder: GraphBuilder,
    op: _runtime.Op,
    operands: list[Value],
    computed: tuple[Any, ...],
    attribute_values: tuple[Any, ...],
    gradient_of: int | None,
    number: int | None,
) -> Value:
    attributes = {
        name: tuple(builder.add_size_input() if size is None else size for size in value)
        if kind == "sizes"
        else value
        for (name, kind), value in zip(op.attributes, attribute_values, strict=True)
    }
    if gradient_of is not None:
        cotangent = operands.pop()
        operands[gradient_of] = builder.watch(operands[gradient_of])
    converted = [builder.cast(*pair) for pair in zip(operands, computed, strict=False)]
    result = builder.apply(op, converted, attributes)[number or 0]
    if gradient_of is None:
        return result
    cotangent = builder.reshape(cotangent, result.shape)
    return builder.append(gradient_operation([result], [cotangent], [operands[gradient_of]]))[0]
