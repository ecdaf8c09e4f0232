"""An array that is learned, and whose shape may be found from the first batch."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import mlarr
from mlarr import error, initializer, util
from mlarr import numpy as np
from mlarr._core import arrays, modes
from mlarr._core.dtypes import as_dtype
from mlarr.device import Device
from mlarr.gluon._kinds import calling, is_nd
from mlarr.gluon._replicas import DeferredInitializationError, Devices, Replicas, as_devices

if TYPE_CHECKING:
    from mlarr.gluon._parameter_dict import ParameterDict

__all__ = ["Constant", "DeferredInitializationError", "Parameter", "ParameterDict"]

type Init = initializer.Initializer | str | None


class Parameter(Replicas):
    """A size of -1 or 0 in `shape` is unknown. With `allow_deferred_init`, it may be set later.

    Its arrays are of the kind, `np` or `nd`, that its block runs on or last ran on. Before the
    first call they are `np` arrays, or `nd` arrays after `npx.reset_np()`.
    """

    def __init__(
        self,
        name: str = "weight",
        grad_req: str = "write",
        shape: Any = None,
        dtype: Any = "float32",
        lr_mult: float = 1.0,
        wd_mult: float = 1.0,
        init: Init = None,
        allow_deferred_init: bool = False,
        differentiable: bool = True,
        stype: str = "default",
        grad_stype: str = "default",
    ) -> None:
        super().__init__(name, as_dtype(dtype, "Parameter"), stype, grad_stype, differentiable)
        self.lr_mult = lr_mult
        self.wd_mult = wd_mult
        self.init = init
        self._allow_deferred_init = allow_deferred_init
        self._is_nd: bool | None = None
        self._var: Any = None
        # Its name in symbols, once a block has made that unique.
        self._var_name: str | None = None
        self.grad_req = grad_req
        if shape is not None:
            self.shape = shape

    def __repr__(self) -> str:
        return f"{type(self).__name__} {self.name} (shape={self.shape}, dtype={self.dtype})"

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_var": None}

    def initialize(
        self,
        init: Init = None,
        device: Devices = None,
        default_init: Init = None,
        force_reinit: bool = False,
        *,
        ctx: Devices = None,
    ) -> None:
        """Set values with the first that is given of `init`, `self.init` and `default_init`."""
        devices = as_devices("initialize", device, ctx) or [mlarr.current_device()]
        if self._data is not None and not force_reinit:
            warnings.warn(f"{self.name} keeps its values; pass force_reinit=True", stacklevel=2)
            return
        if not self._has_shape() and not self._allow_deferred_init:
            raise error.ValueError(f"initialize: {self.name} has the unknown shape {self.shape}")
        general = initializer.create(default_init or "uniform")
        if isinstance(self.init, initializer.RNNFused) and init is not None:
            # It knows where the matrices lie in the vector, and `init` fills them.
            general, init = initializer.create(init), None
        chosen = initializer.create(init or self.init or general)
        earlier = self._pending
        self._pending = (general, chosen, devices)
        try:
            self._finish_deferred_init()
        except BaseException:
            self._pending = earlier
            raise

    def _finish_deferred_init(self) -> None:
        if self._pending is None or not self._has_shape():
            return
        general, chosen, devices = self._pending
        # The values belong to the parameter, not to the function that is being traced.
        with modes.tracing(None), modes.Scope(recording=False):
            values = np.zeros(self._shape, self._dtype)
            general(initializer.InitDesc(self.name, {"__init__": chosen}), self._in_kind(values))
            self._store(values, devices)

    def _in_kind(self, array: np.ndarray) -> Any:
        wants_nd = self._is_nd if calling.is_nd is None else calling.is_nd
        if wants_nd is None:
            wants_nd = not util.is_np_array()
        return array.as_nd_ndarray() if wants_nd else array

    def _require_stype(self, stype: str, op: str) -> None:
        if self._stype != stype:
            remedy = "data" if self._stype == "default" else "row_sparse_data"
            raise error.MXNetError(f"{op}: {self.name} has the stype {self._stype}; use {remedy}()")

    def data(self, device: Device | None = None, *, ctx: Device | None = None) -> Any:
        """The values on a device: by default the only one, or else the current one."""
        if self._stype != "default":
            self._require_stype("default", "data")
        if calling.stand_ins is not None and self in calling.stand_ins:
            return calling.stand_ins[self]
        return self._in_kind(self._array(device or ctx))

    def list_data(self) -> list[Any]:
        """The values on each device."""
        self._require_stype("default", "list_data")
        return [*map(self._in_kind, self._arrays())]

    def grad(self, device: Device | None = None, *, ctx: Device | None = None) -> Any:
        return self._in_kind(self._gradient_of(self._array(device or ctx)))

    def list_grad(self) -> list[Any]:
        return [self._in_kind(self._gradient_of(each)) for each in self._arrays()]

    def row_sparse_data(self, row_id: Any) -> Any:
        """The row_sparse values on the device of `row_id`, holding only those rows."""
        return self._with_rows(row_id, "row_sparse_data")[0]

    def list_row_sparse_data(self, row_id: Any) -> list[Any]:
        """The row_sparse values on each device, holding only the rows `row_id`."""
        return self._with_rows(row_id, "list_row_sparse_data")

    def _with_rows(self, row_id: Any, op: str) -> list[Any]:
        self._require_stype("row_sparse", op)
        rows = arrays.unwrapped(row_id)
        if not isinstance(rows, np.ndarray):
            raise error.TypeError(f"{op}: row_id must be an array, got {type(row_id).__name__}")
        trainer = self._trainer() if self._trainer else None
        if trainer is None:
            raise error.MXNetError(f"{op}: {self.name} needs a Trainer, whose store has the rows")
        targets = [self._array(rows.device)] if op == "row_sparse_data" else self._arrays()
        trainer._pull_rows(self, targets, rows)
        return [each.as_nd_ndarray() if is_nd(row_id) else each for each in targets]

    def set_data(self, data: Any) -> None:
        """Write new values on each device."""
        devices = self.list_device()
        with modes.Scope(recording=False):
            values = arrays.unwrapped(data)
            if not isinstance(values, np.ndarray):
                values = np.array(values, self._dtype)
            self._check_values(values)
            self._store(values, devices)

    def zero_grad(self) -> None:
        with modes.Scope(recording=False):
            for gradient in self._grad or ():
                gradient[...] = 0

    def reset_device(self, device: Devices) -> None:
        """Move the values to other devices."""
        devices = as_devices("reset_device", device) or [mlarr.current_device()]
        if self._pending is not None:
            self._pending = (*self._pending[:2], devices)
        else:
            self._store(self._reduce(), devices)

    def reset_ctx(self, ctx: Devices) -> None:
        self.reset_device(ctx)

    def list_ctx(self) -> list[Device]:
        return self.list_device()

    def var(self) -> Any:
        """A symbol that stands for this parameter."""
        key = (self._var_name or self.name, self._shape, self._dtype)
        if self._var is None or self._var[0] != key:
            self._var = (key, self._as_variable(key[0]))
        return self._var[1]

    def _as_variable(self, name: str) -> Any:
        return mlarr.symbol.var(
            name,
            shape=self.shape,
            dtype=self._dtype,
            lr_mult=self.lr_mult,
            wd_mult=self.wd_mult,
            # A constant's initializer would repeat its values as text.
            init=None if isinstance(self, Constant) else self.init,
            stype=self._stype,
            __grad_req__=None if self._differentiable else "null",
        )


class Constant(Parameter):
    """A parameter that training leaves alone: `Constant(value)`, or `Constant(name, value)`."""

    def __init__(self, name: Any = "const", value: Any = None) -> None:
        if value is None and not isinstance(name, str):
            name, value = "const", name
        with modes.tracing(None):
            values = np.array(arrays.unwrapped(value)).detach()
        init = initializer.Constant(values)
        super().__init__(name, "null", values.shape, values.dtype, init=init, differentiable=False)
        self.value = values.as_nd_ndarray() if is_nd(value) else self._in_kind(values)


def __getattr__(name: str) -> Any:
    # MXNet has it in this module. It needs `Parameter`, so it cannot be imported above.
    if name == "ParameterDict":
        return mlarr.gluon.ParameterDict
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
