"""What a cell is, and how it is unrolled over time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from mlarr import error
from mlarr import numpy_extension as npx
from mlarr._core import modes
from mlarr._core.arguments import Shape
from mlarr.base import _as_list
from mlarr.gluon.block import Block, HybridBlock, on_np
from mlarr.gluon.rnn import _sequences as sequences
from mlarr.numpy import ndarray
from mlarr.numpy._creation import positions

__all__ = ["HybridRecurrentCell", "RecurrentCell", "dynamic_unroll"]

type States = list[Any]

# A trace writes out so many steps. More become a loop, whose compile time does not grow.
_MOST_WRITTEN_STEPS = 8


class RecurrentCell(Block):
    """A subclass defines `state_info`, and `forward(inputs, states) -> (output, states)`."""

    # Whether it keeps arrays from one step to the next besides its states.
    _remembers = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._counter = -1

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        """For each state, its "shape" and other keywords of `begin_state`'s function."""
        raise error.NotImplementedError(f"{type(self).__name__} must define state_info")

    def begin_state(
        self, batch_size: int = 0, func: Callable[..., Any] | None = None, **kwargs: Any
    ) -> States:
        """The states before the first step: zeros, or else `func(shape=..., **kwargs)`."""
        return sequences.make_states(self.state_info(batch_size), func, kwargs)

    def reset(self) -> None:
        """Forget the last sequence, such as its dropout masks."""
        self._counter = -1
        for child in self._children.values():
            if isinstance(child, RecurrentCell):
                child.reset()

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: Any = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Any = None,
    ) -> tuple[Any, States]:
        """The outputs and the last states for `inputs`: an array in `layout`, or a list of steps.

        The outputs are such an array with `merge_outputs`, and a list without. Past its
        `valid_length`, a sequence keeps its states and outputs zeros.
        """
        self.reset()
        sequence = sequences.time_first(inputs, layout, length)
        if begin_state is None:
            zeros = sequences.zeros_beside(sequence)
            begin_state = self.begin_state(batch_size=sequence.shape[1], func=zeros)
        # A NaN in the padding would otherwise reach the gradients of the weights.
        sequence = sequences.masked(sequence, valid_length)
        outputs, states = self._scan(sequence, list(_as_list(begin_state)), valid_length)
        if modes.current.trace is not None:
            self.reset()
        if merge_outputs is None:
            merge_outputs = valid_length is not None or self._prefers_merging()
        if merge_outputs:
            return sequences.from_time_first(outputs, layout), states
        return sequences.steps(outputs), states

    def _prefers_merging(self) -> bool:
        return False

    def _scan(self, sequence: Any, states: States, lengths: Any) -> tuple[Any, States]:
        """`unroll`, from and to one array whose first axis is time."""
        count = sequence.shape[0]
        is_short = isinstance(count, int) and count <= _MOST_WRITTEN_STEPS
        if modes.current.trace is not None and not is_short and _may_loop(self):
            return _loop(self, sequence, states, lengths)
        outputs = []
        for time, row in enumerate(sequences.steps(sequence)):
            self._counter = time
            output, states = _step(self, row, states, time, lengths)
            outputs.append(output)
        if not outputs:
            raise error.ValueError(f"unroll: needs at least one step, got shape {sequence.shape}")
        return sequences.masked(sequences.stack(outputs), lengths), states


def _step(cell: Block, row: Any, states: States, time: Any, lengths: Any) -> tuple[Any, States]:
    output, following = cell(row, states)
    following = list(_as_list(following))
    if lengths is not None:
        following = sequences.advanced(states, following, time, lengths)
    return output, following


@on_np
def _loop(cell: Block, sequence: ndarray, states: States, lengths: Any) -> tuple[ndarray, States]:
    def body(rows: list[ndarray], states: States) -> tuple[ndarray, States]:
        return _step(cell, rows[0], states, rows[1], lengths)

    outputs, states = npx.foreach(body, [sequence, positions(sequence.shape[0])], states, "unroll")
    return sequences.masked(outputs, lengths), states


def _family(block: Block) -> Iterator[Block]:
    yield block
    for child in block._children.values():
        yield from _family(child)


def _is_ours(block: Block) -> bool:
    return type(block).__module__.startswith("mlarr.")


def _remembers(cell: Block) -> bool:
    return any(getattr(each, "_remembers", False) for each in _family(cell))


def _may_loop(cell: Block) -> bool:
    """A loop's body is traced once, so its Python code must do the same at each step."""
    return all(map(_is_ours, _family(cell))) and not _remembers(cell)


def scan(cell: RecurrentCell, sequence: Any, states: States, lengths: Any) -> tuple[Any, States]:
    """Unroll a part of another cell. A user's cell may have an `unroll` of its own."""
    if _is_ours(cell):
        return cell._scan(sequence, states, lengths)
    return cell.unroll(sequence.shape[0], sequence, states, "TNC", True, lengths)


class HybridRecurrentCell(RecurrentCell, HybridBlock):
    """A cell whose step can be compiled."""

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:
        # What a compiled step left in attributes would not be there for the next one.
        kind = Block if _remembers(self) else HybridBlock
        kind.hybridize(self, active, **kwargs)


class Inferring(RecurrentCell):
    """A cell that also takes MXNet 2's call `infer_shape(position, x, is_bidirectional)`.

    That call is never needed, since the first step gives the shapes.
    """

    def infer_shape(self, *args: Any) -> None:
        if isinstance(args[0], int):
            self._expect(args[1].shape if args[0] == 0 else None, args)

    def _expect(self, shape: Shape | None, call: tuple[Any, ...]) -> Shape | None:
        """Fit inputs whose last sizes are `shape`, if known. Returns those of the outputs."""
        raise NotImplementedError


def expect(cell: RecurrentCell, shape: Shape | None, call: tuple[Any, ...]) -> Shape | None:
    if isinstance(cell, Inferring):
        return cell._expect(shape, call)
    cell.infer_shape(*call)
    return None


def dynamic_unroll(
    cell: RecurrentCell,
    inputs: Any,
    begin_state: Any,
    drop_inputs: float = 0,
    drop_outputs: float = 0,
    layout: str = "TNC",
    valid_length: Any = None,
) -> tuple[Any, States]:
    """`cell.unroll` to one array, between dropouts whose masks hold for all steps."""
    sequence = sequences.dropout(sequences.time_first(inputs, layout, None), drop_inputs, axes=0)
    outputs, states = cell.unroll(
        sequence.shape[0], sequence, begin_state, "TNC", True, valid_length
    )
    outputs = sequences.dropout(outputs, drop_outputs, axes=0)
    return sequences.from_time_first(outputs, layout), states
