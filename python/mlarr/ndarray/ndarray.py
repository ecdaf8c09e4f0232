"""`NDArray`: an `np` array under the rules of `nd`."""

from __future__ import annotations

import abc
from collections.abc import Callable, Iterator
from typing import Any

import numpy

from mlarr import error, util
from mlarr import numpy as np
from mlarr._core import arrays
from mlarr._core.arrays import unwrapped
from mlarr.device import Device

# MXNet's module hides the builtin behind an op, and programs import this name for it.
py_slice = slice


def _key(key: Any) -> Any:
    return tuple(map(unwrapped, key)) if type(key) is tuple else unwrapped(key)


def _arithmetic(name: str) -> Callable[..., NDArray]:
    """An operator. Unlike in `np`, a comparison gives zeros and ones of the array's dtype."""

    def method(self: NDArray, *others: Any) -> Any:
        result = getattr(self._dense, name)(*map(unwrapped, others))
        if result is NotImplemented:
            return result
        return self if result is self._dense else NDArray(arrays.converted(result, self.dtype))

    return method


def _shared(name: str) -> Any:
    return property(lambda self: getattr(self._dense, name), doc=f"See `np.ndarray.{name}`.")


class NDArray(abc.ABC):  # noqa: B024  (so that `np` arrays count as instances, as in MXNet)
    """A dense array. Make one with `nd.array`, or with `as_nd_ndarray` of an `np` array."""

    __module__ = "mlarr.ndarray"
    __array_priority__ = 1000.0
    stype = "default"

    def __init__(self, dense: np.ndarray) -> None:
        self._dense = dense if dense.ndim or util.is_np_shape() else dense.reshape(1)

    shape = _shared("shape")
    ndim = _shared("ndim")
    size = _shared("size")
    device = ctx = context = _shared("device")
    asnumpy = _shared("asnumpy")
    attach_grad = _shared("attach_grad")
    drop_grad = _shared("drop_grad")
    wait_to_read = _shared("wait_to_read")
    dtype = _shared("dtype")

    def as_np_ndarray(self) -> np.ndarray:
        """An `np` array with the same memory and the same place on the tape."""
        return self._dense

    def as_nd_ndarray(self) -> NDArray:
        return self

    @property
    def grad(self) -> NDArray | None:
        gradient = self._dense.grad
        return None if gradient is None else NDArray(gradient)

    def backward(
        self, out_grad: Any = None, retain_graph: bool = False, train_mode: bool = True
    ) -> None:
        """See `autograd.backward`."""
        self._dense.backward(unwrapped(out_grad), retain_graph, train_mode)

    def detach(self) -> NDArray:
        return NDArray(self._dense.detach())

    def abs(self) -> NDArray:
        return NDArray(abs(self._dense))

    def copy(self) -> NDArray:
        return NDArray(self._dense.copy())

    def astype(self, dtype: Any, copy: bool = True) -> NDArray:
        result = self._dense.astype(dtype, copy=copy)
        return self if result is self._dense else NDArray(result)

    def as_in_context(self, context: Device) -> NDArray:
        return NDArray(self._dense.to_device(context))

    def asscalar(self) -> Any:
        """The only element, as a NumPy scalar."""
        if self.size != 1:
            raise error.ValueError(f"asscalar: expected one element, got shape {self.shape}")
        return self.asnumpy().flat[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> numpy.ndarray[Any, Any]:
        return self._dense.__array__(dtype, copy)

    def __len__(self) -> int:
        return len(self._dense)

    def __iter__(self) -> Iterator[NDArray]:
        return map(NDArray, self._dense)

    def __bool__(self) -> bool:
        return bool(self._dense)

    def __getitem__(self, key: Any) -> NDArray:
        return NDArray(self._dense[_key(key)])

    def __setitem__(self, key: Any, value: Any) -> None:
        self._dense[_key(key)] = unwrapped(value)

    def __repr__(self) -> str:
        return f"\n{self._dense}\n<NDArray {'x'.join(map(str, self.shape))} @{self.device}>"


for _name in ("add", "sub", "mul", "truediv", "mod", "pow"):
    for _form in ("", "r", "i"):
        setattr(NDArray, f"__{_form}{_name}__", _arithmetic(f"__{_form}{_name}__"))
for _name in ("neg", "abs", "eq", "ne", "lt", "le", "gt", "ge"):
    setattr(NDArray, f"__{_name}__", _arithmetic(f"__{_name}__"))

NDArray.register(np.ndarray)
