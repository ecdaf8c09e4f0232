"""The operators for sparse inputs. Every operator takes those, so here are all of `sym`."""

from typing import Any

from mlarr._classic import expose
from mlarr.symbol._functions import function_for
from mlarr.symbol.symbol import Symbol

_OWN = ("retain", "sddmm")
__getattr__, __dir__ = expose(globals(), function_for)


def retain(data: Symbol, indices: Symbol, **kwargs: Any) -> Symbol:
    """The rows at `indices`, as a row_sparse array."""
    return Symbol._apply("_sparse_retain", data, indices, **kwargs)


def sddmm(lhs: Symbol, rhs: Symbol, pattern: Symbol, **kwargs: Any) -> Symbol:
    """Of the product of two matrices, just the entries that the sparse `pattern` stores."""
    return Symbol._apply("_sparse_sddmm", lhs, rhs, pattern, **kwargs)
