"""What MXNet programs take for granted, and mlarr does not otherwise give."""

import numpy

import mlarr

# MXNet needs a NumPy older than 1.24. These are only plain second names that NumPy has since
# removed, which cannot change what other code means.
_ALIASES = {
    **{kind.__name__: kind for kind in (bool, complex, float, int, object, str)},
    **dict.fromkeys(("Inf", "Infinity", "infty", "PINF"), numpy.inf),
    **dict.fromkeys(("NaN", "NAN"), numpy.nan),
    "NINF": -numpy.inf,
    "float_": numpy.float64,
    "string_": numpy.bytes_,
    "unicode_": numpy.str_,
    "alltrue": numpy.all,
    "sometrue": numpy.any,
    "product": numpy.prod,
    "cumproduct": numpy.cumprod,
    "round_": numpy.round,
    "row_stack": numpy.vstack,
    "asscalar": lambda array: array.item(),
}


def restore_numpy_aliases() -> None:
    for name, value in _ALIASES.items():
        vars(numpy).setdefault(name, value)


def rename_device(api: int) -> None:
    """Saved models hold the class's name, and GluonTS loads only names that it knows."""
    module, name = ("mxnet.context", "Context") if api == 1 else ("mxnet.device", "Device")
    mlarr.Device.__module__, mlarr.Device.__qualname__ = module, name
