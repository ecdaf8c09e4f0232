"""Random operators. Each distribution takes its parameters as numbers, or as arrays."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._classic.attributes import Ints
from mlarr._classic.elementwise import check_same_shape
from mlarr._classic.reductions import with_an_axis
from mlarr._classic.table import operator, with_signature
from mlarr._core import arrays, dtypes, ops
from mlarr._core.dtypes import FLOAT32, FLOAT64, DType
from mlarr.device import Device
from mlarr.numpy import ndarray
from mlarr.numpy.random._continuous import draw_normal, draw_uniform
from mlarr.numpy.random._counts import as_trials, draw_poisson
from mlarr.numpy.random._draw import NOT_NEGATIVE, POSITIVE, Draw, between, with_sample_axes

_INT32 = dtypes.as_dtype("int32", "randint")


def _unit_gamma(draw: Draw, alpha: ndarray) -> ndarray:
    return ops.exp(draw.sample(ops.random_log_gamma, alpha, dtype=FLOAT64))


def _gamma(draw: Draw, alpha: Any, beta: Any) -> ndarray:
    unit = _unit_gamma(draw, draw.parameter("alpha", alpha, POSITIVE, FLOAT64))
    return draw.deliver(unit * draw.parameter("beta", beta, POSITIVE, FLOAT64))


def _exponential(draw: Draw, lam: Any) -> ndarray:
    return draw.deliver(draw.sample(ops.random_exponential) / draw.parameter("lam", lam, POSITIVE))


def _binomial(draw: Draw, n: Any, p: Any) -> ndarray:
    trials, chance = as_trials(draw, n), draw.parameter("p", p, between(0, 1), FLOAT64)
    return draw.deliver(draw.sample(ops.random_binomial, trials, chance, dtype=dtypes.INT64))


def _negative_binomial(draw: Draw, k: Any, p: Any) -> ndarray:
    k = draw.parameter("k", k, POSITIVE, FLOAT64)
    p = draw.parameter("p", p, ("be above 0 and at most 1", lambda x: (x <= 0) | (x > 1)), FLOAT64)
    return draw_poisson(draw, _unit_gamma(draw, k) * (1 - p) / p)


def _dispersed_poisson(draw: Draw, mu: Any, alpha: Any) -> ndarray:
    mu = draw.parameter("mu", mu, NOT_NEGATIVE, FLOAT64)
    alpha = draw.parameter("alpha", alpha, NOT_NEGATIVE, FLOAT64)
    factor = _unit_gamma(draw, 1 / ops.where(alpha > 0, alpha, 1)) * alpha
    return draw_poisson(draw, mu * ops.where(alpha > 0, factor, 1))


def _register_distribution(
    kind: str,
    sample: Callable[..., ndarray],
    defaults: dict[str, float],
    inputs: tuple[str, ...] = (),
    aliases: tuple[str, ...] = (),
) -> None:
    def from_numbers(
        shape: Ints = (1,), ctx: Device | None = None, dtype: DType = FLOAT32, **given: float
    ) -> ndarray:
        draw = Draw(kind, shape, dtype, None, (ctx,))
        return sample(draw, *(defaults | given).values())

    def like(data: ndarray, **given: float) -> ndarray:
        return from_numbers(data.shape, data.device, data.dtype, **given)

    def from_arrays(*parameters: ndarray, shape: Ints = (), dtype: DType | None = None) -> ndarray:
        """The axes of `shape` follow those of the parameters."""
        check_same_shape(*parameters)
        last = parameters[-1]
        chosen = dtype or (last.dtype if dtypes.is_float(last.dtype) else FLOAT32)
        draw = Draw(kind, (*last.shape, *shape), chosen, None, ())
        return sample(draw, *(with_sample_axes(arrays.detached(x), shape) for x in parameters))

    numbers = {name: ("float", default) for name, default in defaults.items()}
    result = {"shape": ("Ints", (1,)), "ctx": ("Device | None", None), "dtype": ("DType", FLOAT32)}
    operator(f"_random_{kind}", f"random_{kind}", *aliases)(
        with_signature(from_numbers, (), **numbers, **result)
    )
    operator(f"_random_{kind}_like")(with_signature(like, ("data",), **numbers))
    operator(f"_sample_{kind}", f"sample_{kind}")(
        with_signature(
            from_arrays, inputs or (*defaults,), shape=("Ints", ()), dtype=("DType", None)
        )
    )


_register_distribution("uniform", draw_uniform, {"low": 0, "high": 1}, aliases=("uniform",))
_register_distribution("normal", draw_normal, {"loc": 0, "scale": 1}, ("mu", "sigma"), ("normal",))
_register_distribution("gamma", _gamma, {"alpha": 1, "beta": 1})
_register_distribution("exponential", _exponential, {"lam": 1})
_register_distribution("poisson", draw_poisson, {"lam": 1})
_register_distribution("binomial", _binomial, {"n": 1, "p": 1})
_register_distribution("negative_binomial", _negative_binomial, {"k": 1, "p": 1})
_register_distribution("generalized_negative_binomial", _dispersed_poisson, {"mu": 1, "alpha": 1})


@operator("_random_randint", "random_randint")
def randint(
    *, low: int, high: int, shape: Ints = (1,), ctx: Device | None = None, dtype: DType = _INT32
) -> ndarray:
    return np.random.randint(low, high, shape, dtype, ctx)


@operator(
    *("_sample_multinomial", "sample_multinomial", "_sample_categorical", "sample_categorical"),
    outputs=lambda a: 1 + a.get_prob,
)
def categorical(
    data: ndarray, *, shape: Ints = (), get_prob: bool = False, dtype: DType = _INT32
) -> list[ndarray]:
    drawn = npx.random.categorical(data, shape, get_prob, dtype)
    return [*map(with_an_axis, drawn if isinstance(drawn, list) else [drawn])]


@operator("_shuffle", "shuffle")
def shuffle(data: ndarray) -> ndarray:
    return np.random.permutation(data)


# Densities. The last axis of `sample` holds the samples for each element of the parameters.


def _log_negative_binomial(x: ndarray, k: ndarray, p: ndarray) -> ndarray:
    ways = npx.gammaln(x + k) - npx.gammaln(x + 1) - npx.gammaln(k)
    return ways + k * np.log(p) + x * np.log1p(-p)


def _log_gamma(x: ndarray, alpha: ndarray, rate: ndarray) -> ndarray:
    return alpha * np.log(rate) + (alpha - 1) * np.log(x) - rate * x - npx.gammaln(alpha)


def _log_normal(x: ndarray, mu: ndarray, sigma: ndarray) -> ndarray:
    return -np.square((x - mu) / sigma) / 2 - np.log(sigma * math.sqrt(math.tau))


def _log_uniform(x: ndarray, low: ndarray, high: ndarray) -> ndarray:
    return ops.where((x < low) | (x > high), -math.inf, -np.log(high - low))


def _register_density(kind: str, log_density: Callable[..., ndarray], *names: str) -> None:
    def density(sample: ndarray, *parameters: ndarray, is_log: bool = False) -> ndarray:
        check_same_shape(*parameters)
        added = sample.shape[parameters[0].ndim :]
        result = log_density(sample, *(with_sample_axes(each, added) for each in parameters))
        return result if is_log else np.exp(result)

    signed = with_signature(density, ("sample", *names), is_log=("bool", False))
    operator(f"_random_pdf_{kind}", f"random_pdf_{kind}")(signed)


_register_density("uniform", _log_uniform, "low", "high")
_register_density("normal", _log_normal, "mu", "sigma")
_register_density("gamma", _log_gamma, "alpha", "beta")
_register_density("exponential", lambda x, lam: np.log(lam) - lam * x, "lam")
_register_density("poisson", lambda x, lam: x * np.log(lam) - lam - npx.gammaln(x + 1), "lam")
_register_density("negative_binomial", _log_negative_binomial, "k", "p")
_register_density(
    "generalized_negative_binomial",
    lambda x, mu, alpha: _log_negative_binomial(x, 1 / alpha, 1 / (mu * alpha + 1)),
    *("mu", "alpha"),
)


@operator("_random_pdf_dirichlet", "random_pdf_dirichlet")
def dirichlet_density(sample: ndarray, alpha: ndarray, *, is_log: bool = False) -> ndarray:
    alpha = np.expand_dims(alpha, -2) if sample.ndim > alpha.ndim else alpha
    terms = (alpha - 1) * np.log(sample) - npx.gammaln(alpha)
    result = with_an_axis(np.sum(terms, -1) + npx.gammaln(np.sum(alpha, -1)))
    return result if is_log else np.exp(result)
