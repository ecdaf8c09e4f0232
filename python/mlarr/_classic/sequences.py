"""Operators on padded sequences, and attention."""

from __future__ import annotations

from typing import Any

from mlarr import numpy_extension as npx
from mlarr._classic.table import operator
from mlarr.numpy import ndarray

_LENGTHS: dict[str, Any] = {
    "present": {"sequence_length": lambda a: a.use_sequence_length},
    "shapes": lambda a, data: {"sequence_length": (data[1 - a.axis],)},
}


@operator("SequenceMask", **_LENGTHS)
def sequence_mask(
    data: ndarray,
    sequence_length: ndarray | None = None,
    *,
    use_sequence_length: bool = False,
    value: float = 0,
    axis: int = 0,
) -> ndarray:
    return npx.sequence_mask(data, sequence_length, use_sequence_length, value, axis)


def _register_reader(name: str, compute: Any) -> None:
    @operator(name, **_LENGTHS)
    def reader(
        data: ndarray,
        sequence_length: ndarray | None = None,
        *,
        use_sequence_length: bool = False,
        axis: int = 0,
    ) -> ndarray:
        return compute(data, sequence_length, use_sequence_length, axis)


_register_reader("SequenceLast", npx.sequence_last)
_register_reader("SequenceReverse", npx.sequence_reverse)


@operator(
    *("CTCLoss", "ctc_loss", "_contrib_CTCLoss", "_contrib_ctc_loss"),
    present={
        "data_lengths": lambda a: a.use_data_lengths,
        "label_lengths": lambda a: a.use_label_lengths,
    },
    shapes=lambda _, data: dict.fromkeys(("data_lengths", "label_lengths"), (data[1],)),
)
def ctc_loss(
    data: ndarray,
    label: ndarray,
    data_lengths: ndarray | None = None,
    label_lengths: ndarray | None = None,
    *,
    use_data_lengths: bool = False,
    use_label_lengths: bool = False,
    blank_label: str = "first",
) -> ndarray:
    if use_label_lengths and not use_data_lengths and label_lengths is None:
        data_lengths, label_lengths = None, data_lengths
    flags = (use_data_lengths, use_label_lengths)
    return npx.ctc_loss(data, label, data_lengths, label_lengths, *flags, blank_label)


@operator("_contrib_interleaved_matmul_selfatt_qk")
def selfatt_qk(queries_keys_values: ndarray, *, heads: int) -> ndarray:
    return npx.interleaved_matmul_selfatt_qk(queries_keys_values, heads)


@operator("_contrib_interleaved_matmul_selfatt_valatt")
def selfatt_valatt(queries_keys_values: ndarray, attention: ndarray, *, heads: int) -> ndarray:
    return npx.interleaved_matmul_selfatt_valatt(queries_keys_values, attention, heads)


@operator("_contrib_interleaved_matmul_encdec_qk")
def encdec_qk(queries: ndarray, keys_values: ndarray, *, heads: int) -> ndarray:
    return npx.interleaved_matmul_encdec_qk(queries, keys_values, heads)


@operator("_contrib_interleaved_matmul_encdec_valatt")
def encdec_valatt(keys_values: ndarray, attention: ndarray, *, heads: int) -> ndarray:
    return npx.interleaved_matmul_encdec_valatt(keys_values, attention, heads)
