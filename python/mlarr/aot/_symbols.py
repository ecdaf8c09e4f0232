"""Symbols and MXNet's checkpoints, as functions that can be traced."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mlarr import error, symbol
from mlarr._core import arrays, dtypes
from mlarr._formats import load_arrays
from mlarr.symbol._inference import Inference
from mlarr.symbol._nodes import Entry, ordered
from mlarr.symbol._run import run

if TYPE_CHECKING:
    from mlarr.numpy import ndarray

_PARAMS_SUFFIX = re.compile(r"-(\d{4,})\.params$")


class SymbolFunction:
    """Takes the variables that have no parameter, in the order of `input_names`.

    `model` is a symbol, the (symbol, arg_params, aux_params) of a checkpoint, or the path of one.
    """

    def __init__(self, model: Any, names: Sequence[str], count: int) -> None:
        graph, *tables = _read_checkpoint(model) if _is_path(model) else _as_triple(model)
        self._heads = graph._heads
        variables = graph.list_inputs()
        if unknown := [name for name in names if name not in variables]:
            saved = {name for table in tables for name in table}
            raise error.ValueError(
                f"export: args has {unknown[0]!r}, but the symbol's inputs are"
                f" {[name for name in variables if name not in saved]}"
            )
        self._parameters = {
            name: arrays.as_array(array, "export")
            for table in tables
            for name, array in table.items()
            if name in variables and name not in names
        }
        free = [name for name in variables if name not in self._parameters]
        labels = self._unread_labels()
        needed = [name for name in free if name not in labels]
        self.input_names = list(names or (free if count == len(free) else needed))
        if len(self.input_names) != count or not set(needed) <= set(self.input_names):
            raise error.ValueError(
                f"export: the symbol needs {needed}, for which there are no parameters,"
                f" but args has {list(names) or f'{count} array(s)'}"
            )
        self._labels = [name for name in free if name not in self.input_names]
        outputs = graph.list_outputs()
        self.output_names = outputs if len(set(outputs)) == len(outputs) else None

    def __call__(self, *args: Any) -> list[ndarray]:
        given = dict(zip(self.input_names, map(arrays.unwrapped, args), strict=True))
        values = self._parameters | given
        if self._labels:
            inference = Inference(self._heads, {name: x.shape for name, x in values.items()})
            for node in ordered(self._heads):
                if node.op is None and node.name in self._labels:
                    values[node.name] = arrays.filled(
                        inference.shape(Entry(node)), 0, dtypes.FLOAT32
                    )
        return run(self._heads, values)

    def _unread_labels(self) -> set[str]:
        """The variables that only heads such as SoftmaxOutput take, and only for training."""
        labels: set[str] = set()
        others = {head.node.name for head in self._heads if head.node.op is None}
        for node in ordered(self._heads):
            is_loss = node.op is not None and node.op.name.endswith("Output")
            for position, (source, _) in enumerate(node.inputs):
                if source.op is None:
                    (labels if is_loss and position == 1 else others).add(source.name)
        return labels - others


def _is_path(model: Any) -> bool:
    return isinstance(model, str | os.PathLike)


def _as_triple(model: Any) -> Sequence[Any]:
    graph, *tables = model if isinstance(model, tuple | list) and model else (model,)
    if not isinstance(graph, symbol.Symbol) or not all(isinstance(t, Mapping) for t in tables):
        raise error.TypeError(
            "export: the model must be a function, a block, a symbol, a checkpoint's"
            f" (symbol, arg_params, aux_params) or its prefix, got {type(model).__name__}"
        )
    return graph, *tables


def _read_checkpoint(given: str | os.PathLike[str]) -> Sequence[Any]:
    """The epoch whose `.params` file is named, or else the last."""
    path = os.fspath(given)
    prefix = _PARAMS_SUFFIX.sub("", path).removesuffix("-symbol.json")
    graph = symbol.load(f"{prefix}-symbol.json")
    if not _PARAMS_SUFFIX.search(path):
        epochs = {
            int(match[1]): name
            for name in glob.glob(f"{glob.escape(prefix)}-*.params")
            if (match := _PARAMS_SUFFIX.fullmatch(name, len(prefix)))
        }
        if not epochs:
            raise error.FileNotFoundError(f"export: there is no file like {prefix}-0000.params")
        path = epochs[max(epochs)]
    saved = load_arrays(path, "export")
    if saved and not isinstance(saved, dict):
        raise error.ValueError(f"export: the arrays in {path!r} have no names")
    named = saved if isinstance(saved, dict) else {}
    return graph, {re.sub("^(arg|aux):", "", name): x for name, x in named.items()}
