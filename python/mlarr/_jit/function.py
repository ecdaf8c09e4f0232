"""`jit`: traces a function once for each kind of call."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy

from mlarr import _runtime, error
from mlarr._core import arrays, dtypes, modes
from mlarr._graph.trace import escaped
from mlarr._jit import trees
from mlarr._jit.traced import Axis, Traced
from mlarr.device import HOST, UNSPECIFIED, Device, current_device

if TYPE_CHECKING:
    from mlarr._jit.lowered import Lowered

type Shapes = tuple[Any, ...]

_MOST_TRACES = 64
_MOST_SHAPES = 4096


def flatten_call(args: Any, kwargs: Any) -> tuple[list[Any], trees.Structure]:
    """The call's leaves, with NumPy's arrays and numbers as ours."""
    leaves, structure = trees.flatten((args, kwargs), unwrap=True)
    for position, leaf in enumerate(leaves):
        if isinstance(leaf, numpy.ndarray | numpy.number | numpy.bool_):
            leaves[position] = arrays.as_operand(leaf, "jit")
        elif isinstance(leaf, _runtime.Array) and leaf._lazy is not None:
            raise escaped("jit")
    return leaves, structure


def signature(leaves: Sequence[Any], structure: trees.Structure) -> tuple[Hashable, Shapes]:
    """What a trace depends on besides shapes and floats, and the shapes."""
    kinds: list[Any] = [structure, modes.current.training, _runtime.is_recording()]
    kinds += (dtypes.default_float(), _device_key(current_device()))
    shapes = []
    for leaf in leaves:
        if isinstance(leaf, _runtime.Array):
            storage = "" if leaf._deferred is None else arrays.storage_of(leaf)
            kinds.append((leaf.dtype, leaf.ndim, storage, _device_key(leaf._device)))
            shapes.append(leaf.shape)
        else:
            kinds.append(float if type(leaf) is float else (type(leaf), leaf))
            shapes.append(())
    return tuple(kinds), tuple(shapes)


def _device_key(device: Device | None) -> Device | None:
    """Arrays that were placed on the host share their traces with those that were not placed."""
    return None if device is HOST or device is UNSPECIFIED else device


def _evict(table: dict[Any, Any], limit: int) -> None:
    while len(table) > limit:
        table.pop(next(iter(table)), None)


class _Family:
    """The traces for calls that differ only in shapes and floats.

    The first is specialized to its shapes. An axis whose size then changes gets a symbol, so that
    one more trace serves the sizes to come.
    """

    def __init__(self, shapes: Shapes) -> None:
        self._first_shapes = shapes
        self._changing: set[Axis] = set()
        self._static_floats = False
        self._traces: dict[Traced, Hashable] = {}
        self._by_shapes: dict[Hashable, Traced] = {}

    def find(
        self, function: Callable[..., Any], leaves: list[Any], structure: Any, shapes: Shapes
    ) -> Traced:
        floats = self._float_key(leaves)
        traced = self._by_shapes.get((shapes, floats))
        if traced is not None and traced.is_current():
            return traced
        for traced, baked in list(self._traces.items()):
            if not traced.is_current():
                self._traces.pop(traced, None)
                self._by_shapes.clear()
            elif baked == floats and traced.accepts(leaves):
                break
        else:
            traced = self._trace(function, leaves, structure, shapes)
            floats = self._traces[traced] = self._float_key(leaves)
            _evict(self._traces, _MOST_TRACES)
        self._by_shapes[shapes, floats] = traced
        _evict(self._by_shapes, _MOST_SHAPES)
        return traced

    def _float_key(self, leaves: Sequence[Any]) -> Hashable:
        # As text, in which NaN equals itself and -0.0 differs from 0.0.
        return self._static_floats and tuple(x.hex() for x in leaves if type(x) is float)

    def _trace(
        self, function: Callable[..., Any], leaves: list[Any], structure: Any, shapes: Shapes
    ) -> Traced:
        for position, pair in enumerate(zip(self._first_shapes, shapes, strict=True)):
            sizes = enumerate(zip(*pair, strict=True))
            self._changing.update((position, axis) for axis, (a, b) in sizes if a != b)
        dynamic = {
            (position, axis): (f"arg{position}.shape[{axis}]", shapes[position][axis])
            for position, axis in self._changing
        }
        # Python code may need a real int or float where it gets a stand-in, and can then fail in
        # any way. So it gets the real ones next; an error with those is the function's own.
        attempts = [(dynamic, self._static_floats)]
        if not self._static_floats and any(type(leaf) is float for leaf in leaves):
            attempts.append((dynamic, True))
        if dynamic:
            attempts += [({}, static_floats) for _, static_floats in attempts]
        for axes, static_floats in attempts[:-1]:
            try:
                traced = Traced(function, leaves, structure, axes, static_floats=static_floats)
                break
            except Exception:
                continue
        else:
            axes, static_floats = attempts[-1]
            traced = Traced(function, leaves, structure, axes, static_floats=static_floats)
        self._static_floats = static_floats
        return traced


class Jitted:
    """A function that runs as one compiled program. See `jit`."""

    def __init__(self, function: Callable[..., Any], static_shapes: bool = False) -> None:
        if not callable(function):
            raise error.TypeError(f"jit: expected a function, got {function!r}")
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._static_shapes = static_shapes
        self._families: dict[Hashable, _Family] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if modes.current.trace is not None:
            return self._function(*args, **kwargs)
        leaves, structure = flatten_call(args, kwargs)
        kinds, shapes = signature(leaves, structure)
        if self._static_shapes:
            kinds = (kinds, shapes)
        try:
            family = self._families.get(kinds)
        except TypeError as cause:
            raise error.TypeError(
                f"jit: an argument that is not an array must be hashable: {cause}"
            ) from None
        if family is None:
            family = self._families[kinds] = _Family(shapes)
            _evict(self._families, _MOST_TRACES)
        return family.find(self._function, leaves, structure, shapes)(leaves)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        # Traces refer to the arrays that they captured, so a copy starts without any.
        return Jitted, (self._function, self._static_shapes)

    def lower(self, *args: Any, target: str = "cpu", **kwargs: Any) -> Lowered:
        """Trace the function for these arguments, to read its IR at each stage."""
        from mlarr._jit.lowered import Lowered

        leaves, structure = flatten_call(args, kwargs)
        shapes = signature(leaves, structure)[1]
        traced = _Family(shapes).find(self._function, leaves, structure, shapes)
        return Lowered(traced, target, leaves, structure)


def jit(function: Callable[..., Any]) -> Jitted:
    """Compile `function` as a whole, when it is first called.

    Arguments and results are arrays and other values, nested in tuples, lists and dicts. Arrays
    and floats are inputs of the program; any other argument is compiled in, and a new value
    traces again. Arrays that the function reaches in other ways are read on each call, and writes
    to arrays take effect. The rest of Python's state is read only while tracing.
    """
    return Jitted(function)
