"""MXNet's switches between its two array APIs, and the default float.

`np` and `npx` behave the same in every mode. The array mode picks what `default_array` makes, and
the shape mode whether `nd` arrays may have no axes. Both start on.
"""

from __future__ import annotations

import contextlib
import inspect
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any

import mlarr
from mlarr import _runtime, error
from mlarr._core import dtypes
from mlarr.device import Device

__all__ = [
    "default_array",
    "getenv",
    "is_np_array",
    "is_np_default_dtype",
    "is_np_shape",
    "np_array",
    "np_default_dtype",
    "np_shape",
    "reset_np",
    "set_np",
    "set_np_default_dtype",
    "set_np_shape",
    "setenv",
    "use_np",
    "use_np_array",
    "use_np_default_dtype",
    "use_np_shape",
]

type Scope = contextlib.AbstractContextManager[None]


class _Switch:
    """A setting of the process, which a thread may override for a block."""

    def __init__(self) -> None:
        self._shared = True
        self._thread = threading.local()

    def get(self) -> bool:
        override = getattr(self._thread, "override", None)
        return self._shared if override is None else override

    def set(self, active: bool) -> bool:
        was = self.get()
        if getattr(self._thread, "override", None) is None:
            self._shared = bool(active)
        else:
            self._thread.override = bool(active)
        return was

    @contextlib.contextmanager
    def scope(self, active: bool) -> Iterator[None]:
        outer = getattr(self._thread, "override", None)
        self._thread.override = bool(active)
        try:
            yield
        finally:
            self._thread.override = outer


_shape, _array = _Switch(), _Switch()


def is_np_shape() -> bool:
    """Whether this thread is in the shape mode."""
    return _shape.get()


def is_np_array() -> bool:
    """Whether this thread is in the array mode."""
    return _array.get()


def is_np_default_dtype() -> bool:
    """Whether the default float is NumPy's, float64, rather than float32."""
    return dtypes.default_float() == dtypes.FLOAT64


def set_np_shape(active: bool) -> bool:
    """Set the shape mode, and return what it was."""
    if not active and is_np_array():
        raise error.ValueError("set_np_shape: NumPy's arrays need its shapes; call reset_np()")
    return _shape.set(active)


def set_np_default_dtype(is_np_default_dtype: bool = True) -> bool:
    """Make float64 or float32 the process's default float. Return whether float64 was."""
    was = dtypes.default_float() == dtypes.FLOAT64
    _runtime.set_default_float(dtypes.FLOAT64 if is_np_default_dtype else dtypes.FLOAT32)
    return was


def set_np(shape: bool = True, array: bool = True, dtype: bool = False) -> None:
    """Set the shape and array modes. `dtype` makes float64 the default float."""
    if array and not shape:
        raise error.ValueError("set_np: NumPy's arrays need its shapes, got shape=False")
    _array.set(array)
    _shape.set(shape)
    set_np_default_dtype(dtype)


def reset_np() -> None:
    """Turn the shape and array modes off, and make float32 the default float."""
    set_np(shape=False, array=False, dtype=False)


def np_shape(active: bool = True) -> Scope:
    """Set this thread's shape mode for a block."""
    return _shape.scope(active)


def np_array(active: bool = True) -> Scope:
    """Set this thread's array mode for a block."""
    return _array.scope(active)


@contextlib.contextmanager
def np_default_dtype(active: bool = True) -> Iterator[None]:
    """Make float64, or float32, the default float of all threads for a block."""
    was = set_np_default_dtype(active)
    try:
        yield
    finally:
        set_np_default_dtype(was)


def _decorate(target: Any, scope: Callable[[], Any], op: str) -> Any:
    """Run a function, or the methods and properties that a class defines, inside `scope()`."""
    if not callable(target):
        raise error.TypeError(f"{op}: expected a function or a class, got {target!r}")
    if not inspect.isclass(target):
        return scope()(target)
    for name, member in list(vars(target).items()):
        if inspect.isfunction(member):
            setattr(target, name, scope()(member))
        elif isinstance(member, staticmethod | classmethod):
            setattr(target, name, type(member)(scope()(member.__func__)))
        elif isinstance(member, property):
            accessors = (member.fget, member.fset, member.fdel)
            setattr(target, name, property(*(each and scope()(each) for each in accessors)))
    return target


def use_np_shape[T](func: T) -> T:
    """Decorate a function or a class to run with the shape mode on."""
    return _decorate(func, np_shape, "use_np_shape")


def use_np_array[T](func: T) -> T:
    """Decorate a function or a class to run with the array mode on."""
    return _decorate(func, np_array, "use_np_array")


def use_np[T](func: T) -> T:
    """Decorate a function or a class to run with the shape and array modes on."""
    return _decorate(_decorate(func, np_array, "use_np"), np_shape, "use_np")


def use_np_default_dtype[T](func: T) -> T:
    """Decorate a function or a class to run with float64 as the default float."""
    return _decorate(func, np_default_dtype, "use_np_default_dtype")


def default_array(source_array: Any, device: Device | None = None, dtype: Any = None) -> Any:
    """An `np` array in the array mode, and otherwise an `nd` array."""
    if is_np_array():
        return mlarr.np.array(source_array, dtype=dtype, device=device)
    return mlarr.nd.array(source_array, ctx=device, dtype=dtype)


def getenv(name: str) -> str | None:
    """An environment variable, or None."""
    return os.environ.get(name)


def setenv(name: str, value: str | None) -> None:
    """Set an environment variable for Python and the runtime alike. None removes it."""
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def __getattr__(name: str) -> Any:
    # MXNet offers this here. It is slow to import.
    if name == "TemporaryDirectory":
        import tempfile

        return tempfile.TemporaryDirectory
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
