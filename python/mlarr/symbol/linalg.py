"""The operators on matrices."""

from mlarr._classic import expose
from mlarr.symbol._functions import function_for

__getattr__, __dir__ = expose(globals(), function_for, "_linalg_")
