"""Settings of the whole process."""

from mlarr import _runtime
from mlarr._core import gpus
from mlarr._deferred import cells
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
    """Compute the deferred arrays, except huge fills and any over an eighth of the memory.

    Then wait for the GPUs, and raise if one of their kernels failed.
    """
    cells.compute_all()
    for gpu in [*gpus.opened]:
        _runtime.synchronize(gpu)
