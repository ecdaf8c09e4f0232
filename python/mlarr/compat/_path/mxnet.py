"""What `import mxnet` finds in a process that a program under `mlarr.compat` has started."""

import importlib
import importlib.util
import os
import sys

del sys.modules[__name__]
if importlib.util.find_spec("mlarr") is not None:
    importlib.import_module("mlarr.compat").install()
else:
    # Another Python, which may have MXNet itself.
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
importlib.import_module(__name__)
