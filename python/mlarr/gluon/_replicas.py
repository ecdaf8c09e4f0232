"""What a parameter stores: its shape and dtype, and a copy of its values on each device."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any

from mlarr import error, util
from mlarr import numpy as np
from mlarr._core import arrays, modes
from mlarr._core.arguments import as_int, as_sequence
from mlarr._core.dtypes import DType, as_dtype
from mlarr.device import Device, check_device, current_device, placed
from mlarr.gluon._changes import Versioned

if TYPE_CHECKING:
    from mlarr.gluon.trainer import Trainer
    from mlarr.initializer import Initializer

type Devices = Device | list[Device] | tuple[Device, ...] | None


class DeferredInitializationError(error.MXNetError):
    """A parameter is read before its shape is known."""


def as_devices(op: str, *given: Devices) -> list[Device] | None:
    """The devices of a `device` or `ctx` argument; None if neither is given."""
    for each in given:
        if each is not None:
            devices = [*each] if isinstance(each, list | tuple) else [each]
            if not devices or None in devices:
                raise error.ValueError(f"{op}: expected one device or more, got {each}")
            check_device(op, *devices)
            return [*dict.fromkeys(devices)]
    return None


def _require_choice(value: Any, choices: tuple[str, ...], name: str) -> None:
    if value not in choices:
        raise error.AssertionError(f"Parameter: {name} must be one of {choices}, got {value!r}")


class Replicas(Versioned):
    def __init__(
        self, name: str, dtype: DType, stype: str, grad_stype: str, differentiable: bool
    ) -> None:
        if not isinstance(name, str):
            raise error.TypeError(f"Parameter: name must be a string, got {type(name).__name__}")
        for option, value in (("stype", stype), ("grad_stype", grad_stype)):
            _require_choice(value, ("default", "row_sparse", "csr"), option)
        self.name = name
        self._dtype = dtype
        self._stype = stype
        self._grad_stype = grad_stype
        self._differentiable = differentiable
        self._grad_req = "null"
        self._shape: tuple[int, ...] | None = None
        self._data: list[np.ndarray] | None = None
        # What `initialize` was asked for, while the shape is unknown.
        self._pending: tuple[Initializer, Initializer, list[Device]] | None = None
        self._trainer: weakref.ref[Trainer] | None = None
        # The store and key that hold all rows of a sparse parameter, of which `_data` has some.
        self._table: tuple[Any, int] | None = None

    def __getstate__(self) -> dict[str, Any]:
        values = self._data and [self._reduce() if self._table else x.detach() for x in self._data]
        devices = self._data and self.list_device()
        return {**vars(self), "_data": (values, devices), "_trainer": None, "_table": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        values, devices = state["_data"]
        self._data = values and [placed(x, "copy", d) for x, d in zip(values, devices, strict=True)]
        self._attach()

    @property
    def shape(self) -> Any:
        if self._shape is None or -1 not in self._shape or util.is_np_shape():
            return self._shape
        return tuple(max(size, 0) for size in self._shape)

    @shape.setter
    def shape(self, shape: Any) -> None:
        self._shape = self._merged_shape(shape)

    @property
    def dtype(self) -> DType:
        return self._dtype

    @dtype.setter
    def dtype(self, dtype: Any) -> None:
        self.cast(dtype)

    @property
    def grad_req(self) -> str:
        """What backward does with the gradient: "write" it, "add" it, or "null" for nothing."""
        return self._grad_req

    @grad_req.setter
    def grad_req(self, request: str) -> None:
        _require_choice(request, ("write", "add", "null"), "grad_req")
        if self._differentiable and request != self._grad_req:
            self._grad_req = request
            self._attach()
            self._changed()

    @property
    def _grad(self) -> list[np.ndarray] | None:
        if self._data is None or self._grad_req == "null":
            return None
        return [*map(self._gradient_of, self._data)]

    def list_device(self) -> list[Device]:
        """The devices that have the values, or will have them."""
        if self._data is None and self._pending is not None:
            return [*self._pending[2]]
        return [each.device for each in self._arrays()]

    def cast(self, dtype: Any) -> None:
        """Change the dtype of the values and gradients."""
        dtype = as_dtype(dtype, "cast")
        if self._data is not None and dtype != self._dtype:
            self._store(self._reduce(), self.list_device(), dtype)
        self._dtype = dtype

    def _has_shape(self) -> bool:
        return self._shape is not None and -1 not in self._shape

    def _merged_shape(self, shape: Any) -> tuple[int, ...]:
        sizes = tuple(as_int(size, "Parameter", "a size") or -1 for size in as_sequence(shape))
        if min(sizes, default=0) < -1:
            raise error.ValueError(f"Parameter: {self.name} cannot have shape {sizes}")
        known = sizes if self._shape is None else self._shape
        pairs = [*zip(known, sizes, strict=False)]
        if len(known) != len(sizes) or any(a != b and -1 not in (a, b) for a, b in pairs):
            raise error.AssertionError(f"Parameter: {self.name} has shape {known}, but got {sizes}")
        return tuple(map(max, pairs))

    def _finish_deferred_init(self) -> None:
        """Set the values now, if they waited for a shape that is known by now."""

    def _arrays(self) -> list[np.ndarray]:
        if self._data is None:
            self._finish_deferred_init()
        if self._data is None and self._pending is not None:
            raise DeferredInitializationError(
                f"{self.name} has the unknown shape {self.shape}; pass a batch through the block,"
                " whose infer_shape must set it"
            )
        if self._data is None:
            raise error.MXNetError(f"{self.name} has no values; call initialize() on its block")
        if modes.current.trace is not None:
            self._depend()
        return self._data

    def _array(self, device: Device | None = None) -> np.ndarray:
        replicas = self._arrays()
        if device is None and len(replicas) == 1:
            return replicas[0]
        device = device or current_device()
        for replica in replicas:
            if replica._device == device:
                return replica
        check_device("data", device)
        if device.device_type == "cpu_pinned":
            return self._array(Device("cpu", device.device_id))
        raise error.MXNetError(f"{self.name} is on {self.list_device()}, but not on {device}")

    def _gradient_of(self, replica: np.ndarray) -> np.ndarray:
        gradient = replica.grad
        if gradient is None:
            raise error.MXNetError(f"grad: {self.name} has none, since its grad_req is 'null'")
        return gradient

    def _reduce(self) -> np.ndarray:
        """A copy of the whole values: the mean over the devices, which may differ in statistics."""
        with modes.Scope(recording=False):
            replicas = self._arrays()
            first, *others = [arrays.moved(arrays.beside(replicas[0], x), None) for x in replicas]
            if self._table is not None:
                store, key = self._table
                store.row_sparse_pull(key, out=first, row_ids=np.arange(len(first), dtype="int64"))
            elif others and self._stype == "default":
                # Written so that equal copies give exactly their value.
                spread = sum(np.where(each == first, 0, each - first) for each in others)
                return arrays.converted(first + spread / (len(others) + 1), self._dtype)
            return first

    def _set_trainer(self, trainer: Trainer | None) -> None:
        present = self._trainer and self._trainer()
        if self._stype != "default" and trainer is not None and present not in (None, trainer):
            raise error.MXNetError(f"Trainer: {self.name} is sparse, and has a Trainer already")
        self._trainer = None if trainer is None else weakref.ref(trainer)

    def _check_replaceable(self) -> None:
        if self._trainer and (trainer := self._trainer()):
            trainer._check_replaceable(self)

    def _check_values(self, values: np.ndarray) -> None:
        if self._merged_shape(values.shape) != values.shape:
            raise error.AssertionError(f"Parameter: {self.name} got the empty shape {values.shape}")

    def _check_saved(self, saved: np.ndarray, cast_dtype: bool) -> None:
        self._check_values(saved)
        if saved.dtype != self._dtype and not cast_dtype:
            raise error.AssertionError(
                f"{self.name} is {self._dtype}, but got {saved.dtype}; pass cast_dtype=True"
            )

    def _load_init(
        self,
        data: Any,
        device: Devices = None,
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Take saved values, whether or not `initialize` was called."""
        saved = arrays.as_array(data, "load")
        self._check_saved(saved, cast_dtype)
        devices = as_devices("load", device)
        if devices is None:
            devices = self.list_device() if self._data or self._pending else [current_device()]
        self._store(saved, devices, saved.dtype if dtype_source == "saved" else None)

    def _store(self, values: np.ndarray, devices: list[Device], dtype: DType | None = None) -> None:
        """Set the values. The arrays that hold them stay the same ones where they can."""
        dtype = self._dtype if dtype is None else dtype
        self._check_replaceable()
        with modes.Scope(recording=False):
            values = arrays.converted(values, dtype)
            if values.stype != self._stype:
                values = values.tostype(self._stype)
            if self._data is not None and dtype == self._dtype and devices == self.list_device():
                for replica in self._arrays():
                    arrays.overwrite(replica, values)
            else:
                self._data = [placed(values.copy(), "initialize", each) for each in devices]
                self._shape, self._dtype = values.shape, dtype
                self._attach()
                self._changed()
        self._pending = self._table = None
        if self._trainer and (trainer := self._trainer()):
            trainer._note_replaced(self)

    def _attach(self) -> None:
        with modes.tracing(None):
            for replica in self._data or ():
                if self._grad_req == "null":
                    replica.drop_grad()
                    replica._source = None
                else:
                    replica.attach_grad(self._grad_req, stype=self._grad_stype)
