"""The forms in which a graph gives a gradient.

A gradient is that of an array's elements, however they are stored. The exception is the *sampled*
one, which holds only the entries that a sparse array stores, and so is as small as that array.
"""

from __future__ import annotations

from collections.abc import Sequence

from mlarr._graph.graph import SAMPLED, Form, Operation, Value
from mlarr._sparse import formats

# The full gradient of these, for a sparse operand, would be as large as a dense array.
_CONTRACTIONS = frozenset(("fully_connected", "gather", "matmul", "mean", "norm", "stored", "sum"))


def can_be_sampled(storage: str) -> bool:
    """A row_sparse array is a table whose missing rows may yet be learned."""
    return bool(storage) and not formats.is_row_sparse(storage)


def is_contracted(variable: Value, operations: Sequence[Operation]) -> bool:
    """Whether a sparse value, or one that is computed from it, enters a product or a sum."""
    reached = {variable}
    for operation in operations:
        if not reached.isdisjoint(operation.operands):
            if operation.name in _CONTRACTIONS:
                return True
            reached.update(result for result in operation.results if result.storage)
    return False


def form_for(variable: Value, destination: str | None, is_sampled: bool) -> Form:
    """`destination` is the storage of the array that will receive the gradient, if there is one."""
    if destination is not None and not can_be_sampled(destination):
        return destination or True
    if is_sampled and can_be_sampled(variable.storage):
        return SAMPLED
    if variable.has_sparse_gradient and not variable.storage:
        return formats.row_sparse(len(variable.shape))
    return destination or variable.storage or True
