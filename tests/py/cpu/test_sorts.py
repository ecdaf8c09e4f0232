"""Sorts and selections around the edges of tiles, blocks and digits."""

import numpy as onp
import pytest
from numpy.testing import assert_array_equal

import mlarr
from mlarr import autograd, np, npx

# One thread sorts all but the last three, whose threads share each row.
SHAPES = [(3, 0), (0, 5), (5, 1), (7, 31), (3, 64), (3, 65), (2, 1000), (17, 17_001)]
SHAPES += [(2, 16_385), (1, 49_152), (1, 83_001)]


def awkward(shape, dtype):
    """Random elements, among them many ties and the ends of the dtype."""
    rng, dtype = onp.random.default_rng(0), onp.dtype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    if dtype.kind == "f":
        values = rng.standard_normal(shape).astype(dtype)
        special = onp.array([0.0, -0.0, onp.nan, -onp.nan, onp.inf, -onp.inf, 1], dtype)
    else:
        ends = onp.iinfo(dtype)
        values = rng.integers(ends.min, ends.max, shape, dtype, endpoint=True)
        special = onp.array([ends.min, ends.max, ends.max - 1, 0, 1], dtype)
    return onp.where(rng.random(shape) < 0.3, rng.choice(special, shape), values)


def stable_order(a, descending, axis=-1):
    if not descending:
        return onp.argsort(a, axis, kind="stable")
    return a.shape[axis] - 1 - onp.flip(onp.argsort(onp.flip(a, axis), axis, kind="stable"), axis)


def assert_same_bits(result, expected):
    bits = f"u{expected.itemsize}"
    assert result.dtype == expected.dtype
    assert_array_equal(result.asnumpy().view(bits), expected.view(bits), strict=True)


@pytest.mark.parametrize(
    ("dtype", "descending"),
    [
        *[(dtype, False) for dtype in ("bool", "int8", "int32", "uint64", "float32", "float64")],
        *[(dtype, True) for dtype in ("uint8", "int64", "float16", "float32")],
    ],
)
def test_sorts_are_stable_to_the_bit(dtype, descending):
    for shape in SHAPES:
        a = awkward(shape, dtype)
        x, order = np.array(a, dtype=dtype), stable_order(a, descending)
        assert_same_bits(np.argsort(x, descending=descending), order)
        assert_same_bits(np.sort(x, descending=descending), onp.take_along_axis(a, order, -1))


@pytest.mark.parametrize("axis", [0, 1])
def test_sorting_an_inner_axis(axis):
    a = awkward((70, 130, 3), "float32")
    expected = onp.take_along_axis(a, stable_order(a, False, axis), axis)
    assert_same_bits(np.sort(np.array(a), axis), expected)
    assert_same_bits(mlarr.jit(lambda x: np.sort(x, axis))(np.array(a)), expected)


def test_only_a_gather_of_the_same_lines_skips_the_positions():
    def by_first_row(x):
        return x[np.zeros((len(x), 1), "int64"), np.argsort(x)]

    a = awkward((3, 50), "float32")
    assert "mlarr.sort.positions" not in mlarr.jit(np.sort).lower(np.array(a)).text("linalg")
    assert_same_bits(mlarr.jit(by_first_row)(np.array(a)), a[0][stable_order(a, False)])


def test_the_gradient_of_a_sort_goes_back_to_each_place():
    a = onp.random.default_rng(0).integers(9, size=(2, 300)).astype("float32")
    x = np.array(a)
    x.attach_grad()
    with autograd.record():
        y = np.sort(x)
    y.backward(np.broadcast_to(np.arange(300), a.shape))
    assert_array_equal(x.grad.asnumpy(), stable_order(a, False).argsort())


@pytest.mark.parametrize(
    ("dtype", "ascends"), [("float32", False), ("int64", True), ("int8", False)]
)
def test_top_k_gives_the_first_positions_of_the_sort(dtype, ascends):
    for length, count in [(5, 5), (127, 1), (128, 4), (1000, 31), (1000, 32), (40_003, 700)]:
        random = awkward((2, length), dtype)
        rising, finite = onp.sort(random[0]), onp.argsort(random[1]).astype(dtype)
        a = onp.stack([*random, finite, rising, rising[::-1], onp.ones_like(rising)])
        found = npx.topk(np.array(a, dtype=dtype), k=count, is_ascend=ascends, dtype="int64")
        assert_same_bits(found, stable_order(a, not ascends)[:, :count])


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float32", "float64"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_searches_in_vectors_and_one_by_one(dtype, side):
    queries = awkward(83, dtype)
    for length in (0, 1, 2, 200):
        line = onp.sort(awkward(length, dtype))
        found = np.searchsorted(np.array(line, dtype), np.array(queries, dtype), side=side)
        assert_array_equal(found, onp.searchsorted(line, queries, side))
