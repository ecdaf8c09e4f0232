"""The error of compiled math functions over the whole range, and conversions of 16-bit floats."""

import functools
import itertools

import math_references
import ml_dtypes
import numpy as np
import pytest
from single_op import ELEMENTS, RUNNABLE_TARGETS, link, load, op_text

FLOATS = ["float32", "float64"]
NARROW_FLOATS = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16}
VECTOR = (None,)

# The bounds of docs/architecture.md, in ULP.
BOUNDS = {
    **dict.fromkeys(["exp", "expm1", "log", "log2", "log10", "cbrt", "erf", "erfc"], 2),
    **dict.fromkeys(["sin", "cos", "tan", "arcsin", "arccos", "arctan", "tanh", "arctanh"], 2),
    **dict.fromkeys(["power", "arctan2", "hypot"], 2),
    **dict.fromkeys(["sinh", "cosh", "arcsinh", "arccosh", "log1p"], 4),
    **dict.fromkeys(["erfinv", "gamma", "gammaln", "digamma", "trigamma"], 4),
    **dict.fromkeys(["fmod", "nextafter"], 0),
}
BINARY = {"power", "arctan2", "hypot", "fmod", "nextafter"}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def special_values(dtype):
    info = np.finfo(dtype)
    magnitudes = [0, 0.5, 1, 2, 3, 1 - info.epsneg, 1 + info.eps, np.inf, np.nan]
    magnitudes += [info.smallest_subnormal, info.tiny / 3, info.tiny, info.max / 2, info.max]
    return np.array(magnitudes + [-value for value in magnitudes], dtype)


def samples(dtype, count, seed):
    """Any bit patterns, and the stretches where formulas change or results leave the range."""
    rng = np.random.default_rng(seed)
    info = np.finfo(dtype)
    log_max = np.log(info.max)
    stretches = [
        abs(np.frombuffer(rng.bytes(count * info.bits // 8), dtype)),
        rng.uniform(0, 1.5, count),
        rng.uniform(0, 12, count),
        rng.uniform(0, 200, count),
        rng.uniform(log_max - 2, log_max + 1, count // 4),
        rng.uniform(log_max, -np.log(info.smallest_subnormal) + 1, count // 4),
        info.max / log_max * rng.uniform(0.98, 1.08, count // 4),
        1 - 2 ** rng.uniform(-info.nmant, 0, count // 2),
        2 ** rng.uniform(-40, 70, count),
        scatter_around(1.4616321449683622, rng, count // 4),
    ]
    magnitudes = np.concatenate(stretches).astype(dtype)
    return rng.permutation(np.where(rng.random(len(magnitudes)) < 0.5, magnitudes, -magnitudes))


def scatter_around(centre, rng, count):
    return centre + rng.normal(size=count) * 2 ** rng.uniform(-50, -2, count)


@functools.cache
def problem(name, dtype):
    """Operands, and the results in long double."""
    slow_reference = getattr(math_references, name, None)
    count = 300 if slow_reference else 4000
    arity = 2 if name in BINARY else 1
    specials = zip(*itertools.product(special_values(dtype), repeat=arity), strict=True)
    operands = [np.r_[np.array(s), samples(dtype, count, i)] for i, s in enumerate(specials)]
    if name == "nextafter":
        return operands, np.nextafter(*operands).astype(np.longdouble)
    reference = slow_reference or getattr(np, name)
    return operands, reference(*(operand.astype(np.longdouble) for operand in operands))


def ulp_errors(actual, exact, magnitude):
    """Infinite where a NaN, an infinity or the sign of a zero is wrong."""
    info = np.finfo(actual.dtype)
    rounded = exact.astype(actual.dtype)
    exponent = np.frexp(np.maximum(magnitude, info.tiny))[1] - 1
    errors = abs(actual - exact) / np.ldexp(np.longdouble(1), exponent - info.nmant)
    special = ~np.isfinite(rounded) | ~np.isfinite(actual) | (rounded == 0) & (actual == 0)
    same = (actual == rounded) & (np.signbit(actual) == np.signbit(rounded))
    return np.where(special, np.where(same | np.isnan(actual) & np.isnan(exact), 0, np.inf), errors)


def elementwise(name, dtype, shape=VECTOR):
    inputs = [(dtype, shape)] * (2 if name in BINARY else 1)
    return op_text(name, inputs, inputs[0]), inputs, inputs[0]


def cast(source, destination, shape=VECTOR):
    inputs, output = [(source, shape)], (destination, shape)
    return op_text("cast", inputs, output, f"dtype = {ELEMENTS[destination]}"), inputs, output


@pytest.mark.parametrize("target", RUNNABLE_TARGETS)
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", BOUNDS)
def test_error_is_bounded(name, dtype, target):
    operands, exact = problem(name, dtype)
    actual = load(*elementwise(name, dtype), target)(*operands)
    magnitude = abs(exact)
    if dtype == "float64" and name in ("digamma", "gammaln"):
        # The documented exception, for the roots between the negative integers.
        (x,) = operands
        magnitude = np.where(x < 0, np.maximum(magnitude, np.log(3 - x)), magnitude)
    errors = ulp_errors(actual, exact, magnitude)
    worst = errors.argmax()
    where = [operand[worst] for operand in operands]
    assert errors[worst] <= BOUNDS[name], f"{where}: {actual[worst]} instead of {exact[worst]}"


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ["exp", "sin", "tan", "arcsinh", "gamma", "erfinv"])
def test_a_result_does_not_depend_on_its_lane_or_neighbours(name, dtype):
    x = samples(dtype, 60, seed=0)
    together = load(*elementwise(name, dtype), RUNNABLE_TARGETS[-1])(x)
    alone = load(*elementwise(name, dtype, shape=()), RUNNABLE_TARGETS[-1])
    np.testing.assert_array_equal(together, [alone(np.array(value)) for value in x])


@pytest.mark.parametrize("target", RUNNABLE_TARGETS)
@pytest.mark.parametrize("wide", FLOATS)
@pytest.mark.parametrize("narrow", NARROW_FLOATS)
class TestNarrowFloats:
    def test_every_value_widens_exactly(self, narrow, wide, target):
        x = np.arange(1 << 16, dtype=np.uint16).view(NARROW_FLOATS[narrow])
        actual = load(*cast(narrow, wide), target)(x)
        exact = x.astype(wide)
        assert not ulp_errors(actual, exact, abs(exact)).any()

    def test_narrowing_rounds_once_to_nearest_even(self, narrow, wide, target):
        dtype = NARROW_FLOATS[narrow]
        infinity = int(np.array(np.inf, dtype).view(np.uint16))
        bits = np.arange(infinity, dtype=np.uint16)
        values = bits.view(dtype).astype(wide)
        gaps = np.diff(values)
        ties = values + np.r_[gaps, gaps[-1]] / 2
        huge = np.array([np.finfo(wide).max, np.inf], wide)
        x = np.r_[values, np.nextafter(ties, 0), ties, np.nextafter(ties, np.inf), huge]
        expected = np.r_[bits, bits, bits + bits % 2, bits + 1, infinity, infinity]

        convert = load(*cast(wide, narrow), target)
        np.testing.assert_array_equal(convert(x).view(np.uint16), expected)
        np.testing.assert_array_equal(convert(-x).view(np.uint16), expected | 0x8000)
        # Their payloads would be cut to an infinity, and rounded up into the sign.
        above_infinity = huge[1:].view(f"i{huge.itemsize}") + 1
        nans = np.r_[above_infinity, ~np.zeros_like(above_infinity)].view(wide)
        assert np.isnan(convert(nans).astype(wide)).all()


@pytest.mark.parametrize("target", ["x86-64-v2", "x86-64-v3", "x86-64-v4"])
@pytest.mark.parametrize("shape", [(), VECTOR])
def test_conversions_call_no_library(shape, target):
    for narrow, wide in itertools.product(NARROW_FLOATS, FLOATS):
        for pair in [(narrow, wide), (wide, narrow)]:
            assert b".so." not in link(*cast(*pair, shape), target)


@pytest.mark.parametrize("dtype", FLOATS)
def test_avx512_code_links_against_sleef_alone(dtype):
    for name in BOUNDS:
        assert b"libm.so" not in link(*elementwise(name, dtype), "x86-64-v4")
