"""MXNet's programming model on an MLIR compiler."""

import importlib
import sys
from types import ModuleType

from mlarr import (
    aot,
    autograd,
    base,
    device,
    error,
    gluon,
    initializer,
    optimizer,
    profiler,
    random,
    util,
)
from mlarr import ndarray as nd
from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._core import dispatch as _dispatch  # noqa: F401  (completes the runtime's hooks)
from mlarr._deferred.limits import set_deferral
from mlarr._jit.function import jit
from mlarr._jit.grad import grad, value_and_grad
from mlarr.device import (
    Context,
    Device,
    cpu,
    cpu_pinned,
    current_context,
    current_device,
    gpu,
    num_gpus,
)
from mlarr.error import MXNetError
from mlarr.util import is_np_array, is_np_shape, np_array, np_shape, set_np_shape, use_np_shape

__version__ = "0.1.0"

init = initializer
context = device

# So that `from mlarr.np import sum` works as well as `from mlarr import np`.
for _alias in ("np", "npx", "nd", "init", "context"):
    sys.modules[f"{__name__}.{_alias}"] = globals()[_alias]


def __getattr__(name: str) -> ModuleType:
    # On demand, since only tests need it and it loads `numpy.random`.
    if name == "test_utils":
        return importlib.import_module("mlarr.test_utils")
    raise AttributeError(f"module 'mlarr' has no attribute {name!r}")


__all__ = [
    "Context",
    "Device",
    "MXNetError",
    "aot",
    "autograd",
    "base",
    "context",
    "cpu",
    "cpu_pinned",
    "current_context",
    "current_device",
    "device",
    "error",
    "gluon",
    "gpu",
    "grad",
    "init",
    "initializer",
    "is_np_array",
    "is_np_shape",
    "jit",
    "nd",
    "np",
    "np_array",
    "np_shape",
    "npx",
    "num_gpus",
    "optimizer",
    "profiler",
    "random",
    "set_deferral",
    "set_np_shape",
    "use_np_shape",
    "util",
    "value_and_grad",
]
