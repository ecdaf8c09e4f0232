"""The array class. Its methods that compute call the functions of `np`."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy

import mlarr
from mlarr import _runtime, autograd, error
from mlarr import numpy as np
from mlarr._autodiff.nodes import Variable
from mlarr._core import arrays, dlpack, dtypes, gpus
from mlarr._core.arguments import as_sequence, check_order
from mlarr._sparse import functions as sparse
from mlarr.device import HOST, Device, placed
from mlarr.numpy import _indexing, _printing, _protocols
from mlarr.numpy._sparse_methods import SparseMethods


class ndarray(SparseMethods):
    """A row-major array. Make one with `np.array` and the like, and a sparse one with `tostype`."""

    __module__ = "mlarr.numpy"
    # `_base` is set only on views, and `_variable` only by `attach_grad`.
    __slots__ = ("__weakref__", "_base", "_variable")
    _base: ndarray
    _variable: Variable

    writable = True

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
        return self._device or HOST

    ctx = context = device

    def to_device(self, device: Device, *, stream: Any = None) -> ndarray:
        """This array if it is on `device`, and otherwise a copy."""
        if stream is not None:
            raise error.ValueError("to_device: each device has one stream, so stream must be None")
        return self if device in (None, self.device) else placed(self.copy(), "to_device", device)

    as_in_ctx = as_in_context = to_device

    def as_np_ndarray(self) -> ndarray:
        return self

    def as_nd_ndarray(self) -> mlarr.nd.NDArray:
        """An `nd` array with the same memory and the same place on the tape."""
        return mlarr.nd.ndarray.wrap(self)

    # Gradients.

    def attach_grad(self, grad_req: str = "write", stype: str | None = None) -> None:
        """Make this a variable: `backward` then writes or adds its gradient to `grad`.

        That has the storage type `stype`, or else this array's.
        """
        autograd.mark_variables(self, sparse.zeros_like(self, stype, "attach_grad"), grad_req)

    def drop_grad(self) -> None:
        """Undo `attach_grad`, and free the gradient's memory."""
        if hasattr(self, "_variable"):
            self._variable.grad, self._variable.request = None, "null"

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
        """Compute the values, if they were deferred, and wait for their GPU."""
        arrays.wait_for(self)
        if gpus.opened and (gpu := gpus.place_of(self._device)):
            _runtime.synchronize(gpu)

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

    def tobytes(self, order: str = "C") -> bytes:
        check_order(order, "tobytes")
        return self.__array__().tobytes()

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

    __array_function__ = _protocols.array_function
    __array_ufunc__ = _protocols.array_ufunc

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> numpy.ndarray[Any, Any]:
        """The values for NumPy, on the same memory unless `dtype` or `copy` forbids that."""
        # The buffer protocol has no code for bfloat16.
        can_share = self.dtype.name != "bfloat16" and (dtype is None or self.dtype == dtype)
        can_share = can_share and self.stype == "default" and not gpus.place_of(self._device)
        if can_share and not copy:
            # A part of a huge deferred array has no memory either.
            with contextlib.suppress(BufferError):
                return numpy.asarray(memoryview(arrays.computed(self)))
        if copy is False:
            raise error.ValueError(f"NumPy cannot have this {self.dtype} array without a copy")
        return numpy.asarray(self.asnumpy(), dtype)

    def __array_namespace__(self, api_version: str | None = None) -> Any:
        if api_version is not None and not re.fullmatch(r"2021\.(0[1-9]|1[0-2])", api_version):
            raise error.ValueError(f"the array API version must be of 2021, got {api_version!r}")
        return np

    __dlpack__ = dlpack.export
    __dlpack_device__ = dlpack.device_of

    def to_dlpack_for_write(self) -> Any:
        """See `npx.to_dlpack_for_write`."""
        return self.__dlpack__()

    to_dlpack_for_read = to_dlpack_for_write

    # A pickle or a deep copy of a variable is a variable too. Neither takes the tape along.

    def __reduce__(self) -> tuple[Any, ...]:
        if self.stype != "default":
            return self._restore_sparse, sparse.entries_for_host(self), self._gradient_state()
        return self._restore, (self.asnumpy(),), self._gradient_state()

    def __deepcopy__(self, memo: dict[int, Any]) -> ndarray:
        duplicate, state = self.detach().copy(), self._gradient_state()
        if state is not None:
            duplicate.__setstate__(deepcopy(state, memo))
        return duplicate

    def __setstate__(self, state: tuple[ndarray, str]) -> None:
        autograd.mark_variables(self, *state)

    @classmethod
    def _restore(cls, host: numpy.ndarray[Any, Any]) -> ndarray:
        """Pickles name this method."""
        return arrays.from_host(host, "pickle")

    @classmethod
    def _restore_sparse(cls, stype: str, shape: Any, values: Any, *indices: Any) -> ndarray:
        """Pickles name this method."""
        return sparse.from_host_entries(stype, shape, values, indices)

    def _gradient_state(self) -> tuple[ndarray, str] | None:
        return None if self.grad is None else (self.grad, self._variable.request)

    # Copies and shapes.

    def copy(self, order: str = "C") -> ndarray:
        check_order(order, "copy")
        return arrays.reshaped(self, self.shape)

    def __copy__(self) -> ndarray:
        return self.copy()

    def copyto(self, other: ndarray | Device) -> ndarray:
        """Copy into an array of the same shape, or to a device."""
        if isinstance(other, Device):
            return placed(self.copy(), "copyto", other)
        target = arrays.unwrapped(other)
        if not isinstance(target, ndarray):
            raise error.TypeError(
                f"copyto: expected an array or a device, got {type(other).__name__}"
            )
        return arrays.store(arrays.converted(self, target.dtype), target, "copyto")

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
        if casting != "unsafe" and not np.can_cast(self.dtype, dtype, casting):
            raise error.TypeError(f"astype: {self.dtype} to {dtype} is not a {casting!r} cast")
        return self.copy() if copy and dtype == self.dtype else arrays.converted(self, dtype)

    def reshape_view(self, *shape: Any) -> ndarray:
        """A view in another shape, in which 0 keeps an axis's size and -1 takes what is left."""
        sizes = as_sequence(shape[0]) if len(shape) == 1 else shape
        kept = [self.shape[i] if i < self.ndim and n == 0 else n for i, n in enumerate(sizes)]
        return arrays.viewed(self, (0,) * self.ndim, self.shape, self.reshape(kept).shape)

    # Writes.

    def fill(self, value: Any) -> None:
        self[...] = value

    def slice_assign(self, rhs: Any, begin: Any, end: Any, step: Any) -> ndarray:
        """Write to the slices that `begin`, `end` and `step` give for the first axes."""
        steps = step or (None,) * len(begin)
        if not len(begin) == len(end) == len(steps):
            raise error.ValueError(f"slice_assign: {begin}, {end} and {step} differ in length")
        self[tuple(map(slice, begin, end, steps))] = rhs
        return self

    def slice_assign_scalar(self, value: float, begin: Any, end: Any, step: Any) -> ndarray:
        return self.slice_assign(value, begin, end, step)


_runtime.configure(array_type=ndarray)
