"""Serves NumPy's functions and ufuncs when they are called on mlarr's arrays."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy

from mlarr import _runtime, error
from mlarr import numpy as np
from mlarr._core import arrays, dtypes, modes
from mlarr._core.arguments import is_array

# The functions that do what a ufunc's method does, along axis 0 by default.
_UFUNC_METHODS = {
    ("add", "reduce"): "sum",
    ("multiply", "reduce"): "prod",
    ("maximum", "reduce"): "max",
    ("minimum", "reduce"): "min",
    ("logical_and", "reduce"): "all",
    ("logical_or", "reduce"): "any",
    ("add", "accumulate"): "cumsum",
    ("multiply", "accumulate"): "cumprod",
}


def array_function(
    _self: Any,
    function: Callable[..., Any],
    types: Collection[type],
    args: tuple[Any, ...],
    kwargs: Mapping[str, Any],
) -> Any:
    if not all(issubclass(kind, _runtime.Array | numpy.ndarray) for kind in types):
        return NotImplemented
    namespace = {"numpy": np, "numpy.linalg": np.linalg}.get(function.__module__)
    ours = getattr(namespace, function.__name__, None)
    return _call(ours or _on_host(function, function.__name__), function.__name__, args, kwargs)


def array_ufunc(_self: Any, ufunc: numpy.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
    name = ufunc.__name__
    outs = kwargs.pop("out", ())
    if any(map(_is_foreign, (*inputs, *outs))):
        return NotImplemented
    if outs:
        kwargs["out"] = outs[0] if len(outs) == 1 else outs
    # SciPy's ufuncs may share a name with NumPy's.
    is_numpys = getattr(numpy, name, None) is ufunc
    if is_numpys and method == "__call__" and hasattr(np, name):
        return _call(getattr(np, name), name, inputs, kwargs)
    if is_numpys and (name, method) in _UFUNC_METHODS:
        return _call(getattr(np, _UFUNC_METHODS[name, method]), name, inputs, {"axis": 0, **kwargs})
    if method == "at" and is_array(inputs[0]):
        raise error.NotImplementedError(f"{name}.at: cannot write to an mlarr array; use a[i] = v")
    if "where" in kwargs and outs:
        raise error.NotImplementedError(f"{name}: `where` with `out` is not supported")
    return _call(_on_host(getattr(ufunc, method), name), name, inputs, kwargs)


def _is_foreign(value: Any) -> bool:
    """Whether it is an array of a third library, which may know how to serve the call."""
    return hasattr(type(value), "__array_ufunc__") and not isinstance(
        value, _runtime.Array | numpy.ndarray
    )


def _call(
    function: Callable[..., Any], name: str, args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> Any:
    """Call `function`, and serve `out`, which may hold arrays of either library."""
    options = dict(kwargs)
    out = options.pop("out", None)
    result = function(*args, **options)
    if isinstance(out, tuple):
        return tuple(_store(*pair, name) for pair in zip(result, out, strict=True))
    return _store(result, out, name)


def _store(result: Any, out: Any, name: str) -> Any:
    if out is None:
        return result
    if not isinstance(out, numpy.ndarray):
        return arrays.store(arrays.as_array(result, name), out, name)
    numpy.copyto(out, _to_host(result), casting="same_kind")
    return out


def _on_host(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """Let NumPy compute a function that mlarr lacks."""

    def compute(*args: Any, **kwargs: Any) -> Any:
        if _runtime.is_recording() or modes.current.trace is not None:
            raise error.ValueError(
                f"{name}: mlarr lacks this function, and NumPy's has no gradient and cannot be"
                " traced; call it outside autograd.record() and jit, or on asnumpy()"
            )
        return _from_host(function(*_to_host(args), **_to_host(kwargs)))

    return compute


def _map_nested(convert: Callable[[Any], Any], value: Any) -> Any:
    if type(value) is dict:
        return {key: _map_nested(convert, item) for key, item in value.items()}
    if not isinstance(value, list | tuple):
        return convert(value)
    items = [_map_nested(convert, item) for item in value]
    return getattr(value, "_make", list if isinstance(value, list) else tuple)(items)


def _to_host(value: Any) -> Any:
    def convert(leaf: Any) -> Any:
        if not is_array(leaf):
            return leaf
        host = leaf.asnumpy()
        # A function that writes to its argument must fail, not change a copy that no one sees.
        host.flags.writeable = False
        return host

    return _map_nested(convert, value)


def _from_host(value: Any) -> Any:
    """Results in a dtype that mlarr lacks, such as complex ones, stay NumPy's."""

    def convert(leaf: Any) -> Any:
        is_host = type(leaf) is numpy.ndarray or isinstance(leaf, numpy.generic)
        fits = is_host and leaf.dtype.name in dtypes.NAMES
        return arrays.as_array(leaf, "array") if fits else leaf

    return _map_nested(convert, value)
