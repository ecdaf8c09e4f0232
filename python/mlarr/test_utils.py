"""Helpers for tests that were written for MXNet.

Such tests take `mx`, `np` (which is NumPy) and `rnd` from here with `import *`, so there is no
`__all__`. Random values come from NumPy's global generator.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import numpy.random as rnd

import mlarr as mx
from mlarr._sparse.samples import (  # noqa: F401
    create_sparse_array,
    create_sparse_array_zd,
    rand_sparse_ndarray,
)
from mlarr.device import current_device as default_device
from mlarr.symbol import Symbol, _checks
from mlarr.symbol._checks import (  # noqa: F401
    check_consistency,
    check_symbolic_backward,
    check_symbolic_forward,
    same_symbol_structure,
    simple_forward,
)
from mlarr.util import use_np, use_np_default_dtype  # noqa: F401

type Host = np.ndarray[Any, Any]

default_context = default_device

# MXNet's (rtol, atol) by dtype. Integers and bools must be equal.
_TOLERANCES = {
    "bfloat16": (1e-1, 1e-1),
    "float16": (1e-2, 1e-1),
    "float32": (1e-4, 1e-3),
    "float64": (1e-5, 1e-20),
}


def _host(value: Any) -> Host:
    return value.asnumpy() if hasattr(value, "asnumpy") else np.asarray(value)


def list_gpus() -> range:
    return range(mx.num_gpus())


def same(a: Any, b: Any) -> bool:
    """Whether two arrays have equal shapes and elements."""
    return bool(np.array_equal(_host(a), _host(b)))


def _mismatches(
    a: Host, b: Host, rtol: float | None, atol: float | None, equal_nan: bool, use_broadcast: bool
) -> Host:
    if not use_broadcast and a.shape != b.shape:
        raise AssertionError(f"the shapes differ: {a.shape} and {b.shape}")
    defaults = np.max([_TOLERANCES.get(each.dtype.name, (0, 0)) for each in (a, b)], axis=0)
    relative = defaults[0] if rtol is None else rtol
    absolute = defaults[1] if atol is None else atol
    if relative == absolute == 0 and not equal_nan:
        # Large integers may differ and still round to one float.
        return np.asarray(a != b)
    wide_a, wide_b = a.astype("float64"), b.astype("float64")
    return np.asarray(~np.isclose(wide_a, wide_b, relative, absolute, equal_nan))


def almost_equal(
    a: Any,
    b: Any,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    use_broadcast: bool = True,
) -> bool:
    """Whether |a - b| <= atol + rtol * |b| everywhere. The defaults suit the narrower dtype."""
    return not _mismatches(_host(a), _host(b), rtol, atol, equal_nan, use_broadcast).any()


def assert_almost_equal(
    a: Any,
    b: Any,
    rtol: float | None = None,
    atol: float | None = None,
    names: tuple[str, str] = ("a", "b"),
    equal_nan: bool = False,
    use_broadcast: bool = True,
) -> None:
    """Raise an AssertionError that shows the first difference, unless `almost_equal`."""
    a, b = _host(a), _host(b)
    wrong = _mismatches(a, b, rtol, atol, equal_nan, use_broadcast)
    if wrong.any():
        first = tuple(np.argwhere(wrong)[0].tolist())
        left, right = (np.broadcast_to(each, wrong.shape)[first] for each in (a, b))
        raise AssertionError(
            f"{wrong.sum()} of {wrong.size} elements differ; at {first},"
            f" {names[0]} is {left} and {names[1]} is {right}"
        )


def assert_exception(
    f: Callable[..., Any], exception_type: type[BaseException], *args: Any, **kwargs: Any
) -> None:
    """Raise an AssertionError unless the call raises `exception_type`."""
    try:
        f(*args, **kwargs)
    except exception_type:
        return
    raise AssertionError(f"{f!r} did not raise {exception_type!r}")


def rand_shape_nd(num_dim: int, dim: int = 10, allow_zero_size: bool = False) -> tuple[int, ...]:
    """A shape of `num_dim` sizes, each at most `dim`."""
    return _rand_shape([dim] * num_dim, allow_zero_size)


def rand_shape_2d(dim0: int = 10, dim1: int = 10, allow_zero_size: bool = False) -> tuple[int, ...]:
    return _rand_shape([dim0, dim1], allow_zero_size)


def rand_shape_3d(
    dim0: int = 10, dim1: int = 10, dim2: int = 10, allow_zero_size: bool = False
) -> tuple[int, ...]:
    return _rand_shape([dim0, dim1, dim2], allow_zero_size)


def _rand_shape(limits: Sequence[int], allow_zero_size: bool) -> tuple[int, ...]:
    return tuple(int(rnd.randint(0 if allow_zero_size else 1, limit + 1)) for limit in limits)


def rand_ndarray(
    shape: Any,
    stype: str = "default",
    density: float | None = None,
    dtype: Any = None,
    modifier_func: Callable[[Any], Any] | None = None,
    shuffle_csr_indices: bool = False,
    distribution: str | None = None,
    ctx: mx.Device | None = None,
) -> mx.nd.NDArray:
    """An `nd` array of standard normal values. With `density`, about that share is not zero.

    For a sparse `stype`, see `rand_sparse_ndarray`.
    """
    if stype != "default":
        options = (distribution, None, None, modifier_func, shuffle_csr_indices, ctx)
        return rand_sparse_ndarray(shape, stype, density, dtype, *options)[0]
    if distribution not in (None, "uniform"):
        raise mx.error.ValueError(f"rand_ndarray: a dense array has no {distribution!r} pattern")
    values = assign_each(rnd.standard_normal(shape), modifier_func)
    if density is not None:
        values = values * (rnd.random_sample(shape) < density)
    return mx.nd.array(values, ctx, dtype)


def random_sample[T](population: Sequence[T], k: int) -> list[T]:
    """`k` items from distinct positions, in random order."""
    return [population[i] for i in rnd.choice(len(population), k, replace=False)]


def assign_each(the_input: Any, function: Callable[..., Any] | None) -> Host:
    """`function` of each element, in float64. None stands for a copy."""
    return _map_elements(function, the_input)


def assign_each2(input1: Any, input2: Any, function: Callable[..., Any] | None) -> Host:
    """`function` of each pair of elements, in float64. None stands for a copy of `input1`."""
    return _map_elements(function, input1, input2)


def _map_elements(function: Callable[..., Any] | None, *inputs: Any) -> Host:
    hosts = [_host(each) for each in inputs]
    if function is None:
        return hosts[0].copy()
    # NumPy's scalars, which give NaN and infinity where Python's floats would raise.
    results = [function(*items) for items in zip(*(each.flat for each in hosts), strict=True)]
    return np.array(results, "float64").reshape(hosts[0].shape)


def collapse_sum_like(a: Any, shape: Sequence[int]) -> Host:
    """Undo a broadcast from `shape` by summing, as its gradient does."""
    host = _host(a)
    padded = (1,) * (host.ndim - len(shape)) + tuple(shape)
    axes = tuple(axis for axis, size in enumerate(padded) if size != host.shape[axis])
    return np.asarray(host.sum(axes)).reshape(shape)


def check_numeric_gradient(sym: Any, location: Any, *args: Any, **options: Any) -> None:
    """Compare the gradient of a symbol, or of a function of `np` arrays, with differences.

    Both take `numeric_eps`, `rtol` and `atol`; a symbol also takes MXNet's other options.
    """
    check: Any = _checks.check_numeric_gradient if isinstance(sym, Symbol) else _check_function
    check(sym, location, *args, **options)


def _check_function(
    function: Callable[..., Any],
    location: Sequence[Any],
    numeric_eps: float = 1e-6,
    rtol: float = 1e-4,
    atol: float = 1e-6,
) -> None:
    """Compare the gradient of a function of `np` arrays with central differences, in float64."""
    points = [_host(each).astype("float64") for each in location]
    variables = [mx.np.asarray(point) for point in points]
    for variable in variables:
        variable.attach_grad()
    with mx.autograd.record(train_mode=False):
        result = function(*variables)
    weights = np.asarray(rnd.uniform(0.5, 1.5, result.shape))
    result.backward(weights)

    def value_with(point: Host, index: Any, step: float) -> float:
        original = point[index]
        point[index] += step
        value = (_host(function(*map(mx.np.asarray, points))) * weights).sum()
        point[index] = original
        return float(value)

    for number, (point, variable) in enumerate(zip(points, variables, strict=True)):
        slopes = np.empty(point.shape)
        for index in np.ndindex(point.shape):
            rise = value_with(point, index, numeric_eps) - value_with(point, index, -numeric_eps)
            slopes[index] = rise / (2 * numeric_eps)
        names = (f"the gradient of argument {number}", "the numeric one")
        assert_almost_equal(variable.grad, slopes, rtol, atol, names)
