"""Lists of tensors, between Python and the C API."""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from . import _native
from ._arrays import Array, Owner, is_dense, make_dense, numpy_dtype, view_input
from ._gpu import GpuArray, view_on_gpu
from ._sparse import CSR, RowSparse, sparse_input

Value = Array | GpuArray | CSR | RowSparse
Tensors: TypeAlias = "ctypes.Array[_native.Tensor]"


class TensorSpec(NamedTuple):
    """An input, an output or state. A dimension is a size, a name, or None for any size."""

    name: str
    dtype: str
    shape: tuple[int | str | None, ...]
    storage: str = "default"

    def __str__(self) -> str:
        sizes = ", ".join("?" if size is None else str(size) for size in self.shape)
        storage = "" if self.storage == "default" else f"{self.storage} "
        return f"{self.name}: {storage}{self.dtype}[{sizes}]"


def _read_dimension(dimension: _native.Dimension) -> int | str | None:
    if dimension.name is not None:
        return dimension.name.decode()
    return None if dimension.size < 0 else dimension.size


class Slot:
    """The place of one tensor in a call. `role` starts its name in messages."""

    def __init__(self, spec: _native.Spec, role: str) -> None:
        shape = tuple(_read_dimension(dimension) for dimension in spec.shape[: spec.rank])
        dtype, storage = _native.dtype_name(spec.dtype).decode(), _native.STORAGES[spec.storage]
        self.spec = TensorSpec(spec.name.decode(), dtype, shape, storage)
        self._label = f"{role} {self.spec.name!r}"
        self._dtype, self._storage, self._index_type = spec.dtype, spec.storage, spec.index_type
        self._index_dtype = numpy_dtype(_native.dtype_name(spec.index_type).decode())

    def view(self, value: object) -> Value:
        """An input with the right dtype. A dense one has not been copied, and may be strided."""
        dtype = numpy_dtype(self.spec.dtype)
        if self._storage:
            return sparse_input(value, self.spec.storage, self._label, dtype, self._index_dtype)
        if type(value) is not np.ndarray and (on_gpu := view_on_gpu(value, self._label, dtype)):
            return on_gpu
        return view_input(value, self._label, dtype)

    def readable(self, value: Any) -> Value:
        if not isinstance(value, np.ndarray) or is_dense(value):
            return value
        return make_dense(value, self._label, numpy_dtype(self.spec.dtype))

    def describe(self, value: Any) -> _native.Tensor:
        if type(value) is GpuArray:
            tensor = self.describe(value._memory)
            tensor.device = value._device
            return tensor
        rank = len(value.shape)
        data = value.data if self._storage else value
        shape = (ctypes.c_int64 * rank)(*value.shape)
        tensor = _native.Tensor(data.ctypes.data, shape, rank, self._dtype)
        if self._storage:
            tensor.storage, tensor.index_type = self._storage, self._index_type
            tensor.stored_count, tensor.indices = len(data), value.indices.ctypes.data
            tensor.indptr = value.indptr.ctypes.data if isinstance(value, CSR) else None
        return tensor

    def adopt(self, output: _native.Tensor) -> Value:
        owner, dtype = Owner(output), numpy_dtype(self.spec.dtype)
        shape = tuple(output.shape[: output.rank])
        if not self._storage:
            array = owner.view(output.data, shape, dtype)
            return GpuArray(array, output.device) if output.device else array
        count = output.stored_count
        indices = owner.view(output.indices, (count,), self._index_dtype)
        if self.spec.storage == "row_sparse":
            return RowSparse(owner.view(output.data, (count, *shape[1:]), dtype), indices, shape)
        indptr = owner.view(output.indptr, (shape[0] + 1,), numpy_dtype("int64"))
        return CSR(owner.view(output.data, (count,), dtype), indices, indptr, shape)


def describe_all(slots: Sequence[Slot], values: Sequence[Value]) -> Tensors:
    """MlarrTensors that point into `values`, which the caller keeps alive."""
    return (_native.Tensor * len(values))(*map(Slot.describe, slots, values))


def receive(slots: Sequence[Slot], fill: Callable[[Tensors], int]) -> tuple[Value, ...]:
    """The outputs that `fill` gets from the runtime. It returns a status."""
    for slot in slots:
        numpy_dtype(slot.spec.dtype)  # A missing package is reported before the state changes.
    outputs = (_native.Tensor * len(slots))()
    try:
        _native.check(fill(outputs))
        return tuple(map(Slot.adopt, slots, outputs))
    except BaseException:
        # Ctrl-C during a run is raised once the outputs exist.
        for output in outputs:
            _native.tensor_release(output)
        raise
