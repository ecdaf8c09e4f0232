"""Functions that see a block's calls, and the reports that are built on them."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from mlarr import error
from mlarr.gluon import _changes
from mlarr.gluon._kinds import tensors_in

if TYPE_CHECKING:
    from mlarr.gluon.block import Block
    from mlarr.gluon.parameter import Parameter

type Hook = Callable[..., Any]
type Hooks = dict[Any, Hook]


class HookHandle:
    """Removes its hook on `detach()`, or at the end of `with handle:`."""

    def __init__(self) -> None:
        self._hooks: Hooks | None = None
        self._key = object()

    def attach(self, hooks_dict: Hooks, hook: Hook) -> None:
        if not callable(hook):
            raise error.TypeError(f"attach: a hook must be callable, got {hook!r}")
        if self._hooks is not None:
            raise error.AssertionError("attach: this handle already has a hook")
        self._hooks, hooks_dict[self._key] = hooks_dict, hook
        _changes.advance()

    def detach(self) -> None:
        if self._hooks is not None:
            self._hooks.pop(self._key, None)
            _changes.advance()

    def __enter__(self) -> HookHandle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.detach()


def monitor(callback: Hook, with_inputs: bool, block: Block, args: Any, result: Any) -> None:
    """A forward hook that calls `callback(array's name, layer's class, array)`."""
    named = []
    if with_inputs:
        named += _numbered("data", args)
        named += [(name, each.data()) for name, each in block._reg_params.items()]
    for name, array in named + _numbered("output", [result]):
        callback(f"{block.name}_{name}", type(block).__name__, array)


def _numbered(stem: str, values: Any) -> list[tuple[str, Any]]:
    found = tensors_in(values)
    return [(f"{stem}{i}" if len(found) > 1 else stem, each) for i, each in enumerate(found)]


def summary(net: Block, inputs: Sequence[Any]) -> str:
    """Run `net`, and tabulate the calls of its blocks."""
    rows = [("Input", _shapes(inputs), 0)]
    used: list[Parameter] = []

    def add_row(block: Block, args: Any, result: Any) -> None:
        own = block._own_parameters().values()
        used.extend(own)
        rows.append((f"{type(block).__name__}-{len(rows)}", _shapes([result]), _count(own)))

    with contextlib.ExitStack() as hooks:
        for block in {id(each): each for _, each in net._blocks()}.values():
            # A sequence only repeats the row of its last block.
            if not hasattr(block, "__len__"):
                hooks.enter_context(block.register_forward_hook(add_row))
        net(*inputs)

    total, unique = _count(used), _count(set(used))
    trainable = _count(each for each in used if each.grad_req != "null")
    line = "{:>20}  {:>42} {:>15}".format
    return "\n".join(
        [
            line("Layer (type)", "Output Shape", "Param #"),
            "=" * 80,
            *(line(*row) for row in rows),
            "=" * 80,
            f"Total params: {total}",
            f"Trainable params: {trainable}",
            f"Non-trainable params: {total - trainable}",
            f"Shared params: {total - unique}",
            f"Unique params: {unique}",
        ]
    )


def _shapes(values: Any) -> str:
    return ", ".join(str(each.shape) for each in tensors_in(values))


def _count(parameters: Any) -> int:
    return sum(math.prod(each.shape) for each in parameters if each._has_shape())
