"""Blocks that run other blocks in turn."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from mlarr.gluon.block import Block, HybridBlock


class Sequential(Block):
    """Each block's result is the argument of the next."""

    def add(self, *blocks: Block) -> None:
        for block in blocks:
            self.register_child(block)

    def forward(self, x: Any, *args: Any) -> Any:
        for block in self:
            result = block(x, *args)
            x, *rest = result if isinstance(result, tuple | list) else (result,)
            args = tuple(rest)
        return (x, *args) if args else x

    def __len__(self) -> int:
        return len(self._children)

    def __iter__(self) -> Iterator[Block]:
        return iter(self._children.values())

    def __getitem__(self, key: int | slice) -> Any:
        chosen = list(self)[key]
        if not isinstance(chosen, list):
            return chosen
        part = type(self)()
        part.add(*chosen)
        return part


class HybridSequential(Sequential, HybridBlock):
    """A `Sequential` that `hybridize` compiles as a whole."""
