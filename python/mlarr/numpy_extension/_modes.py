"""Settings of the whole process."""

from mlarr import _runtime, error
from mlarr._core import dtypes

__all__ = ["set_np", "waitall"]


def set_np(shape: bool = True, array: bool = True, dtype: bool = False) -> None:
    """Arrays always have NumPy's semantics. `dtype` makes float64 the default float."""
    if not (shape and array):
        raise error.NotImplementedError("set_np: NumPy's shapes and arrays cannot be turned off")
    _runtime.set_default_float(dtypes.FLOAT64 if dtype else dtypes.FLOAT32)


def waitall() -> None:
    """Return when all ops have finished, which they have by the time that they return."""
