"""Neural networks as blocks with parameters."""

from mlarr.gluon import loss, nn
from mlarr.gluon.block import Block, HybridBlock
from mlarr.gluon.parameter import Parameter
from mlarr.gluon.trainer import Trainer

__all__ = ["Block", "HybridBlock", "Parameter", "Trainer", "loss", "nn"]
