"""Names that MXNet programs import from `base`."""

from typing import Any

import numpy

from mlarr.error import MXNetError

__all__ = ["MXNetError", "integer_types", "numeric_types", "string_types"]

integer_types = (int, numpy.int32, numpy.int64)
numeric_types = (float, int, numpy.generic)
string_types = (str,)


def _as_list(items: Any) -> Any:
    """A list or tuple as it is, and anything else in a list."""
    return items if isinstance(items, list | tuple) else [items]
