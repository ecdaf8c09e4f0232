"""MXNet's operators for `np` functions, whose attributes are simply the functions' keywords.

1.x wrote some as _np_<name>, and both releases the others as _npi_<name>.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr._classic import operator
from mlarr._classic.attributes import Ints
from mlarr._classic.table import with_signature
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


def named[F: Callable[..., Any]](name: str, **rules: Any) -> Callable[[F], F]:
    def register(function: F) -> F:
        _register(name, function, **rules)
        return function

    return register


def _mirror(path: str, inputs: list[str], attributes: list[str]) -> None:
    name = path.removeprefix("linalg.")
    target = getattr(np if name == path else np.linalg, name)

    def function(*arrays: ndarray, **options: Any) -> Any:
        given = {key: value for key, value in options.items() if value is not None}
        try:
            inspect.signature(target).bind(*arrays, **given)
        except TypeError as cause:
            raise error.TypeError(f"{name}: {cause}") from None
        return target(*arrays, **given)

    kinds = {"dtype": "DType | None", "keepdims": "bool"}
    with_signature(function, inputs, **{key: (kinds.get(key, "Any"), None) for key in attributes})
    _register(name, function, outputs=2 if name in ("eig", "eigh", "qr", "slogdet") else 1)


def _mirror_binary(name: str) -> None:
    target = getattr(np, name)

    def number(scalar: float, is_int: bool | None) -> float:
        if is_int is None:
            return scalar
        return int(scalar) if is_int and float(scalar).is_integer() else float(scalar)

    @named(name)
    def both(lhs: ndarray, rhs: ndarray) -> Any:
        return target(lhs, rhs)

    @named(f"{name}_scalar")
    def with_scalar(data: ndarray, *, scalar: float, is_int: bool | None = None) -> Any:
        return target(data, number(scalar, is_int))

    @named(f"r{name}_scalar")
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
    @named(name, count="num_args", hints=("dim",))
    def stack(*data: ndarray) -> Any:
        return getattr(np, name)(data)


for _name in ("vstack", "hstack", "dstack", "column_stack"):
    _mirror_stack(_name)


def _mirror_split(name: str, along: int) -> None:
    @named(name, outputs=lambda a: a.sections or len(a.indices), hints=("axis", "squeeze_axis"))
    def split(data: ndarray, *, indices: Ints = (), sections: int = 0) -> list[ndarray]:
        axis = along if data.ndim > 1 else 0
        return [part.copy() for part in np.split(data, sections or indices[1:], axis)]


_mirror_split("hsplit", 1)
_mirror_split("dsplit", 2)
