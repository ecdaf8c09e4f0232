"""Arrays, eager dispatch, shape rules and kernels. The source is in runtime/python."""

from collections.abc import Buffer, Callable, Iterable, Mapping, Sequence
from typing import Any, SupportsIndex

from mlarr._core.dtypes import DType
from mlarr.device import Device
from mlarr.numpy import ndarray

class Array:
    """The base of `ndarray`. It holds values, a trace's value, or a deferred expression."""

    _lazy: Any
    _deferred: Any
    _source: Any
    _device: Any
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def dtype(self) -> DType: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...

class Op:
    """An op of the dialect. Parameters are pairs of a name and a kind."""

    name: str
    rule: str
    broadcasts: bool
    differentiable: bool
    operands: tuple[tuple[str, str], ...]
    attributes: tuple[tuple[str, str], ...]
    def __call__(
        self, *operands: Any, in_place: bool = False, now: bool = False, **attributes: Any
    ) -> Any:
        """Promote the operands and apply the op.

        With `in_place`, the result may be the first operand, overwritten. With `now`, a call on
        arrays that hold values is not deferred.
        """

class Kernel:
    """Runs on the chosen device, or else on the first array's GPU, and copies the others there."""

    name: str
    load: Callable[[str], SharedObject]
    def __init__(self, name: str, load: Callable[[str], SharedObject]) -> None:
        """`load` is called with the name of each target that the kernel comes to run on."""

    def __call__(self, arrays: tuple[Array, ...], sizes: Iterable[int]) -> tuple[ndarray, ...]: ...
    def timed(
        self, arrays: tuple[Array, ...], sizes: Iterable[int]
    ) -> tuple[tuple[ndarray, ...], int, int, list[tuple[str, int]]]:
        """The results, the start and the end, and the label and the start of each marked step."""

class SharedObject:
    def __init__(self, code: bytes) -> None: ...
    def kernel(self, name: str) -> Kernel:
        """For code that runs on the CPU."""

class SizeExpr:
    @staticmethod
    def symbol(number: int) -> SizeExpr: ...
    def terms(self) -> Any: ...
    def is_non_negative(self) -> bool: ...

type _Size = int | SizeExpr
type _Type = tuple[DType, Sequence[_Size]]

OPS: dict[str, Op]

def binary_method(op: Op, otherwise: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """A method that applies `op` if it gets an array or a number, and else calls `otherwise`."""

DTYPE_NAMES: tuple[str, ...]
MAX_RANK: int

def configure(**hooks: object) -> None: ...

# Arrays.
def lazy_array(lazy: object, shape: tuple[Any, ...], dtype: DType) -> ndarray: ...
def deferred_array(deferred: object, shape: tuple[int, ...], dtype: DType) -> ndarray: ...
def bind(deferred: Array, memory: Array, first: int) -> None:
    """Make a deferred array a view of `memory`."""

def defer_from(elements: int) -> None: ...
def address(array: Array) -> int: ...
def snapshot_is_free(array: Array) -> bool: ...
def view(array: Array, first: int, shape: Iterable[SupportsIndex]) -> ndarray:
    """The elements from number `first` on. Writes to either array show in both."""

def snapshot(array: Array, shape: Iterable[SupportsIndex]) -> ndarray:
    """The array's present values. Memory is copied only when one of the two is written."""

def assign(target: Array, source: Array) -> None: ...
def overlap(a: Array, b: Array) -> bool: ...
def writes_overlap(arrays: list[ndarray], written: list[int]) -> bool:
    """Whether an array at one of the positions `written` overlaps another."""

def empty(shape: Iterable[SupportsIndex], dtype: DType) -> ndarray:
    """Uninitialized memory, for the caller to fill."""

def from_bytes(data: Buffer, shape: Iterable[SupportsIndex], dtype: DType) -> ndarray: ...
def read_into(array: Array, data: Buffer) -> None: ...
def export_dlpack(array: Array) -> Any: ...
def import_shared(source: object) -> ndarray | None:
    """None if the memory is read-only, strided or misaligned."""

def device_of_capsule(capsule: object) -> tuple[int, int] | None: ...
def import_from_gpu(
    capsule: object, gpu: Device
) -> tuple[ndarray, int, tuple[int, ...], tuple[int, ...], bool]:
    """The vector that holds the elements, the first one's place, shape, strides, is writable."""

# GPUs. Each is known by the object that opened it, and any other device stands for the host.
def gpu_count() -> int: ...
def open_gpu(gpu: Device, number: int) -> None: ...
def gpu_name(gpu: Device) -> str: ...
def gpu_target(gpu: Device) -> str: ...
def gpu_memory_info(gpu: Device) -> tuple[int, int]: ...
def gpu_stream(gpu: Device) -> int: ...
def precede_stream(gpu: Device, stream: int) -> None:
    """Make another library's stream wait for the work that is queued."""

def synchronize(gpu: Device) -> None: ...
def set_tf32(on: bool) -> bool: ...
def gpu_of(array: Array) -> Device | None: ...
def copy_to(array: Array, gpu: Device | None) -> ndarray: ...
def chosen_device() -> Device | None: ...
def choose_device(device: Device | None) -> Device | None:
    """Set where this thread runs calls that no placed operand decides; return the former choice."""

# Rules.
def infer(
    op: Op, operands: Iterable[_Type], attributes: Mapping[str, Any]
) -> tuple[tuple[_Type, ...], tuple[tuple[SizeExpr, bool], ...]]:
    """The result types, and sizes that must be zero (True) or not negative (False)."""

def infer_storage(
    op: Op,
    operands: Iterable[tuple[DType, tuple[Any, ...], str, float | None]],
    attributes: Mapping[str, Any],
) -> tuple[tuple[str, ...], bool, int | None]:
    """The results' storages, whether the op densifies, and the operand whose indices it keeps.

    An operand ends with its storage, which is "" if dense, and its value if it is a known number.
    """

def describe_storage(
    text: str,
) -> tuple[str, tuple[tuple[int, str, bool, int, int], ...], tuple[tuple[str, int, DType], ...]]:
    """An encoding's canonical text, its levels, and the index arrays that precede the values.

    A level is (axis, format, unique, floordiv or 0, mod or 0); an array is (kind, level, dtype).
    """

def operand_dtypes(op: Op, operands: Iterable[DType | float]) -> tuple[DType, ...]: ...
def scalar_bytes(number: float, dtype: DType) -> bytes: ...
def default_float() -> DType: ...
def set_default_float(dtype: DType) -> None: ...
def size_add(a: _Size, b: _Size) -> _Size: ...
def size_subtract(a: _Size, b: _Size) -> _Size: ...
def size_multiply(a: _Size, b: _Size) -> _Size: ...
def size_floor_divide(a: _Size, b: _Size) -> _Size: ...
def size_min(a: _Size, b: _Size) -> _Size: ...
def size_max(a: _Size, b: _Size) -> _Size: ...

# The calling thread's modes.
def is_recording() -> bool: ...
def set_recording(on: bool) -> bool: ...
def set_tracing(on: bool) -> None: ...

# The process.
def read_cached_kernel(key: str) -> bytes | None: ...
def write_cached_kernel(key: str, code: bytes) -> None: ...
def cache_folder() -> bytes: ...
def set_lapack_folder(folder: bytes) -> None: ...
def counters() -> dict[str, int]: ...
def set_profiling(on: bool) -> None: ...
def count_compile() -> None: ...
def memory(gpu: Device | None = None) -> dict[str, int]: ...
def release_cached_memory(gpu: Device | None) -> None: ...
def memory_capacity() -> int: ...
def host_target() -> str: ...
def set_thread_count(count: int) -> int:
    """Returns the former count."""
