"""MXNet's classic operators, as functions on `nd` arrays."""

from mlarr.ndarray._functions import expose

__getattr__, __dir__ = expose(globals())
