"""Gives an op, or a composition of ops, the signature of an elementwise function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

from mlarr import _runtime
from mlarr._core import arrays
from mlarr.numpy._ndarray import ndarray


class Unary(Protocol):
    def __call__(self, x: Any, out: ndarray | None = None) -> ndarray: ...


class Binary(Protocol):
    def __call__(self, x1: Any, x2: Any, out: ndarray | None = None) -> ndarray: ...


def _describe(function: Any, compute: Callable[..., Any]) -> str:
    is_op = isinstance(compute, _runtime.Op)
    name = compute.name if isinstance(compute, _runtime.Op) else compute.__name__
    function.__name__ = function.__qualname__ = name
    function.__module__ = "mlarr.numpy"
    function.__doc__ = (not is_op and compute.__doc__) or f"`{name}`, element by element."
    return name


def unary(compute: Callable[..., ndarray]) -> Unary:
    def function(x: Any, out: ndarray | None = None) -> ndarray:
        return compute(x) if out is None else arrays.store(compute(x), out, name)

    name = _describe(function, compute)
    return function


def binary(compute: Callable[..., ndarray]) -> Binary:
    def function(x1: Any, x2: Any, out: ndarray | None = None) -> ndarray:
        return compute(x1, x2) if out is None else arrays.store(compute(x1, x2), out, name)

    name = _describe(function, compute)
    return function
