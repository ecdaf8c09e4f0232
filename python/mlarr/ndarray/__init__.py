"""MXNet's first array API: `NDArray`, and a function for each classic operator."""

import typing as _typing

import mlarr.numpy as np
import mlarr.numpy_extension as npx
from mlarr.ndarray import _internal, contrib, image, linalg, ndarray, op, random, sparse
from mlarr.ndarray._creation import *
from mlarr.ndarray._functions import expose as _expose
from mlarr.ndarray._mixed import *
from mlarr.ndarray.ndarray import NDArray
from mlarr.ndarray.utils import *
from mlarr.numpy_extension import waitall

_OWN = tuple(name for name in globals() if name[0] != "_" and name not in ("np", "npx"))

_operator, __dir__ = _expose(globals())


def __getattr__(name: str) -> _typing.Any:
    # It needs `mlarr.symbol`, which most programs do not.
    if name == "CachedOp":
        from mlarr.symbol._cached import CachedOp

        return CachedOp
    return _operator(name)
