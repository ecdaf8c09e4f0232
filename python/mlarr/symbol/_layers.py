"""The classic operator behind each `npx` function that has one."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mlarr import error, util
from mlarr._classic import OPERATORS, Operator

# Where the name, or "_contrib_" or "_npx_" and the name, is not the operator's.
_RENAMED = {
    "activation": "Activation",
    "batch_flatten": "Flatten",
    "batch_norm": "BatchNorm",
    "convolution": "Convolution",
    "ctc_loss": "CTCLoss",
    "deconvolution": "Deconvolution",
    "deformable_convolution": "_contrib_DeformableConvolution",
    "dropout": "Dropout",
    "embedding": "Embedding",
    "fully_connected": "FullyConnected",
    "group_norm": "GroupNorm",
    "instance_norm": "InstanceNorm",
    "layer_norm": "LayerNorm",
    "leaky_relu": "LeakyReLU",
    "modulated_deformable_convolution": "_contrib_ModulatedDeformableConvolution",
    "pooling": "Pooling",
    "reshape": "_npx_reshape",
    "rnn": "RNN",
    "roi_pooling": "ROIPooling",
    "sequence_last": "SequenceLast",
    "sequence_mask": "SequenceMask",
    "sequence_reverse": "SequenceReverse",
    "slice_channel": "SliceChannel",
}


def operator_behind(name: str) -> Operator | None:
    # Only these two have another name in 2.0, and neither release knows the other's.
    if name.endswith("deformable_convolution") and util.is_np_array():
        return OPERATORS[f"_npx_{name}"]
    candidates = (_RENAMED.get(name, name), f"_contrib_{name}", f"_npx_{name}")
    return next((OPERATORS[each] for each in candidates if each in OPERATORS), None)


def _stated_by_weight(
    op: Operator, shape: Sequence[Any], given: Mapping[str, Any]
) -> dict[str, Any]:
    """What `npx` reads off the weight, and the operator must be told."""
    if op.name == "FullyConnected":
        return {"num_hidden": shape[0]}
    if op.name == "Embedding":
        return {"input_dim": shape[0], "output_dim": shape[1]}
    is_last = str(given.get("layout")).endswith("C")
    inner = shape[-1 if is_last else 1]
    transposed = inner and inner * given.get("num_group", 1)
    return {
        "kernel": tuple(shape[1:-1] if is_last else shape[2:]),
        "num_filter": transposed if op.name == "Deconvolution" else shape[0],
    }


def operator_arguments(
    op: Operator,
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    shape_of: Callable[[Any], Sequence[Any] | None],
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The operator's inputs and attributes for a call of its `npx` function."""
    try:
        call = inspect.signature(function).bind(*args, **kwargs)
    except TypeError as cause:
        raise error.TypeError(f"{function.__name__}: {cause}") from None
    # The two have different defaults, so the function's are spelled out.
    call.apply_defaults()
    given = {key: value for key, value in call.arguments.items() if value is not None}
    if "axis" in call.arguments and op.attributes["axis"].takes_none:
        given["axis"] = call.arguments["axis"]
    # An input that has another name there, as `x` for `data`, has the same place.
    roles = [
        role if role in given or role in list(call.arguments)[: len(op.inputs)] else key
        for role, key in zip(op.inputs, call.arguments, strict=False)
    ]
    pairs = zip(op.inputs, roles, strict=False)
    inputs = {role: given.pop(key) for role, key in pairs if key in given}
    attributes = {key: value for key, value in given.items() if key in op.attributes}
    if attributes.get("forward_stype") == "default":
        del attributes["forward_stype"]
    if "no_bias" in op.attributes:
        attributes.setdefault("no_bias", "bias" not in inputs)
    shape = shape_of(inputs["weight"]) if "weight" in inputs else None
    if shape is not None and len(shape) > 1:
        attributes = {**_stated_by_weight(op, shape, attributes), **attributes}
    return inputs, attributes
