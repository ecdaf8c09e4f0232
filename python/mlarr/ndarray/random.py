"""Random `nd` arrays, from the generator of `np.random`.

A sampler's parameters are numbers, or else all arrays of one shape, which the axes of `shape` then
follow. `options` are `shape`, `dtype`, `ctx` and `out`, also by position.
"""

from __future__ import annotations

from typing import Any

from mlarr import error
from mlarr import numpy_extension as npx
from mlarr._core import arrays
from mlarr._core.dtypes import as_dtype
from mlarr.device import Device, check_device
from mlarr.ndarray import _internal
from mlarr.ndarray._functions import deliver, expose
from mlarr.ndarray.ndarray import NDArray

_OWN = ("categorical", "multinomial", "randn", "shuffle")


def _sample(
    kind: str,
    parameters: tuple[Any, ...],
    /,
    shape: Any = None,
    dtype: Any = None,
    ctx: Device | None = None,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    check_device(kind, ctx)
    options = {"shape": shape, "dtype": dtype, "out": out, "name": name}
    are_arrays = {isinstance(p, NDArray) and not arrays.is_traced_number(p) for p in parameters}
    if len(are_arrays) > 1:
        raise error.TypeError(f"{kind}: the parameters must be all numbers or all arrays")
    if True in are_arrays:
        return getattr(_internal, f"_sample_{kind}")(*parameters, **options)
    return getattr(_internal, f"_random_{kind}")(*parameters, ctx=ctx, **options)


def uniform(low: Any = 0, high: Any = 1, *args: Any, **options: Any) -> NDArray:
    """Samples that are spread evenly over [low, high)."""
    return _sample("uniform", (low, high), *args, **options)


def normal(loc: Any = 0, scale: Any = 1, *args: Any, **options: Any) -> NDArray:
    """Gaussian samples with mean `loc` and standard deviation `scale`."""
    return _sample("normal", (loc, scale), *args, **options)


def randn(*shape: int, loc: Any = 0, scale: Any = 1, **options: Any) -> NDArray:
    """`normal`, with the sizes as arguments."""
    return normal(loc, scale, shape or None, **options)


def gamma(alpha: Any = 1, beta: Any = 1, *args: Any, **options: Any) -> NDArray:
    """The gamma distribution, with mean `alpha * beta`."""
    return _sample("gamma", (alpha, beta), *args, **options)


def exponential(scale: Any = 1, *args: Any, **options: Any) -> NDArray:
    """Waiting times with mean `scale`."""
    if type(scale) in arrays.NUMBERS and scale <= 0:
        raise error.ValueError(f"exponential: scale must be positive, got {scale}")
    return _sample("exponential", (1.0 / scale,), *args, **options)


def poisson(lam: Any = 1, *args: Any, **options: Any) -> NDArray:
    """Poisson counts with mean `lam`."""
    return _sample("poisson", (lam,), *args, **options)


def binomial(n: Any = 1, p: Any = 0.5, *args: Any, **options: Any) -> NDArray:
    """The successes in `n` trials that each succeed with probability `p`."""
    return _sample("binomial", (n, p), *args, **options)


def negative_binomial(k: Any = 1, p: Any = 1, *args: Any, **options: Any) -> NDArray:
    """The failures before `k` successes, in trials that each succeed with probability `p`."""
    return _sample("negative_binomial", (k, p), *args, **options)


def generalized_negative_binomial(
    mu: Any = 1, alpha: Any = 1, *args: Any, **options: Any
) -> NDArray:
    """Counts with mean `mu` and variance `mu + alpha * mu**2`."""
    return _sample("generalized_negative_binomial", (mu, alpha), *args, **options)


def randint(low: int, high: int, *args: Any, **options: Any) -> NDArray:
    """Integers from `low` to `high - 1`; int32 by default."""
    return _sample("randint", (int(low), int(high)), *args, **options)


def categorical(
    data: NDArray, shape: Any = None, get_prob: bool = False, out: Any = None, dtype: Any = None
) -> Any:
    """See `npx.random.categorical`."""
    return _internal._sample_categorical(data, shape, get_prob, dtype, out=out)


def _counts(
    n: Any, p: Any, shape: Any = None, dtype: Any = "float32", ctx: Any = None, out: Any = None
) -> NDArray:
    dtype = as_dtype(dtype, "multinomial")
    counts = npx.random.multinomial(arrays.unwrapped(n), arrays.unwrapped(p), shape, ctx, dtype)
    return deliver(counts, out, "multinomial")


def multinomial(*args: Any, **options: Any) -> Any:
    """`categorical`, as in MXNet 1.x; given `n` and `p`, `npx.random.multinomial`, as in 2.0."""
    has_counts = "p" in options or (len(args) > 1 and isinstance(args[1], NDArray))
    return _counts(*args, **options) if has_counts else categorical(*args, **options)


def shuffle(data: NDArray, **options: Any) -> NDArray:
    """The rows in a random order."""
    return _internal._shuffle(data, **options)


__getattr__, __dir__ = expose(globals(), "_random_")
