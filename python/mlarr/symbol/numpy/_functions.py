"""Turns a call of an `np` function into a node: MXNet's own, where it has one that fits."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mlarr import error
from mlarr._classic import OPERATORS, find
from mlarr._core.arguments import is_symbol
from mlarr.base import numeric_types
from mlarr.symbol import _calls
from mlarr.symbol._compose import compose
from mlarr.symbol._nodes import Node

type Call = tuple[str, Sequence[Any], Mapping[str, Any]]

_SYNONYMS = {
    **{"abs": "absolute", "amax": "max", "amin": "min", "divide": "true_divide", "pow": "power"},
    **{"invert": "bitwise_not", "remainder": "mod", "round": "around", "permute_dims": "transpose"},
}
# What a function becomes with the operands swapped. MXNet has no "r" operator for these.
_SWAPPED = {
    **{name: name for name in ("add", "multiply", "maximum", "minimum", "equal", "not_equal")},
    **{"greater": "less", "less": "greater", "greater_equal": "less_equal"},
    "less_equal": "greater_equal",
}
# Operators that MXNet shares with `nd`, with the names that they give the function's keywords.
_CLASSIC = {
    "expand_dims": ("expand_dims", {}),
    "reshape": ("_np_reshape", {"shape": "newshape"}),
    "swapaxes": ("SwapAxis", {"axis1": "dim1", "axis2": "dim2"}),
    "tile": ("tile", {}),
}


def _binary(name: str, left: Any, right: Any) -> Call | None:
    if is_symbol(left) and is_symbol(right):
        return f"_npi_{name}", (left, right), {}
    if isinstance(left, numeric_types) and is_symbol(right):
        name, left, right = _SWAPPED.get(name, f"r{name}"), right, left
    if not (is_symbol(left) and isinstance(right, numeric_types)):
        return None
    is_int = isinstance(right, numbers.Integral)
    return (
        f"_npi_{name}_scalar",
        (left,),
        {"scalar": int(right) if is_int else float(right), "is_int": is_int},
    )


def _as_operator(path: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Call | None:
    module, _, name = path.rpartition(".")
    name = _SYNONYMS.get(name, name)
    if module not in ("np", "np.linalg") or name in ("norm", "pad", "full", "linspace", "arange"):
        return None
    if f"_npi_{name}_scalar" in OPERATORS:
        return _binary(name, *args) if len(args) == 2 and not kwargs else None
    op_name, renamed = _CLASSIC.get(name, (f"_npi_{name}", {}))
    if op_name not in OPERATORS:
        return None
    op, named = OPERATORS[op_name], _calls.named_arguments(path, args, kwargs)
    if name == "tensordot" and isinstance(named.get("axes"), list | tuple):
        named["a_axes_summed"], named["b_axes_summed"] = named.pop("axes")
    elif name == "tensordot":
        op, named["axes"] = find("_npi_tensordot_int_axes"), named.get("axes", 2)
    elif name == "concatenate":
        named.setdefault("axis", 0)
    values = list(named.values())
    inputs, taken = (values[0], 1) if op.is_variadic else (values[: len(op.inputs)], len(op.inputs))
    attributes = {renamed.get(key, key): value for key, value in list(named.items())[taken:]}
    fits = (
        not isinstance(inputs, str)
        and (op.is_variadic or len(inputs) == taken)
        and all(map(is_symbol, inputs))
        and attributes.keys() <= op.attributes.keys()
        and not any(map(is_symbol, attributes.values()))
    )
    return (op.name, list(inputs), attributes) if fits else None


def call(path: str, /, *args: Any, name: str | None = None, **kwargs: Any) -> Node:
    """The node for the function at `path`, such as "np.sum"."""
    if kwargs.pop("out", None) is not None:
        raise error.TypeError(f"{path}: a symbol has no memory to be `out`")
    found = _as_operator(path, args, kwargs)
    if found is None:
        inputs, attributes = _calls.describe(path, args, kwargs)
        found = "_mlarr_call" if inputs else "_mlarr_source", inputs, attributes
    hint = path.rpartition(".")[2]
    return compose(find(found[0]), hint, found[1], {**found[2], "name": name})


def expose(
    module: dict[str, Any], prefix: str, make: Callable[[str], Any]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` of a module with each function whose path has `prefix`."""

    def get(name: str) -> Any:
        if f"{prefix}.{name}" not in _calls.functions():
            raise AttributeError(f"module {module['__name__']!r} has no attribute {name!r}")
        return module.setdefault(name, make(f"{prefix}.{name}"))

    def names() -> list[str]:
        paths = (path.rpartition(".") for path in _calls.functions())
        return sorted({*module, *(name for home, _, name in paths if home == prefix)})

    return get, names
