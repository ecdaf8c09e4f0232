"""The functions of `np.random`, on symbols."""

from mlarr.symbol.numpy._functions import expose
from mlarr.symbol.numpy._symbol import function_at

__getattr__, __dir__ = expose(globals(), "np.random", function_at)
