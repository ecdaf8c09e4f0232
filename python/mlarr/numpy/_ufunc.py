"""Gives an op, or a composition of ops, the signature of an elementwise function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

from mlarr import _runtime, error
from mlarr._core import arrays, dtypes
from mlarr.numpy._ndarray import ndarray

_DEFAULT_OPTIONS = {
    "where": True,
    "casting": "same_kind",
    "order": "K",
    "dtype": None,
    "subok": True,
}
_CASTINGS = ("no", "equiv", "safe", "same_kind", "unsafe")


class Unary(Protocol):
    def __call__(self, x: Any, out: ndarray | None = None, **options: Any) -> ndarray: ...


class Binary(Protocol):
    def __call__(self, x1: Any, x2: Any, out: ndarray | None = None, **options: Any) -> ndarray: ...


def check_options(options: dict[str, Any], op: str) -> None:
    """Like MXNet, take the further keywords of NumPy's ufuncs only with their default values."""
    for key, value in options.items():
        if key not in _DEFAULT_OPTIONS:
            raise error.TypeError(f"{op}: got an unexpected keyword argument {key!r}")
        default = _DEFAULT_OPTIONS[key]
        if type(value) is type(default) and value == default:
            continue
        if key == "dtype":
            dtypes.as_dtype(value, op)
        if key == "casting" and value not in _CASTINGS:
            raise error.TypeError(f"{op}: casting must be one of {_CASTINGS}, got {value!r}")
        raise error.NotImplementedError(f"{op}: {key} must be {default!r}, got {value!r}")


def _describe(function: Any, compute: Callable[..., Any]) -> str:
    is_op = isinstance(compute, _runtime.Op)
    name = compute.name if isinstance(compute, _runtime.Op) else compute.__name__
    function.__name__ = function.__qualname__ = name
    function.__module__ = "mlarr.numpy"
    function.__doc__ = (not is_op and compute.__doc__) or f"`{name}`, element by element."
    return name


def unary(compute: Callable[..., ndarray]) -> Unary:
    def function(x: Any, out: ndarray | None = None, **options: Any) -> ndarray:
        if options:
            check_options(options, name)
        return compute(x) if out is None else arrays.store(compute(x), out, name)

    name = _describe(function, compute)
    return function


def binary(compute: Callable[..., ndarray]) -> Binary:
    def function(x1: Any, x2: Any, out: ndarray | None = None, **options: Any) -> ndarray:
        if options:
            check_options(options, name)
        return compute(x1, x2) if out is None else arrays.store(compute(x1, x2), out, name)

    name = _describe(function, compute)
    return function


def predicate(compute: Callable[..., ndarray]) -> Unary:
    """A unary function whose `out` must hold bools."""

    def function(x: Any, out: ndarray | None = None, **options: Any) -> ndarray:
        check_options(options, name)
        if isinstance(out, ndarray) and out.dtype != dtypes.BOOL:
            raise error.TypeError(f"{name}: out must hold bools, got {out.dtype}")
        return arrays.store(compute(x), out, name)

    name = _describe(function, compute)
    return function


def store_pair(results: tuple[ndarray, ndarray], out: Any, op: str) -> tuple[ndarray, ndarray]:
    """Serve the `out` argument of a function with two results."""
    if out is None:
        return results
    if not isinstance(out, tuple) or len(out) != 2:
        raise error.TypeError(f"{op}: out must be a pair of arrays, got {type(out).__name__}")
    return arrays.store(results[0], out[0], op), arrays.store(results[1], out[1], op)
