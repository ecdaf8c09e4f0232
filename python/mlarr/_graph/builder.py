"""Appends operations to a graph, with the promotion and the shape rules of eager calls."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mlarr import _runtime, error
from mlarr._core import ERRORS, dtypes, ops
from mlarr._core.scalars import number_as
from mlarr._graph.graph import Graph, Operation, Value, prune
from mlarr._graph.size import Size, SizeScope
from mlarr._sparse import inference

if TYPE_CHECKING:
    from mlarr._core.arguments import Shape
    from mlarr._core.dtypes import DType

_COMPARISONS = {"==": "equal", "!=": "not_equal", ">=": "greater_equal", "<": "less"}
_PLAIN_TYPES = {"bool": bool, "int": int, "float": float}


def plain_attribute(kind: str, value: Any) -> Any:
    if kind in ("ints", "sizes"):
        keep = Size if kind == "sizes" else int
        return tuple(item if type(item) is keep else int(item) for item in value)
    return _PLAIN_TYPES[kind](value) if kind in _PLAIN_TYPES else value


class GraphBuilder:
    def __init__(self, scope: SizeScope | None = None, *, trusts_sizes: bool = False) -> None:
        self.scope = scope or SizeScope()
        self.inputs: list[Value] = []
        self.operations: list[Operation] = []
        self._size_inputs: list[Size] = []
        self._trusts_sizes = trusts_sizes

    def add_input(
        self, dtype: DType, shape: Shape, *, weak: bool = False, storage: str = ""
    ) -> Value:
        self.inputs.append(Value(dtype, shape, weak, storage))
        return self.inputs[-1]

    def add_size_input(self) -> Size:
        self._size_inputs.append(self.scope.new_symbol())
        return self._size_inputs[-1]

    def finish(self, outputs: Sequence[Value]) -> Graph:
        return Graph(self.inputs, prune(self.operations, outputs), outputs, self._size_inputs)

    def append(self, operation: Operation) -> Sequence[Value]:
        self.operations.append(operation)
        return operation.results

    def constant(self, number: float, dtype: DType) -> Value:
        attributes = {"bits": _runtime.scalar_bytes(number, dtype)}
        result = Value(dtype, (), number=number_as(number, dtype))
        return self.append(Operation("constant", [], attributes, [result]))[0]

    def from_size(self, size: Size) -> Value:
        result = Value(dtypes.INT64, (), weak=True)
        return self.append(Operation("from_size", [], {"size": size}, [result]))[0]

    def size_from(self, count: Value) -> Size:
        size = self.scope.new_symbol()
        assert size.symbol is not None
        self.append(Operation("to_size", [count], {}, [], defines=(size.symbol,)))
        return size

    def watch(self, value: Value) -> Value:
        result = Value(value.dtype, value.shape, storage=value.storage)
        return self.append(Operation("watch", [value], {}, [result]))[0]

    def cast(self, value: Value, dtype: DType) -> Value:
        if value.dtype == dtype:
            return value
        return self.apply(ops.cast, [value], {"dtype": dtype})[0]

    def reshape(self, value: Value, shape: Shape) -> Value:
        return self.apply(ops.reshape, [value], {"shape": shape})[0]

    def convert(self, value: Value, storage: str) -> Value:
        if value.storage == storage:
            return value
        return self.apply(ops.convert, [value], {"storage": storage})[0]

    def check(
        self, condition: Value, kind: type[Exception], message: str, values: Sequence[Value]
    ) -> None:
        code = max(code for code, known in enumerate(ERRORS) if issubclass(kind, known))
        attributes = {"kind": code, "message": message}
        self.append(Operation("check", [condition, *values], attributes, [], has_effect=True))

    def check_size(self, size: Size, relation: str, message: str) -> None:
        """At run time, raise unless `size <relation> 0`. "{}" in the message is the size."""
        value = self.from_size(size)
        (holds,) = self.promote_and_apply(_runtime.OPS[_COMPARISONS[relation]], [value, 0], {})
        self.check(holds, error.ValueError, message, [value])

    def promote_and_apply(
        self, op: _runtime.Op, operands: Sequence[Any], attributes: Mapping[str, Any]
    ) -> Sequence[Value]:
        """Apply `op` to values, Python numbers and sizes."""
        operands = [self.from_size(x) if isinstance(x, Size) else x for x in operands]
        values = [operand for operand in operands if isinstance(operand, Value)]
        weak = bool(values) and all(value.weak for value in values)
        if weak:
            # Python computes on its numbers in 64 bits.
            kinds = [x.dtype if isinstance(x, Value) else x for x in operands]
            computed = tuple(
                dtypes.FLOAT64 if dtypes.is_float(dtype) else dtype
                for dtype in _runtime.operand_dtypes(op, kinds)
            )
        else:
            computed = _runtime.operand_dtypes(op, map(_promotion_kind, operands))
        converted = [
            self.cast(x, dtype) if isinstance(x, Value) else self.constant(x, dtype)
            for x, dtype in zip(operands, computed, strict=True)
        ]
        results = self.apply(op, converted, attributes)
        results[0].weak = weak and not attributes and not results[0].shape
        return results

    def apply(
        self, op: _runtime.Op, operands: Sequence[Value], attributes: Mapping[str, Any]
    ) -> Sequence[Value]:
        attributes = {name: plain_attribute(kind, attributes[name]) for name, kind in op.attributes}
        results = self.infer(op, operands, attributes)
        if "storage" in attributes or any(operand.storage for operand in operands):
            results[0].storage = _storage_of_result(op, operands, attributes)
        return self.append(Operation(op.name, operands, attributes, results))

    def infer(
        self, op: _runtime.Op, operands: Sequence[Value], attributes: Mapping[str, Any]
    ) -> list[Value]:
        """Run the op's rule. What it assumes of sizes becomes guards, or checks at run time."""
        types, assumptions = _infer(op, operands, attributes, lambda size: size.expr)
        for expr, is_zero in () if self._trusts_sizes else assumptions:
            size, relation = self.scope.wrap(expr), "==" if is_zero else ">="
            if self.scope.hint(size) is None:
                shapes = " and ".join(str(operand.shape) for operand in operands)
                message = f"{op.name}: {{}} {relation} 0 must hold for {size}, with shapes {shapes}"
                self.check_size(size, relation, message)
            elif not self.scope.decide(size, relation):
                self._explain_failure(op, operands, attributes)
        return [Value(dtype, tuple(map(self.scope.wrap, shape))) for dtype, shape in types]

    def _explain_failure(
        self, op: _runtime.Op, operands: Sequence[Value], attributes: Mapping[str, Any]
    ) -> None:
        """Raise what an eager call with the hinted sizes would."""

        def hinted(size: Size) -> Any:
            hint = self.scope.hint(size)
            return size.expr if hint is None else hint

        _infer(op, operands, attributes, hinted)
        shapes = " and ".join(str(operand.shape) for operand in operands)
        raise error.ValueError(f"{op.name}: a dynamic axis does not broadcast, got {shapes}")


def _promotion_kind(operand: Any) -> Any:
    if not isinstance(operand, Value):
        return operand
    return operand.dtype.type(0).item() if operand.weak else operand.dtype


def _storage_of_result(
    op: _runtime.Op, operands: Sequence[Value], attributes: Mapping[str, Any]
) -> str:
    choice = inference.choose(op, *_for_rules(operands, attributes, lambda size: size.expr))
    if choice.falls_back:
        inference.warn_of_fallback(op.name, (operand.storage for operand in operands))
    return choice.storage


def _infer(
    op: _runtime.Op, operands: Iterable[Value], attributes: Mapping[str, Any], unwrap: Any
) -> Any:
    return _runtime.infer(op, *_for_rules(operands, attributes, unwrap))


def _for_rules(
    operands: Iterable[Value], attributes: Mapping[str, Any], unwrap: Any
) -> tuple[list[Any], dict[str, Any]]:
    def plain(sizes: Any) -> Any:
        if not isinstance(sizes, tuple):
            return sizes
        return [unwrap(size) if isinstance(size, Size) else size for size in sizes]

    types = [(x.dtype, plain(x.shape), x.storage, x.number) for x in operands]
    return types, {name: plain(value) for name, value in attributes.items()}
