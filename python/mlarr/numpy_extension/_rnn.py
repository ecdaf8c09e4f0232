"""Recurrent layers. Each direction of each layer is one compiled loop over time."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

from mlarr import _runtime, error
from mlarr._core import arrays, dtypes, modes, ops
from mlarr._core.arguments import Shape
from mlarr._graph import control_flow
from mlarr._graph.control_flow import Arrays
from mlarr._graph.size import estimate
from mlarr._jit.function import jit
from mlarr.numpy import ndarray
from mlarr.numpy._axes import may_match, require_between
from mlarr.numpy._creation import positions
from mlarr.numpy_extension._layer_support import nameable
from mlarr.numpy_extension._layers import dropout
from mlarr.numpy_extension._rnn_packing import GATES, Packing
from mlarr.numpy_extension._sequences import read_lengths

__all__ = ["rnn"]

# The number of steps from which carrying a product saves more than it costs.
_CARRIED_FROM = 4


@dataclasses.dataclass(frozen=True)
class _Network:
    packing: Packing
    dropout: float
    clip: tuple[float, float] | None
    clips_nan: bool


class _Cell(NamedTuple):
    """The parameters of one direction of one layer."""

    input_bias: ndarray
    state_bias: ndarray
    input_weight: ndarray
    state_weight: ndarray
    projection: ndarray | None = None


def _unpack(packing: Packing, parameters: ndarray) -> list[_Cell]:
    parts = packing.split(parameters)
    roles = ("i2h_bias", "h2h_bias", "i2h_weight", "h2h_weight")
    return [
        _Cell._make([*(parts[f"{cell}_{role}"] for role in roles), parts.get(f"{cell}_h2r_weight")])
        for cell in packing.cells
    ]


def _gates(network: _Network, joined: ndarray) -> Arrays:
    size, count = network.packing.state_size, GATES[network.packing.mode]
    return [joined[:, gate * size : (gate + 1) * size] for gate in range(count)]


def _clipped(network: _Network, memory: ndarray) -> ndarray:
    if network.clip is None:
        return memory
    low, high = network.clip
    if network.clips_nan:
        memory = ops.where(memory != memory, low, memory)
    return ops.minimum(ops.maximum(memory, low), high)


def _advance(
    network: _Network, cell: _Cell, driven: ndarray, recurrent: ndarray, states: Arrays
) -> Arrays:
    """The next states, of which the first is the output, from the two shares of the gates."""
    mode = network.packing.mode
    if mode == "gru":
        reset, keep, candidate = _gates(network, driven)
        from_reset, from_keep, from_candidate = _gates(network, recurrent + cell.state_bias)
        candidate = ops.tanh(candidate + ops.sigmoid(reset + from_reset) * from_candidate)
        return [candidate + ops.sigmoid(keep + from_keep) * (states[0] - candidate)]
    if mode != "lstm":
        return [(ops.relu if mode == "rnn_relu" else ops.tanh)(driven + recurrent)]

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

    # A gradient repeats each step from the stored states. With the states' product among them, it
    # repeats no product, at the cost of one after the last step.
    carries_product = _runtime.is_recording() and estimate(data.shape[0]) >= _CARRIED_FROM

    def product(states: Arrays) -> ndarray:
        return ops.fully_connected(states[0], cell.state_weight)

    def carried(states: Arrays) -> Arrays:
        return [*states, product(states)] if carries_product else states

    def step(given: Arrays, rows: Arrays) -> tuple[Arrays, Arrays]:
        states = given[: len(initial)]
        recurrent = given[-1] if carries_product else product(states)
        following = _advance(network, cell, rows[0], recurrent, states)
        if not masks:
            return carried(following), following[:1]
        kept = [ops.where(rows[1], new, old) for new, old in zip(following, states, strict=True)]
        return carried(kept), [ops.where(rows[1], following[0], 0)]

    # One product serves all steps. It takes both biases, unless a gate scales one.
    bias = cell.input_bias if network.packing.mode == "gru" else cell.input_bias + cell.state_bias
    inputs = [ops.fully_connected(data, cell.input_weight, bias), *masks]
    steps = data.shape[0]
    last, stacks = control_flow.loop("rnn", step, steps, carried(initial), inputs, reverse=reverse)
    return last[: len(initial)], stacks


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
    for number, cell in enumerate(_unpack(network.packing, parameters)):
        layer, direction = divmod(number, 1 + network.packing.bidirectional)
        if layer and not direction:
            data, outputs = dropout(arrays.concatenate(outputs, 2), network.dropout), []
        initial = [each[number] for each in states]
        last, stacks = _run_cell(network, cell, data, masks, initial, reverse=direction == 1)
        finals.append([each[None] for each in last])
        outputs += stacks
    stacked = [arrays.concatenate(list(kind), 0) for kind in zip(*finals, strict=True)]
    return [arrays.converted(x, dtype) for x in (arrays.concatenate(outputs, 2), *stacked)]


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
    packing = Packing.checked(mode, num_layers, state_size, bidirectional, projection_size)
    if not 0 <= p <= 1:
        raise error.ValueError(f"rnn: p must be between 0 and 1, got {p}")
    clip = _clip_range(lstm_state_clip_min, lstm_state_clip_max)
    network = _Network(packing, float(p), clip, bool(lstm_state_clip_nan))
    if mode != "lstm":
        if use_sequence_length and sequence_length is None:
            # MXNet counts only the arrays that a mode takes.
            state_cell, sequence_length = None, state_cell
        if state_cell is not None or packing.projection_size or clip:
            raise error.ValueError(
                f"rnn: state_cell, projection and clipping are for 'lstm', got mode {mode!r}"
            )

    data = arrays.as_array(data, "rnn")
    if data.ndim != 3:
        raise error.ValueError(f"rnn: data must be (time, batch, features), got shape {data.shape}")
    _, batch, features = data.shape
    parameters = _shaped(parameters, (packing.size(features),), "parameters")
    given = zip(
        (state, state_cell), packing.state_shapes(batch), ("state", "state_cell"), strict=False
    )
    states = [_shaped(*each) for each in given]
    lengths = read_lengths(sequence_length, use_sequence_length, batch, "rnn")
    results = _run(network, data, parameters, states, lengths)
    return results if state_outputs else results[0]
