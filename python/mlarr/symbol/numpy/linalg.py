"""The functions of `np.linalg`, on symbols."""

from mlarr.symbol.numpy._functions import expose
from mlarr.symbol.numpy._symbol import function_at

__getattr__, __dir__ = expose(globals(), "np.linalg", function_at)
