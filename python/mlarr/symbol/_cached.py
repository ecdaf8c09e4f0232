"""`nd.CachedOp`: a symbol as a function of arrays."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from mlarr import error
from mlarr._core import arrays
from mlarr._jit.function import Jitted
from mlarr.device import Device, check_device, current_device
from mlarr.ndarray.ndarray import wrap
from mlarr.symbol._run import run
from mlarr.symbol.symbol import Symbol


class CachedOp:
    """Runs `sym` as one compiled program, on an array for each of `sym.list_inputs()`.

    Of MXNet's `flags`, "static_shape" compiles for each shape, and the others are only hints.
    """

    def __init__(self, sym: Symbol, flags: Iterable[tuple[str, Any]] = ()) -> None:
        names = self._names = sym.list_inputs()
        self._is_numpy = sym._is_numpy
        self._program = Jitted(
            lambda *inputs: run(sym._heads, dict(zip(names, inputs, strict=True))),
            static_shapes=dict(flags).get("static_shape") in (True, "True"),
        )

    def __call__(self, *args: Any, out: Any = None, default_device: Device | None = None) -> Any:
        check_device("CachedOp", default_device)
        inputs = [arrays.as_array(each, "CachedOp") for each in args if each is not None]
        if len(inputs) != len(self._names):
            raise error.TypeError(f"CachedOp: takes the inputs {self._names}, got {len(inputs)}")
        with default_device or current_device():
            results = self._program(*inputs)
        if out is not None:
            targets = out if isinstance(out, list | tuple) else [out]
            if len(targets) != len(results):
                raise error.ValueError(f"CachedOp: has {len(results)} outputs, got {len(targets)}")
            for result, target in zip(results, targets, strict=True):
                arrays.store(result, arrays.unwrapped(target), "CachedOp")
            return out
        results = results if self._is_numpy else [*map(wrap, results)]
        return results[0] if len(results) == 1 else results
