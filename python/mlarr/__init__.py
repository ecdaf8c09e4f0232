"""MXNet's programming model on an MLIR compiler."""

import importlib
import sys
from types import ModuleType
from typing import TYPE_CHECKING

from mlarr import autograd, base, device, error, profiler, random, util
from mlarr import numpy as np
from mlarr._core import dispatch as _dispatch  # noqa: F401  (completes the runtime's hooks)
from mlarr._core.aliases import ModuleAliases
from mlarr._deferred.limits import set_deferral
from mlarr._jit.function import jit
from mlarr._jit.grad import grad, value_and_grad
from mlarr.attribute import AttrScope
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
from mlarr.util import (
    is_np_array,
    is_np_default_dtype,
    is_np_shape,
    np_array,
    np_default_dtype,
    np_shape,
    set_np_shape,
    use_np,
    use_np_array,
    use_np_default_dtype,
    use_np_shape,
)

if TYPE_CHECKING:
    from mlarr import aot, gluon, initializer, io, kvstore, lr_scheduler, optimizer
    from mlarr import initializer as init
    from mlarr import kvstore as kv
    from mlarr import ndarray as nd
    from mlarr import numpy_extension as npx
    from mlarr import symbol as sym

# `compat` sets `__version__` to that of the MXNet which it stands in for.
__version__ = _RELEASE = "0.1.0"

context = device

# These load when they are first used, which keeps `import mlarr` quick.
_ON_DEMAND = (
    "attribute",
    "callback",
    "compat",
    "model",
    "module",
    "visualization",
    "contrib",
    "engine",
    "executor",
    "io",
    "kvstore",
    "operator",
    "runtime",
    "name",
    "symbol",
    "aot",
    "gluon",
    "image",
    "initializer",
    "lr_scheduler",
    "metric",
    "ndarray",
    "recordio",
    "numpy_extension",
    "optimizer",
    "test_utils",
)
_SHORT_NAMES = {
    "context": "device",
    "img": "image",
    "init": "initializer",
    "kv": "kvstore",
    "mod": "module",
    "nd": "ndarray",
    "np": "numpy",
    "npx": "numpy_extension",
    "rnd": "random",
    "sym": "symbol",
    "viz": "visualization",
}
# So that `from mlarr.np import sum` works as well as `from mlarr import np`.
sys.meta_path.append(ModuleAliases(__name__, _SHORT_NAMES))


def __getattr__(name: str) -> ModuleType:
    if name in _ON_DEMAND or name in _SHORT_NAMES:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module 'mlarr' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_ON_DEMAND, *_SHORT_NAMES})


__all__ = [
    "AttrScope",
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
    "io",
    "is_np_array",
    "is_np_default_dtype",
    "is_np_shape",
    "jit",
    "kv",
    "kvstore",
    "lr_scheduler",
    "nd",
    "np",
    "np_array",
    "np_default_dtype",
    "np_shape",
    "npx",
    "num_gpus",
    "optimizer",
    "profiler",
    "random",
    "set_deferral",
    "set_np_shape",
    "sym",
    "use_np",
    "use_np_array",
    "use_np_default_dtype",
    "use_np_shape",
    "util",
    "value_and_grad",
]
