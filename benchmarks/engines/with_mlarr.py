"""The program of `with_mxnet`, with mlarr serving `import mxnet`."""

import importlib
from functools import partial

import mlarr
import mlarr.compat

VERSION = f"mlarr {mlarr.__version__}"
LAYOUTS = ("NCHW", "NHWC")

mlarr.compat.install(2)
_program = importlib.import_module("engines.with_mxnet")

prepare = partial(_program.prepare, wrap=mlarr.jit)
comparable = _program.comparable
