"""What rows are made of."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import numpy

import mlarr

FLOATS = ("float32", "float64")
NUMBERS = ("float32", "float64", "int32")
INTEGERS = ("int32", "uint8")


@dataclasses.dataclass
class Data:
    """An array argument, drawn anew in the dtype under test. Gradients are checked for these.

    A plain NumPy array among a call's arguments is passed as it is, in its own dtype.
    """

    make: Callable[[numpy.random.Generator, numpy.dtype], numpy.ndarray]
    is_finite: bool = True


def between(low, high, *shape):
    def make(rng, dtype):
        drawn = rng.uniform(low, high, shape)
        return numpy.asarray(abs(drawn) if dtype.kind == "u" else drawn)

    return Data(make)


def values(*shape):
    """Of both signs; integers spread wider, and bools are mixed."""

    def make(rng, dtype):
        if dtype.kind in "biu":
            low, high = {"b": (0, 2), "i": (-9, 10), "u": (0, 19)}[dtype.kind]
            return numpy.asarray(rng.integers(low, high, shape))
        return numpy.asarray(rng.uniform(-2, 2, shape))

    return Data(make)


def positive(*shape):
    return between(1.1, 4, *shape)


def given(literal):
    """These values, in the dtype under test."""
    array = numpy.array(literal)
    return Data(lambda rng, dtype: array, bool(numpy.isfinite(array).all()))


def special(*, column=False):
    """NaN, infinities, zeros and whole numbers; for integers, the ends of their range."""

    def make(rng, dtype):
        if dtype.kind == "b":
            items = numpy.array([False, True])
        elif dtype.kind in "iu":
            limits = numpy.iinfo(dtype)
            items = numpy.array([limits.min, limits.max, 0, 1, 2, -(dtype.kind == "i")], dtype)
        else:
            items = numpy.array([numpy.nan, numpy.inf, -numpy.inf, 0.0, -0.0, 1, -1, 0.5, -2.5, 3])
        return items[:, None] if column else items

    return Data(make, is_finite=False)


@dataclasses.dataclass
class Call:
    args: tuple
    kwargs: dict


def call(*args, **kwargs):
    """Arguments for the op and for its reference. Arrays may be nested in lists and tuples."""
    return Call(args, kwargs)


@dataclasses.dataclass
class OpCase:
    # Such as "np.sum" or "npx.relu". Several rows may share a name.
    name: str
    # Gets NumPy arrays. For a float dtype they are float64 copies, so it need not be accurate.
    reference: Callable
    calls: Sequence[Call]
    dtypes: Sequence[str] = FLOATS
    # The results' dtype, or a function of the dtype under test. By default a float result has the
    # dtype under test (float32 if that is no float), and any other has the reference's.
    result_dtype: object = None
    # 0 if there is no gradient, or it is zero.
    grad_order: int = 1
    # How many of the first calls are checked under jit, and for gradients.
    deep_calls: int = 1
    # "dynamic": one trace serves other sizes. "static": the op needs its sizes as Python ints.
    # Any other text: why the op cannot be traced.
    tracing: str = "dynamic"
    # Other names of the same function.
    aliases: Sequence[str] = ()
    # Maps results to what is compared, for those that are unique only up to sign or order. It
    # gets the namespace (NumPy or mlarr's np) and the result.
    canonical: Callable | None = None


def resolve(name):
    return functools.reduce(getattr, name.split("."), mlarr)
