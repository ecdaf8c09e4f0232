"""Python's operators on arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy

from mlarr import _runtime, error
from mlarr import numpy as np
from mlarr._core import arrays, ops
from mlarr._graph.size import Size

if TYPE_CHECKING:
    from mlarr.numpy import ndarray

type Binary = Callable[[Any, Any], ndarray]

_OPERANDS = (_runtime.Array, float, int, Size, numpy.ndarray, numpy.generic, list, tuple, range)


def _forward(op: Callable[..., Any]) -> Binary:
    def method(self: Any, other: Any) -> Any:
        return op(self, other) if isinstance(other, _OPERANDS) else NotImplemented

    return _runtime.binary_method(op, method) if isinstance(op, _runtime.Op) else method


def _reflected(op: Callable[..., Any]) -> Binary:
    def method(self: Any, other: Any) -> Any:
        return op(other, self) if isinstance(other, _OPERANDS) else NotImplemented

    return method


def _in_place(op: _runtime.Op) -> Binary:
    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, _OPERANDS):
            return NotImplemented
        arrays.check_writable(self, op.name, other)
        result = op(self, other, in_place=True)
        return self if result is self else arrays.store(result, self, op.name)

    return method


def _arithmetic(op: _runtime.Op) -> tuple[Binary, Binary, Binary]:
    return _forward(op), _reflected(op), _in_place(op)


def _matmul(a: Any, b: Any) -> ndarray:
    return np.matmul(a, b)


def _divmod(a: Any, b: Any) -> Any:
    return ops.floor_divide(a, b), ops.mod(a, b)


class Operators(_runtime.Array):
    __slots__ = ()

    __add__, __radd__, __iadd__ = _arithmetic(ops.add)
    __sub__, __rsub__, __isub__ = _arithmetic(ops.subtract)
    __mul__, __rmul__, __imul__ = _arithmetic(ops.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic(ops.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _arithmetic(ops.floor_divide)
    __mod__, __rmod__, __imod__ = _arithmetic(ops.mod)
    __pow__, __rpow__, __ipow__ = _arithmetic(ops.power)
    __and__, __rand__, __iand__ = _arithmetic(ops.bitwise_and)
    __or__, __ror__, __ior__ = _arithmetic(ops.bitwise_or)
    __xor__, __rxor__, __ixor__ = _arithmetic(ops.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = _arithmetic(ops.left_shift)
    __rshift__, __rrshift__, __irshift__ = _arithmetic(ops.right_shift)
    __matmul__, __rmatmul__ = _forward(_matmul), _reflected(_matmul)
    __divmod__, __rdivmod__ = _forward(_divmod), _reflected(_divmod)

    __eq__ = _forward(ops.equal)  # type: ignore[assignment]
    __ne__ = _forward(ops.not_equal)  # type: ignore[assignment]
    __lt__ = _forward(ops.less)
    __le__ = _forward(ops.less_equal)
    __gt__ = _forward(ops.greater)
    __ge__ = _forward(ops.greater_equal)

    def __neg__(self) -> ndarray:
        return ops.negative(self)

    def __pos__(self) -> ndarray:
        return np.positive(self)

    def __abs__(self) -> ndarray:
        return ops.abs(self)

    def __invert__(self) -> ndarray:
        return ops.invert(self)

    def __round__(self, ndigits: int | None = None) -> ndarray:
        return np.round(self, ndigits or 0)

    def __floor__(self) -> ndarray:
        return np.floor(self)

    def __ceil__(self) -> ndarray:
        return np.ceil(self)

    def __trunc__(self) -> ndarray:
        return np.trunc(self)

    def __imatmul__(self: Any, other: Any) -> Any:
        product = np.matmul(self, other)
        if product.shape != self.shape:
            raise error.ValueError(
                f"matmul: @= needs a result of shape {self.shape}, got {product.shape}"
            )
        return arrays.store(product, self, "matmul")
