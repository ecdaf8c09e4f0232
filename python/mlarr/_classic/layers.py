"""The layers that have weights, and pooling."""

from __future__ import annotations

import math
from types import SimpleNamespace
from typing import Any

from mlarr import error
from mlarr import numpy_extension as npx
from mlarr._classic.attributes import Ints
from mlarr._classic.table import operator
from mlarr._core import arrays
from mlarr._core.arguments import Shape
from mlarr._core.dtypes import FLOAT32, DType
from mlarr.numpy import ndarray
from mlarr.numpy_extension._rnn_packing import Packing

_WITH_BIAS = {"bias": lambda a: not a.no_bias}
_BACK_END = ("workspace", "cudnn_tune", "cudnn_off")


def _dense_shapes(a: SimpleNamespace, data: Shape) -> dict[str, Shape]:
    inputs = math.prod(data[1:]) if a.flatten else data[-1]
    return {"weight": (a.num_hidden, inputs), "bias": (a.num_hidden,)}


@operator("FullyConnected", present=_WITH_BIAS, shapes=_dense_shapes)
def fully_connected(
    data: ndarray,
    weight: ndarray,
    bias: ndarray | None = None,
    *,
    num_hidden: int,
    no_bias: bool = False,
    flatten: bool = True,
) -> ndarray:
    if bias is not None and bias.ndim == 2 and arrays.storage_of(bias):
        # MXNet has a row_sparse bias as a column.
        bias = arrays.stored_as(bias, "").ravel()
    return npx.fully_connected(
        data, weight, None if no_bias else bias, num_hidden, no_bias, flatten
    )


def _filter_shapes(a: SimpleNamespace, data: Shape, transposed: bool = False) -> dict[str, Shape]:
    is_last = a.layout is not None and a.layout.endswith("C")
    channels = data[-1 if is_last else 1]
    outer, inner = (channels, a.num_filter) if transposed else (a.num_filter, channels)
    inner //= a.num_group
    weight = (outer, *a.kernel, inner) if is_last else (outer, inner, *a.kernel)
    return {"weight": weight, "bias": (a.num_filter,)}


@operator(
    "Convolution", "Convolution_v1", present=_WITH_BIAS, shapes=_filter_shapes, hints=_BACK_END
)
def convolution(
    data: ndarray,
    weight: ndarray,
    bias: ndarray | None = None,
    *,
    kernel: Ints,
    stride: Ints = (),
    dilate: Ints = (),
    pad: Ints = (),
    num_filter: int,
    num_group: int = 1,
    no_bias: bool = False,
    layout: str | None = None,
) -> ndarray:
    operands = (data, weight, None if no_bias else bias)
    window = (kernel, stride, dilate, pad)
    return npx.convolution(
        *operands, *window, num_filter, num_group, no_bias=no_bias, layout=layout
    )


@operator(
    "Deconvolution",
    present=_WITH_BIAS,
    shapes=lambda a, data: _filter_shapes(a, data, transposed=True),
    hints=_BACK_END,
)
def deconvolution(
    data: ndarray,
    weight: ndarray,
    bias: ndarray | None = None,
    *,
    kernel: Ints,
    stride: Ints = (),
    dilate: Ints = (),
    pad: Ints = (),
    adj: Ints = (),
    target_shape: Ints = (),
    num_filter: int,
    num_group: int = 1,
    no_bias: bool = True,
    layout: str | None = None,
) -> ndarray:
    window = (kernel, stride, dilate, pad, adj, target_shape)
    return npx.deconvolution(
        data, weight, bias, *window, num_filter, num_group, no_bias=no_bias, layout=layout
    )


@operator(
    "_contrib_DeformableConvolution", present=_WITH_BIAS, shapes=_filter_shapes, hints=_BACK_END
)
def deformable_convolution(
    data: ndarray,
    offset: ndarray,
    weight: ndarray,
    bias: ndarray | None = None,
    *,
    kernel: Ints,
    stride: Ints = (),
    dilate: Ints = (),
    pad: Ints = (),
    num_filter: int,
    num_group: int = 1,
    num_deformable_group: int = 1,
    no_bias: bool = False,
    layout: str | None = None,
) -> ndarray:
    sizes = (kernel, stride, dilate, pad, num_filter, num_group, num_deformable_group)
    return npx.deformable_convolution(
        data, offset, weight, bias, *sizes, no_bias=no_bias, layout=layout
    )


@operator(
    "_contrib_ModulatedDeformableConvolution",
    present=_WITH_BIAS,
    shapes=_filter_shapes,
    hints=(*_BACK_END, "im2col_step"),
)
def modulated_deformable_convolution(
    data: ndarray,
    offset: ndarray,
    mask: ndarray,
    weight: ndarray,
    bias: ndarray | None = None,
    *,
    kernel: Ints,
    stride: Ints = (),
    dilate: Ints = (),
    pad: Ints = (),
    num_filter: int,
    num_group: int = 1,
    num_deformable_group: int = 1,
    no_bias: bool = False,
    layout: str | None = None,
) -> ndarray:
    sizes = (kernel, stride, dilate, pad, num_filter, num_group, num_deformable_group)
    return npx.modulated_deformable_convolution(
        data, offset, mask, weight, bias, *sizes, no_bias=no_bias, layout=layout
    )


@operator("Pooling", "Pooling_v1", hints=_BACK_END)
def pooling(
    data: ndarray,
    *,
    kernel: Ints = (),
    pool_type: str = "max",
    global_pool: bool = False,
    pooling_convention: str = "valid",
    stride: Ints = (),
    pad: Ints = (),
    p_value: int | None = None,
    count_include_pad: bool | None = None,
    layout: str | None = None,
    output_size: Ints | None = None,
) -> ndarray:
    if output_size is not None:
        raise error.NotImplementedError("for an output_size, use contrib.AdaptiveAvgPooling2D")
    windows = (kernel, stride, pad, pool_type, pooling_convention, global_pool)
    return npx.pooling(
        data, *windows, p_value=p_value, count_include_pad=count_include_pad, layout=layout
    )


@operator(
    "Embedding",
    shapes=lambda a, _: {"weight": (a.input_dim, a.output_dim)},
    dtypes=lambda a, _: {"weight": a.dtype},
)
def embedding(
    data: ndarray,
    weight: ndarray,
    *,
    input_dim: int,
    output_dim: int,
    dtype: DType = FLOAT32,
    sparse_grad: bool = False,
) -> ndarray:
    """`dtype` is that of a weight which is yet to be made. The result has the weight's."""
    return npx.embedding(data, weight, input_dim, output_dim, sparse_grad=sparse_grad)


def _rnn_shapes(a: SimpleNamespace, data: Shape) -> dict[str, Shape]:
    if not 0 < a.num_layers <= _MOST_LAYERS:
        raise error.ValueError(f"RNN: num_layers must be 1 to {_MOST_LAYERS}, got {a.num_layers}")
    packing = Packing.checked(
        a.mode, a.num_layers, a.state_size, a.bidirectional, a.projection_size
    )
    states = packing.state_shapes(data[1])
    return {
        "parameters": (packing.size(data[2]),),
        "state": states[0],
        "state_cell": states[-1],
        "sequence_length": (data[1],),
    }


_MOST_LAYERS = 2**12


def _rnn_outputs(a: SimpleNamespace) -> list[str]:
    states = ["state", "state_cell"] if a.mode == "lstm" else ["state"]
    return ["output", *states] if a.state_outputs else ["output"]


@operator(
    "RNN",
    present={
        "state_cell": lambda a: a.mode == "lstm",
        "sequence_length": lambda a: a.use_sequence_length,
    },
    shapes=_rnn_shapes,
    outputs=_rnn_outputs,
)
def rnn(
    data: ndarray,
    parameters: ndarray,
    state: ndarray,
    state_cell: ndarray | None = None,
    sequence_length: ndarray | None = None,
    *,
    state_size: int,
    num_layers: int,
    bidirectional: bool = False,
    mode: str,
    p: float = 0,
    state_outputs: bool = False,
    projection_size: int | None = None,
    lstm_state_clip_min: float | None = None,
    lstm_state_clip_max: float | None = None,
    lstm_state_clip_nan: bool = False,
    use_sequence_length: bool = False,
) -> Any:
    # By position, the lengths of a network without a cell state come in that one's place.
    if mode != "lstm" and use_sequence_length and sequence_length is None:
        state_cell, sequence_length = None, state_cell
    return npx.rnn(
        *(data, parameters, state, state_cell, sequence_length),
        mode=mode,
        state_size=state_size,
        num_layers=num_layers,
        bidirectional=bidirectional,
        state_outputs=state_outputs,
        p=p,
        use_sequence_length=use_sequence_length,
        projection_size=projection_size,
        lstm_state_clip_min=lstm_state_clip_min,
        lstm_state_clip_max=lstm_state_clip_max,
        lstm_state_clip_nan=lstm_state_clip_nan,
    )
