"""Neural networks as blocks with parameters."""

from mlarr.gluon import loss, nn
from mlarr.gluon._parameter_dict import ParameterDict
from mlarr.gluon.block import Block, HybridBlock
from mlarr.gluon.parameter import Constant, DeferredInitializationError, Parameter
from mlarr.gluon.trainer import Trainer

__all__ = [
    "Block",
    "Constant",
    "DeferredInitializationError",
    "HybridBlock",
    "Parameter",
    "ParameterDict",
    "Trainer",
    "loss",
    "nn",
]
