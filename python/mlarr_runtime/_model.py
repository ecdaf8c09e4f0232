"""Loading and calling a model."""

import ctypes
import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from . import _native
from ._arrays import Array, Owner, is_dense
from ._errors import error
from ._gpu import GpuArray, device_name, read_device
from ._tensors import Slot, Value, describe_all, receive


class _Handle(ctypes.c_void_p):
    """Frees a model when the last Model that uses it is gone."""

    _free = _native.model_free

    def __del__(self) -> None:
        self._free(self)


class Model:
    """An entry point of a loaded artifact. Many threads may call it at once.

    `inputs`, `outputs` and `state` describe its tensors, `entries` names all entry points,
    `device` says where it runs, and `target` names the target whose code was chosen.
    """

    def __init__(self, path: _native.Path, entry: str | None = None, device: str = "cpu") -> None:
        self._device = read_device(device, "load")
        self.device = device_name(self._device)
        _native.locate_lapack()
        self._handle = _Handle()
        _native.check(
            _native.model_load(_native.encode_path(path, "load"), self._device, self._handle)
        )
        self._path = os.path.abspath(os.fsdecode(path))
        self._entries = {each.name.decode(): each for each in self._list(_native.model_entry)}
        slots = [Slot(spec, "state") for spec in self._list(_native.model_state)]
        self._state = {slot.spec.name: slot for slot in slots}
        self.entries: tuple[str, ...] = tuple(self._entries)
        self.state = tuple(slot.spec for slot in slots)
        self._select(self.entries[0] if entry is None else entry)

    def __call__(self, /, *positional: object, **named: object) -> Any:
        """Run on NumPy or DLPack arrays. Returns a NumPy array, or a tuple of several.

        If an input is on a GPU, dense outputs stay there, as `GpuArray`s.
        """
        values = self._prepare(self._bind(positional, named))
        inputs = describe_all(self._inputs, values)
        results = receive(
            self._outputs,
            lambda into: _native.entry_run(self._entry, inputs, len(inputs), into, len(into)),
        )
        if self._device and any(type(each) is GpuArray and each._is_foreign for each in values):
            # Their owners may reuse that memory on other streams.
            _native.check(_native.gpu_synchronize(self._device))
        return results[0] if len(results) == 1 else results

    def entry(self, name: str) -> "Model":
        """Another entry point, which shares this one's weights and state."""
        other = object.__new__(Model)
        vars(other).update(vars(self))
        other._select(name)
        return other

    def get_state(self) -> dict[str, Array]:
        """A copy of the state, as it was between two calls."""
        names = _encode_names([*self._state])
        values: Any = receive(
            [*self._state.values()],
            lambda into: _native.get_state(self._handle, names, into, len(into)),
        )
        return dict(zip(self._state, values, strict=True))

    def set_state(self, values: Mapping[str, object]) -> None:
        """Replace some or all of the state. If one value is wrong, nothing changes."""
        if not isinstance(values, Mapping):
            raise error(TypeError, f"set_state: expected a dict, got {type(values).__name__}")
        if unknown := [name for name in values if name not in self._state]:
            raise error(ValueError, f"set_state: the model has no state named {unknown[0]!r}")
        slots = [self._state[name] for name in values]
        arrays = [slot.readable(slot.view(values[slot.spec.name])) for slot in slots]
        names, tensors = _encode_names([*values]), describe_all(slots, arrays)
        _native.check(_native.set_state(self._handle, names, tensors, len(tensors)))

    def seed(self, seed: int) -> None:
        """Draw the random numbers that follow `mlarr.random.seed(seed)`."""
        _native.check(_native.model_seed(self._handle, _native.as_int(seed, "the seed") % 2**64))

    def save(self, path: _native.Path) -> None:
        """Write the artifact with its present state. `path` may be the file that was loaded."""
        _native.check(_native.model_save(self._handle, _native.encode_path(path, "save")))

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, specs)) for specs in (self.inputs, self.outputs))
        return f"<mlarr_runtime.Model {self.name}({inputs}) -> ({outputs})>"

    def __reduce__(self) -> tuple[Any, ...]:
        # The handle means nothing in another process, so a copy loads the file again.
        return Model, (self._path, self.name, self.device), self.get_state()

    def __setstate__(self, values: Mapping[str, object]) -> None:
        self.set_state(values)

    def _list(self, item_at: Callable[[_Handle, int], Any]) -> Iterator[Any]:
        pointers = (item_at(self._handle, index) for index in itertools.count())
        return (pointer.contents for pointer in itertools.takewhile(bool, pointers))

    def _select(self, name: str) -> None:
        if name not in self.entries:
            raise error(
                ValueError, f"the artifact has the entry points {[*self.entries]}, not {name!r}"
            )
        entry = self._entry = self._entries[name]
        self._inputs = [Slot(spec, f"{name}: input") for spec in entry.inputs[: entry.input_count]]
        self._outputs = [Slot(spec, "output") for spec in entry.outputs[: entry.output_count]]
        self.name = name
        self.target: str = entry.target.decode()
        self.inputs = tuple(slot.spec for slot in self._inputs)
        self.outputs = tuple(slot.spec for slot in self._outputs)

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

    def _prepare(self, given: Sequence[object]) -> list[Value]:
        values = list(map(Slot.view, self._inputs, given))
        if all(isinstance(value, (tuple, GpuArray)) or is_dense(value) for value in values):
            return values
        # Refuse a wrong shape before copying what may be a huge broadcast view.
        tensors = describe_all(self._inputs, values)
        _native.check(_native.entry_check(self._entry, tensors, len(tensors)))
        return list(map(Slot.readable, self._inputs, values))


def _encode_names(names: Sequence[str]) -> "ctypes.Array[ctypes.c_char_p]":
    return (ctypes.c_char_p * len(names))(*(name.encode() for name in names))


def load(path: _native.Path, entry: str | None = None, device: str = "cpu") -> Model:
    """Check and load a `.mlarr` file, and return its first entry point or the named one.

    `device` is "cpu", "gpu" or "gpu:NUMBER"; the file must have code for it.

    An artifact is native code: load only files that you would trust as a shared library.
    """
    return Model(path, entry, device)


def inspect(path: _native.Path) -> dict[str, Any]:
    """Check a `.mlarr` file and return its manifest. None of its code is loaded."""
    import json

    text = _native.Tensor()
    _native.check(_native.read_manifest(_native.encode_path(path, "inspect"), text))
    return json.loads(Owner(text).view(text.data, (text.shape[0],), np.dtype("uint8")).tobytes())
