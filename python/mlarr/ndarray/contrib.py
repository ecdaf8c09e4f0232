"""Control flow, and the operators that MXNet kept apart as experimental."""

from __future__ import annotations

from collections.abc import Callable

from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._core import arrays
from mlarr.ndarray._functions import expose
from mlarr.ndarray.ndarray import NDArray, wrap

_OWN = ("cond", "foreach", "isfinite", "isinf", "isnan", "while_loop")

cond, foreach, while_loop = npx.cond, npx.foreach, npx.while_loop


def _test(name: str) -> Callable[[NDArray], NDArray]:
    def test(data: NDArray) -> NDArray:
        array = arrays.as_array(data, name)
        return wrap(arrays.converted(getattr(np, name)(array), array.dtype))

    test.__name__, test.__doc__ = name, f"`np.{name}`, as zeros and ones of the data's dtype."
    return test


isfinite, isinf, isnan = map(_test, ("isfinite", "isinf", "isnan"))

__getattr__, __dir__ = expose(globals(), "_contrib_")
