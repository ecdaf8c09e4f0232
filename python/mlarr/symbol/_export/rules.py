"""The MXNet operators for each op of the dialect. Where it can, it picks those that 1.x has too."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from mlarr._core import dtypes
from mlarr._graph.size import same_size
from mlarr.symbol._export.sizes import Untranslatable, apply
from mlarr.symbol.symbol import Symbol

if TYPE_CHECKING:
    from mlarr.symbol._export.translation import Call

RULES: dict[str, Callable[[Call], Any]] = {}
# Ops that only move elements, which MXNet does not do for bools.
MOVES = ("broadcast_to", "concatenate", "gather", "pick", "slice", "transpose", "update", "where")

_UNARY = {
    **{
        name: name
        for name in """
            abs arccos arccosh arcsin arcsinh arctan arctanh cbrt ceil cos cosh digamma erf erfinv
            exp expm1 floor gamma gammaln log log10 log1p log2 negative relu sigmoid sign sin sinh
            sqrt tan tanh trunc
        """.split()  # noqa: SIM905
    },
    "stop_gradient": "BlockGrad",
}
# For two arrays, for a number on the right, and for one on the left.
_BINARY = {
    "add": ("broadcast_add", "_plus_scalar", "_plus_scalar"),
    "subtract": ("broadcast_sub", "_minus_scalar", "_rminus_scalar"),
    "multiply": ("broadcast_mul", "_mul_scalar", "_mul_scalar"),
    "divide": ("broadcast_div", "_div_scalar", "_rdiv_scalar"),
    "mod": ("broadcast_mod", "_mod_scalar", "_rmod_scalar"),
    "power": ("broadcast_power", "_power_scalar", "_rpower_scalar"),
    "maximum": ("broadcast_maximum", "_maximum_scalar", None),
    "minimum": ("broadcast_minimum", "_minimum_scalar", None),
    "hypot": ("broadcast_hypot", "_hypot_scalar", "_hypot_scalar"),
    **{
        name: (f"_npi_{name}", None, None)
        for name in """
            arctan2 bitwise_and bitwise_or bitwise_xor copysign floor_divide fmod gcd matmul
        """.split()  # noqa: SIM905
    },
    **{
        name: (f"_npi_{name}", f"_npi_{name}_scalar", None)
        for name in ("equal", "not_equal", "greater", "greater_equal", "less", "less_equal")
    },
    **{f"{side}_shift": (f"_npi_bitwise_{side}_shift", None, None) for side in ("left", "right")},
}
_LOGICAL = {"bitwise_and": "minimum", "bitwise_or": "maximum", "bitwise_xor": "not_equal"}
_LOGICAL |= {"add": "maximum", "multiply": "minimum", "maximum": "maximum", "minimum": "minimum"}


def rule(*names: str) -> Callable[[Callable[[Call], Any]], None]:
    return lambda translate: RULES.update(dict.fromkeys(names, translate))


def _mode(call: Call) -> str:
    # MXNet cannot raise, and an index that is in range means the same when it wraps.
    return "clip" if call["mode"] == "clip" else "wrap"


@rule(*_UNARY)
def _unary(call: Call) -> Symbol:
    return apply(_UNARY[call.name], call.array(0))


@rule(*_BINARY)
def _binary(call: Call) -> Symbol:
    if call.result.dtype == dtypes.BOOL and call.name in _LOGICAL:
        # MXNet 1.x has no arithmetic on bools.
        numbers = [call.array(side).astype("int32") for side in (0, 1)]
        return apply(f"broadcast_{_LOGICAL[call.name]}", *numbers).astype("bool")
    both, *with_number = _BINARY[call.name]
    for side, op in zip((1, 0), with_number, strict=True):
        if op is not None and call.number(side) is not None:
            return apply(op, call.array(1 - side), scalar=call.number(side))
    return apply(both, call.array(0), call.array(1))


@rule("invert")
def _invert(call: Call) -> Symbol:
    is_flag = call.result.dtype == dtypes.BOOL
    return apply("_npi_logical_not" if is_flag else "_npi_bitwise_not", call.array(0))


@rule("rint")
def _rint(call: Call) -> Symbol:
    # MXNet's `rint` sends halves down, and its `around` to the even neighbour.
    return apply("_npi_around", call.array(0))


@rule("erfc")
def _erfc(call: Call) -> Symbol:
    return apply("_rminus_scalar", apply("erf", call.array(0)), scalar=1)


@rule("softrelu")
def _softrelu(call: Call) -> Symbol:
    return apply("Activation", call.array(0), act_type="softrelu")


@rule("watch")
def _same(call: Call) -> Symbol:
    return call.array(0)


@rule("cast")
def _cast(call: Call) -> Any:
    number, dtype = call.number(0), call.result.dtype
    if number is not None and math.isfinite(number):
        return dtype.type(number).item()
    return call.array(0) if dtype == call.operands[0].dtype else call.array(0).astype(dtype)


@rule("where")
def _where(call: Call) -> Symbol:
    return apply("_npi_where", *map(call.array, range(3)))


@rule("from_size")
def _from_size(call: Call) -> Symbol:
    return call.reshaped(call.sizes.value(call["size"]), (1,))


@rule("reshape")
def _reshape(call: Call) -> Symbol:
    return call.reshaped(call.array(0), call.shape(0))


@rule("broadcast_to")
def _broadcast(call: Call) -> Symbol:
    if call.number(0) is not None:
        return call.sizes.filled(call.result.shape, call.number(0), call.result.dtype)
    return call.sizes.broadcast(call.array(0), call.shape(0), call.result.shape)


@rule("iota")
def _iota(call: Call) -> Symbol:
    shape, axis = call.result.shape, call["axis"]
    line = tuple(size if each == axis else 1 for each, size in enumerate(shape))
    positions = call.sizes.positions(shape[axis], call.result.dtype)
    return call.sizes.broadcast(call.sizes.reshape(positions, (shape[axis],), line), line, shape)


@rule("transpose")
def _transpose(call: Call) -> Symbol:
    return apply("transpose", call.array(0), axes=call["axes"]) if call["axes"] else call.array(0)


@rule("concatenate")
def _concatenate(call: Call) -> Symbol:
    return apply("Concat", *map(call.array, range(len(call.operands))), dim=call["axis"])


@rule("slice")
def _slice(call: Call) -> Symbol:
    if any(same_size(size, 0) for size in call.result.shape):
        return call.sizes.filled(call.result.shape, 0, call.result.dtype)
    return call.sizes.slice(call.array(0), call.shape(0), call.attributes)


@rule("update")
def _update(call: Call) -> Symbol:
    if any(same_size(size, 0) for size in call["sizes"]):
        return call.array(0)
    values = call.sizes.broadcast(call.array(1), call.shape(1), call["sizes"])
    bounds = call.sizes.bounds(call.shape(0), call.attributes)
    if any(step != 1 for step in bounds["step"]):
        return apply("_slice_assign", call.array(0), values, **bounds)

    # `_slice_assign` has no gradient in MXNet, so the values are joined with what surrounds them.
    def surround(base: Symbol, axis: int) -> Symbol:
        if axis == len(bounds["step"]):
            return values
        begin, end = bounds["begin"][axis], bounds["end"][axis]
        if begin is None and end is None:
            return surround(base, axis + 1)
        parts = [
            *([] if begin is None else [base.slice_axis(axis, 0, begin)]),
            surround(base.slice_axis(axis, begin or 0, end), axis + 1),
            *([] if end is None else [base.slice_axis(axis, end, None)]),
        ]
        return apply("Concat", *parts, dim=axis)

    return surround(call.array(0), 0)


@rule("sum", "mean", "max", "min", "prod", "norm")
def _reduce(call: Call) -> Symbol:
    data, axes, dtype = call.array(0), call["axes"], call.result.dtype
    if not axes:
        return abs(data) if call.name == "norm" else data
    if dtype == dtypes.BOOL:
        data = data.astype("int32")
    keeps = call["keepdims"] or not call.result.shape
    result = apply(call.name, data, axis=axes, keepdims=keeps)
    if not call.result.shape:
        result = call.reshaped(result, (1,) * len(axes))
    return result.astype(dtype) if dtype == dtypes.BOOL else result


@rule("argmax", "argmin", "softmax", "log_softmax")
def _along_axis(call: Call) -> Symbol:
    op = f"_npi_{call.name}" if call.name.startswith("arg") else call.name
    return apply(op, call.array(0), axis=call["axis"])


@rule("cumsum")
def _cumsum(call: Call) -> Symbol:
    def oriented(data: Symbol) -> Symbol:
        return apply("reverse", data, axis=call["axis"]) if call["reverse"] else data

    return oriented(apply("cumsum", oriented(call.array(0)), axis=call["axis"]))


@rule("argsort")
def _argsort(call: Call) -> Symbol:
    options = {"axis": call["axis"], "is_ascend": not call["descending"], "dtype": "int64"}
    return apply("argsort", call.array(0), **options)


@rule("top_k")
def _top_k(call: Call) -> Symbol:
    (count,) = call["count"]
    if not isinstance(count, int):
        raise Untranslatable("a number of extremes that varies")
    return apply("topk", call.array(0), k=count, is_ascend=not call["descending"], dtype="int64")


@rule("pick")
def _pick(call: Call) -> Symbol:
    axis = call["axis"]
    picked = apply("pick", call.array(0), call.array(1), axis=axis, keepdims=True, mode=_mode(call))
    return call.reshaped(picked, (*call.shape(0)[:axis], 1, *call.shape(0)[axis + 1 :]))


@rule("gather")
def _gather(call: Call) -> Symbol:
    axis, count, shape = call["axis"], len(call.operands) - 1, call.shape(0)
    if count == 1:
        return apply("take", call.array(0), call.array(1), axis=axis, mode=_mode(call))

    # Several indices become one, into the merged axes.
    def extent(size: Any) -> Symbol:
        if isinstance(size, int):
            return call.sizes.filled((1,), size, dtypes.INT64)
        return call.sizes.value(size)

    def step(flat: Symbol, number: int) -> Symbol:
        size, index = extent(shape[axis + number]), call.array(number + 1).astype("int64")
        if call["mode"] == "clip":
            last = apply("_minus_scalar", size, scalar=1)
            index = apply("broadcast_minimum", apply("_maximum_scalar", index, scalar=0), last)
        else:
            index = apply("broadcast_mod", index, size)
        return apply("broadcast_add", apply("broadcast_mul", flat, size), index)

    flat = functools.reduce(step, range(count), extent(0))
    merged = (*shape[:axis], math.prod(shape[axis : axis + count]), *shape[axis + count :])
    taken = apply("take", call.sizes.reshape(call.array(0), shape, merged), flat, axis=axis)
    if any(operand.shape for operand in call.operands[1:]):
        return taken
    return call.reshaped(taken, (*shape[:axis], 1, *shape[axis + count :]))


@rule("random_uniform", "random_normal", "random_exponential", "random_between")
def _random(call: Call) -> Symbol:
    kind = "uniform" if call.name == "random_between" else call.name.removeprefix("random_")
    draws = apply(
        f"_random_{kind}_like", call.sizes.filled(call.result.shape, 0, call.result.dtype)
    )
    if call.name != "random_between":
        return draws
    low, high = call.array(1), call.array(2)
    return apply(
        "broadcast_add", apply("broadcast_mul", draws, apply("broadcast_sub", high, low)), low
    )
