"""Compiles ops on encoded tensors, with a reference for their components in plain Python."""

import dataclasses
import importlib

import numpy

from mlarr import _runtime, np
from mlarr._compile import driver
from mlarr._graph.graph import Operation

ir = importlib.import_module("mlir.ir")
func = importlib.import_module("mlir.dialects.func")
emit = importlib.import_module("mlarr._compile.emit")


def encoding(levels, axes="i, j", widths=""):
    text = f"#sparse_tensor.encoding<{{ map = ({axes}) -> ({levels}){widths} }}>"
    return _runtime.describe_storage(text)[0]


NARROW = ", posWidth = 32, crdWidth = 32"
MATRICES = {
    "csr": encoding("i : dense, j : compressed", widths=NARROW),
    "csc": encoding("j : dense, i : compressed"),
    "rows": encoding("i : compressed, j : dense"),
    "coo": encoding("i : compressed(nonunique), j : singleton"),
    "dcsr": encoding("i : compressed, j : compressed", widths=NARROW),
    "bsr": encoding(
        "i floordiv 2 : dense, j floordiv 3 : compressed, i mod 2 : dense, j mod 3 : dense"
    ),
}
CSR, CSC, ROWS, COO, DCSR, BSR = MATRICES.values()


def random_array(seed, *shape, density=0.3, dtype="float32"):
    """Small whole numbers, so that every order of summation is exact. Every third row is empty."""
    rng = numpy.random.default_rng(seed)
    array = rng.integers(-4, 5, shape) * (rng.random(shape) < density)
    if density < 1:
        array[1::3] = 0
    return array.astype(dtype)


def _depth(levels):
    return 1 + max(number for number, level in enumerate(levels) if level[1] != "dense")


def _level_view(array, levels):
    """An axis for each level."""
    order = sorted(range(len(levels)), key=lambda number: levels[number][0])
    sizes = [mod or array.shape[axis] // (div or 1) for axis, _, _, div, mod in levels]
    return array.reshape([sizes[number] for number in order]).transpose(numpy.argsort(order))


def _index_arrays(entries, storage, sizes):
    _, levels, parts = _runtime.describe_storage(storage)
    arrays, parents = [], [()]
    for number, (_, kind, unique, _, _) in enumerate(levels[: _depth(levels)]):
        if kind == "dense":
            parents = [(*parent, at) for parent in parents for at in range(sizes[number])]
            continue
        own = sorted({entry[: number + 1] for entry in entries}) if unique else entries
        if kind == "compressed" and number:
            above = [entry[:number] for entry in own]
            arrays.append(numpy.cumsum([0, *map(above.count, parents)]))
        arrays.append([entry[number] for entry in own])
        parents = own
    return [numpy.array(array, part[2]) for array, part in zip(arrays, parts, strict=True)]


def encode(array, storage):
    levels = _runtime.describe_storage(storage)[1]
    view = _level_view(array, levels)
    depth = _depth(levels)
    present = (view != 0).any(axis=tuple(range(depth, view.ndim)))
    entries = [*map(tuple, numpy.argwhere(present).tolist())]
    extent = numpy.empty((0, *array.shape), bool)
    return [*_index_arrays(entries, storage, view.shape), view[present], extent]


def decode(components, storage):
    """Also checks that the index arrays are the canonical ones for their entries."""
    *indices, values, extent = components
    levels = _runtime.describe_storage(storage)[1]
    array = numpy.zeros(extent.shape[1:], values.dtype)
    view, rest, entries = _level_view(array, levels), iter(indices), [()]
    for number, (_, kind, *_) in enumerate(levels[: _depth(levels)]):
        if kind == "dense":
            entries = [(*entry, at) for entry in entries for at in range(view.shape[number])]
            continue
        if kind == "compressed":
            counts = numpy.diff(next(rest)) if number else [len(indices[0])]
            entries = [e for e, count in zip(entries, counts, strict=True) for _ in range(count)]
        entries = [(*e, at) for e, at in zip(entries, next(rest).tolist(), strict=True)]
    assert entries == sorted(set(entries))
    for got, wanted in zip(indices, _index_arrays(entries, storage, view.shape), strict=True):
        numpy.testing.assert_array_equal(got, wanted, strict=True)
    for entry, block in zip(entries, values, strict=True):
        view[entry] = block
    return array


@dataclasses.dataclass
class Input:
    array: numpy.ndarray
    storage: str = ""

    def components(self):
        return encode(self.array, self.storage) if self.storage else [self.array]


class Ops:
    """`ops.add(a, b)` emits the op of that name."""

    def __getattr__(self, name):
        def apply(*operands, **attributes):
            return emit.Emitter()._ruled(Operation(name, [], attributes, []), [*operands]).result

        return apply

    def number(self, value, dtype="float32"):
        return emit.mlarr.ConstantOp(ir.DenseElementsAttr.get(numpy.array(value, dtype))).result

    def gradient(self, output, cotangent, *variables):
        types = [_tensor(v.type.shape, v.type.element_type) for v in variables]
        return [*emit.mlarr.GradientOp(types, [output], [cotangent], variables).results]


def _tensor(shape, element, storage=""):
    return ir.RankedTensorType.get(shape, element, ir.Attribute.parse(storage) if storage else None)


def _module(body, inputs, storages, static):
    def type_of(given):
        dynamic = ir.ShapedType.get_dynamic_size()
        shape = [size if static or size == 1 else dynamic for size in given.array.shape]
        return _tensor(shape, emit.element_type(given.array.dtype), given.storage)

    with ir.Location.unknown():
        module = ir.Module.create()
        with ir.InsertionPoint(module.body):

            @func.FuncOp.from_py_func(*map(type_of, inputs))
            def main(*arguments):
                results = body(Ops(), *arguments)
                for result, storage in zip(results, storages, strict=True):
                    result.set_type(_tensor(result.type.shape, result.type.element_type, storage))
                return results

    module.operation.verify()
    return module


class Program:
    """`body(ops, *tensors)` returns a list of tensors, which end in `storages`."""

    def __init__(self, body, inputs, storages, static=False):
        self.storages = storages
        code = driver.compile_module(
            lambda: _module(body, inputs, storages, static), _runtime.host_target()
        )
        self.kernel = _runtime.SharedObject(code).kernel("main")

    def run(self, components):
        arguments = tuple(np.array(each, dtype=each.dtype) for each in components)
        return [each.asnumpy() for each in self.kernel(arguments, ())]

    def __call__(self, *inputs):
        results = self.run([each for given in inputs for each in given.components()])
        arrays = []
        for storage in self.storages:
            count = len(_runtime.describe_storage(storage)[2]) + 2 if storage else 1
            own, results = results[:count], results[count:]
            arrays.append(decode(own, storage) if storage else own[0])
        return arrays


def check(body, inputs, storages, reference, static=False):
    """Compares with NumPy on the inputs, and again with each sparse one empty."""
    program = Program(body, inputs, storages, static)
    trials = [inputs]
    for number, given in enumerate(inputs):
        if given.storage:
            empty = Input(numpy.zeros_like(given.array), given.storage)
            trials.append([*inputs[:number], empty, *inputs[number + 1 :]])
    for trial in trials:
        expected = reference(*(given.array for given in trial))
        for got, wanted in zip(program(*trial), expected, strict=True):
            assert got.shape == wanted.shape
            numpy.testing.assert_allclose(got.astype(float), wanted.astype(float), rtol=1e-6)
    return program
