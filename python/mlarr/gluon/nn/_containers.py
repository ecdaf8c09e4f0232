"""Blocks that run other blocks, or functions."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import mlarr
from mlarr import error
from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr.gluon._kinds import is_nd, is_symbol
from mlarr.gluon.block import Block, HybridBlock, on_np

__all__ = [
    "Concatenate",
    "HybridConcatenate",
    "HybridLambda",
    "HybridSequential",
    "Lambda",
    "Sequential",
]


class Chain(Block):
    """A block whose children are a list."""

    def add(self, *blocks: Block) -> None:
        for block in blocks:
            self.register_child(block)

    def __len__(self) -> int:
        return len(self._children)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._children.values())

    def __getitem__(self, key: int | slice) -> Any:
        """A child, or for a slice a block of this kind with those children."""
        try:
            chosen = list(self)[key]
        except IndexError:
            raise error.IndexError(
                f"{type(self).__name__}: there is no block {key} among {len(self)}"
            ) from None
        if not isinstance(key, slice):
            return chosen
        part = self._emptied()
        part.add(*chosen)
        return part

    def _emptied(self) -> Chain:
        return type(self)()


class _Series(Chain):
    def forward(self, x: Any, *args: Any) -> Any:
        if not args and is_nd(x):
            # In MXNet 1, a result of several arrays is one argument.
            for block in self:
                x = block(x)
            return x
        for block in self:
            result = block(x, *args)
            x, *rest = result if isinstance(result, tuple | list) else (result,)
            args = tuple(rest)
        return (x, *args) if args else x


class Sequential(_Series):
    """Each block's results are the arguments of the next."""

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:
        if active and self and all(isinstance(block, HybridBlock) for block in self):
            warnings.warn(
                f"{type(self).__name__} compiles its blocks one by one; a HybridSequential would"
                " compile them as a whole",
                stacklevel=2,
            )
        super().hybridize(active, **kwargs)


class HybridSequential(_Series, HybridBlock):
    """A `Sequential` that `hybridize` compiles as a whole."""


class _Branches(Chain):
    def __init__(self, axis: int = -1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.axis = axis

    def _emptied(self) -> Chain:
        return type(self)(self.axis)

    def forward(self, x: Any) -> Any:
        results = [block(x) for block in self]
        if is_symbol(x):
            return type(x)._apply("Concat", *results, dim=self.axis)
        return on_np(np.concatenate)(results, axis=self.axis)


class Concatenate(_Branches, Sequential):
    """Gives each block the same argument, and joins their results along `axis`."""


class HybridConcatenate(_Branches, HybridSequential):
    """A `Concatenate` that `hybridize` compiles as a whole."""


class _Function(Block):
    def __init__(self, function: str | Callable[..., Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._function = function
        if isinstance(function, str):
            self._named(False)
        elif not callable(function):
            raise error.ValueError(
                f"{type(self).__name__}: expected a function or its name, got {function!r}"
            )

    def _named(self, prefers_nd: bool) -> Callable[..., Any]:
        name = str(self._function)
        if not (prefers_nd and hasattr(mlarr.nd, name)):
            for module in (np, npx):
                if callable(getattr(module, name, None)):
                    return on_np(getattr(module, name))
        if callable(getattr(mlarr.nd, name, None)):
            return getattr(mlarr.nd, name)
        raise error.ValueError(f"{type(self).__name__}: np, npx and nd have no function {name!r}")

    def forward(self, *args: Any) -> Any:
        if not isinstance(self._function, str):
            return self._function(*args)
        if any(map(is_symbol, args)):
            return getattr(mlarr.sym.np if args[0]._is_numpy else mlarr.sym, self._function)(*args)
        return self._named(any(map(is_nd, args)))(*args)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({getattr(self._function, '__name__', self._function)})"


class Lambda(_Function):
    """Calls a function, or the one of that name in `np`, `npx` or `nd`."""


class HybridLambda(_Function, HybridBlock):
    """A `Lambda` that can be compiled. As in MXNet 1, the function may take `F` first."""

    def forward(self, *args: Any) -> Any:
        if callable(self._function) and _takes_module(self._function, len(args)):
            return self._function(mlarr.sym if any(map(is_symbol, args)) else mlarr.nd, *args)
        return super().forward(*args)


def _takes_module(function: Callable[..., Any], given: int) -> bool:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return False
    needed = [p.name for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]
    return needed[:1] == ["F"] or len(needed) == given + 1
