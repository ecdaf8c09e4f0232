"""MXNet's operators for `np` and `npx` functions, whose attributes need translating."""

from __future__ import annotations

import dataclasses
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._classic import OPERATORS, operator
from mlarr._classic.attributes import Ints
from mlarr._core.dtypes import DType
from mlarr.numpy import ndarray
from mlarr.symbol._numpy_mirrors import named


@named("concatenate", count="num_args")
def concatenate(*data: ndarray, dim: int | None = 1, axis: Any = "dim") -> ndarray:
    return np.concatenate(data, dim if axis == "dim" else axis)


@named("stack", count="num_args")
def stack(*data: ndarray, axis: int = 0) -> ndarray:
    return np.stack(data, axis)


@operator("_npx_reshape", "_npi_reshape")
def coded_reshape(
    a: ndarray, *, newshape: Ints, reverse: bool = False, order: str = "C"
) -> ndarray:
    return npx.reshape(a, newshape, reverse, order)


@operator("_np_reshape")
def reshape(a: ndarray, *, newshape: Ints, order: str = "C") -> ndarray:
    return np.reshape(a, newshape, order=order)


@named("broadcast_to")
def broadcast_to(array: ndarray, *, shape: Ints) -> ndarray:
    """A size of -2 keeps the axis as it is."""
    old = (1,) * (len(shape) - array.ndim) + array.shape
    pairs = zip(old, shape, strict=False)
    return np.broadcast_to(array, [had if size == -2 else size for had, size in pairs])


@named("repeats")
def repeat_each(data: ndarray, *, repeats: Ints, axis: int | None = None) -> ndarray:
    return np.repeat(data, repeats[0] if len(repeats) == 1 else list(repeats), axis)


@named("pad")
def pad(
    data: ndarray,
    *,
    pad_width: Any,
    mode: str = "constant",
    constant_values: float = 0,
    reflect_type: str = "even",
) -> ndarray:
    if mode == "constant":
        return np.pad(data, pad_width, constant_values=constant_values)
    reflects = mode in ("reflect", "symmetric")
    return np.pad(data, pad_width, mode, **({"reflect_type": reflect_type} if reflects else {}))


@named("where_lscalar")
def where_or_scalar(condition: ndarray, x: ndarray, *, scalar: float = 0) -> Any:
    return np.where(condition, scalar, x)


@named("where_rscalar")
def where_else_scalar(condition: ndarray, y: ndarray, *, scalar: float = 0) -> Any:
    return np.where(condition, y, scalar)


@named("where_scalar2")
def where_of_scalars(condition: ndarray, *, x: float = 0, y: float = 0) -> Any:
    return np.where(condition, float(x), float(y))


@named("advanced_indexing")
def index(data: ndarray, indices: ndarray) -> ndarray:
    return data[indices]


@named("advanced_indexing_multiple")
def index_several_axes(data: ndarray, indices: ndarray) -> ndarray:
    return data[tuple(indices)]


@named("tensordot")
def tensordot(a: ndarray, b: ndarray, *, a_axes_summed: Ints, b_axes_summed: Ints) -> ndarray:
    return np.tensordot(a, b, (a_axes_summed, b_axes_summed))


@named("tensordot_int_axes")
def tensordot_last_axes(a: ndarray, b: ndarray, *, axes: int) -> ndarray:
    return np.tensordot(a, b, axes)


@named("einsum", count="num_args", hints=("optimize",))
def einsum(*data: ndarray, subscripts: str) -> Any:
    return np.einsum(subscripts, *data)


@named("norm")
def norm(
    data: ndarray,
    *,
    ord: float = 2,
    axis: Ints | None = None,
    keepdims: bool = False,
    flag: int = -1,
) -> ndarray:
    """`flag` stands for the orders that are no number."""
    return np.linalg.norm(data, {-2: None, 1: None, 2: "nuc"}.get(flag, ord), axis, keepdims)


@named("cholesky")
def cholesky(a: ndarray, *, lower: bool = True) -> ndarray:
    return np.linalg.cholesky(a, upper=not lower)


@named("arange", hints=("infer_range",))
def arange(
    *,
    start: float,
    stop: float | None = None,
    step: float = 1,
    repeat: int = 1,
    dtype: DType | None = None,
) -> ndarray:
    return np.repeat(np.arange(start, stop, step, dtype), repeat)


def _typed_value(given: dict[str, Any], plain: str, spelling: str) -> Any:
    """2.0 has an attribute for each kind of number, and `value_type` picks one."""
    kind = {"0": "int", "1": "uint", "2": "double"}.get(str(given.get("value_type")))
    text = given.get(plain if kind is None else spelling.format(kind))
    try:
        return float(text) if kind in (None, "double") else int(text)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise error.ValueError(f"{plain} must be a number, got {given}") from None


@named("full")
def full(*, shape: Ints = (), dtype: DType | None = None, **given: Any) -> ndarray:
    return np.full(shape, _typed_value(given, "value", "{}_value"), dtype or "float32")


@named("linspace")
def linspace(*, num: int, endpoint: bool = True, dtype: DType | None = None, **given: Any) -> Any:
    start, stop = (_typed_value(given, key, key + "_{}") for key in ("start", "stop"))
    return np.linspace(start, stop, num, endpoint, dtype=dtype)


def _sample(draw: Any, given: Any, arrays: Any, size: Any, dtype: DType | None) -> Any:
    """A parameter that is not an attribute is the next input."""
    if given.count(None) != len(arrays):
        raise error.ValueError(f"needs {given.count(None)} inputs, got {len(arrays)}")
    remaining = iter(arrays)
    return draw(*[next(remaining) if x is None else x for x in given], size=size, dtype=dtype)


@named("normal")
def normal(
    input1: ndarray | None = None,
    input2: ndarray | None = None,
    *,
    loc: float | None = None,
    scale: float | None = None,
    size: Ints | None = None,
    dtype: DType | None = None,
) -> Any:
    arrays = [each for each in (input1, input2) if each is not None]
    return _sample(np.random.normal, (loc, scale), arrays, size, dtype)


@named("uniform")
def uniform(
    input1: ndarray | None = None,
    input2: ndarray | None = None,
    *,
    low: float | None = None,
    high: float | None = None,
    size: Ints | None = None,
    dtype: DType | None = None,
) -> Any:
    arrays = [each for each in (input1, input2) if each is not None]
    return _sample(np.random.uniform, (low, high), arrays, size, dtype)


@operator("_npx_index_add")
def index_add(a: ndarray, ind: ndarray, val: ndarray) -> ndarray:
    return npx.index_add(a, ind, val)


@operator("_npx_index_update")
def index_update(a: ndarray, ind: ndarray, val: ndarray) -> ndarray:
    return npx.index_update(a, ind, val)


@operator("_npx_nonzero")
def nonzero(x: ndarray) -> ndarray:
    return npx.nonzero(x)


@operator("_npx_constraint_check")
def constraint_check(input: ndarray, *, msg: str = "Constraint violated.") -> ndarray:
    return npx.constraint_check(input, msg)


operator("_npx_relu")(OPERATORS["relu"].function)
operator("_npx_sigmoid")(OPERATORS["sigmoid"].function)
# The one name that both releases read.
operator("cumsum")(OPERATORS["_npi_cumsum"].function)
for _name, _old_name in {
    "_npx_deformable_convolution": "_contrib_DeformableConvolution",
    "_npx_modulated_deformable_convolution": "_contrib_ModulatedDeformableConvolution",
}.items():
    OPERATORS[_name] = dataclasses.replace(OPERATORS[_old_name], names=(_name,))
