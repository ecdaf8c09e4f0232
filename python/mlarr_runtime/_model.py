"""Loading and calling a model."""

import ctypes
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import _native
from ._arrays import Array, adopt_output, is_dense, make_dense, numpy_dtype, view_input
from ._errors import error


class TensorSpec(NamedTuple):
    """An input or output. A dimension is a size, a name, or None for any size."""

    name: str
    dtype: str
    shape: tuple[int | str | None, ...]

    def __str__(self) -> str:
        sizes = ", ".join("?" if size is None else str(size) for size in self.shape)
        return f"{self.name}: {self.dtype}[{sizes}]"


def _read_dimension(dimension: _native.Dimension) -> int | str | None:
    if dimension.name is not None:
        return dimension.name.decode()
    return None if dimension.size < 0 else dimension.size


def _read_spec(spec: _native.Spec) -> TensorSpec:
    shape = tuple(_read_dimension(dimension) for dimension in spec.shape[: spec.rank])
    return TensorSpec(spec.name.decode(), _native.dtype_name(spec.dtype).decode(), shape)


class _Handle(ctypes.c_void_p):
    """Frees a model when the last Model that uses it is gone."""

    _free = _native.model_free

    def __del__(self) -> None:
        self._free(self)


class Model:
    """An entry point of a loaded artifact. Many threads may call it at once.

    `inputs` and `outputs` describe its arguments and results, and `target` names the CPU
    target whose code was chosen.
    """

    def __init__(self, path: str | bytes | os.PathLike[Any], entry: str | None = None) -> None:
        _native.locate_lapack()
        self._handle = _Handle()
        _native.check(_native.model_load(_encode_path(path), self._handle))
        self._path = os.path.abspath(os.fsdecode(path))
        self._entry = _find_entry(self._handle, entry)
        inputs = self._entry.inputs[: self._entry.input_count]
        outputs = self._entry.outputs[: self._entry.output_count]
        self.name: str = self._entry.name.decode()
        self.target: str = _native.model_target(self._handle).decode()
        self.inputs = tuple(map(_read_spec, inputs))
        self.outputs = tuple(map(_read_spec, outputs))
        self._dtype_codes = [spec.dtype for spec in inputs]
        self._labels = [f"{self.name}: input {spec.name!r}" for spec in self.inputs]

    def __call__(self, /, *positional: object, **named: object) -> Any:
        """Run on NumPy or DLPack arrays. Returns a NumPy array, or a tuple of several."""
        arrays = self._prepare(self._bind(positional, named))
        dtypes = [numpy_dtype(spec.dtype) for spec in self.outputs]
        outputs = (_native.Tensor * len(dtypes))()
        try:
            _native.check(
                _native.entry_run(
                    self._entry, self._describe(arrays), len(arrays), outputs, len(dtypes)
                )
            )
            results = tuple(map(adopt_output, outputs, dtypes))
        except BaseException:
            # Ctrl-C during a run is raised once the outputs exist.
            for output in outputs:
                _native.tensor_release(output)
            raise
        return results[0] if len(results) == 1 else results

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, specs)) for specs in (self.inputs, self.outputs))
        return f"<mlarr_runtime.Model {self.name}({inputs}) -> ({outputs})>"

    def __reduce__(self) -> tuple[Any, ...]:
        # The handle means nothing in another process, so a copy loads the file again.
        return Model, (self._path, self.name)

    def _bind(self, positional: Sequence[object], named: dict[str, object]) -> Sequence[object]:
        if not named and len(positional) == len(self.inputs):
            return positional
        names = [spec.name for spec in self.inputs]
        remaining = names[len(positional) :]
        if len(positional) > len(names):
            problem = f"got {len(positional)} positional inputs"
        elif unknown := [name for name in named if name not in names]:
            problem = f"got the unknown input {unknown[0]!r}"
        elif repeated := [name for name in named if name not in remaining]:
            problem = f"got input {repeated[0]!r} twice"
        elif missing := [name for name in remaining if name not in named]:
            problem = f"input {missing[0]!r} is missing"
        else:
            return [*positional, *(named[name] for name in remaining)]
        raise error(TypeError, f"{self.name}: expected the inputs {names}, but {problem}")

    def _prepare(self, values: Sequence[object]) -> list[Array]:
        dtypes = [numpy_dtype(spec.dtype) for spec in self.inputs]
        arrays = list(map(view_input, values, self._labels, dtypes))
        if all(map(is_dense, arrays)):
            return arrays
        # Refuse a wrong shape before copying what may be a huge broadcast view.
        _native.check(_native.entry_check(self._entry, self._describe(arrays), len(arrays)))
        return list(map(make_dense, arrays, self._labels, dtypes))

    def _describe(self, arrays: Sequence[Array]) -> "ctypes.Array[_native.Tensor]":
        """MlarrTensors that point into `arrays`, which the caller keeps alive."""
        tensors = (_native.Tensor * len(arrays))()
        for index, (array, code) in enumerate(zip(arrays, self._dtype_codes, strict=True)):
            shape = (ctypes.c_int64 * array.ndim)(*array.shape)
            tensors[index] = _native.Tensor(array.ctypes.data, shape, array.ndim, code)
        return tensors


def _encode_path(path: str | bytes | os.PathLike[Any]) -> bytes:
    if not isinstance(path, (str, bytes, os.PathLike)):
        raise error(TypeError, f"load: expected a path, got {type(path).__name__}")
    try:
        encoded = os.fsencode(path)
    except UnicodeError as cause:
        raise error(ValueError, f"load: {path!r} is not a file name: {cause}") from None
    if b"\0" in encoded:
        raise error(ValueError, "load: a path cannot contain NUL")
    return encoded


def _find_entry(handle: _Handle, wanted: str | None) -> _native.Entry:
    names: list[str] = []
    while entry := _native.model_entry(handle, len(names)):
        names.append(entry.contents.name.decode())
        if wanted in (None, names[-1]):
            return entry.contents
    raise error(ValueError, f"load: the artifact has the entry points {names}, not {wanted!r}")


def load(path: str | bytes | os.PathLike[Any], entry: str | None = None) -> Model:
    """Check and load a `.mlarr` file, and return its first entry point or the named one.

    An artifact is native code: load only files that you would trust as a shared library.
    """
    return Model(path, entry)
