"""An array that is learned, and whose shape may be found from the first batch."""

from __future__ import annotations

from typing import Any

from mlarr import error, initializer
from mlarr import numpy as np
from mlarr._core import arrays, modes
from mlarr._core.arguments import as_int, as_sequence, check_choice
from mlarr._core.dtypes import as_dtype
from mlarr.device import Device, check_device

__all__ = ["DeferredInitializationError", "Parameter"]


class DeferredInitializationError(error.MXNetError):
    """A parameter is read before its shape is known."""


class Parameter:
    """A size of -1 or 0 in `shape` is unknown. With `allow_deferred_init`, it may be set later."""

    def __init__(
        self,
        name: str = "weight",
        grad_req: str = "write",
        shape: Any = None,
        dtype: Any = "float32",
        lr_mult: float = 1.0,
        wd_mult: float = 1.0,
        init: initializer.Initializer | str | None = None,
        allow_deferred_init: bool = False,
        differentiable: bool = True,
    ) -> None:
        self.name = name
        self.dtype = as_dtype(dtype, "Parameter")
        self.lr_mult = lr_mult
        self.wd_mult = wd_mult
        self.init = init
        self._allow_deferred_init = allow_deferred_init
        self._differentiable = differentiable
        self._data: np.ndarray | None = None
        self._pending: initializer.Initializer | None = None
        self._shape: tuple[int, ...] | None = None
        self.grad_req = grad_req
        if shape is not None:
            self.shape = shape

    def __repr__(self) -> str:
        return f"Parameter {self.name} (shape={self.shape}, dtype={self.dtype})"

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A copied or unpickled array has no gradient buffer.
        vars(self).update(state)
        self._attach()

    @property
    def shape(self) -> tuple[int, ...] | None:
        return self._shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        sizes = tuple(as_int(size, "Parameter", "a size") or -1 for size in as_sequence(shape))
        if min(sizes, default=0) < -1:
            raise error.ValueError(f"Parameter: {self.name} cannot have shape {sizes}")
        known = self._shape if self._shape is not None else sizes
        if len(known) != len(sizes) or any(
            old not in (-1, new) for old, new in zip(known, sizes, strict=True)
        ):
            raise error.ValueError(f"Parameter: {self.name} has shape {known}, but got {sizes}")
        self._shape = sizes

    @property
    def grad_req(self) -> str:
        return self._grad_req

    @grad_req.setter
    def grad_req(self, request: str) -> None:
        check_choice(request, ("write", "add", "null"), "Parameter", "grad_req")
        self._grad_req = request if self._differentiable else "null"
        self._attach()

    @property
    def is_deferred(self) -> bool:
        """Whether it waits for its shape."""
        return self._pending is not None

    def initialize(
        self,
        init: initializer.Initializer | str | None = None,
        device: Device | list[Device] | None = None,
        default_init: initializer.Initializer | str | None = None,
        force_reinit: bool = False,
        *,
        ctx: Device | list[Device] | None = None,
    ) -> None:
        """Set values with the first that is given of `init`, `self.init` and `default_init`."""
        for devices in (as_sequence(device), as_sequence(ctx)):
            check_device("initialize", *devices)
            if len(devices) > 1:
                raise error.NotImplementedError(f"initialize: needs one device, got {devices}")
        if self._data is not None and not force_reinit:
            return
        if not self._has_shape() and not self._allow_deferred_init:
            raise error.ValueError(f"initialize: {self.name} has the unknown shape {self.shape}")
        self._pending = initializer.create(init or self.init or default_init or "uniform")
        self.finish_deferred_init()

    def finish_deferred_init(self) -> None:
        """Set the values now, if they waited for a shape that is known by now."""
        if self._pending is None or not self._has_shape():
            return
        # The values belong to the parameter, not to the function that is being traced.
        with modes.tracing(None), modes.Scope(recording=False):
            values = np.zeros(self.shape, self.dtype)
            self._pending(self.name, values)
            self._store(values)

    def data(self, device: Device | None = None, *, ctx: Device | None = None) -> np.ndarray:
        check_device("data", device, ctx)
        data = self._data
        if data is None:
            raise self._missing()
        trace = modes.current.trace
        if trace is not None and id(data) not in trace.captures:
            trace.conditions.append(lambda: self._data is data)
        return data

    def grad(self, device: Device | None = None, *, ctx: Device | None = None) -> np.ndarray:
        gradient = self.data(device, ctx=ctx).grad
        if gradient is None:
            raise error.MXNetError(f"grad: {self.name} has none, since its grad_req is 'null'")
        return gradient

    def set_data(self, data: Any) -> None:
        if self._data is None and self._pending is None:
            raise self._missing()
        values = np.array(data, self.dtype)
        self.shape = values.shape
        self._store(values.detach())

    def zero_grad(self) -> None:
        if self._data is not None and self._data.grad is not None:
            self._data.grad[...] = 0

    def cast(self, dtype: Any) -> None:
        self.dtype = as_dtype(dtype, "cast")
        if self._data is not None:
            self._data = self._data.detach().astype(self.dtype)
            self._attach()

    def _has_shape(self) -> bool:
        return self._shape is not None and -1 not in self._shape

    def _store(self, values: np.ndarray) -> None:
        self._pending = None
        if self._data is None:
            self._data = values
            self._attach()
        else:
            arrays.overwrite(self._data, values)

    def _attach(self) -> None:
        if self._data is None:
            return
        with modes.tracing(None):
            self._data.attach_grad(self._grad_req)
        if self._grad_req == "null":
            self._data._source = None

    def _missing(self) -> error.MXNetError:
        if self._pending is not None:
            return DeferredInitializationError(
                f"{self.name} has the unknown shape {self.shape}; pass a batch through the block"
            )
        return error.MXNetError(f"{self.name} has no values; call initialize() on its block")
