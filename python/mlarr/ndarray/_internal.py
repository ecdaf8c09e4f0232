"""The operators whose names start with an underscore."""

from mlarr.ndarray._functions import expose

__getattr__, __dir__ = expose(globals(), "_")
