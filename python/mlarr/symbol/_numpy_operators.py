"""The operators that MXNet wrote to files for `np` functions: 1.x as _np_*, and both as _npi_*."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._classic import OPERATORS, operator
from mlarr._classic.attributes import Ints
from mlarr._classic.table import with_signature
from mlarr._core.dtypes import DType
from mlarr.numpy import ndarray

_UNARY = """
    absolute arccos arccosh arcsin arcsinh arctan arctanh bitwise_not cbrt ceil copy cos cosh
    degrees exp expm1 fix floor isfinite isinf isnan isneginf isposinf log log10 log1p log2
    logical_not negative radians reciprocal rint sign sin sinh sqrt square tan tanh trunc
"""
_BINARY = """
    add arctan2 bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor copysign
    equal floor_divide fmax fmin fmod gcd greater greater_equal hypot lcm ldexp less less_equal
    logaddexp logical_and logical_or logical_xor maximum minimum mod multiply not_equal power
    subtract true_divide
"""
# Functions, and after the colon their inputs and then the keywords that are attributes.
_MIRRORED = f"""
    {" ".join(_UNARY.split())}: x;
    dot kron matmul polyval linalg.solve: a b;
    linalg.det linalg.inv linalg.eig linalg.eigvals linalg.qr linalg.slogdet: a;
    sum prod mean: a; axis dtype keepdims initial
    max min: a; axis keepdims initial
    std var: a; axis dtype ddof keepdims
    all any argmax argmin: a; axis keepdims
    cumsum: a; axis dtype
    linalg.eigh linalg.eigvalsh: a; UPLO
    linalg.tensorinv: a; ind
    logspace: ; start stop num endpoint base dtype
    squeeze flip: a; axis
    transpose: a; axes
    moveaxis: a; source destination
    rollaxis: a; axis start
    roll: a; shift axis
    rot90: a; k axes
    repeat: a; repeats axis
    diag diagflat tril triu: a; k
    diagonal trace: a; offset axis1 axis2
    diff: a; n axis
    around: a; decimals
    nan_to_num: a; nan posinf neginf
    full_like: a; fill_value dtype
    where: condition x y;
    cross: a b; axisa axisb axisc
    zeros ones: ; shape dtype
    eye: ; N M k dtype
    tri: ; N M k dtype
    indices: ; dimensions dtype
    hanning hamming blackman: ; M dtype
"""
# The device that made a file, and whether `nan_to_num` could reuse its input.
_HINTS = ("ctx", "copy")


def _register(
    name: str, function: Callable[..., Any], hints: tuple[str, ...] = (), **rules: Any
) -> None:
    # One operator for each name, so that a file keeps the name that its release knows.
    for prefix in ("_npi_", "_np_"):
        operator(prefix + name, hints=(*_HINTS, *hints), **rules)(function)


def _named[F: Callable[..., Any]](name: str, **rules: Any) -> Callable[[F], F]:
    def register(function: F) -> F:
        _register(name, function, **rules)
        return function

    return register


def _mirror(path: str, inputs: list[str], attributes: list[str]) -> None:
    name = path.removeprefix("linalg.")
    target = getattr(np if name == path else np.linalg, name)

    def function(*arrays: ndarray, **options: Any) -> Any:
        return target(*arrays, **{k: v for k, v in options.items() if v is not None})

    kinds = {"dtype": "DType | None", "keepdims": "bool"}
    with_signature(function, inputs, **{key: (kinds.get(key, "Any"), None) for key in attributes})
    _register(name, function, outputs=2 if name in ("eig", "eigh", "qr", "slogdet") else 1)


def _mirror_binary(name: str) -> None:
    target = getattr(np, name)

    def number(scalar: float, is_int: bool | None) -> float:
        return scalar if is_int is None else int(scalar) if is_int else float(scalar)

    @_named(name)
    def both(lhs: ndarray, rhs: ndarray) -> Any:
        return target(lhs, rhs)

    @_named(f"{name}_scalar")
    def with_scalar(data: ndarray, *, scalar: float, is_int: bool | None = None) -> Any:
        return target(data, number(scalar, is_int))

    @_named(f"r{name}_scalar")
    def after_scalar(data: ndarray, *, scalar: float, is_int: bool | None = None) -> Any:
        return target(number(scalar, is_int), data)


for _line in _MIRRORED.strip().splitlines():
    _paths, _inputs, _attributes = (part.split() for part in _line.replace(":", ";").split(";"))
    for _path in _paths:
        _mirror(_path, _inputs, _attributes)
for _name in _BINARY.split():
    _mirror_binary(_name)


def _mirror_stack(name: str) -> None:
    # `dim` is left over from the code that MXNet shares with Concat; the name tells the axis.
    @_named(name, count="num_args", hints=("dim",))
    def stack(*data: ndarray) -> Any:
        return getattr(np, name)(data)


for _name in ("vstack", "hstack", "dstack", "column_stack"):
    _mirror_stack(_name)


@_named("concatenate", count="num_args")
def concatenate(*data: ndarray, dim: int | None = 1, axis: Any = "dim") -> ndarray:
    return np.concatenate(data, dim if axis == "dim" else axis)


@_named("stack", count="num_args")
def stack(*data: ndarray, axis: int = 0) -> ndarray:
    return np.stack(data, axis)


def _mirror_split(name: str, along: int) -> None:
    @_named(name, outputs=lambda a: a.sections or len(a.indices), hints=("axis", "squeeze_axis"))
    def split(data: ndarray, *, indices: Ints = (), sections: int = 0) -> list[ndarray]:
        axis = along if data.ndim > 1 else 0
        return [part.copy() for part in np.split(data, sections or indices[1:], axis)]


_mirror_split("hsplit", 1)
_mirror_split("dsplit", 2)


@operator("_npx_reshape", "_npi_reshape")
def coded_reshape(
    a: ndarray, *, newshape: Ints, reverse: bool = False, order: str = "C"
) -> ndarray:
    return npx.reshape(a, newshape, reverse, order)


@operator("_np_reshape")
def reshape(a: ndarray, *, newshape: Ints, order: str = "C") -> ndarray:
    return np.reshape(a, newshape, order=order)


@_named("broadcast_to")
def broadcast_to(array: ndarray, *, shape: Ints) -> ndarray:
    """A size of -2 keeps the axis as it is."""
    old = (1,) * (len(shape) - array.ndim) + array.shape
    pairs = zip(old, shape, strict=False)
    return np.broadcast_to(array, [had if size == -2 else size for had, size in pairs])


@_named("repeats")
def repeat_each(data: ndarray, *, repeats: Ints, axis: int | None = None) -> ndarray:
    return np.repeat(data, repeats[0] if len(repeats) == 1 else list(repeats), axis)


@_named("pad")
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


@_named("where_lscalar")
def where_or_scalar(condition: ndarray, x: ndarray, *, scalar: float = 0) -> Any:
    return np.where(condition, scalar, x)


@_named("where_rscalar")
def where_else_scalar(condition: ndarray, y: ndarray, *, scalar: float = 0) -> Any:
    return np.where(condition, y, scalar)


@_named("where_scalar2")
def where_of_scalars(condition: ndarray, *, x: float = 0, y: float = 0) -> Any:
    return np.where(condition, float(x), float(y))


@_named("advanced_indexing")
def index(data: ndarray, indices: ndarray) -> ndarray:
    return data[indices]


@_named("advanced_indexing_multiple")
def index_several_axes(data: ndarray, indices: ndarray) -> ndarray:
    return data[tuple(indices)]


@_named("tensordot")
def tensordot(a: ndarray, b: ndarray, *, a_axes_summed: Ints, b_axes_summed: Ints) -> ndarray:
    return np.tensordot(a, b, (a_axes_summed, b_axes_summed))


@_named("tensordot_int_axes")
def tensordot_last_axes(a: ndarray, b: ndarray, *, axes: int) -> ndarray:
    return np.tensordot(a, b, axes)


@_named("einsum", count="num_args", hints=("optimize",))
def einsum(*data: ndarray, subscripts: str) -> Any:
    return np.einsum(subscripts, *data)


@_named("norm")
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


@_named("cholesky")
def cholesky(a: ndarray, *, lower: bool = True) -> ndarray:
    return np.linalg.cholesky(a, upper=not lower)


@_named("arange", hints=("infer_range",))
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


@_named("full")
def full(*, shape: Ints = (), dtype: DType | None = None, **given: Any) -> ndarray:
    return np.full(shape, _typed_value(given, "value", "{}_value"), dtype or "float32")


@_named("linspace")
def linspace(*, num: int, endpoint: bool = True, dtype: DType | None = None, **given: Any) -> Any:
    start, stop = (_typed_value(given, key, key + "_{}") for key in ("start", "stop"))
    return np.linspace(start, stop, num, endpoint, dtype=dtype)


def _sample(draw: Any, given: Any, arrays: Any, size: Any, dtype: DType | None) -> Any:
    """A parameter that is not an attribute is the next input."""
    if given.count(None) != len(arrays):
        raise error.ValueError(f"needs {given.count(None)} inputs, got {len(arrays)}")
    remaining = iter(arrays)
    return draw(*[next(remaining) if x is None else x for x in given], size=size, dtype=dtype)


@_named("normal")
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


@_named("uniform")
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
