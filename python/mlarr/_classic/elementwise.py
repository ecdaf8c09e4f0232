"""Elementwise operators. Unlike in `np`, a result has the dtype of its operands."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._classic.table import alike, operator
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import is_array
from mlarr._core.dtypes import DType
from mlarr.numpy import ndarray
from mlarr.numpy._axes import may_match
from mlarr.numpy_extension._activations import ACTIVATIONS

type Binary = Callable[[Any, Any], ndarray]


def _round(data: ndarray) -> ndarray:
    """Halves go away from zero."""
    whole = np.trunc(data)
    return np.where(abs(data - whole) >= 0.5, whole + np.sign(data), whole)


_UNARY: dict[str, Callable[[ndarray], ndarray]] = {
    **{
        name: getattr(np, name)
        for name in """
            abs arccos arccosh arcsin arcsinh arctan arctanh cbrt ceil cos cosh degrees exp expm1
            fix floor log log10 log1p log2 logical_not negative radians reciprocal rint sign sin
            sinh sqrt square tan tanh trunc
        """.split()  # noqa: SIM905
    },
    **{name: getattr(npx, name) for name in ("digamma", "erf", "erfinv", "gamma", "gammaln")},
    **{name: ACTIVATIONS[name] for name in ("log_sigmoid", "mish", "relu", "sigmoid", "softsign")},
    "rcbrt": lambda data: 1 / np.cbrt(data),
    "round": _round,
    "rsqrt": lambda data: 1 / np.sqrt(data),
    "_contrib_round_ste": npx.round_ste,
    "_contrib_sign_ste": npx.sign_ste,
}


def _register_unary(name: str, compute: Callable[[ndarray], ndarray]) -> None:
    @operator(name)
    def unary(data: ndarray) -> ndarray:
        return arrays.converted(compute(data), data.dtype)


for _name, _compute in _UNARY.items():
    _register_unary(_name, _compute)


def as_element(operand: Any, data: ndarray) -> Any:
    """The operand of arithmetic on `data`. A number that meets integers loses its fraction."""
    if dtypes.is_float(data.dtype):
        return operand
    if type(operand) is float:
        if not math.isfinite(operand):
            raise error.ValueError(f"{operand} is no value of the array's dtype, {data.dtype}")
        return int(operand)
    return ops.cast(operand, dtype=data.dtype) if arrays.is_traced_number(operand) else operand


def _is_whole(operand: Any) -> bool:
    return not dtypes.is_float(operand.dtype) if is_array(operand) else type(operand) is not float


def _divide(lhs: Any, rhs: Any) -> ndarray:
    if _is_whole(lhs) and _is_whole(rhs):
        # As in C, the quotient of integers is cut toward zero.
        return ops.floor_divide(ops.subtract(lhs, ops.fmod(lhs, rhs)), rhs)
    return ops.divide(lhs, rhs)


def _hypot(lhs: Any, rhs: Any) -> ndarray:
    """As in MXNet, the gradient at the origin is NaN and not 0, also where nothing is stored."""
    length = ops.hypot(lhs, rhs)
    is_away = length != 0
    # A difference of infinite slopes. An absent factor would make a product of them zero.
    root = ops.sqrt(ops.where(is_away, 0, ops.add(lhs, rhs)))
    return ops.where(is_away, length, root - root)


def _in_operands_dtype(compute: Binary) -> Binary:
    def function(lhs: Any, rhs: Any) -> ndarray:
        typed = {x.dtype for x in (lhs, rhs) if is_array(x) and not arrays.is_traced_number(x)}
        dtype = typed.pop() if len(typed) == 1 else dtypes.promote(*typed or [dtypes.FLOAT32])
        return arrays.converted(compute(lhs, rhs), dtype)

    return function


# Either operand may be a number.
ARITHMETIC: dict[str, Binary] = {
    "add": ops.add,
    "sub": ops.subtract,
    "mul": ops.multiply,
    "div": _divide,
    "mod": ops.mod,
    "power": ops.power,
    "maximum": ops.maximum,
    "minimum": ops.minimum,
    "hypot": _in_operands_dtype(_hypot),
}
PREDICATES: dict[str, Binary] = {
    name: _in_operands_dtype(getattr(np, name.replace("lesser", "less")))
    for name in (
        *("equal", "not_equal", "greater", "greater_equal", "lesser", "lesser_equal"),
        *("logical_and", "logical_or", "logical_xor"),
    )
}
_OLD_STEMS = {"add": "plus", "sub": "minus"}


def _register_binary(kind: str, compute: Binary) -> None:
    stem = _OLD_STEMS.get(kind, kind)
    # "greater_equal" was once "_Greater_Equal", and with a scalar "_GreaterEqualScalar".
    capitals = stem.title()
    joined = capitals.replace("_", "")
    canonical = [f"elemwise_{kind}"] if kind in ("add", "sub", "mul", "div") else []
    fit = as_element if kind in ARITHMETIC else lambda scalar, data: scalar

    @operator(*dict.fromkeys((f"broadcast_{kind}", f"broadcast_{stem}")))
    def broadcasting(lhs: ndarray, rhs: ndarray) -> ndarray:
        return compute(lhs, rhs)

    names = dict.fromkeys((*canonical, f"_{kind}", f"_{stem}", f"_{capitals}"))

    @operator(*names, shapes=alike("rhs"))
    def matching(lhs: ndarray, rhs: ndarray) -> ndarray:
        check_same_shape(lhs, rhs)
        return compute(lhs, rhs)

    # `is_int` only repeats how the scalar was written.
    @operator(f"_{stem}_scalar", f"_{joined}Scalar", hints=("is_int",))
    def with_scalar(data: ndarray, *, scalar: float = 1) -> ndarray:
        return compute(data, fit(scalar, data))

    if kind in ("sub", "div", "mod", "power"):

        @operator(f"_r{stem}_scalar", f"_R{joined}Scalar", hints=("is_int",))
        def after_scalar(data: ndarray, *, scalar: float = 1) -> ndarray:
            return compute(fit(scalar, data), data)


for _name, _binary in (ARITHMETIC | PREDICATES).items():
    _register_binary(_name, _binary)


def check_same_shape(first: ndarray, *others: ndarray) -> None:
    for other in others:
        if not may_match(first.shape, other.shape):
            raise error.ValueError(f"shapes must match, got {first.shape} and {other.shape}")


@operator("add_n", "ElementWiseSum", "_grad_add", count="num_args")
def add_n(*args: ndarray) -> ndarray:
    check_same_shape(*args)
    return functools.reduce(ops.add, args) if len(args) > 1 else args[0].copy()


@operator("clip")
def clip(data: ndarray, *, a_min: float, a_max: float) -> ndarray:
    low, high = (x if x in (-math.inf, math.inf) else as_element(x, data) for x in (a_min, a_max))
    return arrays.converted(np.clip(data, low, high), data.dtype)


@operator("hard_sigmoid")
def hard_sigmoid(data: ndarray, *, alpha: float = 0.2, beta: float = 0.5) -> ndarray:
    return np.clip(data * alpha + beta, 0, 1)


@operator("smooth_l1")
def smooth_l1(data: ndarray, *, scalar: float = 1.0) -> ndarray:
    return npx.smooth_l1(data, scalar)


@operator("_contrib_quadratic")
def quadratic(data: ndarray, *, a: float = 0, b: float = 0, c: float = 0) -> ndarray:
    if arrays.storage_of(data):
        # Each term is zero where the data are.
        return arrays.converted(data * a * data + data * b + c, data.dtype)
    return arrays.converted((data * a + b) * data + c, data.dtype)


@operator("_contrib_div_sqrt_dim")
def div_sqrt_dim(data: ndarray) -> ndarray:
    if not data.ndim:
        raise error.ValueError("needs at least one axis, got shape ()")
    return data / np.sqrt(arrays.filled((), data.shape[-1], dtypes.float_for(data.dtype)))


@operator("_copy", "identity", "_copyto", "_CrossDeviceCopy")
def identity(data: ndarray) -> ndarray:
    return data.copy()


@operator("_identity_with_attr_like_rhs", shapes=alike("rhs"))
def identity_like(lhs: ndarray, rhs: ndarray) -> ndarray:
    check_same_shape(lhs, rhs)
    return lhs.copy()


@operator("BlockGrad", "stop_gradient")
def stop_gradient(data: ndarray) -> ndarray:
    return npx.stop_gradient(data)


@operator("Cast", "cast")
def cast(data: ndarray, *, dtype: DType) -> ndarray:
    return data.astype(dtype)


@operator("amp_cast")
def amp_cast(data: ndarray, *, dtype: DType) -> ndarray:
    """Mixed precision leaves integers alone."""
    return data.astype(dtype if dtypes.is_float(data.dtype) else data.dtype)


@operator("amp_multicast", outputs=lambda a: a.num_outputs)
def amp_multicast(*data: ndarray, num_outputs: int, cast_narrow: bool = False) -> list[ndarray]:
    if num_outputs != len(data):
        raise error.ValueError(f"num_outputs is {num_outputs}, got {len(data)} inputs")
    floats = [each.dtype for each in data if dtypes.is_float(each.dtype)]
    choose = min if cast_narrow else max
    dtype = choose(floats, key=lambda each: each.itemsize, default=dtypes.FLOAT32)
    return [amp_cast(each, dtype=dtype) for each in data]
