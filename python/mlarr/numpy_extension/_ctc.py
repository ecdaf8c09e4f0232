"""The loss of connectionist temporal classification, as one compiled loop over time."""

from __future__ import annotations

import functools
import math
from typing import Any

from mlarr import error
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import check_choice
from mlarr._graph import control_flow
from mlarr._graph.control_flow import Arrays
from mlarr._jit.function import jit
from mlarr.numpy import ndarray
from mlarr.numpy._axes import may_match, require_between
from mlarr.numpy._creation import positions
from mlarr.numpy_extension._layer_support import nameable, widened
from mlarr.numpy_extension._sequences import read_lengths

__all__ = ["ctc_loss"]

_MOST_ELEMENTS = 2**31 - 1


def _log_sum(*terms: ndarray) -> ndarray:
    """log(sum(exp(terms))). Where all terms are -inf, its gradient is 0 and not NaN."""
    largest = ops.stop_gradient(functools.reduce(ops.maximum, terms))
    is_impossible = largest == -math.inf
    shift = ops.where(is_impossible, 0, largest)
    total = functools.reduce(ops.add, [ops.exp(term - shift) for term in terms])
    return largest + ops.log(ops.where(is_impossible, 1, total))


def _shifted(table: ndarray, first: float) -> ndarray:
    """`table` after a new first column."""
    return arrays.concatenate([arrays.filled((table.shape[0], 1), first, table.dtype), table], 1)


def _label_counts(label: ndarray, padding: int) -> ndarray:
    """How many labels come before the first padding."""
    paddings = ops.cumsum(arrays.converted(label == padding, dtypes.INT64), axis=1, reverse=False)
    return arrays.converted(paddings == 0, dtypes.INT64).sum(axis=1)


@jit
def _loss(
    data: ndarray,
    label: ndarray,
    data_lengths: ndarray | None,
    label_lengths: ndarray | None,
    blank_is_first: bool,
) -> ndarray:
    (time, batch, alphabet), width = data.shape, label.shape[1]
    label = arrays.converted(label, dtypes.INT64)
    if label_lengths is None:
        label_lengths = _label_counts(label, 0 if blank_is_first else -1)
    else:
        require_between(label_lengths, 0, width + 1, error.ValueError, "ctc_loss", "label_lengths")
    label = ops.where(positions(width) < label_lengths[:, None], label, 0)
    require_between(label, 0, alphabet, error.ValueError, "ctc_loss", "a label")
    inputs = [data]
    if data_lengths is not None:
        require_between(data_lengths, 0, time + 1, error.ValueError, "ctc_loss", "data_lengths")
        inputs.append((positions(time)[:, None] < data_lengths)[:, :, None])

    blank = arrays.filled((batch, 1), 0 if blank_is_first else alphabet - 1, dtypes.INT64)
    symbols = arrays.concatenate([blank, label], 1)
    sequences = positions(batch)[:, None]
    needs_blank = label == _shifted(label, -1)[:, :width]

    def step(states: Arrays, rows: Arrays) -> tuple[Arrays, Arrays]:
        """Column j has the log probability of the paths on the blank before label j, or on it."""
        on_blank, on_label = states
        scores, _ = widened(rows[0], "ctc_loss")
        if data_lengths is not None:
            # A NaN in the padding would otherwise reach the gradient.
            scores = ops.where(rows[1], scores, 0)
        # Normalizing here, row by row, keeps no second copy of the data for the gradient.
        scores = ops.gather(
            ops.log_softmax(scores, axis=1), sequences, symbols, axis=0, mode="clip"
        )
        scores = arrays.converted(scores, dtypes.FLOAT64)
        on_previous = _shifted(on_label, -math.inf)
        skipping = ops.where(needs_blank, -math.inf, on_previous[:, :width])
        following = [
            _log_sum(on_blank, on_previous) + scores[:, :1],
            _log_sum(on_label, on_blank[:, :width], skipping) + scores[:, 1:],
        ]
        if data_lengths is not None:
            following = [ops.where(rows[1], *pair) for pair in zip(following, states, strict=True)]
        return following, []

    # Log probabilities grow with time, and float32 would lose their differences.
    nowhere = arrays.filled((batch, width), -math.inf, dtypes.FLOAT64)
    initial = [_shifted(nowhere, 0), nowhere]
    (on_blank, on_label), _ = control_flow.loop("ctc_loss", step, time, initial, inputs)
    ends = _log_sum(on_blank, _shifted(on_label, -math.inf))
    total = ops.pick(ends, label_lengths, axis=1, mode="clip")
    return arrays.converted(0 - total, dtypes.float_for(data.dtype))


@nameable
def ctc_loss(
    data: Any = None,
    label: Any = None,
    data_lengths: Any = None,
    label_lengths: Any = None,
    use_data_lengths: bool = False,
    use_label_lengths: bool = False,
    blank_label: str = "first",
    out: ndarray | None = None,
) -> ndarray:
    """The negative log probability of each row of `label`, summed over its alignments.

    `data` is (time, batch, alphabet), before the softmax. The blank is the "first" or the "last"
    symbol. Without `label_lengths`, a row ends at its first 0 or -1, respectively. Labels that do
    not fit into their time steps have an infinite loss, and a gradient of zero.
    """
    check_choice(blank_label, ("first", "last"), "ctc_loss", "blank_label")
    data, label = arrays.as_array(data, "ctc_loss"), arrays.as_array(label, "ctc_loss")
    if data.ndim != 3 or not may_match(label.shape[:-1], data.shape[1:2]) or data.shape[2] == 0:
        raise error.ValueError(
            "ctc_loss: data must be (time, batch, alphabet) and label (batch, length), got shapes"
            f" {data.shape} and {label.shape}"
        )
    if math.prod(data.shape) > _MOST_ELEMENTS:
        raise error.ValueError(
            f"ctc_loss: data must have fewer than 2**31 elements, got shape {data.shape}"
        )
    if use_label_lengths and label_lengths is None and not use_data_lengths:
        # MXNet counts only the arrays that the flags ask for.
        data_lengths, label_lengths = None, data_lengths
    batch = data.shape[1]
    lengths = (
        read_lengths(data_lengths, use_data_lengths, batch, "ctc_loss", "data_lengths"),
        read_lengths(label_lengths, use_label_lengths, batch, "ctc_loss", "label_lengths"),
    )
    return arrays.store(_loss(data, label, *lengths, blank_label == "first"), out, "ctc_loss")
