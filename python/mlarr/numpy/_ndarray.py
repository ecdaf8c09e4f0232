"""The array class. Its methods that compute call the functions of `np`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy

import mlarr
from mlarr import _runtime, autograd, error
from mlarr import numpy as np
from mlarr._autodiff.nodes import Variable
from mlarr._core import arrays, dtypes
from mlarr._core.arguments import check_order
from mlarr.device import Device, check_device, cpu
from mlarr.numpy import _indexing, _printing
from mlarr.numpy._operators import Operators


def _method(name: str) -> Callable[..., ndarray]:
    def method(self: ndarray, *args: Any, **kwargs: Any) -> Any:
        return getattr(np, name)(self, *args, **kwargs)

    method.__name__ = name
    method.__doc__ = f"See `np.{name}`."
    return method


class ndarray(Operators):
    """A dense row-major array. Make one with `np.array`, `np.zeros` and the like."""

    __module__ = "mlarr.numpy"
    # `_base` is set only on views, and `_variable` only by `attach_grad`.
    __slots__ = ("__weakref__", "_base", "_variable")
    _base: ndarray
    _variable: Variable

    # NumPy's operators then leave the work to ours.
    __array_priority__ = 1000.0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def device(self) -> Device:
        return cpu()

    ctx = context = device

    def to_device(self, device: Device) -> ndarray:
        check_device("to_device", device)
        return self

    as_in_ctx = as_in_context = to_device

    def as_np_ndarray(self) -> ndarray:
        return self

    def as_nd_ndarray(self) -> mlarr.nd.NDArray:
        """An `nd` array with the same memory and the same place on the tape."""
        return mlarr.nd.NDArray(self)

    # Gradients.

    def attach_grad(self, grad_req: str = "write") -> None:
        """Make this a variable: `backward` then writes or adds its gradient to `grad`."""
        autograd.mark_variables(self, arrays.filled(self.shape, 0, self.dtype), grad_req)

    @property
    def grad(self) -> ndarray | None:
        variable = getattr(self, "_variable", None)
        return variable.grad if variable and variable.request != "null" else None

    def backward(
        self, out_grad: Any = None, retain_graph: bool = False, train_mode: bool = True
    ) -> None:
        """See `autograd.backward`."""
        autograd.backward([self], [out_grad], retain_graph, train_mode)

    def detach(self) -> ndarray:
        """The same memory, as a constant to autograd."""
        return arrays.detached(self)

    # Values for Python.

    def asnumpy(self) -> numpy.ndarray[Any, Any]:
        """A copy, as a NumPy array."""
        return arrays.to_host(self)

    def wait_to_read(self) -> None:
        """Return once the values are computed."""
        arrays.computed(self)

    def item(self, *index: Any) -> Any:
        """The only element, or the one at `index`, as a Python number."""
        if len(index) == 1 and not isinstance(index[0], tuple):
            return np.ravel(self)[index[0]].item()
        if index:
            return self[index if len(index) > 1 else index[0]].item()
        if self.size != 1:
            raise error.ValueError(f"item: the array must have one element, got shape {self.shape}")
        return self.asnumpy().item()

    def tolist(self) -> Any:
        return self.asnumpy().tolist()

    def _number(self, op: str) -> Any:
        if self.size != 1:
            raise error.TypeError(f"{op}: the array must have one element, got shape {self.shape}")
        return self.item()

    def __float__(self) -> float:
        return float(self._number("float"))

    def __int__(self) -> int:
        return int(self._number("int"))

    def __index__(self) -> int:
        if self.ndim != 0 or not dtypes.is_integer(self.dtype):
            raise error.TypeError(
                f"only a 0-d integer array is an index, got {self.dtype} of shape {self.shape}"
            )
        return self.item()

    def __bool__(self) -> bool:
        if self.size > 1:
            raise error.ValueError(
                f"the truth of an array of shape {self.shape} is ambiguous; use any() or all()"
            )
        return self.size == 1 and bool(self.item())

    def __len__(self) -> int:
        if not self.ndim:
            raise error.TypeError("len: a 0-d array has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[ndarray]:
        return (self[row] for row in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool(np.any(self == value))

    __getitem__ = _indexing.get_item
    __setitem__ = _indexing.set_item
    __repr__ = _printing.array_repr
    __str__ = _printing.array_str
    __format__ = _printing.array_format

    # Other libraries.

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> numpy.ndarray[Any, Any]:
        # NumPy asks only when the buffer protocol has failed, as it does for bfloat16.
        if copy is False:
            raise error.ValueError(f"NumPy cannot share this {self.dtype} array")
        return numpy.asarray(self.asnumpy(), dtype)

    def __dlpack__(self, *, copy: bool | None = None, **options: Any) -> Any:
        source = arrays.computed(self.copy() if copy else self)
        return _runtime.export_dlpack(source).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (1, 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self.asnumpy(),)

    # Copies and shapes.

    def copy(self, order: str = "C") -> ndarray:
        check_order(order, "copy")
        return arrays.reshaped(self, self.shape)

    def __copy__(self) -> ndarray:
        return self.copy()

    def copyto(self, other: ndarray | Device) -> ndarray:
        """Copy into an array of the same shape, or to a device."""
        if isinstance(other, Device):
            return self.to_device(other).copy()
        target = arrays.as_array(other, "copyto")
        return arrays.store(arrays.converted(self, target.dtype), other, "copyto")

    def astype(
        self,
        dtype: Any,
        order: str = "K",
        casting: Any = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> ndarray:
        check_order(order, "astype", "CK")
        dtype = dtypes.as_dtype(dtype, "astype")
        if not subok:
            raise error.NotImplementedError("astype: subok=False is not supported")
        if casting != "unsafe" and not numpy.can_cast(self.dtype, dtype, casting):
            raise error.TypeError(f"astype: {self.dtype} to {dtype} is not a {casting!r} cast")
        return self.copy() if copy and dtype == self.dtype else arrays.converted(self, dtype)

    def reshape(self, *shape: Any, order: str = "C") -> ndarray:
        if not shape:
            raise error.TypeError("reshape: needs a shape")
        return np.reshape(self, shape[0] if len(shape) == 1 else shape, order)

    def transpose(self, *axes: Any) -> ndarray:
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    @property
    def T(self) -> ndarray:
        return np.transpose(self)

    def flatten(self, order: str = "C") -> ndarray:
        return np.ravel(self, order)

    all = _method("all")
    any = _method("any")
    argmax = _method("argmax")
    argmin = _method("argmin")
    argsort = _method("argsort")
    clip = _method("clip")
    cumprod = _method("cumprod")
    cumsum = _method("cumsum")
    dot = _method("dot")
    max = _method("max")
    mean = _method("mean")
    min = _method("min")
    nonzero = _method("nonzero")
    prod = _method("prod")
    ravel = _method("ravel")
    squeeze = _method("squeeze")
    std = _method("std")
    sum = _method("sum")
    swapaxes = _method("swapaxes")
    take = _method("take")
    var = _method("var")


_runtime.configure(array_type=ndarray)
