"""Blocks: functions that own parameters and other blocks."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from typing import Any

from mlarr import error, util
from mlarr._core import arrays, modes
from mlarr._core.arguments import is_array
from mlarr._jit import trees
from mlarr._jit.function import Jitted
from mlarr.device import Device
from mlarr.gluon.parameter import Parameter
from mlarr.initializer import Initializer

__all__ = ["Block", "HybridBlock"]


class Block:
    """A subclass defines `forward`. Blocks and parameters that are its attributes belong to it."""

    def __init__(self) -> None:
        self._children: dict[str, Block] = {}
        self._parameters: dict[str, Parameter] = {}
        # Counts changes of its members, which make the traces that used it stale.
        self._version = 0

    def __setattr__(self, name: str, value: Any) -> None:
        is_member = isinstance(value, Block | Parameter)
        if "_version" in vars(self):
            self._forget(name)
        elif is_member:
            raise error.MXNetError(f"{type(self).__name__}: call super().__init__() first")
        if is_member:
            members: Any = self._children if isinstance(value, Block) else self._parameters
            members[name] = value
            self._version += 1
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._forget(name)

    def _forget(self, name: str) -> None:
        if name in self._children or name in self._parameters:
            self._children.pop(name, None)
            self._parameters.pop(name, None)
            self._version += 1

    def __repr__(self) -> str:
        lines = "".join(f"({name}): {child!r}\n" for name, child in self._children.items())
        return f"{type(self).__name__}({lines and chr(10)}{textwrap.indent(lines, '  ')})"

    def register_child(self, block: Block, name: str | None = None) -> None:
        """Own a block that is not an attribute."""
        if not isinstance(block, Block):
            raise error.TypeError(f"register_child: expected a Block, got {block!r}")
        self._children[str(len(self._children)) if name is None else name] = block
        self._version += 1

    def _named_parameters(self, prefix: str = "") -> Iterator[tuple[str, Parameter]]:
        for name, parameter in self._parameters.items():
            yield prefix + name, parameter
        for name, child in self._children.items():
            yield from child._named_parameters(f"{prefix}{name}.")

    def collect_params(self, select: str | None = None) -> dict[str, Parameter]:
        """All parameters by path, such as "0.weight", or those that match the pattern `select`."""
        return {
            path: parameter
            for path, parameter in self._named_parameters()
            if select is None or re.match(select, path)
        }

    def initialize(
        self,
        init: Initializer | str | None = None,
        device: Device | list[Device] | None = None,
        *,
        force_reinit: bool = False,
        ctx: Device | list[Device] | None = None,
    ) -> None:
        """Give values to the parameters; `init` serves those with no initializer of their own."""
        for parameter in self.collect_params().values():
            parameter.initialize(None, device, init, force_reinit, ctx=ctx)

    def zero_grad(self) -> None:
        for parameter in self.collect_params().values():
            parameter.zero_grad()

    def cast(self, dtype: Any) -> None:
        for parameter in self.collect_params().values():
            parameter.cast(dtype)

    def hybridize(
        self, active: bool = True, *, static_alloc: bool = False, static_shape: bool = False
    ) -> None:
        """Have each outermost `HybridBlock` in this one compiled as a whole.

        `static_shape` compiles a program for each shape of the arguments, where the default turns
        to one for all sizes of an axis that changes. `static_alloc` asks that memory be reused
        between calls, which the runtime's pool does in any case.
        """
        for child in self._children.values():
            child.hybridize(active, static_alloc=static_alloc, static_shape=static_shape)

    def infer_shape(self, *args: Any) -> None:
        """Set the shapes of this block's deferred parameters from the arguments of a call."""

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise error.NotImplementedError(f"{type(self).__name__} must define forward")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._run(*args, **kwargs)

    def _run(self, *args: Any, **kwargs: Any) -> Any:
        if any(parameter.is_deferred for parameter in self._parameters.values()):
            self.infer_shape(*args)
            for parameter in self._parameters.values():
                parameter.finish_deferred_init()
        trace = modes.current.trace
        if trace is not None:
            version = self._version
            trace.conditions.append(lambda: self._version == version)
        result = self.forward(*args, **kwargs)
        if not is_array(result) and util.is_np_array():
            self._refuse_nd_arrays(result)
        return result

    def _refuse_nd_arrays(self, result: Any) -> None:
        if any(arrays.unwrapped(leaf) is not leaf for leaf in trees.flatten(result)[0]):
            raise error.TypeError(
                f"{type(self).__name__}: in NumPy mode, forward must not return nd arrays;"
                " use as_np_ndarray()"
            )


class HybridBlock(Block):
    """A block whose `forward` can be traced, as by `mlarr.jit`."""

    _compiled: Jitted | None = None

    def hybridize(
        self, active: bool = True, *, static_alloc: bool = False, static_shape: bool = False
    ) -> None:
        """Run `forward`, and its gradient, each as one compiled program. Drops earlier traces."""
        self._compiled = Jitted(self._run, static_shape) if active else None
        super().hybridize(active, static_alloc=static_alloc, static_shape=static_shape)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return (self._compiled or self._run)(*args, **kwargs)
