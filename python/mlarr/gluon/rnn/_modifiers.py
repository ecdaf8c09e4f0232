"""Dropout as a cell, and cells that change what another cell does."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._core.arguments import Shape, as_sequence
from mlarr.gluon.block import on_np
from mlarr.gluon.nn._layer import probability
from mlarr.gluon.rnn import _sequences as sequences
from mlarr.gluon.rnn._cell import (
    HybridRecurrentCell,
    Inferring,
    RecurrentCell,
    States,
    expect,
    scan,
)
from mlarr.gluon.rnn._compound import BidirectionalCell
from mlarr.numpy import ndarray

__all__ = ["DropoutCell", "ModifierCell", "ResidualCell", "VariationalDropoutCell", "ZoneoutCell"]


class DropoutCell(Inferring, HybridRecurrentCell):
    """`nn.Dropout` as a cell without states."""

    def __init__(self, rate: float, axes: Any = (), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._rate = probability(rate, "DropoutCell", "rate")
        self._axes = as_sequence(axes)

    def _alias(self) -> str:
        return "dropout"

    def __repr__(self) -> str:
        return f"{type(self).__name__}(rate={self._rate}, axes={self._axes})"

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return []

    def forward(self, inputs: Any, states: States) -> tuple[Any, States]:
        return sequences.dropout(inputs, p=self._rate, axes=self._axes), states

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: Any = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Any = None,
    ) -> tuple[Any, States]:
        """From one array to one array, `axes` count those of `layout`; else those of a step."""
        if isinstance(inputs, list | tuple) or merge_outputs is False:
            return super().unroll(length, inputs, [], layout, merge_outputs, valid_length)
        sequence = sequences.masked(sequences.time_first(inputs, layout, length), valid_length)
        return self.forward(sequences.from_time_first(sequence, layout), [])

    def _scan(self, sequence: Any, states: States, lengths: Any) -> tuple[Any, States]:
        axes = tuple(axis + 1 if axis >= 0 else axis for axis in self._axes)
        return sequences.dropout(sequence, p=self._rate, axes=axes), states

    def _expect(self, shape: Shape | None, call: tuple[Any, ...]) -> Shape | None:
        return shape


class ModifierCell(Inferring, HybridRecurrentCell):
    """A cell with the parameters and the states of `base_cell`. A subclass defines `forward`."""

    def __init__(self, base_cell: RecurrentCell, **kwargs: Any) -> None:
        if not isinstance(base_cell, RecurrentCell):
            raise error.TypeError(f"{type(self).__name__}: expected a cell, got {base_cell!r}")
        super().__init__(**kwargs)
        self.base_cell = base_cell

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_cell})"

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return self.base_cell.state_info(batch_size)

    def begin_state(
        self, batch_size: int = 0, func: Callable[..., Any] | None = None, **kwargs: Any
    ) -> States:
        options = kwargs if func is None else {**kwargs, "func": func}
        return self.base_cell.begin_state(batch_size=batch_size, **options)

    def _expect(self, shape: Shape | None, call: tuple[Any, ...]) -> Shape | None:
        return expect(self.base_cell, shape, call)

    def _require_steps(self) -> None:
        if isinstance(self.base_cell, BidirectionalCell):
            raise error.AssertionError(
                f"{type(self).__name__}: a BidirectionalCell takes no single steps; modify the"
                " two cells in it"
            )


class ResidualCell(ModifierCell):
    """Adds the input to the output."""

    def forward(self, inputs: Any, states: States) -> tuple[Any, States]:
        output, states = self.base_cell(inputs, states)
        return output + inputs, states

    def _scan(self, sequence: Any, states: States, lengths: Any) -> tuple[Any, States]:
        outputs, states = scan(self.base_cell, sequence, states, lengths)
        return outputs + sequence, states

    def _prefers_merging(self) -> bool:
        return self.base_cell._prefers_merging()


@on_np
def _mask(like: ndarray, rate: float) -> ndarray:
    return npx.dropout(np.ones_like(like), p=rate)


@on_np
def _zoned_out(new: ndarray, old: Any, rate: float) -> ndarray:
    return np.where(_mask(new, rate) != 0, new, old) if rate else new


class ZoneoutCell(ModifierCell):
    """In training, elements of the output and the states keep their last values at these rates."""

    _remembers = True

    def __init__(
        self,
        base_cell: RecurrentCell,
        zoneout_outputs: float = 0.0,
        zoneout_states: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(base_cell, **kwargs)
        self._require_steps()
        self.zoneout_outputs = probability(zoneout_outputs, "ZoneoutCell", "zoneout_outputs")
        self.zoneout_states = probability(zoneout_states, "ZoneoutCell", "zoneout_states")
        self.reset()

    def reset(self) -> None:
        super().reset()
        self._last_output: Any = 0

    def forward(self, inputs: Any, states: States) -> tuple[Any, States]:
        output, following = self.base_cell(inputs, states)
        self._last_output = _zoned_out(output, self._last_output, self.zoneout_outputs)
        pairs = zip(following, states, strict=True)
        return self._last_output, [_zoned_out(*pair, self.zoneout_states) for pair in pairs]


class VariationalDropoutCell(ModifierCell):
    """Dropout of the input, the first state and the output, with masks that last until `reset`."""

    _remembers = True

    def __init__(
        self,
        base_cell: RecurrentCell,
        drop_inputs: float = 0.0,
        drop_states: float = 0.0,
        drop_outputs: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(base_cell, **kwargs)
        name = type(self).__name__
        self.drop_inputs = probability(drop_inputs, name, "drop_inputs")
        self.drop_states = probability(drop_states, name, "drop_states")
        self.drop_outputs = probability(drop_outputs, name, "drop_outputs")
        if drop_states:
            self._require_steps()
        self.reset()

    def reset(self) -> None:
        super().reset()
        self._masks: dict[str, Any] = {}

    def _dropped(self, role: str, x: Any, rate: float) -> Any:
        if rate and role not in self._masks:
            self._masks[role] = _mask(x, rate)
        return x * self._masks[role] if rate else x

    def forward(self, inputs: Any, states: States) -> tuple[Any, States]:
        inputs = self._dropped("input", inputs, self.drop_inputs)
        first = [self._dropped("state", state, self.drop_states) for state in states[:1]]
        output, states = self.base_cell(inputs, [*first, *states[1:]])
        return self._dropped("output", output, self.drop_outputs), states

    def _scan(self, sequence: Any, states: States, lengths: Any) -> tuple[Any, States]:
        if self.drop_states:
            return super()._scan(sequence, states, lengths)
        sequence = sequences.dropout(sequence, p=self.drop_inputs, axes=(0,))
        outputs, states = scan(self.base_cell, sequence, states, lengths)
        return sequences.dropout(outputs, p=self.drop_outputs, axes=(0,)), states

    def _prefers_merging(self) -> bool:
        return not self.drop_states
