"""Runs a function of ops as one kernel that serves every shape."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from mlarr import _runtime
from mlarr._autodiff import nodes
from mlarr._compile.program import Program
from mlarr._core import arrays, gpus, modes
from mlarr._core.dtypes import DType
from mlarr._graph.trace import Trace, escaped
from mlarr._sparse import cells
from mlarr.device import join

if TYPE_CHECKING:
    from mlarr.numpy import ndarray


class Sizes(tuple[Any, ...]):
    """An attribute whose entries are arguments of the kernel, and so compile nothing new."""

    __slots__ = ()


class _Input(NamedTuple):
    dtype: DType
    storage: str
    # Which axes have the size 1 in the kernel, and so may broadcast.
    units: tuple[bool, ...]


class _Number(NamedTuple):
    value: float
    # Tells 1 from 1.0, and 0.0 from -0.0.
    text: str


class _SizeInputs(NamedTuple):
    length: int


class Call:
    """`function(*operands, **attributes)`, on operands whose shapes the caller has checked.

    Python numbers and attributes, other than `Sizes`, are compiled in. Axes of size 1 broadcast
    only in dense operands, and only if `broadcasts`.
    """

    def __init__(
        self,
        function: Callable[..., ndarray],
        operands: Sequence[Any],
        attributes: Mapping[str, Any],
        *,
        broadcasts: bool,
    ) -> None:
        self.arguments = [x for x in operands if isinstance(x, _runtime.Array)]
        self.sizes = [n for each in attributes.values() if type(each) is Sizes for n in each]
        inputs = tuple([_describe(operand, broadcasts) for operand in operands])
        settings = tuple(
            (name, _SizeInputs(len(value)) if type(value) is Sizes else value)
            for name, value in attributes.items()
        )
        self.program = _program(function, inputs, settings)

    def run(self) -> ndarray:
        return nodes.run(self.program, self.arguments, self.sizes)[0]  # type: ignore[arg-type]


def run(
    function: Callable[..., ndarray],
    *operands: ndarray,
    broadcasts: bool = False,
    **attributes: Any,
) -> ndarray:
    """Run a `Call`; or, in a trace, just call `function`."""
    devices = [operand._device for operand in operands if operand._device is not None]
    device = devices[0] if devices else None
    if gpus.opened and any(map(gpus.place_of, devices)):
        device = functools.reduce(functools.partial(join, "a sparse op"), devices)
    if modes.current.trace is not None:
        plain = {name: (*x,) if type(x) is Sizes else x for name, x in attributes.items()}
        result = function(*operands, **plain)
    elif any(operand._lazy is not None for operand in operands):
        raise escaped("a sparse op")
    else:
        result = Call(function, operands, attributes, broadcasts=broadcasts).run()
    return arrays.put(result, device or result._device)


def _describe(operand: Any, broadcasts: bool) -> _Input | _Number:
    if not isinstance(operand, _runtime.Array):
        return _Number(operand, repr(operand))
    storage = cells.storage_of(operand)
    has_units = broadcasts and not storage
    return _Input(operand.dtype, storage, tuple([has_units and n == 1 for n in operand.shape]))


@functools.lru_cache(maxsize=2048)
def _program(
    function: Callable[..., ndarray],
    inputs: tuple[_Input | _Number, ...],
    settings: tuple[tuple[str, Any], ...],
) -> Program:
    with modes.Scope(recording=False):
        trace = Trace(trusts_sizes=True)
        operands: list[Any] = []
        for each in inputs:
            if isinstance(each, _Number):
                operands.append(each.value)
                continue
            shape = tuple(1 if is_unit else trace.scope.new_symbol() for is_unit in each.units)
            operands.append(trace.wrap(trace.add_input(each.dtype, shape, storage=each.storage)))
        attributes = {
            name: tuple(trace.add_size_input() for _ in range(value.length))
            if type(value) is _SizeInputs
            else value
            for name, value in settings
        }
        with modes.tracing(trace):
            return Program(trace.finish([trace.read(function(*operands, **attributes))]))
