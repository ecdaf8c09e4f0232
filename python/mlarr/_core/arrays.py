"""What can be done to an array besides applying an op: convert, reshape, view and overwrite it.

Each function works on arrays that hold values, on deferred ones, and on those of a trace.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy

from mlarr import _runtime, error
from mlarr._core import dtypes, gpus, ops
from mlarr._core.arguments import Shape
from mlarr._core.dtypes import DType
from mlarr._core.front import Front
from mlarr._core.modes import Scope, current, tracing
from mlarr._core.scalars import scalar_array
from mlarr._deferred import cells
from mlarr._graph.builder import GraphBuilder
from mlarr._graph.graph import Value
from mlarr._graph.size import Size, is_one, same_size
from mlarr._sparse import cells as sparse_cells
from mlarr._sparse.cells import storage_of

if TYPE_CHECKING:
    from mlarr.numpy import ndarray

NUMBERS = (bool, int, float)


def from_host(host: numpy.ndarray[Any, Any], op: str) -> ndarray:
    """A copy of a NumPy array, with its dtype."""
    dtype = dtypes.as_dtype(host.dtype, op)
    if host.ndim > _runtime.MAX_RANK:
        raise error.ValueError(
            f"{op}: an array has at most {_runtime.MAX_RANK} axes, got {host.ndim}"
        )
    flat = numpy.ascontiguousarray(host, dtype).reshape(-1)
    return _runtime.from_bytes(flat.view("uint8").data, host.shape, dtype)


def to_host(array: ndarray) -> numpy.ndarray[Any, Any]:
    array = computed(array)
    if storage_of(array):
        with tracing(None), Scope(recording=False):
            array = stored_as(array, "")
    array = cells.values_of(array)
    cells.compute(array)
    try:
        host = numpy.empty(array.shape, array.dtype)
    except MemoryError:
        raise error.MemoryError(f"asnumpy: cannot allocate {array.nbytes} bytes") from None
    _runtime.read_into(array, host.reshape(-1).view("uint8").data)
    return host


def computed(array: ndarray) -> ndarray:
    """`array` with values. In a trace, that is possible only if no input reaches it."""
    trace = current.trace
    if array._lazy is not None:
        return array._lazy.trace.evaluate(array._lazy.read())
    if trace is not None and trace.has_written(array):
        return trace.evaluate(trace.read(array))
    return array


def unwrapped(value: Any) -> Any:
    """The `np` array behind an `nd` array; any other value as it is."""
    return value._array if isinstance(value, Front) else value


def is_traced_number(value: Any) -> bool:
    """Whether `value` stands for a Python float while a function is traced."""
    return getattr(getattr(getattr(value, "_lazy", None), "value", None), "weak", False)


def wait_for(array: ndarray) -> None:
    array = computed(array)
    sparse = sparse_cells.cell_of(array)
    for part in sparse.content if sparse else [array]:
        cells.compute(cells.values_of(part))


def as_operand(value: Any, op: str) -> Any:
    """`value` as something that ops take: an array, a Python number or a traced size."""
    if type(value) in NUMBERS or isinstance(value, _runtime.Array | Size):
        return value
    if isinstance(value, numpy.generic) and value.dtype.kind in "biuf":
        return value.item()
    return as_array(value, op)


def as_array(value: Any, op: str) -> ndarray:
    """`value` as an array. Python's floats become the default float; other dtypes are kept."""
    if isinstance(value, _runtime.Array):
        return value  # type: ignore[return-value]
    if isinstance(value, Size):
        return ops.cast(value, dtype=dtypes.INT64)
    if isinstance(value, numpy.ndarray | numpy.generic):
        return from_host(numpy.asarray(value), op)
    if isinstance(value, list | tuple) and holds_arrays(value):
        rows = [as_array(item, op) for item in value]
        return concatenate([reshaped(row, (1, *row.shape)) for row in rows], 0)
    if unwrapped(value) is not value:
        return unwrapped(value)
    host = read_host(value, None, op)
    keeps_dtype = host.dtype != dtypes.FLOAT64 or hasattr(value, "dtype")
    return from_host(host if keeps_dtype else read_host(host, dtypes.default_float(), op), op)


def read_host(value: Any, dtype: DType | None, op: str) -> numpy.ndarray[Any, Any]:
    """Parse Python data, with NumPy's errors as ours."""
    if value is None:
        raise error.TypeError(f"{op}: expected an array, got None")
    try:
        with numpy.errstate(all="ignore"):
            return numpy.asarray(value, dtype)
    except error.MXNetError:
        raise
    except TypeError as cause:
        raise error.TypeError(f"{op}: {cause}") from None
    except (ValueError, OverflowError) as cause:
        raise error.ValueError(f"{op}: {cause}") from None


def holds_arrays(items: list[Any] | tuple[Any, ...], depth: int = 1) -> bool:
    if depth > _runtime.MAX_RANK:
        raise error.ValueError(f"an array has at most {_runtime.MAX_RANK} axes; lists nest deeper")
    kinds = set(map(type, items))
    if any(issubclass(kind, _runtime.Array | Front | Size) for kind in kinds):
        return True
    nested = not kinds.isdisjoint((list, tuple))
    return nested and any(
        isinstance(item, list | tuple) and holds_arrays(item, depth + 1) for item in items
    )


def concatenate(arrays: list[ndarray], axis: int) -> ndarray:
    """Join any number of arrays. In groups, so that their number needs no kernel of its own."""
    group = 8
    if len(arrays) > group:
        dtype = dtypes.promote(*(array.dtype for array in arrays))
        arrays = [converted(array, dtype) for array in arrays]
    while len(arrays) > group:
        starts = range(0, len(arrays), group)
        arrays = [ops.concatenate(*arrays[i : i + group], axis=axis) for i in starts]
    return ops.concatenate(*arrays, axis=axis)


def converted(array: ndarray, dtype: DType) -> ndarray:
    """`array` itself if it has the dtype."""
    return array if array.dtype == dtype else ops.cast(array, dtype=dtype)


def stored_as(array: ndarray, storage: str) -> ndarray:
    """`array` itself if it has the storage, which is a sparse encoding or "" for dense."""
    if storage_of(array) == storage:
        return array
    from mlarr._sparse import storage_ops

    return storage_ops.convert(array, storage)


def has_shape(array: ndarray, shape: Any) -> bool:
    """Whether that holds whatever a trace's sizes are. It adds no guard."""
    return array.ndim == len(shape) and all(map(same_size, array.shape, shape))


def filled(shape: Shape, value: Any, dtype: DType, gpu: gpus.Place = None) -> ndarray:
    """An array of `shape` in which every element is `value`, which broadcasts."""
    if type(value) in NUMBERS and current.trace is None:
        value = scalar_array(value, dtype)
    elif type(value) in NUMBERS and current.trace is not None:
        value = current.trace.wrap(current.trace.constant(value, dtype))
    else:
        value = ops.cast(value, dtype=dtype)
    return ops.broadcast_to(value if gpu is None else moved(value, gpu), shape=shape)


def reshaped(array: ndarray, shape: Shape) -> ndarray:
    """A new array with the same elements, as a copy would be. No kernel runs."""
    if current.trace is not None or array._lazy is not None:
        return ops.reshape(array, shape=shape)
    if array._deferred is None or not storage_of(array):
        _runtime.infer(ops.reshape, [(array.dtype, array.shape)], {"shape": shape})
        result = cells.snapshot(array, shape)
    elif has_shape(array, shape):
        result = sparse_cells.snapshot(array)
    else:
        return ops.reshape(array, shape=shape)
    result._device = array._device
    if is_taped(array):
        result._source = array._source[0].copy_of(array._source[1])
    return result


def detached(array: ndarray) -> ndarray:
    """The same memory, but no gradient flows back through it."""
    if current.trace is not None or array._lazy is not None:
        return ops.stop_gradient(array)
    result = sparse_cells.alias(array)
    result._device = array._device
    return result


def moved(array: ndarray, device: Any) -> ndarray:
    """`array` as an operand for arrays whose `_device` is `device`. Gradients flow back."""
    if array._device is device or (array._device is None and not gpus.place_of(device)):
        return array
    return put(reshaped(array, array.shape), device)


def put(array: ndarray, device: Any) -> ndarray:
    """Place a new array. If its memory is elsewhere, that gives a copy."""
    if gpus.opened and device is not None:
        array = transferred(array, gpus.place_of(device))
    array._device = device
    return array


def transferred(array: ndarray, gpu: gpus.Place) -> ndarray:
    """`array` if its memory is there, and else a copy. A trace runs in one place as a whole."""
    if array._lazy is not None or (result := sparse_cells.on(array, gpu)) is array:
        return array
    if is_taped(array):
        result._source = array._source[0].transfer_of(array._source[1], sparse_cells.gpu_of(array))
    return result


def is_taped(value: Any) -> bool:
    """Whether an op on `value` would now go on the tape."""
    source = getattr(value, "_source", None)
    return source is not None and _runtime.is_recording() and not source[0].released


def viewed(array: ndarray, offsets: Shape, sizes: Shape, shape: Shape) -> ndarray:
    """A contiguous window of `array`, reshaped. Writes to either show in both, if it is dense."""
    if (array._deferred or array._lazy) and storage_of(array):
        return _sparse_window(array, offsets, sizes, shape)
    if current.trace is not None:
        result = current.trace.view(array, offsets, sizes, shape)
    elif array._lazy is not None or is_taped(array):
        window = ops.slice(array, offsets=offsets, sizes=sizes, strides=(1,) * array.ndim)
        result = reshaped(window, shape)
    else:
        first = 0
        for offset, size in zip(offsets, array.shape, strict=True):
            first = first * size + offset
        result = cells.view(array, first if math.prod(sizes) else 0, shape)
    result._base, result._device = array, array._device
    return result


def _sparse_window(array: ndarray, offsets: Shape, sizes: Shape, shape: Shape) -> ndarray:
    if has_shape(array, sizes):
        return reshaped(array, shape)
    window = ops.slice(array, offsets=offsets, sizes=sizes, strides=(1,) * array.ndim)
    # A row or an element is small, so it is dense without a warning.
    return reshaped(window if len(shape) == array.ndim else stored_as(window, ""), shape)


def check_writable(target: ndarray, op: str, *values: Any) -> None:
    """Refuse a write that would make the recorded gradients wrong."""
    if not _runtime.is_recording():
        return
    if is_taped(target):
        raise error.MXNetError(
            f"{op}: cannot write to an array of shape {target.shape} that autograd is recording;"
            " compute a new array, or write inside autograd.pause()"
        )
    if hasattr(target, "_base") and any(map(is_taped, values)):
        raise error.MXNetError(
            f"{op}: a recorded value written through a view would lose its gradient;"
            " index the original array in one step, as in a[i, j] = value"
        )


def overwrite(target: ndarray, values: ndarray) -> None:
    """Give `target`, and its views, the elements of an array of its dtype and size.

    It keeps its storage type.
    """
    if values is target:
        return
    if current.trace is not None:
        current.trace.write(target, values)
        return
    if target._deferred is values._deferred is target._lazy is values._lazy is None:
        # A training step takes this path several times for each parameter.
        _runtime.assign(target, values)
    elif (sparse := sparse_cells.cell_of(target)) is not None:
        # Kernels trust that the components fit the array.
        values = converted(reshaped(computed(values), target.shape), target.dtype)
        values = stored_as(values, sparse.storage)
        sparse.content = sparse_cells.shared_content(beside(target, values))
    else:
        values, memory = stored_as(values, ""), computed(target)
        cells.assign(memory, beside(memory, computed(values)))
    if values._source is not None and is_taped(values):
        target._source = beside(target, values)._source


def beside(target: ndarray, values: ndarray) -> ndarray:
    """`values`, with their memory where that of `target` is."""
    if not gpus.opened or current.trace is not None or target._lazy is not None:
        return values
    return transferred(values, sparse_cells.gpu_of(target))


def store(result: ndarray, out: ndarray | None, op: str) -> ndarray:
    """Serve a function's `out` argument."""
    if out is None:
        return result
    if not isinstance(out, _runtime.Array):
        raise error.TypeError(f"{op}: out must be an mlarr array, got {type(out).__name__}")
    check_writable(out, op, result)
    if dtypes.is_float(result.dtype) and not dtypes.is_float(out.dtype):
        raise error.TypeError(f"{op}: a {result.dtype} result cannot go into {out.dtype}")
    if result.shape != out.shape:
        pairs = zip(reversed(result.shape), reversed(out.shape), strict=False)
        if result.ndim > out.ndim or not all(is_one(a) or a == b for a, b in pairs):
            raise error.ValueError(
                f"{op}: the result has shape {result.shape}, but out has shape {out.shape}"
            )
        result = ops.broadcast_to(result, shape=out.shape)
    overwrite(out, converted(result, out.dtype))
    return out


def require(condition: ndarray, kind: type[error.MXNetError], message: str, *values: Any) -> None:
    """Raise unless the 0-d `condition` holds. Each "{}" in `message` is an integer of `values`.

    In a traced function, the error is raised when the function runs.
    """
    if current.trace is not None:
        current.trace.require(condition, kind, message, values)
    elif not to_host(condition):
        for value in values:
            message = message.replace("{}", str(int(value)), 1)
        raise kind(message)


def size_from(count: ndarray) -> Any:
    """The value of a 0-d integer array, which is not negative, to use as a size."""
    if current.trace is not None:
        return current.trace.size_from(current.trace.read(converted(count, dtypes.INT64)))
    return int(to_host(count))


def result_shape(op: _runtime.Op, operands: Iterable[ndarray], attributes: Any) -> Shape:
    """The shape that `op` would give for floats, after the checks of its rule."""
    builder = GraphBuilder() if current.trace is None else current.trace
    values = [Value(dtypes.FLOAT32, operand.shape) for operand in operands]
    return builder.infer(op, values, attributes)[0].shape


def broadcast_shapes(shapes: list[Shape], op: str) -> Shape:
    result: Shape = ()
    for shape in shapes:
        # The shape rule of `add` decides, here as in every op.
        builder = GraphBuilder() if current.trace is None else current.trace
        operands = [Value(dtypes.BOOL, result), Value(dtypes.BOOL, shape)]
        try:
            result = builder.infer(ops.add, operands, {})[0].shape
        except error.ValueError:
            listed = " and ".join(map(str, shapes))
            raise error.ValueError(f"{op}: shapes {listed} could not be broadcast") from None
    return result
