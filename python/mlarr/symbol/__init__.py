"""Graphs of operators that are built first and run later, and MXNet's `-symbol.json` files."""

import importlib
from typing import Any

from mlarr._classic import expose
from mlarr.symbol import _calls, _functions, _numpy_operators  # noqa: F401  (fills the table)
from mlarr.symbol._functions import *
from mlarr.symbol.symbol import Symbol as Symbol

_MODULES = {
    **{
        name: name for name in ("_internal", "contrib", "image", "linalg", "op", "random", "sparse")
    },
    **{
        "np": "numpy",
        "npx": "numpy_extension",
        "numpy": "numpy",
        "numpy_extension": "numpy_extension",
    },
}
_OWN = ("Symbol", *_functions.__all__)
_operator, __dir__ = expose(globals(), _functions.function_for)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{_MODULES[name]}")
    return _operator(name)
