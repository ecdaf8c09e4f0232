"""Each operator as a function, without the conveniences of `sym`."""

from mlarr._classic import expose
from mlarr.symbol._functions import function_for

__getattr__, __dir__ = expose(globals(), function_for)
