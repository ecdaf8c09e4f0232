"""A block that runs a symbol, such as one that MXNet exported."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from mlarr import error, symbol, util
from mlarr._classic.attributes import read_literal
from mlarr._core import arrays, dtypes
from mlarr._graph.size import estimate
from mlarr._jit import trees
from mlarr.gluon import _saving
from mlarr.gluon._kinds import is_symbol, on_np
from mlarr.gluon._replicas import Devices
from mlarr.gluon.block import HybridBlock
from mlarr.gluon.parameter import Parameter
from mlarr.symbol._binding import is_complete
from mlarr.symbol._inference import Inference, declared
from mlarr.symbol._nodes import Entry, Node, optional_labels, ordered, variables
from mlarr.symbol._run import run


def _symbols_in(tree: Any, role: str) -> tuple[list[Any], trees.Structure]:
    """A symbol with several outputs counts as a list of them."""

    def spread(item: Any) -> Any:
        if isinstance(item, list | tuple) or (is_symbol(item) and len(item) > 1):
            return [*map(spread, item)]
        if not is_symbol(item):
            raise error.TypeError(f"SymbolBlock: {role} must be symbols, got {type(item).__name__}")
        return item

    return trees.flatten(spread(tree))


def _multiplier(node: Node, key: str) -> float:
    value = read_literal(node.notes.get(key, 1.0))
    if not isinstance(value, int | float):
        raise error.ValueError(f"SymbolBlock: {key} of {node.name!r} is no number: {value!r:.80}")
    return value


class SymbolBlock(HybridBlock):
    """Runs `outputs` as one compiled program. Its variables, other than `inputs`, are parameters.

    Those that `params` has, under their names, are shared. A loss head's label may be left out.
    """

    def __init__(
        self, outputs: Any, inputs: Any, params: Mapping[str, Parameter] | None = None
    ) -> None:
        super().__init__(prefix="")
        if isinstance(outputs, list | tuple) and len(outputs) == 1:
            outputs = outputs[0]
        results, self._output_structure = _symbols_in(outputs, "outputs")
        self._symbol = symbol.Group(results, type(results[0]))
        given = _symbols_in(inputs, "inputs")[0]
        if any(each._heads[0].node.op is not None for each in given):
            raise error.AssertionError(f"SymbolBlock: inputs must be variables, got {given}")
        self._input_names: list[str] = [each.name for each in given]

        nodes = variables(self._symbol._heads)
        shared = {**(params or {}), **{p._var_name or p.name: p for p in (params or {}).values()}}
        stated = {each.name: declared(each._heads[0].node)[1] for each in given}
        types = Inference(self._symbol._heads, types={k: v for k, v in stated.items() if v})
        auxiliary = set(self._symbol.list_auxiliary_states())
        inputs = {*self._input_names, *optional_labels(self._symbol._heads)}
        for name, node in nodes.items():
            if name not in inputs:
                parameter = shared.get(name) or _parameter_for(node, types, name in auxiliary)
                self._reg_params[name] = self.params[name] = parameter
        self.hybridize()

    @staticmethod
    def imports(
        symbol_file: str | os.PathLike[str],
        input_names: str | list[str],
        param_file: str | os.PathLike[str] | None = None,
        device: Devices = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        *,
        ctx: Devices = None,
    ) -> SymbolBlock:
        """The block in the files that `export` or a checkpoint wrote, here or in MXNet."""
        graph = symbol.load(symbol_file)
        names = [input_names] if isinstance(input_names, str) else list(input_names)
        known = graph.list_inputs()
        saved = {} if param_file is None else _saving.read(param_file, "imports")
        stored = _saving.as_saved(saved, "imports")
        # A graph leaves out the inputs that it does not use, so only a likely slip is refused.
        unfed = [name for name in known if name not in stored and name not in names]
        if not set(names) <= set(known) and unfed and (stored or not set(names) & set(known)):
            raise error.ValueError(
                f"imports: {os.fspath(symbol_file)!r} has no input"
                f" {_saving.listed(set(names) - set(known))}; it needs {_saving.listed(unfed)}"
            )
        graph = graph.as_np_ndarray() if util.is_np_array() else graph
        block = SymbolBlock(graph, [*map(symbol.var, names)])
        if param_file is not None:
            source = f"imports: cannot load {os.fspath(param_file)!r}"
            devices = ctx if device is None else device
            block._load(saved, source, devices, allow_missing, ignore_extra, True, "saved")
        return block

    def __repr__(self) -> str:
        counts = f"{len(self._input_names)} -> {len(self._symbol)}"
        return f"{type(self).__name__}(\n{self._symbol} : {counts}\n)"

    def _by_name(self, args: Any) -> dict[str, Any]:
        given = trees.flatten(args)[0]
        if len(given) != len(self._input_names):
            raise error.TypeError(
                f"SymbolBlock: takes the inputs {self._input_names}, got {len(given)}"
            )
        return dict(zip(self._input_names, given, strict=True))

    def infer_shape(self, *args: Any) -> None:
        given = {k: arrays.as_array(x, "SymbolBlock") for k, x in self._by_name(args).items()}
        shapes = {name: tuple(map(estimate, array.shape)) for name, array in given.items()}
        shapes |= {name: p.shape for name, p in self._reg_params.items() if p._has_shape()}
        inference = Inference(self._symbol._heads, shapes, {k: x.dtype for k, x in given.items()})
        for name, parameter in self._reg_params.items():
            shape = inference.shape(Entry(Node(name)))
            if is_complete(shape):
                parameter.shape = shape

    @on_np
    def forward(self, *args: Any) -> Any:
        given = {k: arrays.as_array(x, "SymbolBlock") for k, x in self._by_name(args).items()}
        values = {name: parameter.data() for name, parameter in self._reg_params.items()}
        return trees.unflatten(self._output_structure, run(self._symbol._heads, values | given))

    def _call_on_symbols(self, args: Any, kwargs: Any) -> Any:
        given = self._by_name(args)
        variables = {name: parameter.var() for name, parameter in self._reg_params.items()}
        used = set(self._symbol.list_inputs())
        result = self._symbol(**{k: v for k, v in (variables | given).items() if k in used})
        return trees.unflatten(
            self._output_structure, map(type(args[0]), ([e] for e in result._heads))
        )

    def _as_symbol(self) -> tuple[Any, dict[str, Any]]:
        return self._symbol, {name: each._reduce for name, each in self._reg_params.items()}

    def cast(self, dtype: Any) -> None:
        """Change the dtype of the parameters, except where an operator needs another."""
        dtype = dtypes.as_dtype(dtype, "cast")
        wanted = dict.fromkeys(self._reg_params, dtype)
        for node in ordered(self._symbol._heads):
            if node.op is not None and node.op.name == "BatchNorm":
                special = node.op.parameter_dtypes(node.attributes, dtype)
                for role, entry in zip(node.input_names(), node.inputs, strict=True):
                    wanted[entry.name] = special.get(role, wanted.get(entry.name, dtype))
        for name, parameter in self._reg_params.items():
            parameter.cast(wanted[name])
        self._changed()


def _parameter_for(node: Node, types: Inference, is_auxiliary: bool) -> Parameter:
    shape, _, stype = declared(node)
    if stype == "row_sparse":
        raise error.AssertionError(f"SymbolBlock: the parameter {node.name!r} cannot be row_sparse")
    dtype = types.dtype(Entry(node)) or dtypes.FLOAT32
    is_fixed = (
        is_auxiliary or not dtypes.is_float(dtype) or node.notes.get("__grad_req__") == "null"
    )
    parameter = Parameter(
        node.name,
        grad_req="null" if is_fixed else "write",
        shape=shape and [size or -1 for size in shape],
        dtype=dtype,
        lr_mult=_multiplier(node, "__lr_mult__"),
        wd_mult=_multiplier(node, "__wd_mult__"),
        init=node.notes.get("__init__") or None,
        allow_deferred_init=True,
    )
    parameter._var_name = node.name
    return parameter
