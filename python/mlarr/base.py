"""Names that MXNet programs import from `base`."""

import numpy

from mlarr.error import MXNetError

__all__ = ["MXNetError", "integer_types", "numeric_types", "string_types"]

integer_types = (int, numpy.int32, numpy.int64)
numeric_types = (float, int, numpy.generic)
string_types = (str,)
