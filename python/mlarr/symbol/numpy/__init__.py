"""The functions of `np`, on symbols."""

from mlarr.symbol.numpy import linalg as linalg
from mlarr.symbol.numpy import random as random
from mlarr.symbol.numpy._functions import expose
from mlarr.symbol.numpy._symbol import _Symbol as _Symbol
from mlarr.symbol.numpy._symbol import function_at
from mlarr.symbol.numpy._symbol import load as load
from mlarr.symbol.numpy._symbol import load_json as load_json

__getattr__, __dir__ = expose(globals(), "np", function_at)
