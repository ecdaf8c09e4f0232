"""Quantizes a block or a symbol."""

from __future__ import annotations

import dataclasses
import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mlarr import error, symbol
from mlarr import numpy as np
from mlarr._classic import OPERATORS
from mlarr._core import arrays, modes
from mlarr._core.arguments import check_choice, is_symbol
from mlarr.contrib.quantization import _calibration
from mlarr.contrib.quantization._calibration import Batch, CalibrationCollector
from mlarr.contrib.quantization._layers import Layer, Rewriter, find_layers
from mlarr.device import Device, cpu
from mlarr.gluon import HybridBlock, SymbolBlock
from mlarr.numpy import ndarray
from mlarr.symbol._nodes import Heads, optional_labels, ordered, variables

type Names = Iterable[str] | None


@dataclasses.dataclass
class _Request:
    """The options that both functions have, checked."""

    op: str
    dtype: str
    mode: str
    granularity: str
    excluded: list[str]
    excluded_parts: list[str]
    excluded_operators: list[str]
    calib_mode: str
    collector: CalibrationCollector | None
    device: Device | None
    logger: logging.Logger | None

    def __post_init__(self) -> None:
        op, granularities = self.op, ("channel-wise", "tensor-wise")
        check_choice(self.dtype, ("auto", "int8", "uint8"), op, "quantized_dtype")
        check_choice(self.mode, ("full", "smart"), op, "quantize_mode")
        check_choice(self.granularity, granularities, op, "quantize_granularity")
        check_choice(self.calib_mode, ("none", "naive", "entropy", "custom"), op, "calib_mode")
        if self.device not in (None, cpu()):
            raise error.ValueError(f"{op}: quantization runs on cpu(0), got {self.device}")
        if unknown := [name for name in self.excluded_operators if name not in OPERATORS]:
            raise error.ValueError(f"{op}: there is no operator {unknown[0]!r} to exclude")
        is_custom = self.calib_mode == "custom"
        if not isinstance(self.collector, CalibrationCollector if is_custom else type(None)):
            raise error.ValueError(
                f"{op}: calib_mode 'custom', and no other, takes a CalibrationCollector;"
                f" got {self.calib_mode!r} and {self.collector!r}"
            )
        if self.calib_mode == "naive":
            self.collector = _calibration.MinMaxCollector()
        elif self.calib_mode == "entropy":
            self.collector = _calibration.EntropyCollector(self.dtype == "int8")

    def read_batches(self, data: Any, count: int | None) -> tuple[Batch | None, Iterable[Batch]]:
        if data is not None:
            return _calibration.read_batches(data, count, self.op)
        if self.collector is not None:
            raise error.ValueError(f"{self.op}: calib_mode {self.calib_mode!r} needs calib_data")
        return None, ()

    def quantized(
        self,
        heads: Heads,
        parameters: dict[str, ndarray],
        input_names: Sequence[str],
        batches: Iterable[Batch],
    ) -> tuple[Heads, dict[str, ndarray]]:
        """The new graph, and copies of the parameters that it reads."""
        free = variables(heads).keys() - parameters.keys() - optional_labels(heads)
        if missing := sorted(free - set(input_names)):
            raise error.ValueError(f"{self.op}: {missing[0]!r} is neither input nor parameter")
        layers, ranges = self._choose_layers(heads, parameters), None
        if self.collector is not None:
            ranges = _calibration.calibrate(
                layers, parameters, input_names, batches, self.collector
            )
        if self.logger is not None:
            for layer in layers:
                limits = ranges and ranges.get(layer.input.name)
                suffix = f" for inputs from {limits[0]:g} to {limits[1]:g}" if limits else ""
                self.logger.info("Quantizing %s (%s)%s", layer.node.name, layer.weight_name, suffix)
        is_per_channel = self.granularity == "channel-wise"
        rewriter = Rewriter(dict(parameters), self.dtype == "int8", is_per_channel, ranges)
        with modes.Scope(recording=False):
            heads = rewriter.rewritten(heads, layers)
            read = variables(heads)
            return heads, {k: x.copy() for k, x in rewriter.parameters.items() if k in read}

    def _choose_layers(self, heads: Heads, parameters: Mapping[str, ndarray]) -> list[Layer]:
        layers = find_layers(heads, parameters)
        known = {node.name for node in ordered(heads)}.union(*(layer.names for layer in layers))
        if unknown := [name for name in self.excluded if name not in known]:
            raise error.ValueError(
                f"{self.op}: there is no layer {unknown[0]!r} to exclude; the weights are"
                f" {[layer.weight_name for layer in layers]!r:.400}"
            )
        chosen = [
            layer
            for layer in layers
            if layer.names.isdisjoint(self.excluded)
            and not any(part in name for part in self.excluded_parts for name in layer.names)
            and all(OPERATORS[name] is not layer.node.op for name in self.excluded_operators)
            and (self.mode == "full" or layer.has_integer_kernel)
        ]
        if not chosen:
            raise error.ValueError(
                f"{self.op}: no float32 dense, convolution or embedding layer is left to quantize"
            )
        return chosen


def _as_names(names: Names, op: str) -> list[str]:
    listed = [*names] if isinstance(names, Iterable) and not isinstance(names, str) else None
    if names is not None and (listed is None or not all(isinstance(x, str) for x in listed)):
        raise error.TypeError(f"{op}: what to exclude must be a list of names, got {names!r}")
    return listed or []


def _zeros_for(data_shapes: Any) -> Batch:
    """Each is a shape, a pair of a name and a shape, or a `DataDesc`."""
    if not isinstance(data_shapes, list | tuple) or not all(
        isinstance(each, list | tuple) and each for each in data_shapes
    ):
        raise error.TypeError(f"quantize_net: data_shapes must list shapes, got {data_shapes!r}")
    return [
        np.zeros(each[1] if isinstance(each[0], str) else each, getattr(each, "dtype", "float32"))
        for each in data_shapes
    ]


def _as_symbol(network: HybridBlock, example: Batch) -> tuple[Any, dict[str, Any], list[str]]:
    """Its graph, parameters and inputs. The arrays that it does not take count as labels."""
    if isinstance(network, SymbolBlock):
        return *network._as_symbol(), network._input_names
    failures = []
    for count in range(len(example), 0, -1):
        network._remember(tuple(example[:count]), {})
        try:
            names = ["data"] if count == 1 else [f"data{i}" for i in range(count)]
            return *network._as_symbol(), names
        except TypeError as cause:
            failures.append(f"with {count}: {cause}")
    raise error.TypeError(f"quantize_net: the inputs do not fit the network; {'; '.join(failures)}")


def quantize_net(
    network: HybridBlock,
    quantized_dtype: str = "auto",
    quantize_mode: str = "full",
    quantize_granularity: str = "channel-wise",
    exclude_layers: Names = None,
    exclude_layers_match: Names = None,
    exclude_operators: Names = None,
    calib_data: Any = None,
    data_shapes: Any = None,
    calib_mode: str | None = "none",
    num_calib_batches: int | None = None,
    device: Device | None = None,
    LayerOutputCollector: CalibrationCollector | None = None,
    logger: logging.Logger | None = None,
    *,
    ctx: Device | None = None,
) -> SymbolBlock:
    """A copy of `network` for inference, whose dense, convolution and embedding weights are int8.

    Those layers' inputs get 256 levels. `calib_mode` "naive" spreads them from the lowest to the
    highest value that `calib_data` leads to, "entropy" clips where that loses less information,
    and "none" finds each sample's range when it runs. Without data, give `data_shapes`.
    """
    op = "quantize_net"
    if not isinstance(network, HybridBlock):
        raise error.TypeError(f"{op}: needs a HybridBlock, got {type(network).__name__}")
    request = _Request(
        op,
        quantized_dtype,
        quantize_mode,
        quantize_granularity,
        _as_names(exclude_layers, op),
        _as_names(exclude_layers_match, op),
        _as_names(exclude_operators, op),
        calib_mode or "none",
        LayerOutputCollector,
        ctx if device is None else device,
        logger,
    )
    example, batches = request.read_batches(calib_data, num_calib_batches)
    if data_shapes is not None:
        zeros = _zeros_for(data_shapes)
        example = zeros if example is None else example[: len(zeros)]
    if example is None:
        raise error.ValueError(f"{op}: needs calib_data or data_shapes")

    graph, values, names = _as_symbol(network, example)
    parameters = {name: arrays.unwrapped(read()) for name, read in values.items()}
    heads, parameters = request.quantized(graph._heads, parameters, names, batches)
    block = SymbolBlock(type(graph)(heads), [*map(symbol.var, names)])
    block.setattr("grad_req", "null")
    block.load_dict(parameters, cast_dtype=True, dtype_source="saved")
    return block


def quantize_model(
    sym: Any,
    arg_params: Mapping[str, Any],
    aux_params: Mapping[str, Any],
    data_names: Sequence[str] = ("data",),
    device: Device | None = None,
    excluded_sym_names: Names = None,
    excluded_op_names: Names = None,
    calib_mode: str | None = "entropy",
    calib_data: Any = None,
    num_calib_batches: int | None = None,
    quantized_dtype: str = "int8",
    quantize_mode: str = "smart",
    quantize_granularity: str = "channel-wise",
    logger: logging.Logger | None = None,
    *,
    ctx: Device | None = None,
) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    """`quantize_net` for a checkpoint: gives the new symbol, `arg_params` and `aux_params`."""
    op = "quantize_model"
    if not is_symbol(sym) or not all(isinstance(x, Mapping) for x in (arg_params, aux_params)):
        raise error.TypeError(f"{op}: needs a symbol and two dicts of arrays")
    request = _Request(
        op,
        quantized_dtype,
        quantize_mode,
        quantize_granularity,
        _as_names(excluded_sym_names, op),
        [],
        _as_names(excluded_op_names, op),
        calib_mode or "none",
        None,
        ctx if device is None else device,
        logger,
    )
    _, batches = request.read_batches(calib_data, num_calib_batches)
    names = [data_names] if isinstance(data_names, str) else list(data_names)
    given = {**arg_params, **aux_params}
    parameters = {k: arrays.as_array(x, op) for k, x in given.items() if k not in names}
    heads, parameters = request.quantized(sym._heads, parameters, names, batches)
    saved = {k: x if sym._is_numpy else x.as_nd_ndarray() for k, x in parameters.items()}
    states = {name: saved.pop(name) for name in aux_params if name in saved}
    return type(sym)(heads), saved, states
