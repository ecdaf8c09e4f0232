"""Arrays as text, in NumPy's style and with its print options."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy

from mlarr import error
from mlarr._core import dtypes, modes, ops
from mlarr.device import HOST

if TYPE_CHECKING:
    from mlarr.numpy import ndarray


__all__ = ["get_printoptions", "printoptions", "set_printoptions"]


def set_printoptions(
    precision: int | None = None, threshold: int | None = None, **options: Any
) -> None:
    """Set NumPy's print options, which mlarr's arrays follow too."""
    numpy.set_printoptions(precision, threshold, **options)


get_printoptions = numpy.get_printoptions
printoptions = numpy.printoptions


def _traced(array: ndarray) -> str:
    return f"<traced {array.dtype} array of shape {array.shape}>"


def _sparse(array: ndarray) -> str:
    with modes.tracing(None):
        count = array.data.size
    return f"<{array.stype} {array.dtype} array of shape {array.shape} that stores {count} values>"


def _values(array: ndarray, **layout: Any) -> str:
    """A summary reads only the elements that it shows, so a deferred array stays deferred."""
    options = numpy.get_printoptions()
    if array.size <= options["threshold"] or not array.ndim:
        return numpy.array2string(array.asnumpy(), **layout)
    edge = options["edgeitems"]
    # One more than is shown, which NumPy replaces with dots.
    kept = [
        range(size) if size <= 2 * edge else [*range(edge + 1), *range(size - edge, size)]
        for size in array.shape
    ]
    with modes.tracing(None), modes.Scope(recording=False):
        corners = ops.gather(array, *numpy.ix_(*kept), axis=0, mode="clip").asnumpy()
    return numpy.array2string(corners, threshold=0, **layout)


def array_repr(array: ndarray) -> str:
    if array._lazy is not None:
        return _traced(array)
    if array.stype != "default":
        return _sparse(array)
    details = [f"shape={array.shape}"] if array.size == 0 and array.ndim > 1 else []
    is_implied = array.dtype == dtypes.default_float() or (
        array.dtype == dtypes.BOOL and array.size
    )
    details += [] if is_implied else [f"dtype={array.dtype}"]
    details += [] if array.device == HOST else [f"device={array.device}"]
    values = _values(array, separator=", ", prefix="array(", suffix=")")
    return f"array({', '.join([values, *details])})"


def array_str(array: ndarray) -> str:
    if array._lazy is not None:
        return _traced(array)
    if array.stype != "default":
        return _sparse(array)
    values = _values(array) if array.ndim else str(array.asnumpy())
    return f"{values} @{array.device}" if array.device.device_type == "gpu" else values


def array_format(array: ndarray, spec: str) -> str:
    if not spec:
        return str(array)
    if array.ndim:
        raise error.TypeError(f"format: {spec!r} needs a 0-d array, got shape {array.shape}")
    return format(array.item(), spec)
