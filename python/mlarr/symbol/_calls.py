"""A node for any call of an `np` or `npx` function that MXNet has no operator for.

The node holds the function's name, and its arguments as JSON. Only mlarr reads such nodes.
"""

from __future__ import annotations

import functools
import inspect
import json
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy

import mlarr
from mlarr import _classic, error
from mlarr._core import arrays, dtypes
from mlarr._core.arguments import is_array, is_symbol
from mlarr.device import Device
from mlarr.numpy import ndarray

# A file names the function, so those that touch files, settings or their arguments are left out.
_IMPURE_MODULES = (
    *("._applying", "._control_flow", "._files", "._interchange", "._modes", "._printing"),
    *("._text", "._types"),
)
_IMPURE_NAMES = ("fill_diagonal", "load", "loadtxt", "save", "savetxt", "savez", "seed", "shuffle")


def _parts(given: Mapping[str, Any]) -> int:
    cuts = given["indices_or_sections"]
    return len(cuts) + 1 if isinstance(cuts, list | tuple) else operator.index(cuts)


# The number of results, from the arguments by name, where it is not 1.
_COUNTS: dict[str, Callable[[Mapping[str, Any]], int]] = {
    **dict.fromkeys(("split", "array_split", "hsplit", "vsplit", "dsplit"), _parts),
    **dict.fromkeys(
        ("divmod", "eig", "eigh", "frexp", "histogram", "modf", "qr", "slogdet"), lambda _: 2
    ),
    **dict.fromkeys(("polydiv", "tril_indices", "triu_indices"), lambda _: 2),
    **dict.fromkeys(("unique_counts", "unique_inverse"), lambda _: 2),
    **dict.fromkeys(("histogram2d", "svd"), lambda _: 3),
    **dict.fromkeys(("lstsq", "unique_all"), lambda _: 4),
    **dict.fromkeys(
        ("atleast_1d", "atleast_2d", "atleast_3d", "broadcast_arrays", "meshgrid"),
        lambda given: len(next(iter(given.values()))),
    ),
    "average": lambda given: 1 + bool(given.get("returned")),
    "unique": lambda given: 1 + sum(bool(v) for k, v in given.items() if k.startswith("return_")),
}


@functools.cache
def functions() -> dict[str, Callable[..., Any]]:
    """By path, such as "np.linalg.det"."""
    modules = {"np": mlarr.np, "np.linalg": mlarr.np.linalg, "np.random": mlarr.np.random}
    modules |= {"npx": mlarr.npx, "npx.random": mlarr.npx.random}

    def is_pure(name: str, member: Any) -> bool:
        home = str(getattr(member, "__module__", ""))
        return (
            inspect.isfunction(member)
            and not name.startswith("_")
            and name not in _IMPURE_NAMES
            and home.startswith("mlarr.numpy")
            and not home.endswith(_IMPURE_MODULES)
        )

    found = {
        f"{path}.{name}": member
        for path, module in modules.items()
        for name, member in vars(module).items()
        if is_pure(name, member)
    }
    return {**found, "np.copy": mlarr.np.copy, "index": operator.getitem}


def named_arguments(path: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    try:
        return dict(inspect.signature(functions()[path]).bind(*args, **kwargs).arguments)
    except TypeError as cause:
        raise error.TypeError(f"{path}: {cause}") from None


def describe(
    path: str, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    """The inputs and the attributes of the call's node."""
    symbols: list[Any] = []

    def encode(value: Any) -> Any:
        if is_symbol(value):
            symbols.append(value)
            return {"input": len(symbols) - 1} if len(value) == 1 else encode([*symbols.pop()])
        if isinstance(value, numpy.generic | numpy.ndarray):
            return value.tolist()
        if isinstance(value, type | numpy.dtype):
            return dtypes.as_dtype(value, path).name
        if isinstance(value, list):
            return [*map(encode, value)]
        if isinstance(value, tuple):
            return {"tuple": [*map(encode, value)]}
        if isinstance(value, slice):
            return {"slice": [*map(encode, (value.start, value.stop, value.step))]}
        if value is Ellipsis:
            return {"ellipsis": True}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        raise error.TypeError(f"{path}: a symbol cannot hold a {type(value).__name__}")

    # A graph runs where it is bound.
    keywords = {k: encode(v) for k, v in kwargs.items() if not isinstance(v, Device)}
    arguments = json.dumps([encode(list(args)), keywords])
    count = _COUNTS.get(path.rpartition(".")[2])
    outputs = 1 if count is None else count(named_arguments(path, args, kwargs))
    return symbols, {"function": path, "arguments": arguments, "num_outputs": outputs}


def _call(inputs: Sequence[ndarray], path: str, arguments: str) -> list[ndarray]:
    def decode(value: Any) -> Any:
        match value:
            case list():
                return [*map(decode, value)]
            case {"input": int(number)}:
                return inputs[number]
            case {"tuple": list(items)}:
                return tuple(map(decode, items))
            case {"slice": list(bounds)}:
                return slice(*map(decode, bounds))
            case {"ellipsis": True}:
                return Ellipsis
        return value

    if path not in functions():
        raise error.NotImplementedError(f"mlarr has no function {path!r:.80} for symbols")
    try:
        args, kwargs = json.loads(arguments)
        result = functions()[path](*decode(args), **{k: decode(v) for k, v in kwargs.items()})
    except error.MXNetError:
        raise
    except (TypeError, ValueError, LookupError, AttributeError, RecursionError) as cause:
        raise error.ValueError(f"{path} cannot take {arguments:.200}: {cause}") from None
    results = result if isinstance(result, list | tuple) else [result]
    return [each.copy() if is_array(each) else arrays.as_array(each, path) for each in results]


@_classic.operator("_mlarr_call", outputs=lambda a: a.num_outputs)
def call(*inputs: ndarray, function: str, arguments: str, num_outputs: int = 1) -> list[ndarray]:
    return _call(inputs, function, arguments)


@_classic.operator("_mlarr_source", outputs=lambda a: a.num_outputs)
def source(*, function: str, arguments: str, num_outputs: int = 1) -> list[ndarray]:
    return _call((), function, arguments)
