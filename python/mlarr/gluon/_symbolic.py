"""Blocks as symbols: calling one on symbols, and exporting it in MXNet's files."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from mlarr import _formats, error, name, symbol
from mlarr._classic.attributes import to_text
from mlarr._core import arrays, modes
from mlarr._core.arguments import as_int, is_array
from mlarr._core.files import as_path
from mlarr._graph.size import estimate
from mlarr._jit import trees
from mlarr.gluon._kinds import calling, is_symbol, tensors_in
from mlarr.gluon.parameter import Parameter
from mlarr.symbol._binding import is_complete
from mlarr.symbol._export.tracing import Input, symbolize
from mlarr.symbol._inference import Inference
from mlarr.symbol._json_writer import without_amp_casts
from mlarr.symbol._nodes import FIXED_SHAPE, Entry, Node

if TYPE_CHECKING:
    from mlarr.gluon.block import HybridBlock
    from mlarr.numpy import ndarray

_LAYER_HINTS = (
    *("activation", "batchnorm", "convolution", "deconvolution", "dropout", "embedding"),
    *("fullyconnected", "instancenorm", "leakyrelu", "pooling"),
)


class _Variables(dict[Parameter, Any]):
    """What `Parameter.data` gives while a block runs on symbols."""

    def __contains__(self, parameter: object) -> bool:
        return True

    def __missing__(self, parameter: Parameter) -> Any:
        return parameter.var().as_np_ndarray()


@contextlib.contextmanager
def _standing_in(stand_ins: _Variables | None) -> Iterator[None]:
    outer, calling.stand_ins = calling.stand_ins, stand_ins
    try:
        yield
    finally:
        calling.stand_ins = outer


def _in_kind(tree: Any, is_numpy: bool) -> Any:
    def converted(leaf: Any) -> Any:
        if not is_symbol(leaf):
            return leaf
        return leaf.as_np_ndarray() if is_numpy else leaf.as_nd_ndarray()

    leaves, structure = trees.flatten(tree)
    return trees.unflatten(structure, map(converted, leaves))


def _layer_name(block: Any, hint: str) -> str | None:
    """MXNet 1.x calls a built-in layer's node `<prefix>fwd`, and programs find features by that."""
    is_builtin = type(block).forward.__module__.startswith("mlarr.gluon.nn.")
    return f"{block.prefix}fwd" if is_builtin and hint in _LAYER_HINTS else None


def _name_in_running_layer(op: Any) -> str | None:
    return None if calling.block is None else _layer_name(calling.block, op.name.lower())


class _NodeNames(name.Prefix):
    def __init__(self, block: HybridBlock) -> None:
        super().__init__(block.prefix)
        self._block = block

    def get(self, name: str | None, hint: str) -> str:
        return (not name and _layer_name(self._block, hint)) or super().get(name, hint)


def _name_variables(block: HybridBlock) -> None:
    """Variables with one name are one input, so a bare "weight" gets its block's prefix."""
    for _, owner in block._blocks():
        for key, parameter in owner._own_parameters().items():
            if parameter._var_name is None:
                is_unique = owner._names.are_used or parameter.name.startswith(owner.params.prefix)
                parameter._var_name = parameter.name if is_unique else owner.prefix + key


def call(block: HybridBlock, args: Any, kwargs: Any) -> Any:
    """The block's result for symbols, in which `Parameter.var()` stands for each parameter."""
    _name_variables(block)
    is_numpy = tensors_in((args, kwargs))[0]._is_numpy
    with _NodeNames(block), _standing_in(_Variables()):
        try:
            return _call_directly(block, args, kwargs, is_numpy)
        except (error.TypeError, AttributeError) as cause:
            # Most `np` functions, and code that reads shapes, need arrays.
            inputs = _inputs_for(block, trees.flatten((args, kwargs))[0])
            if inputs is None:
                cause.add_note(
                    f"{type(block).__name__} may need shapes; give the variables theirs, or call"
                    " the block on arrays first"
                )
                raise
        return _in_kind(_call_by_tracing(block, args, kwargs, inputs, is_numpy), is_numpy)


def _call_directly(block: HybridBlock, args: Any, kwargs: Any, is_numpy: bool) -> Any:
    if block._is_hybrid_forward:
        variables = {key: parameter.var() for key, parameter in block._reg_params.items()}
        return block.hybrid_forward(symbol, *args, **kwargs, **_in_kind(variables, is_numpy))
    if hasattr(block, "_forward_on_symbols"):
        return _in_kind(block._forward_on_symbols(*args, **kwargs), is_numpy)
    # A built-in layer is written for `np` arrays, and a container hands on what it gets.
    if hasattr(block.forward, "__wrapped__"):
        return _in_kind(block.forward(*_in_kind(args, True), **_in_kind(kwargs, True)), is_numpy)
    return block.forward(*args, **kwargs)


def _inputs_for(block: HybridBlock, leaves: list[Any]) -> list[Input] | None:
    """With the shapes that the symbols tell, or else those of the block's last call."""
    symbols = [*filter(is_symbol, leaves)]
    entries = [each._heads[0] for each in symbols]
    inference = Inference(entries)
    types: list[Any] = [(inference.shape(entry), inference.dtype(entry)) for entry in entries]
    if not all(is_complete(shape) for shape, _ in types):
        examples = map(arrays.unwrapped, tensors_in(block._last_call() or ()))
        types = [(example.shape, example.dtype) for example in examples]
    if len(types) != len(symbols):
        return None
    return [Input(s.as_nd_ndarray(), *kind) for s, kind in zip(symbols, types, strict=True)]


def _call_by_tracing(
    block: HybridBlock, args: Any, kwargs: Any, inputs: list[Input], is_numpy: bool
) -> Any:
    leaves, structure = trees.flatten((args, kwargs))

    def forward(stand_ins: list[ndarray]) -> Any:
        given = iter(stand_ins if is_numpy else [each.as_nd_ndarray() for each in stand_ins])
        return block._dispatch(
            *trees.unflatten(structure, [next(given) if is_symbol(x) else x for x in leaves])
        )

    def symbol_for(array: ndarray) -> Any:
        parameter = _owners(block).get(id(array))
        if parameter is None:
            return _literal(array)
        return parameter.var()

    with _standing_in(None):
        result = symbolize(
            forward, inputs, symbol_for, _name_in_running_layer, type(block).__name__
        )
    return trees.unflatten(result.structure, result.outputs)


def _literal(array: ndarray) -> Any:
    with modes.tracing(None):
        values = arrays.to_host(array)
    return symbol.np.array(values, dtype=values.dtype).as_nd_ndarray()


def _owners(block: HybridBlock) -> dict[int, Parameter]:
    return {id(array): each for each in block._paths().values() for array in each._data or ()}


def infer_shapes(block: HybridBlock, args: Any) -> dict[Parameter, tuple[int, ...]]:
    """The shapes that `hybrid_forward` implies for the block's parameters, given these arrays."""
    leaves, structure = trees.flatten(args)
    is_numpy = not calling.is_nd

    def variable(number: int, leaf: Any) -> Any:
        if not is_array(leaf):
            return leaf
        return symbol.var(f"data{number}", shape=[*map(estimate, leaf.shape)], dtype=leaf.dtype)

    given = trees.unflatten(structure, [variable(*pair) for pair in enumerate(leaves)])
    outputs = tensors_in([call(block, _in_kind(given, is_numpy), {})])
    inference = Inference([entry for output in outputs for entry in output._heads])
    shapes = {
        parameter: inference.shape(Entry(Node(parameter.var().name)))
        for parameter in block._own_parameters().values()
        if not parameter._has_shape()
    }
    return {parameter: shape for parameter, shape in shapes.items() if is_complete(shape)}


def export(block: HybridBlock, path: Any, epoch: int, remove_amp_cast: bool) -> Any:
    """The names of the two files. For a `path` of None, the symbol and the arrays instead."""
    suffix = f"-{as_int(epoch, 'export', 'epoch'):04d}.params"
    prefix = None if path is None else as_path(path, "export", "path")
    graph, values = block._as_symbol()
    if remove_amp_cast:
        graph = type(graph)(without_amp_casts(graph._heads))
    auxiliary = set(graph.list_auxiliary_states())
    saved = {
        f"{'aux' if key in auxiliary else 'arg'}:{key}": values[key]()
        for key in graph.list_inputs()
        if key in values
    }
    if prefix is None:
        return graph, {k: v if graph._is_numpy else v.as_nd_ndarray() for k, v in saved.items()}
    # The larger file goes first, so that a full disk leaves both as they were.
    _formats.save_arrays(prefix + suffix, saved, op="export")
    graph.save(f"{prefix}-symbol.json", remove_amp_cast)
    return f"{prefix}-symbol.json", prefix + suffix


def as_symbol(block: HybridBlock) -> tuple[Any, dict[str, Any]]:
    """The block's graph for its last call, and for each stored input what gives its values."""
    last_call = block._last_call()
    if last_call is None:
        raise error.MXNetError("export: call the block once first, so that its inputs are known")
    leaves, structure = trees.flatten(last_call, unwrap=True)
    examples = [*filter(is_array, leaves)]
    labels = ["data"] if len(examples) == 1 else [f"data{i}" for i in range(len(examples))]
    inputs = [Input(symbol.var(n), x.shape, x.dtype) for n, x in zip(labels, examples, strict=True)]
    keys = {parameter: key for key, parameter in reversed(block.collect_params().items())}
    owners = _owners(block)
    values: dict[str, Any] = {}
    symbols: dict[Any, Any] = {}

    def forward(stand_ins: list[ndarray]) -> Any:
        given = iter(stand_ins)
        return block._dispatch(
            *trees.unflatten(structure, [next(given) if is_array(x) else x for x in leaves])
        )

    def symbol_for(array: ndarray) -> Any:
        parameter = owners.get(id(array))
        if parameter is None:
            label = f"_constant{len(values)}"
            values[label] = lambda: array
            fixed = symbol.var(label, None, array.shape, 0, 0, array.dtype, __grad_req__="null")
            return symbol.BlockGrad(fixed, name=f"{label}_fixed")
        if parameter not in symbols:
            label = keys[parameter] + "_parameter" * (keys[parameter] in labels)
            values[label] = parameter._reduce
            symbols[parameter] = parameter._as_variable(label)
        return symbols[parameter]

    with name.NameManager(), _standing_in(None):
        result = symbolize(forward, inputs, symbol_for, _name_in_running_layer, "export")
    if not result.free_axes and any(example.ndim for example in examples):
        shapes = ", ".join(str(example.shape) for example in examples)
        warnings.warn(f"export: the graph is right only for the shapes {shapes}", stacklevel=4)
    for number, (variable, shape, _) in enumerate(inputs):
        fixed = [-1 if (number, axis) in result.free_axes else n for axis, n in enumerate(shape)]
        variable._set_attr(**{FIXED_SHAPE: to_text(fixed)})
    graph = symbol.Group(result.outputs)
    return graph if block._ran_on_nd else graph.as_np_ndarray(), values
