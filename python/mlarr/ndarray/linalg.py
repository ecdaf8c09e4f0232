"""Products and factorizations of batches of matrices."""

from mlarr.ndarray._functions import expose

__getattr__, __dir__ = expose(globals(), "_linalg_")
