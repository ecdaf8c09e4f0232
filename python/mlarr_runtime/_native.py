"""The C API of runtime.h, through ctypes, which releases the GIL during each call."""

import ctypes
import functools
import importlib.util
import itertools
import operator
import os
from ctypes import POINTER, c_char_p, c_int, c_int32, c_int64, c_void_p
from typing import Any

from ._errors import error, file_error

Path = str | bytes | os.PathLike[Any]


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("shape", POINTER(c_int64)),
        ("rank", c_int32),
        ("dtype", c_int32),
        ("owner", c_void_p),
        ("device", c_int32),
        ("storage", c_int32),
        ("stored_count", c_int64),
        ("indices", c_void_p),
        ("indptr", c_void_p),
        ("index_type", c_int32),
    )


class Dimension(ctypes.Structure):
    _fields_ = (("size", c_int64), ("name", c_char_p))


class Spec(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("shape", POINTER(Dimension)),
        ("rank", c_int32),
        ("dtype", c_int32),
        ("storage", c_int32),
        ("index_type", c_int32),
    )


class Entry(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("inputs", POINTER(Spec)),
        ("outputs", POINTER(Spec)),
        ("input_count", c_int32),
        ("output_count", c_int32),
        ("target", c_char_p),
    )


_library = ctypes.CDLL(
    os.path.join(os.path.dirname(os.path.abspath(__file__)), "libmlarr_runtime.so"), use_errno=True
)


def _declare(name: str, result: Any, *arguments: Any) -> Any:
    function = _library[name]
    function.restype = result
    function.argtypes = arguments
    return function


# In the order of MlarrStorage.
STORAGES = ("default", "csr", "row_sparse")

_TENSOR_LIST = (POINTER(Tensor), c_int32)

dtype_name = _declare("mlarrDTypeName", c_char_p, c_int32)
tensor_release = _declare("mlarrTensorRelease", None, POINTER(Tensor))
tensor_copy = _declare("mlarrTensorCopy", c_int, POINTER(Tensor), c_int32, POINTER(Tensor))
model_load = _declare("mlarrModelLoadOn", c_int, c_char_p, c_int32, POINTER(c_void_p))
model_free = _declare("mlarrModelFree", None, c_void_p)
read_manifest = _declare("mlarrReadManifest", c_int, c_char_p, POINTER(Tensor))
model_state = _declare("mlarrModelState", POINTER(Spec), c_void_p, c_int32)
get_state = _declare("mlarrModelGetState", c_int, c_void_p, POINTER(c_char_p), *_TENSOR_LIST)
set_state = _declare("mlarrModelSetState", c_int, c_void_p, POINTER(c_char_p), *_TENSOR_LIST)
model_seed = _declare("mlarrModelSeed", c_int, c_void_p, ctypes.c_uint64)
model_save = _declare("mlarrModelSave", c_int, c_void_p, c_char_p)
model_entry = _declare("mlarrModelEntry", POINTER(Entry), c_void_p, c_int32)
entry_check = _declare("mlarrEntryCheck", c_int, POINTER(Entry), *_TENSOR_LIST)
entry_run = _declare("mlarrEntryRun", c_int, POINTER(Entry), *_TENSOR_LIST, *_TENSOR_LIST)
gpu_count = _declare("mlarrGpuCount", c_int, POINTER(c_int32))
gpu_stream = _declare("mlarrGpuStream", c_int, c_int32, POINTER(c_void_p))
gpu_synchronize = _declare("mlarrGpuSynchronize", c_int, c_int32)
_last_error = _declare("mlarrLastError", c_char_p)
_set_thread_count = _declare("mlarrSetThreadCount", c_int, c_int32)
_set_lapack_folder = _declare("mlarrSetLapackFolder", c_int, c_char_p)
_release_cached_memory = _declare("mlarrReleaseCachedMemory", c_int)

_BUILTIN_OF_STATUS: dict[int, type[Exception]] = {
    1: RuntimeError,
    2: ValueError,
    3: TypeError,
    4: IndexError,
    5: MemoryError,
    6: NotImplementedError,
}
_FILE_STATUS = 7


def check(status: int) -> None:
    """Raise the error that an MlarrStatus stands for."""
    if status == 0:
        return
    number = ctypes.get_errno()
    message = _last_error().decode(errors="backslashreplace")
    if status == _FILE_STATUS:
        raise file_error(number, message)
    raise error(_BUILTIN_OF_STATUS[status], message)


@functools.cache
def dtype_code(name: str) -> int:
    names = [*itertools.takewhile(bool, map(dtype_name, itertools.count()))]
    if name.encode() not in names:
        raise error(TypeError, f"the dtype {name} is not supported")
    return names.index(name.encode())


@functools.cache
def locate_lapack() -> None:
    """Tell the library where LAPACK is installed, if it is. This does not load it."""
    package = importlib.util.find_spec("scipy_openblas64")
    if package is not None and package.origin is not None:
        check(_set_lapack_folder(os.fsencode(os.path.dirname(package.origin)) + b"/lib"))


def as_int(value: Any, name: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise error(TypeError, f"{name} must be an int, got {value!r}") from None


def encode_path(path: Path, op: str) -> bytes:
    if not isinstance(path, (str, bytes, os.PathLike)):
        raise error(TypeError, f"{op}: expected a path, got {type(path).__name__}")
    try:
        encoded = os.fsencode(path)
    except UnicodeError as cause:
        raise error(ValueError, f"{op}: {path!r} is not a file name: {cause}") from None
    if b"\0" in encoded:
        raise error(ValueError, f"{op}: a path cannot contain NUL")
    return encoded


def set_num_threads(count: int) -> None:
    """Set how many threads share a loop, for all models. Overrides MLARR_NUM_THREADS."""
    count = as_int(count, "the number of threads")
    if c_int32(count).value != count:
        raise error(ValueError, f"the number of threads is out of range, got {count}")
    check(_set_thread_count(count))


def release_cached_memory() -> None:
    """Give the memory that is kept for later calls back to the system."""
    check(_release_cached_memory())
