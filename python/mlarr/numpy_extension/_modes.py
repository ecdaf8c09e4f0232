"""Settings of the whole process."""

from mlarr.util import (
    is_np_array,
    is_np_default_dtype,
    is_np_shape,
    np_array,
    np_shape,
    reset_np,
    set_np,
    use_np,
    use_np_array,
    use_np_shape,
)

__all__ = [
    "is_np_array",
    "is_np_default_dtype",
    "is_np_shape",
    "np_array",
    "np_shape",
    "reset_np",
    "set_np",
    "use_np",
    "use_np_array",
    "use_np_shape",
    "waitall",
]


def waitall() -> None:
    """Return when all ops have finished, which they have by the time that they return."""
