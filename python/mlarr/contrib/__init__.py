"""Quantization, and second names for `nd.contrib` and `sym.contrib`."""

import sys

from mlarr._core.aliases import ModuleAliases
from mlarr.contrib import quantization
from mlarr.ndarray import contrib as ndarray
from mlarr.symbol import contrib as symbol

__all__ = ["nd", "ndarray", "quant", "quantization", "sym", "symbol"]

nd = ndarray
quant = quantization
sym = symbol
sys.meta_path.append(ModuleAliases(__name__, {"quant": "quantization"}))
