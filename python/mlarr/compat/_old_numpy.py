"""MXNet needs a NumPy older than 1.24, so its programs use names that NumPy has since removed."""

import numpy

# Only plain second names, which cannot change what other code means.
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


def restore_aliases() -> None:
    for name, value in _ALIASES.items():
        vars(numpy).setdefault(name, value)
