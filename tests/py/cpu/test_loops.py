"""Sizes around the edges of vectors, tiles and tasks, through each loop structure."""

import functools
import hashlib
import os
import subprocess
import sys

import numpy as onp
import pytest
from numpy.testing import assert_array_equal

import mlarr
from mlarr import np

LENGTHS = [0, 1, 2, 7, 8, 9, 15, 17, 31, 33, 65, 40_001, 200_003]
MATRICES = [(0, 3), (3, 0), (5, 3), (33, 65), (70, 1025), (2, 150_001), (30_001, 3)]
CUBES = [(2, 0, 3), (3, 5, 19), (40, 50, 70), (3, 3000, 5), (700, 2, 1030)]


def whole_numbers(shape, dtype="float32", seed=0):
    """Small enough that sums of them are exact in any order."""
    return onp.random.default_rng(seed).integers(-9, 10, shape).astype(dtype)


def device(array):
    return np.array(array, dtype=array.dtype)


def check(result, expected):
    assert_array_equal(result.asnumpy(), onp.asarray(expected), strict=True)


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "int64"])
def test_vector_tails(dtype):
    for length in LENGTHS:
        a, b = whole_numbers(length, dtype), whole_numbers(length, dtype, seed=1)
        check(device(a) + device(b), a + b)


def test_operands_of_different_widths():
    for length in LENGTHS:
        a, b = whole_numbers(length, "float64"), whole_numbers(length, "int8", seed=1)
        check(device(a) < device(b), a < b)


def test_the_missing_lanes_of_a_tail_do_not_divide():
    for length in LENGTHS:
        a = onp.arange(1, length + 1, dtype="int32")
        check(device(a * 7 + 3) % device(a), (a * 7 + 3) % a)


def test_an_op_may_overwrite_its_operand():
    for length in LENGTHS:
        a = whole_numbers(length)
        x = device(a)
        x += x
        check(x, a + a)


def test_broadcasts():
    for rows, columns in MATRICES:
        a = whole_numbers((rows, columns))
        for shape in [(columns,), (rows, 1)]:
            b = whole_numbers(shape, seed=1)
            check(device(a) + device(b), a + b)


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "float64"])
def test_transposes(dtype):
    for shape in [*MATRICES, (131, 259), (256, 128)]:
        a = whole_numbers(shape, dtype)
        check(device(a).T, a.T)
    for shape in CUBES:
        a = whole_numbers(shape, dtype)
        check(np.transpose(device(a), (2, 1, 0)), a.T)


@pytest.mark.parametrize("step", [1, 3, -1])
def test_slices(step):
    for shape in MATRICES:
        a = whole_numbers(shape)
        check(device(a)[:, 1:][:, ::step], a[:, 1:][:, ::step])


def test_gathers():
    a = whole_numbers(11)
    for length in LENGTHS:
        at = onp.arange(length) * 7 % 11
        check(device(a)[device(at)], a[at])


@pytest.mark.parametrize("widths", [(3, 2), (19, 42)])
def test_a_fused_concatenation(widths):
    a, b = (whole_numbers((3, width), seed=width) for width in widths)
    fused = mlarr.jit(lambda a, b: np.concatenate([a, b], axis=1) * 2)
    check(fused(device(a), device(b)), onp.concatenate([a, b], axis=1) * 2)


def test_fusion_does_not_change_rounding():
    def formula(a, b, c):
        return np.tanh(a * b + c) * a + 1

    rng = onp.random.default_rng(0)
    a, b, c = (device(rng.standard_normal(1003).astype("float32")) for _ in range(3))
    check(mlarr.jit(formula)(a, b, c), formula(a, b, c).asnumpy())


@pytest.mark.parametrize("axis", [None, 0, 1, 2, (0, 1), (0, 2), (1, 2)])
def test_sums_over_any_axes(axis):
    for shape in CUBES:
        a = whole_numbers(shape)
        check(np.sum(device(a), axis=axis), a.sum(axis))


@pytest.mark.parametrize("shape", [(5, 3), (600, 37), (2, 150_001)])
def test_reductions_of_known_shapes(shape):
    def totals(x):
        return np.sum(x * x, axis=0), np.sum(x * x, axis=1), np.max(x.T + 1, axis=1)

    a = whole_numbers(shape)
    expected = (a * a).sum(0), (a * a).sum(1), a.max(0) + 1
    for result, reference in zip(mlarr.jit(totals)(device(a)), expected, strict=True):
        check(result, reference)


def test_a_float32_sum_is_exact_past_its_precision():
    count = 1 << 28
    total = mlarr.jit(lambda one: np.sum(np.broadcast_to(one, (count,))))
    check(total(np.ones((1,))), onp.float32(count))


@pytest.mark.parametrize("axis", [0, 1])
def test_a_float64_sum_keeps_small_terms(axis):
    terms = onp.full((2, 100_002), 2.0**-60)
    terms[:, 0], terms[:, -1] = 1, -1
    a = terms if axis else terms.T.copy()
    check(np.sum(device(a), axis=axis), onp.full(2, 100_000 * 2.0**-60))


def test_a_float64_sum_may_be_infinite():
    for terms, total in [([1, onp.inf, 2], onp.inf), ([onp.inf, -onp.inf], onp.nan)]:
        check(np.sum(device(onp.array(terms))), onp.float64(total))


@pytest.mark.parametrize("name", ["max", "min", "argmax", "argmin"])
@pytest.mark.parametrize("axis", [0, 1])
def test_extremes_prefer_nan_and_then_the_first(name, axis):
    for shape in MATRICES[2:]:
        a = whole_numbers(shape)
        a.flat[[a.size // 2, a.size // 2 + 1, -1]] = onp.nan
        check(getattr(np, name)(device(a), axis=axis), getattr(a, name)(axis))


def test_argmax_of_nothing_but_the_lowest_value():
    for length in LENGTHS[1:]:
        check(np.argmax(device(onp.full(length, -onp.inf, "float32"))), onp.int64(0))


def digest_of_products():
    """Products are rounded at every step, so they show any change of order."""
    a = 1 + onp.random.default_rng(0).standard_normal((3000, 300)) * 1e-4
    results = (np.prod(device(a), axis=axis).asnumpy() for axis in (None, 0))
    return hashlib.sha256(b"".join(result.tobytes() for result in results)).hexdigest()


def test_results_do_not_depend_on_the_number_of_threads():
    script = f"import runpy; print(runpy.run_path({__file__!r})['digest_of_products']())"
    run = functools.partial(subprocess.check_output, [sys.executable, "-c", script], text=True)
    expected = digest_of_products()
    for threads in ("1", "5"):
        assert run(env={**os.environ, "MLARR_NUM_THREADS": threads}).strip() == expected


@pytest.mark.parametrize("dtype", ["int8", "float32", "int64"])
def test_running_sums(dtype):
    for shape in [*MATRICES, (3, 4), (9, 2500)]:
        a = whole_numbers(shape, dtype)
        for axis in (0, 1):
            check(np.cumsum(device(a), axis), a.cumsum(axis, dtype))


def test_running_sums_keep_a_leading_negative_zero():
    sums = np.cumsum(device(onp.array([-0.0] * 6 + [0.0] + [-0.0] * 4, "float32")))
    assert onp.signbit(sums.asnumpy()).tolist() == [True] * 6 + [False] * 5


@pytest.mark.parametrize("axis", [0, 1])
def test_sums_that_share_a_pass(axis):
    def moments(x):
        total = np.sum(x, axis, keepdims=True)
        return total, np.sum(x * x, axis), np.sum(x * (total > 0), axis), np.sum(x * x * x, axis)

    together = mlarr.jit(moments)
    for shape in [(33, 65), (2, 150_001), (3001, 3), (0, 3)]:
        a = whole_numbers(shape)
        for result, expected in zip(together(device(a)), moments(device(a)), strict=True):
            check(result, expected.asnumpy())
