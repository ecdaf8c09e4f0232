"""Second names for `nd.contrib` and `sym.contrib`."""

from mlarr.ndarray import contrib as ndarray
from mlarr.symbol import contrib as symbol

__all__ = ["nd", "ndarray", "sym", "symbol"]

nd = ndarray
sym = symbol
