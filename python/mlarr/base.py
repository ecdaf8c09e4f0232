"""Names that MXNet programs import from `base`."""

import os
from typing import Any

import numpy

from mlarr import error
from mlarr.error import MXNetError

__all__ = [
    "MXNetError",
    "NotImplementedForSymbol",
    "data_dir",
    "integer_types",
    "mx_real_t",
    "numeric_types",
    "py_str",
    "string_types",
]

integer_types = (int, numpy.int32, numpy.int64)
numeric_types = (float, int, numpy.generic)
string_types = (str,)
mx_real_t = numpy.float32


class NotImplementedForSymbol(error.NotImplementedError):
    """Only an array offers this."""


def data_dir() -> str:
    """Where MXNet keeps datasets and models: `MXNET_HOME`, or else ~/.mxnet."""
    return os.path.expanduser(os.environ.get("MXNET_HOME") or "~/.mxnet")


def _as_list(items: Any) -> Any:
    """A list or tuple as it is, and anything else in a list."""
    return items if isinstance(items, list | tuple) else [items]


def py_str(text: bytes) -> str:
    return text.decode()
