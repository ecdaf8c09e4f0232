"""`NDArray`: an `np` array under the rules of `nd`."""

from __future__ import annotations

import abc
import struct
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import TYPE_CHECKING, Any

import numpy

import mlarr
from mlarr import _classic, error, util
from mlarr import numpy as np
from mlarr._classic import shapes
from mlarr._classic.attributes import read_ints
from mlarr._classic.elementwise import ARITHMETIC, PREDICATES, as_element
from mlarr._core import arrays, dtypes, modes
from mlarr._core.arrays import unwrapped
from mlarr._core.front import Front
from mlarr._graph.size import Size
from mlarr.device import Device

# MXNet's module hides the builtin behind an op, and programs import this name for it.
py_slice = slice
# Programs import this one too, to read a symbol's `__storage_type__`.
_STORAGE_TYPE_STR_TO_ID = {"undefined": -1, "default": 0, "row_sparse": 1, "csr": 2}

_OPERANDS = (np.ndarray, Size, numpy.ndarray, numpy.generic, float, int)


def wrap(array: np.ndarray) -> NDArray:
    """The `nd` array for an `np` array, of the class that fits its storage."""
    is_plain = array._deferred is None and array._lazy is None
    front = _new(NDArray if is_plain else mlarr.nd._sparse_arrays.class_for(array))
    front._array = array
    return front


_new = object.__new__


def _operand(value: Any) -> Any:
    """What ops take for the other side of an operator, or None."""
    if isinstance(value, Front):
        return value._array
    if type(value) is float or type(value) is int:
        return value
    return arrays.as_operand(value, "operator") if isinstance(value, _OPERANDS) else None


def _arithmetic(kind: str, name: str) -> tuple[Callable[[NDArray, Any], Any], ...]:
    """An operator, its reflection, and its form that writes in place."""
    compute, write = ARITHMETIC[kind], getattr(np.ndarray, f"__i{name}__")

    def forward(self: NDArray, other: Any) -> Any:
        array, other = self._array, _operand(other)
        return NotImplemented if other is None else wrap(compute(array, as_element(other, array)))

    def reflected(self: NDArray, other: Any) -> Any:
        array, other = self._array, _operand(other)
        return NotImplemented if other is None else wrap(compute(as_element(other, array), array))

    def in_place(self: NDArray, other: Any) -> Any:
        array, other = self._array, _operand(other)
        if other is None:
            return NotImplemented
        if kind == "div" and not dtypes.is_float(array.dtype):
            arrays.store(compute(array, as_element(other, array)), array, "divide")
        else:
            write(array, as_element(other, array))
        return self

    return forward, reflected, in_place


def _comparison(kind: str) -> Callable[[NDArray, Any], Any]:
    compute = PREDICATES[kind]

    def compare(self: NDArray, other: Any) -> Any:
        other = _operand(other)
        return NotImplemented if other is None else wrap(compute(self._array, other))

    return compare


def _shared(name: str) -> Any:
    return property(lambda self: getattr(self._array, name), doc=f"See `np.ndarray.{name}`.")


def _key(key: Any) -> Any:
    return tuple(map(unwrapped, key)) if type(key) is tuple else unwrapped(key)


def _view_like(array: np.ndarray, copy: np.ndarray) -> NDArray:
    """`array` in the shape of `copy`. What autograd records is never written, so a copy serves."""
    if arrays.is_taped(array):
        return wrap(copy)
    return wrap(arrays.viewed(array, (0,) * array.ndim, array.shape, copy.shape))


def allows_no_axes() -> bool:
    """Whether an element is a 0-d array, rather than one of shape (1,) as in MXNet 1.x."""
    allows, trace = util.is_np_shape(), modes.current.trace
    if trace is not None:
        trace.conditions.append(lambda: util.is_np_shape() == allows)
    return allows


class NDArray(Front, abc.ABC):  # Abstract so that `np` arrays count as instances, as in MXNet.
    """A dense array. Make one with `nd.array`, or with `as_nd_ndarray` of an `np` array."""

    __module__ = "mlarr.ndarray"
    __array_priority__ = 1000.0

    def __init__(self, array: np.ndarray | None) -> None:
        # MXNet's pickles pass None, and then set the state.
        array = np.zeros(0) if array is None else array
        if not isinstance(array, np.ndarray):
            raise error.TypeError(f"NDArray: use nd.array to convert a {type(array).__name__}")
        self._array = array

    @property
    def shape(self) -> tuple[int, ...]:
        return self._array.shape

    @property
    def dtype(self) -> Any:
        """NumPy's scalar type, such as `numpy.float32`."""
        return self._array.dtype.type

    ndim = _shared("ndim")
    size = _shared("size")
    stype = _shared("stype")
    writable = _shared("writable")
    device = ctx = context = _shared("device")

    def as_np_ndarray(self) -> np.ndarray:
        """An `np` array with the same memory and the same place on the tape."""
        return self._array

    def as_nd_ndarray(self) -> NDArray:
        return self

    # Gradients.

    attach_grad = _shared("attach_grad")
    drop_grad = _shared("drop_grad")

    @property
    def grad(self) -> NDArray | None:
        gradient = self._array.grad
        return None if gradient is None else wrap(gradient)

    @property
    def _fresh_grad(self) -> bool:
        """Whether `backward` has written the gradient. Hand-written trainers read and reset it."""
        return self._array.grad is not None and self._array._variable.is_fresh

    @_fresh_grad.setter
    def _fresh_grad(self, is_fresh: bool) -> None:
        if self._array.grad is None:
            raise error.ValueError("_fresh_grad: call attach_grad() first")
        self._array._variable.is_fresh = bool(is_fresh)

    def backward(
        self, out_grad: Any = None, retain_graph: bool = False, train_mode: bool = True
    ) -> None:
        """See `autograd.backward`."""
        self._array.backward(unwrapped(out_grad), retain_graph, train_mode)

    def detach(self) -> NDArray:
        """The same memory, as a constant to autograd."""
        return wrap(self._array.detach())

    # Values for Python and other libraries.

    asnumpy = _shared("asnumpy")
    wait_to_read = _shared("wait_to_read")
    to_dlpack_for_read = _shared("to_dlpack_for_read")
    to_dlpack_for_write = _shared("to_dlpack_for_write")
    __dlpack__ = _shared("__dlpack__")
    __dlpack_device__ = _shared("__dlpack_device__")

    def asscalar(self) -> Any:
        """The only element, as a NumPy scalar."""
        if self.size != 1:
            raise error.ValueError(f"asscalar: expected one element, got shape {self.shape}")
        return self.asnumpy().flat[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> numpy.ndarray[Any, Any]:
        return self._array.__array__(dtype, copy)

    def __bool__(self) -> bool:
        return bool(self._array)

    def __float__(self) -> float:
        return float(self._array)

    def __int__(self) -> int:
        return int(self._array)

    def __repr__(self) -> str:
        size = "x".join(map(str, self.shape))
        return f"\n{self._array}\n<{type(self).__name__} {size} @{self.device}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return wrap, (self._array,)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Take the state that MXNet pickles: one array, as it is in a `.params` file."""
        from mlarr import _formats

        header = _formats.params.MAGIC + struct.pack("<8xQ", 1)
        loaded: Any = _formats.load_buffer(header + state["handle"] + bytes(8), "pickle")
        (self._array,) = loaded

    def __deepcopy__(self, memo: dict[int, Any]) -> NDArray:
        return wrap(deepcopy(self._array, memo))

    # Copies.

    def copy(self) -> NDArray:
        return wrap(self._array.copy())

    __copy__ = copy

    def copyto(self, other: NDArray | Device) -> NDArray:
        """Copy into an array of the same shape, or to a device."""
        result = self._array.copyto(unwrapped(other))
        return other if isinstance(other, NDArray) else wrap(result)

    def astype(self, dtype: Any, copy: bool = True) -> NDArray:
        return self._or_new(self._array.astype(dtypes.as_dtype(dtype, "astype"), copy=copy))

    def tostype(self, stype: str, block: tuple[int, int] | None = None) -> NDArray:
        """See `np.ndarray.tostype`."""
        return wrap(self._array.tostype(stype, block))

    def as_in_context(self, context: Device) -> NDArray:
        """This array if it is on that device, and otherwise a copy."""
        return self._or_new(self._array.to_device(context))

    as_in_ctx = to_device = as_in_context

    def _or_new(self, array: np.ndarray) -> NDArray:
        return self if array is self._array else wrap(array)

    # Shapes.

    def reshape(self, *sizes: Any, shape: Any = None, reverse: bool = False) -> NDArray:
        """A view in another shape, whose codes read the axes in turn; from the last if `reverse`.

        0 keeps an axis, -1 takes what is left, -2 keeps all that remain, -3 merges two, and -4
        splits one into the next two sizes.
        """
        if bool(sizes) == (shape is not None):
            raise error.TypeError("reshape: needs one shape")
        given = sizes[0] if len(sizes) == 1 else sizes or shape
        try:
            codes = read_ints(given)
        except (TypeError, ValueError):
            raise error.TypeError(f"reshape: sizes must be integers, got {given!r}") from None
        return _view_like(self._array, shapes.reshape(self._array, shape=codes, reverse=reverse))

    def flatten(self, inplace: bool = False) -> NDArray:
        """A matrix that keeps the first axis: a copy, or with `inplace` a view."""
        return self._shaped("flatten", inplace)

    def expand_dims(self, axis: int, inplace: bool = False) -> NDArray:
        return self._shaped("expand_dims", inplace, axis)

    def squeeze(self, axis: Any = None, inplace: bool = False) -> NDArray:
        return self._shaped("squeeze", inplace, axis)

    def _shaped(self, op: str, is_view: bool, *args: Any) -> NDArray:
        copy = getattr(mlarr.nd, op)(self, *args)
        return _view_like(self._array, copy._array) if is_view else copy

    @property
    def T(self) -> NDArray:
        return self if self.ndim < 2 else wrap(self._array.T)

    # Indexing.

    def __len__(self) -> int:
        return len(self._array)

    def __iter__(self) -> Iterator[NDArray]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, key: Any) -> NDArray:
        part = self._array[_key(key)]
        return wrap(part) if part.ndim or allows_no_axes() else wrap(part).reshape(1)

    def __setitem__(self, key: Any, value: Any) -> None:
        # As in MXNet, `x[:]` is the whole array even if that has no axes.
        is_whole = not self._array.ndim and isinstance(key, slice) and key == slice(None)
        self._array[... if is_whole else _key(key)] = unwrapped(value)

    def slice_assign(self, rhs: Any, begin: Any, end: Any, step: Any) -> NDArray:
        """Write to the slices that `begin`, `end` and `step` give for the first axes."""
        self._array.slice_assign(unwrapped(rhs), begin, end, step)
        return self

    def slice_assign_scalar(self, value: float, begin: Any, end: Any, step: Any) -> NDArray:
        return self.slice_assign(value, begin, end, step)

    # Operators. A comparison gives zeros and ones of the operands' dtype.

    __add__, __radd__, __iadd__ = _arithmetic("add", "add")
    __sub__, __rsub__, __isub__ = _arithmetic("sub", "sub")
    __mul__, __rmul__, __imul__ = _arithmetic("mul", "mul")
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic("div", "truediv")
    __mod__, __rmod__, __imod__ = _arithmetic("mod", "mod")
    __pow__, __rpow__, __ipow__ = _arithmetic("power", "pow")
    __eq__ = _comparison("equal")
    __ne__ = _comparison("not_equal")
    __lt__ = _comparison("lesser")
    __le__ = _comparison("lesser_equal")
    __gt__ = _comparison("greater")
    __ge__ = _comparison("greater_equal")
    __hash__ = object.__hash__

    def __neg__(self) -> NDArray:
        return wrap(-self._array)

    def __abs__(self) -> NDArray:
        return wrap(abs(self._array))

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Callable[..., Any]: ...


def _method(name: str) -> Callable[..., Any]:
    def method(self: NDArray, *args: Any, **kwargs: Any) -> Any:
        return getattr(mlarr.nd, name)(self, *args, **kwargs)

    method.__name__, method.__doc__ = name, f"See `nd.{name}`."
    return method


for _name in {*_classic.METHODS, "split_v2"} - vars(NDArray).keys():
    setattr(NDArray, _name, _method(_name))

NDArray.register(np.ndarray)
