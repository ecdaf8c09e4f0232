"""What all samplers do with their parameters, `size`, `dtype` and `out`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mlarr import _runtime, error
from mlarr._core import arrays, dtypes, gpus, ops
from mlarr._core.arguments import Shape, as_shape, is_array
from mlarr._core.dtypes import DType, as_dtype
from mlarr._graph.size import Size, is_one
from mlarr.device import Device, check_device, chosen_gpu, placed
from mlarr.numpy._ndarray import ndarray
from mlarr.random import next_key

# What a parameter must do, and a test for the values that do not.
type Rule = tuple[str, Callable[[Any], Any]]

# A NaN passes the first two and gives NaN. Counts have no NaN to give.
POSITIVE: Rule = ("be positive", lambda x: x <= 0)
NOT_NEGATIVE: Rule = ("not be negative", lambda x: x < 0)


def between(least: float, most: float) -> Rule:
    return f"be from {least} to {most}", lambda x: (x < least) | (x > most) | (x != x)


def as_parameter(value: Any, op: str) -> Any:
    """A Python number or an array. Lists of floats keep all their digits."""
    if isinstance(value, list | tuple) and not arrays.holds_arrays(value):
        return arrays.from_host(arrays.read_host(value, None, op), op)
    return arrays.as_array(value, op) if isinstance(value, Size) else arrays.as_operand(value, op)


def as_tensor(parameter: Any, dtype: DType) -> ndarray:
    if is_array(parameter) and parameter.ndim:
        return arrays.converted(parameter, dtype)
    return arrays.filled((), parameter, dtype)


def check(op: str, name: str, value: Any, rule: Rule) -> None:
    requirement, is_wrong = rule
    wrong = is_wrong(value)
    if is_array(wrong):
        count = ops.sum(
            ops.cast(wrong, dtype=dtypes.INT64), axes=tuple(range(wrong.ndim)), keepdims=False
        )
        message = f"{op}: {name} must {requirement}, got {{}} value(s) out of range"
        arrays.require(count == 0, error.ValueError, message, count)
    elif wrong:
        raise error.ValueError(f"{op}: {name} must {requirement}, got {value}")


def largest_count(dtype: DType) -> int:
    """Where an integer dtype ends; for floats, where int64 does."""
    if dtype == dtypes.BOOL:
        return 1
    return (
        2**63 - 1
        if dtypes.is_float(dtype)
        else 256**dtype.itemsize // (1 + (dtype.kind == "i")) - 1
    )


def sample_shape(size: Any, op: str) -> Shape:
    return () if size is None else as_shape(size, op)


def with_sample_axes(parameter: Any, shape: Shape) -> Any:
    """`parameter`, ready to broadcast along trailing axes of `shape`."""
    if not is_array(parameter):
        return parameter
    return arrays.reshaped(parameter, (*parameter.shape, *[1] * len(shape)))


class Draw:
    """One call of a sampler. `default` is its dtype if the result need not be a float."""

    def __init__(
        self,
        op: str,
        size: Any,
        dtype: Any,
        out: ndarray | None,
        devices: tuple[Device | None, ...],
        default: DType | None = None,
    ) -> None:
        check_device(op, *devices)
        if out is not None and not is_array(out):
            raise error.TypeError(f"{op}: out must be an mlarr array, got {type(out).__name__}")
        self.op, self.out, self.devices = op, out, devices
        self.gpu = chosen_gpu(op, *devices, None if out is None else out._device)
        self.dtype = as_dtype(dtype, op, default if out is None else out.dtype)
        if default is None and not dtypes.is_float(self.dtype):
            raise error.TypeError(f"{op}: dtype must be a float type, got {self.dtype}")
        # The dtype in which a draw of floats is transformed.
        self.wide = dtypes.promote(self.dtype, dtypes.FLOAT32)
        self._has_size = size is not None or out is not None
        self.shape = out.shape if size is None and out is not None else sample_shape(size, op)
        if out is not None and (out.shape, out.dtype) != (self.shape, self.dtype):
            raise error.ValueError(
                f"{op}: the draw is {self.dtype} of shape {self.shape},"
                f" but out is {out.dtype} of shape {out.shape}"
            )

    def parameter(
        self, name: str, value: Any, rule: Rule | None = None, dtype: DType | None = None
    ) -> ndarray:
        """`value`, checked, as an array of `dtype` or else `wide`. This may widen `shape`."""
        value = as_parameter(value, self.op)
        if is_array(value):
            self._admit(name, value.shape)
            self.gpu = self.gpu or gpus.place_of(value._device)
        if rule is not None:
            check(self.op, name, value, rule)
        return as_tensor(value, self.wide if dtype is None else dtype)

    def sample(self, op: _runtime.Op, *parameters: ndarray, dtype: DType | None = None) -> ndarray:
        dtype = self.wide if dtype is None else dtype
        return op(next_key(self.gpu), *parameters, shape=self.shape, dtype=dtype)

    def deliver(self, values: ndarray) -> ndarray:
        result = placed(arrays.converted(values, self.dtype), self.op, *self.devices)
        return arrays.store(result, self.out, self.op)

    def _admit(self, name: str, shape: Shape) -> None:
        if not self._has_size:
            self.shape = arrays.broadcast_shapes([self.shape, shape], self.op)
            return
        pairs = zip(reversed(shape), reversed(self.shape), strict=False)
        if len(shape) > len(self.shape) or not all(is_one(a) or a == b for a, b in pairs):
            raise error.ValueError(
                f"{self.op}: {name} of shape {shape} does not broadcast to size {self.shape}"
            )
