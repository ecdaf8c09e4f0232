"""Neural networks as blocks with parameters."""

import importlib
from typing import TYPE_CHECKING, Any

from mlarr.gluon import loss, nn
from mlarr.gluon._parameter_dict import ParameterDict
from mlarr.gluon.block import Block, HybridBlock
from mlarr.gluon.parameter import Constant, DeferredInitializationError, Parameter
from mlarr.gluon.trainer import Trainer

if TYPE_CHECKING:
    from mlarr.gluon import contrib, data, metric, model_zoo, rnn, utils

_ON_DEMAND = ("contrib", "data", "metric", "model_zoo", "rnn", "utils")

__all__ = [
    "Block",
    "Constant",
    "DeferredInitializationError",
    "HybridBlock",
    "Parameter",
    "ParameterDict",
    "SymbolBlock",
    "Trainer",
    "contrib",
    "data",
    "loss",
    "metric",
    "model_zoo",
    "nn",
    "rnn",
    "utils",
]


def __getattr__(name: str) -> Any:
    if name in _ON_DEMAND:
        return importlib.import_module(f"{__name__}.{name}")
    # It needs `mlarr.symbol`, which most programs do not.
    if name == "SymbolBlock":
        return importlib.import_module(f"{__name__}._symbol_block").SymbolBlock
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
