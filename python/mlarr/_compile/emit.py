"""Writes a graph as a module in the mlarr dialect. Import it after `toolchain.context()`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy
from mlir import ir
from mlir.dialects import _arith_ops_gen as arith
from mlir.dialects import _func_ops_gen as func
from mlir.dialects import _tensor_ops_gen as tensor

from mlarr import _runtime
from mlarr._compile.cache import Split
from mlarr._compile.dialect import mlarr
from mlarr._core import dtypes
from mlarr._core.dtypes import DType
from mlarr._graph.graph import Graph, Operation, Value
from mlarr._graph.size import Size, Terms

_OP_CLASSES = {
    view.OPERATION_NAME.removeprefix("mlarr."): view
    for view in vars(mlarr).values()
    if hasattr(view, "OPERATION_NAME")
}
_FLOAT_TYPES = {
    "float16": ir.F16Type,
    "bfloat16": ir.BF16Type,
    "float32": ir.F32Type,
    "float64": ir.F64Type,
}


def emit_module(graph: Graph, split: Split | None = None) -> ir.Module:
    """A module with the one function @main. The context must be current."""
    with ir.Location.unknown():
        module = ir.Module.create()
        inputs = [ir.IndexType.get()] * len(graph.sizes) + [*map(tensor_type, graph.inputs)]
        signature = ir.FunctionType.get(inputs, [*map(tensor_type, graph.outputs)])
        with ir.InsertionPoint(module.body):
            function = func.FuncOp("main", ir.TypeAttr.get(signature))
        if split is not None:
            function.attributes["mlarr.split"] = ir.DictAttr.get(
                {
                    "inputs": _int_attribute(len(graph.sizes) + split.inputs),
                    "outputs": _int_attribute(split.outputs),
                    "residuals": ir.BoolAttr.get(split.residuals),
                }
            )
        block = function.regions[0].blocks.append(*inputs)
        with ir.InsertionPoint(block):
            func.ReturnOp(Emitter().graph(graph, list(block.arguments)))
    return module


@functools.cache
def element_type(dtype: DType) -> ir.Type:
    if dtype.name in _FLOAT_TYPES:
        return _FLOAT_TYPES[dtype.name].get()
    if dtype.kind == "u":
        return ir.IntegerType.get_unsigned(8 * dtype.itemsize)
    return ir.IntegerType.get_signless(1 if dtype.kind == "b" else 8 * dtype.itemsize)


def tensor_type(value: Value) -> ir.Type:
    encoding = ir.Attribute.parse(value.storage) if value.storage else None
    return ir.RankedTensorType.get(_static_part(value.shape), element_type(value.dtype), encoding)


def _encoded(plain: ir.Type, encoding: ir.Attribute) -> ir.Type:
    return ir.RankedTensorType.get(plain.shape, plain.element_type, encoding)


def _static_part(sizes: Sequence[Any]) -> list[int]:
    return [ir.ShapedType.get_dynamic_size() if isinstance(s, Size) else s for s in sizes]


def _int_attribute(value: int, bits: int = 64) -> ir.Attribute:
    return ir.IntegerAttr.get(ir.IntegerType.get_signless(bits), value)


_ATTRIBUTES: dict[str, Callable[[Any], ir.Attribute]] = {
    "bool": ir.BoolAttr.get,
    "int": _int_attribute,
    "float": ir.FloatAttr.get_f64,
    "string": ir.StringAttr.get,
    "dtype": lambda dtype: ir.TypeAttr.get(element_type(dtype)),
    "ints": lambda values: ir.DenseI64ArrayAttr.get(list(values)),
}


class Emitter:
    """Emits at the current insertion point. An op with no shape rule has a method of its name."""

    def __init__(self) -> None:
        self._values: dict[Value, ir.Value] = {}
        self._symbols: dict[int, ir.Value] = {}
        self._sizes: dict[Terms, ir.Value] = {}

    def graph(self, graph: Graph, arguments: Sequence[ir.Value]) -> list[ir.Value]:
        for size, argument in zip(graph.sizes, arguments, strict=False):
            self._bind(size, lambda argument=argument: argument)  # type: ignore[misc]
        for value, argument in zip(graph.inputs, arguments[len(graph.sizes) :], strict=True):
            self._define(value, argument)
        for operation in graph.operations:
            self._operation(operation)
        return [self._values[output] for output in graph.outputs]

    def _operation(self, operation: Operation) -> None:
        where = operation.location
        # A path that is not valid UTF-8 cannot cross into C++.
        path = where and where[0].encode(errors="replace").decode()
        with ir.Location.file(path, where[1], 0) if where else ir.Location.unknown():
            operands = [self._values[operand] for operand in operation.operands]
            emit = self._ruled if operation.name in _runtime.OPS else getattr(self, operation.name)
            results = emit(operation, operands)
            results = results.results if isinstance(results, ir.OpView) else results
            for value, result in zip(operation.results, results, strict=False):
                self._values[value] = self._with_type(result, value, value)

    def _with_type(self, result: ir.Value, value: Value, model: Value) -> ir.Value:
        """Make the sizes of `value` static where those of `model` are.

        The tracer may know a size that MLIR's inference cannot see.
        """
        wanted = tensor_type(model)
        if result.type == wanted:
            return result
        if model.storage:
            # Inference gives no encodings.
            plain = self._with_type(result, value, Value(model.dtype, model.shape))
            if plain != result:
                result.set_type(_encoded(result.type, wanted.encoding))
            plain.set_type(wanted)
            return plain
        pairs = zip(value.shape, model.shape, strict=True)
        dynamic = [self._any_size(size) for size, kind in pairs if isinstance(kind, Size)]
        static = ir.DenseI64ArrayAttr.get(_static_part(model.shape))
        return mlarr.ReshapeOp(result, dynamic, static).result

    def _ruled(self, operation: Operation, operands: list[ir.Value]) -> ir.OpView:
        op = _runtime.OPS[operation.name]
        arguments: dict[str, Any] = {}
        for position, (name, kind) in enumerate(op.operands):
            if position < len(operands):
                arguments[name] = operands[position:] if kind == "tensors" else operands[position]
        for name, kind in op.attributes:
            value = operation.attributes[name]
            if kind == "sizes":
                arguments[name], arguments[f"static_{name}"] = self._size_list(value)
            else:
                arguments[name] = _ATTRIBUTES[kind](value)
        return _OP_CLASSES[op.name](**arguments)

    def constant(self, operation: Operation, operands: list[ir.Value]) -> ir.OpView:
        (result,) = operation.results
        bits = operation.attributes["bits"]
        if result.dtype.kind == "b":
            splat = ir.DenseElementsAttr.get_splat(tensor_type(result), ir.BoolAttr.get(any(bits)))
            return mlarr.ConstantOp(splat)
        # From the bits, so that no dtype's value passes through a double.
        raw = numpy.frombuffer(bits, f"u{len(bits)}")
        return mlarr.ConstantOp(ir.DenseElementsAttr.get(raw, type=tensor_type(result)))

    def from_size(self, operation: Operation, operands: list[ir.Value]) -> ir.OpView:
        size = self._size(operation.attributes["size"].terms)
        return mlarr.FromSizeOp(tensor_type(operation.results[0]), size)

    def to_size(self, operation: Operation, operands: list[ir.Value]) -> ir.OpView:
        op = mlarr.ToSizeOp(*operands)
        self._symbols[operation.defines[0]] = op.result
        return op

    def watch(self, operation: Operation, operands: list[ir.Value]) -> ir.OpView:
        return mlarr.WatchOp(*operands)

    def check(self, operation: Operation, operands: list[ir.Value]) -> ir.OpView:
        kind = _int_attribute(operation.attributes["kind"], 32)
        message = ir.StringAttr.get(operation.attributes["message"])
        return mlarr.CheckOp(operands[0], operands[1:], kind, message)

    def gradient(self, operation: Operation, operands: list[ir.Value]) -> ir.OpView:
        count = operation.attributes["heads"]
        heads, cotangents, variables = (
            operands[:count],
            operands[count : 2 * count],
            operands[2 * count :],
        )
        return mlarr.GradientOp(
            [*map(tensor_type, operation.results)], heads, cotangents, variables
        )

    def loop(self, operation: Operation, operands: list[ir.Value]) -> list[ir.Value]:
        attributes = operation.attributes
        body, count, length = attributes["body"], attributes["states"], attributes["length"]
        end = count + attributes["inputs"]
        finals, stacks = operation.results[:count], operation.results[count:]
        rows = ir.ShapedType.get_dynamic_size()
        histories = [Value(final.dtype, (rows, *final.shape)) for final in finals]
        op = mlarr.LoopOp(
            tensor_type(Value(dtypes.INT64, ())),
            [*map(tensor_type, [*finals, *histories, *stacks])],
            self._any_size(length),
            operands[:count],
            operands[count:end],
            self._size_list([size for stack in stacks for size in stack.shape[1:]])[0],
            reverse=attributes["reverse"],
            conditional=attributes["conditional"],
        )
        models = [*finals, *(Value(stack.dtype, stack.shape[1:]) for stack in stacks)]
        self._region(op.body, body, body.inputs[:end], models)
        tensors = list(op.tensors)
        return tensors[:count] + tensors[2 * count :]

    def cond(self, operation: Operation, operands: list[ir.Value]) -> ir.OpView:
        op = mlarr.CondOp([*map(tensor_type, operation.results)], operands[0])
        for region, branch in zip(op.regions, operation.attributes["branches"], strict=True):
            self._region(region, branch, [], operation.results)
        for value, result in zip(operation.results, op.results, strict=True):
            self._define(value, result)
        return op

    def _region(
        self, region: ir.Region, graph: Graph, arguments: Sequence[Value], models: Sequence[Value]
    ) -> None:
        """Fill `region`, which yields the types of `models`. Nothing made in it is seen after."""
        inner = Emitter()
        inner._values, inner._symbols = dict(self._values), dict(self._symbols)
        block = region.blocks.append(*map(tensor_type, arguments))
        inner._values.update(zip(arguments, block.arguments, strict=True))
        with ir.InsertionPoint(block):
            for operation in graph.operations:
                inner._operation(operation)
            pairs = zip(graph.outputs, models, strict=True)
            mlarr.YieldOp([inner._with_type(inner._values[v], v, model) for v, model in pairs])

    def _define(self, value: Value, result: ir.Value) -> None:
        """Also give the symbols in the value's shape a value, if they have none."""
        self._values[value] = result
        for axis, size in enumerate(value.shape):
            self._bind(size, functools.partial(self._dim, result, axis))

    def _bind(self, size: Any, make: Callable[[], ir.Value]) -> None:
        if isinstance(size, Size) and size.symbol is not None and size.symbol not in self._symbols:
            self._symbols[size.symbol] = make()

    def _dim(self, value: ir.Value, axis: int) -> ir.Value:
        return tensor.DimOp(value, self._index(axis)).result

    def _size_list(self, sizes: Sequence[Any]) -> tuple[list[ir.Value], ir.Attribute]:
        dynamic = [self._size(size.terms) for size in sizes if isinstance(size, Size)]
        return dynamic, ir.DenseI64ArrayAttr.get(_static_part(sizes))

    def _any_size(self, size: Any) -> ir.Value:
        return self._size(size.terms) if isinstance(size, Size) else self._index(size)

    def _index(self, number: int) -> ir.Value:
        return self._size((number, ()))

    def _size(self, terms: Terms) -> ir.Value:
        if terms not in self._sizes:
            self._sizes[terms] = self._polynomial(terms)
        return self._sizes[terms]

    def _polynomial(self, terms: Terms) -> ir.Value:
        constant, products = terms
        if not products:
            return arith.ConstantOp(ir.IntegerAttr.get(ir.IndexType.get(), constant)).result
        summands = [self._index(constant)] if constant else []
        for coefficient, atoms in products:
            factors = [self._index(coefficient)] if coefficient != 1 else []
            factors += map(self._atom, atoms)
            summands.append(functools.reduce(lambda a, b: arith.MulIOp(a, b).result, factors))
        return functools.reduce(lambda a, b: arith.AddIOp(a, b).result, summands)

    def _atom(self, atom: Any) -> ir.Value:
        if atom[0] == "symbol":
            return self._symbols[atom[1]]
        if atom[0] == "positive_part":
            return arith.MaxSIOp(self._size(atom[1]), self._index(0)).result
        divisor = arith.MaxSIOp(self._size(atom[2]), self._index(1))
        return arith.FloorDivSIOp(self._size(atom[1]), divisor).result
