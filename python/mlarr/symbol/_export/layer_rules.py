"""Operators for the dialect's layers, where no call of an `npx` function stands for them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from mlarr.symbol._export.rules import rule
from mlarr.symbol._export.sizes import Untranslatable, apply
from mlarr.symbol.symbol import Symbol

if TYPE_CHECKING:
    from mlarr.symbol._export.translation import Call


def _window(call: Call) -> dict[str, Any]:
    padding = call["pad_before"]
    settings = {"kernel": call["kernel"], "stride": call["strides"], "pad": padding}
    is_fixed = all(isinstance(size, int) for sizes in settings.values() for size in sizes)
    if not is_fixed or padding != call["pad_after"]:
        raise Untranslatable(f"{call.name} with uneven padding, or with a window that varies")
    return settings


@rule("fully_connected")
def _fully_connected(call: Call) -> Symbol:
    units, has_bias = call.shape(1)[0], len(call.operands) > 2
    product = apply("_npi_matmul", call.array(0), call.array(1).transpose())
    if not isinstance(units, int) or len(call.shape(0)) < 2:
        return apply("broadcast_add", product, call.array(2)) if has_bias else product
    options = {"num_hidden": units, "no_bias": not has_bias, "flatten": False}
    return apply("FullyConnected", *map(call.array, range(len(call.operands))), **options)


@rule("convolution")
def _convolution(call: Call) -> Symbol:
    if not isinstance(call.shape(1)[0], int):
        raise Untranslatable("a number of filters that varies")
    return apply(
        "Convolution",
        *map(call.array, range(len(call.operands))),
        dilate=call["dilations"],
        num_filter=call.shape(1)[0],
        num_group=call["groups"],
        no_bias=len(call.operands) < 3,
        **_window(call),
    )


@rule("max_pool", "sum_pool")
def _pool(call: Call) -> Symbol:
    if any(step != 1 for step in call["dilations"]):
        raise Untranslatable("pooling with gaps")
    kind = call.name.removesuffix("_pool")
    return apply("Pooling", call.array(0), pool_type=kind, **_window(call))
