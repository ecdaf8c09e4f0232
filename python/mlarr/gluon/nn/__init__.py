"""Layers. Each takes `nd` or `np` arrays and answers in kind."""

from mlarr.gluon.block import Block as Block
from mlarr.gluon.block import HybridBlock as HybridBlock
from mlarr.gluon.nn._activations import *
from mlarr.gluon.nn._basic import *
from mlarr.gluon.nn._containers import *
from mlarr.gluon.nn._convolution import *
from mlarr.gluon.nn._deformable import *
from mlarr.gluon.nn._normalization import *
from mlarr.gluon.nn._pooling import *
from mlarr.gluon.nn._resizing import *


def __getattr__(name: str) -> type:
    # As in `gluon`, it loads when it is first used.
    if name == "SymbolBlock":
        from mlarr.gluon._symbol_block import SymbolBlock

        return SymbolBlock
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
