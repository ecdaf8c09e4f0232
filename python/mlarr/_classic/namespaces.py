"""Where the operators appear as functions and methods, in `nd` and in `sym` alike."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mlarr._classic.table import OPERATORS, Operator

# The operators that are also methods of their first input.
METHODS = """
    abs arccos arccosh arcsin arcsinh arctan arctanh argmax argmax_channel argmin argsort
    broadcast_axes broadcast_like broadcast_to cbrt ceil clip cos cosh degrees depth_to_space diag
    exp expand_dims expm1 fix flatten flip floor log log10 log1p log2 log_sigmoid log_softmax max
    mean min mish nanprod nansum norm one_hot ones_like pad pick prod radians rcbrt reciprocal relu
    repeat reshape_like rint round rsqrt shape_array sigmoid sign sin sinh size_array slice
    slice_axis slice_like softmax softmin sort space_to_depth split sqrt square squeeze sum swapaxes
    take tan tanh tile topk transpose trunc zeros_like
""".split()  # noqa: SIM905


def expose(
    module: dict[str, Any], make: Callable[[Operator, str], Any], prefix: str = ""
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` of a module with a function for each operator.

    `module` is its `globals()`. It gets the names that start with `prefix`, without that; "_"
    stands for the internal operators, which keep their underscore. `make` gives the function for
    an operator and its name in the module, when that is first used. `import *` gives the
    operators, and the names in the module's `_OWN`.
    """
    is_internal = prefix == "_"
    dropped = "" if is_internal else prefix

    def belongs(name: str) -> bool:
        return name.startswith("_") == is_internal and dropped + name in OPERATORS

    def names() -> list[str]:
        shortened = (name.removeprefix(dropped) for name in OPERATORS)
        return sorted({*module, *filter(belongs, shortened)})

    def get(name: str) -> Any:
        if name == "__all__":
            return [each for each in names() if belongs(each) or each in module.get("_OWN", ())]
        if not belongs(name):
            raise AttributeError(f"module {module['__name__']!r} has no attribute {name!r}")
        return module.setdefault(name, make(OPERATORS[dropped + name], name))

    return get, names
