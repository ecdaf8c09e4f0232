"""MXNet's classic operators: plain functions on `np` arrays, in one table."""

# Importing a family puts its operators in the table.
from mlarr._classic import (  # noqa: F401
    activations,
    boxes,
    creation,
    custom,
    elementwise,
    heads,
    images,
    indexing,
    layers,
    linalg,
    normalization,
    products,
    reductions,
    resizing,
    sampling,
    sequences,
    shapes,
    sparse,
    spatial,
    updates,
)
from mlarr._classic.namespaces import METHODS, expose
from mlarr._classic.table import OPERATORS, Operator, find, operator

__all__ = ["METHODS", "OPERATORS", "Operator", "expose", "find", "operator"]
