"""Cells that join other cells. Their states are those of the parts, in one list."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from mlarr import error
from mlarr._core.arguments import Shape
from mlarr.gluon.nn._containers import Chain
from mlarr.gluon.rnn import _sequences as sequences
from mlarr.gluon.rnn._cell import (
    HybridRecurrentCell,
    Inferring,
    RecurrentCell,
    States,
    expect,
    scan,
)

__all__ = ["BidirectionalCell", "HybridSequentialRNNCell", "SequentialRNNCell"]


class _Compound(Inferring):
    def _cells(self) -> list[Any]:
        return list(self._children.values())

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return [info for cell in self._cells() for info in cell.state_info(batch_size)]

    def begin_state(
        self, batch_size: int = 0, func: Callable[..., Any] | None = None, **kwargs: Any
    ) -> States:
        options = {"batch_size": batch_size, **kwargs, **({} if func is None else {"func": func})}
        return [state for cell in self._cells() for state in cell.begin_state(**options)]

    def _shares(self, states: States) -> Iterator[tuple[Any, States]]:
        """Each cell with its states."""
        if len(states) != len(self.state_info()):
            raise error.ValueError(
                f"{type(self).__name__}: needs {len(self.state_info())} states, got {len(states)}"
            )
        rest = iter(states)
        return ((cell, [next(rest) for _ in cell.state_info()]) for cell in self._cells())


class SequentialRNNCell(_Compound, Chain):
    """A stack: each cell's output is the input of the next."""

    def forward(self, inputs: Any, states: States) -> tuple[Any, States]:
        following = []
        for cell, share in self._shares(states):
            inputs, share = cell(inputs, share)
            following += share
        return inputs, following

    def _scan(self, sequence: Any, states: States, lengths: Any) -> tuple[Any, States]:
        following = []
        for cell, share in self._shares(states):
            sequence, share = scan(cell, sequence, share, lengths)
            following += share
        return sequence, following

    def _prefers_merging(self) -> bool:
        return any(cell._prefers_merging() for cell in self._cells()[-1:])

    def _expect(self, shape: Shape | None, call: tuple[Any, ...]) -> Shape | None:
        for position, cell in enumerate(self):
            shape = expect(cell, shape, (position, *call[1:]))
        return shape


class HybridSequentialRNNCell(SequentialRNNCell, HybridRecurrentCell):
    """A `SequentialRNNCell` whose step can be compiled as a whole."""


class BidirectionalCell(_Compound, HybridRecurrentCell):
    """Unrolls `l_cell` forward and `r_cell` backward in time, and joins their outputs."""

    def __init__(self, l_cell: RecurrentCell, r_cell: RecurrentCell, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.l_cell = l_cell
        self.r_cell = r_cell

    def forward(self, inputs: Any, states: States) -> tuple[Any, States]:
        raise error.NotImplementedError("BidirectionalCell: needs whole sequences; call unroll")

    def _scan(self, sequence: Any, states: States, lengths: Any) -> tuple[Any, States]:
        (_, left), (_, right) = self._shares(states)
        forward, left = scan(self.l_cell, sequence, left, lengths)
        mirrored = sequences.reversed_in_time(sequence, lengths)
        backward, right = scan(self.r_cell, mirrored, right, lengths)
        both = [forward, sequences.reversed_in_time(backward, lengths)]
        return sequences.concatenate(both, 2), [*left, *right]

    def _expect(self, shape: Shape | None, call: tuple[Any, ...]) -> Shape | None:
        left, right = (expect(cell, shape, (*call[:2], True)) for cell in self._cells())
        return (left[0] + right[0], *left[1:]) if left and right else None
