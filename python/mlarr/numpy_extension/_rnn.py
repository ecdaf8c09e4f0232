"""Recurrent layers. Each direction of each layer is one compiled loop over time."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from mlarr import error
from mlarr._core import arrays, dtypes, modes, ops
from mlarr._core.arguments import Shape, as_int, check_choice
from mlarr._graph import control_flow
from mlarr._graph.control_flow import Arrays
from mlarr._jit.function import jit
from mlarr.numpy import ndarray
from mlarr.numpy._axes import may_match, require_between
from mlarr.numpy._creation import positions
from mlarr.numpy_extension._layer_support import nameable
from mlarr.numpy_extension._layers import dropout
from mlarr.numpy_extension._sequences import read_lengths

__all__ = ["rnn"]

_GATES = {"rnn_relu": 1, "rnn_tanh": 1, "gru": 3, "lstm": 4}


@dataclasses.dataclass(frozen=True)
class _Network:
    mode: str
    state_size: int
    layers: int
    directions: int
    projection_size: int | None
    dropout: float
    clip: tuple[float, float] | None
    clips_nan: bool

    @property
    def output_size(self) -> int:
        return self.projection_size or self.state_size

    def parameter_shapes(self, input_size: Any) -> Iterator[Shape]:
        """The packed vector holds the weights of all cells, and then their biases."""
        gates = _GATES[self.mode] * self.state_size
        for layer in range(self.layers):
            for _ in range(self.directions):
                yield gates, self.directions * self.output_size if layer else input_size
                yield gates, self.output_size
                if self.projection_size:
                    yield self.projection_size, self.state_size
        yield from [(gates,)] * (2 * self.layers * self.directions)


class _Cell(NamedTuple):
    """The parameters of one direction of one layer."""

    input_bias: ndarray
    state_bias: ndarray
    input_weight: ndarray
    state_weight: ndarray
    projection: ndarray | None = None


def _unpack(network: _Network, parameters: ndarray, input_size: Any) -> list[_Cell]:
    parts, start = [], 0
    for shape in network.parameter_shapes(input_size):
        size = math.prod(shape)
        part = ops.slice(parameters, offsets=(start,), sizes=(size,), strides=(1,))
        parts.append(arrays.reshaped(part, shape))
        start += size
    count, each = network.layers * network.directions, 3 if network.projection_size else 2
    weights, biases = parts[: count * each], parts[count * each :]
    return [
        _Cell(*biases[2 * n : 2 * n + 2], *weights[each * n : each * (n + 1)]) for n in range(count)
    ]


def _gates(network: _Network, joined: ndarray) -> Arrays:
    size = network.state_size
    return [joined[:, gate * size : (gate + 1) * size] for gate in range(_GATES[network.mode])]


def _clipped(network: _Network, memory: ndarray) -> ndarray:
    if network.clip is None:
        return memory
    low, high = network.clip
    if network.clips_nan:
        memory = ops.where(memory != memory, low, memory)
    return ops.minimum(ops.maximum(memory, low), high)


def _advance(network: _Network, cell: _Cell, driven: ndarray, states: Arrays) -> Arrays:
    """The next states, of which the first is the output. `driven` is the input's share."""
    recurrent = ops.fully_connected(states[0], cell.state_weight, cell.state_bias)
    if network.mode == "gru":
        reset, keep, candidate = _gates(network, driven)
        from_reset, from_keep, from_candidate = _gates(network, recurrent)
        candidate = ops.tanh(candidate + ops.sigmoid(reset + from_reset) * from_candidate)
        return [candidate + ops.sigmoid(keep + from_keep) * (states[0] - candidate)]
    if network.mode != "lstm":
        return [(ops.relu if network.mode == "rnn_relu" else ops.tanh)(driven + recurrent)]

    admit, keep, candidate, emit = _gates(network, driven + recurrent)
    memory = ops.sigmoid(keep) * states[1] + ops.sigmoid(admit) * ops.tanh(candidate)
    memory = _clipped(network, memory)
    output = ops.sigmoid(emit) * ops.tanh(memory)
    if cell.projection is not None:
        output = ops.fully_connected(output, cell.projection)
    return [output, memory]


def _run_cell(
    network: _Network, cell: _Cell, data: ndarray, masks: Arrays, initial: Arrays, reverse: bool
) -> tuple[Arrays, Arrays]:
    """`masks` is empty, or holds whether each step is within its sequence."""

    def step(states: Arrays, rows: Arrays) -> tuple[Arrays, Arrays]:
        following = _advance(network, cell, rows[0], states)
        if not masks:
            return following, following[:1]
        kept = [ops.where(rows[1], new, old) for new, old in zip(following, states, strict=True)]
        return kept, [ops.where(rows[1], following[0], 0)]

    # One product serves all steps.
    driven = ops.fully_connected(data, cell.input_weight, cell.input_bias)
    return control_flow.loop("rnn", step, data.shape[0], initial, [driven, *masks], reverse=reverse)


@jit
def _run(
    network: _Network, data: ndarray, parameters: ndarray, states: Arrays, lengths: ndarray | None
) -> Arrays:
    dtype = dtypes.float_for(dtypes.promote(*(each.dtype for each in (data, parameters, *states))))
    wide = dtypes.promote(dtype, dtypes.FLOAT32)
    data, parameters, *states = (arrays.converted(x, wide) for x in (data, parameters, *states))
    masks = []
    if lengths is not None:
        require_between(lengths, 0, data.shape[0] + 1, error.ValueError, "rnn", "sequence_length")
        masks.append((positions(data.shape[0])[:, None] < lengths)[:, :, None])
        # A NaN in the padding would otherwise reach the gradients of the weights.
        data = ops.where(masks[0], data, 0)

    finals: list[Arrays] = []
    outputs: Arrays = []
    for number, cell in enumerate(_unpack(network, parameters, data.shape[2])):
        layer, direction = divmod(number, network.directions)
        if layer and not direction:
            data, outputs = dropout(arrays.concatenate(outputs, 2), network.dropout), []
        initial = [each[number] for each in states]
        last, stacks = _run_cell(network, cell, data, masks, initial, reverse=direction == 1)
        finals.append([each[None] for each in last])
        outputs += stacks
    stacked = [arrays.concatenate(list(kind), 0) for kind in zip(*finals, strict=True)]
    return [arrays.converted(x, dtype) for x in (arrays.concatenate(outputs, 2), *stacked)]


def _positive(value: Any, name: str) -> int:
    number = as_int(value, "rnn", name)
    if number < 1:
        raise error.ValueError(f"rnn: {name} must be positive, got {number}")
    return number


def _clip_range(low: float | None, high: float | None) -> tuple[float, float] | None:
    if low is None and high is None:
        return None
    if low is None or high is None or not low <= high:
        raise error.ValueError(
            f"rnn: lstm_state_clip_min and lstm_state_clip_max must be a range, got {low}, {high}"
        )
    return float(low), float(high)


def _shaped(value: Any, shape: Shape, name: str) -> ndarray:
    array = None if value is None else arrays.as_array(value, "rnn")
    if array is None or not may_match(array.shape, shape):
        got = None if array is None else array.shape
        raise error.ValueError(f"rnn: {name} must have shape {shape}, got {got}")
    return arrays.reshaped(array, shape) if modes.current.trace else array


@nameable
def rnn(
    data: Any = None,
    parameters: Any = None,
    state: Any = None,
    state_cell: Any = None,
    sequence_length: Any = None,
    mode: str | None = None,
    state_size: int | None = None,
    num_layers: int | None = None,
    bidirectional: bool = False,
    state_outputs: bool = False,
    p: float = 0.0,
    use_sequence_length: bool = False,
    projection_size: int | None = None,
    lstm_state_clip_min: float | None = None,
    lstm_state_clip_max: float | None = None,
    lstm_state_clip_nan: bool | None = None,
) -> Any:
    """Layers of "rnn_relu", "rnn_tanh", "gru" or "lstm" cells on (time, batch, features) data.

    `parameters` holds, for each layer and direction, the input, state and projection weights, and
    then for each the input and state biases. Gates are ordered reset, update, new in a GRU, and
    input, forget, new, output in an LSTM. States are (layers * directions, batch, size). Training
    drops the inputs of all layers but the first with probability `p`. Past its `sequence_length`,
    a sequence keeps its states and outputs zeros. With `state_outputs`, the result is a list of
    the output and the last states.
    """
    check_choice(mode, _GATES, "rnn", "mode")
    if not 0 <= p <= 1:
        raise error.ValueError(f"rnn: p must be between 0 and 1, got {p}")
    network = _Network(
        str(mode),
        _positive(state_size, "state_size"),
        _positive(num_layers, "num_layers"),
        2 if bidirectional else 1,
        None if projection_size is None else _positive(projection_size, "projection_size"),
        float(p),
        _clip_range(lstm_state_clip_min, lstm_state_clip_max),
        bool(lstm_state_clip_nan),
    )
    if mode != "lstm":
        if use_sequence_length and sequence_length is None:
            # MXNet counts only the arrays that a mode takes.
            state_cell, sequence_length = None, state_cell
        if state_cell is not None or network.projection_size or network.clip:
            raise error.ValueError(
                f"rnn: state_cell, projection and clipping are for 'lstm', got mode {mode!r}"
            )

    data = arrays.as_array(data, "rnn")
    if data.ndim != 3:
        raise error.ValueError(f"rnn: data must be (time, batch, features), got shape {data.shape}")
    _, batch, features = data.shape
    count = sum(map(math.prod, network.parameter_shapes(features)))
    parameters = _shaped(parameters, (count,), "parameters")
    cells = network.layers * network.directions
    states = [_shaped(state, (cells, batch, network.output_size), "state")]
    if mode == "lstm":
        states.append(_shaped(state_cell, (cells, batch, network.state_size), "state_cell"))
    lengths = read_lengths(sequence_length, use_sequence_length, batch, "rnn")
    results = _run(network, data, parameters, states, lengths)
    return results if state_outputs else results[0]
