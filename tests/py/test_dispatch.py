"""Eager calls: which kernel serves them, promotion, and bad input."""

import itertools
import operator

import numpy
import pytest
from numpy.testing import assert_array_equal

import mlarr
from mlarr import np, npx, profiler
from mlarr._core import ops

DTYPES = mlarr._runtime.DTYPE_NAMES


def loads():
    counters = profiler.counters()
    return counters["compiles"] + counters["cache_hits"]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + x,
        lambda x: x * x.size,
        lambda x: x.sum(axis=-1),
        lambda x: x.max(),
        lambda x: x[..., 1:],
        lambda x: x + np.ones(x.shape[-1]),
        lambda x: x @ np.ones((x.shape[-1], x.size)),
        npx.softmax,
    ],
)
def test_new_shape_or_rank_needs_no_new_kernel(function):
    function(np.ones((3, 4)))
    before = loads()
    for shape in [(7, 9), (2, 3, 5), (300, 2)]:
        function(np.ones(shape))
    assert loads() == before


def test_collapsed_calls_agree_with_numpy():
    rng = numpy.random.default_rng(0)
    for _ in range(120):
        shape = rng.choice([0, 1, 2, 3], rng.integers(0, 5), p=[0.04, 0.32, 0.32, 0.32])
        host = numpy.asarray(rng.integers(-9, 9, shape), "int32")
        x = np.asarray(host)
        axes = tuple(numpy.flatnonzero(rng.random(len(shape)) < 0.5).tolist())
        kept = host.sum(axes, keepdims=True, dtype="int32")
        order = rng.permutation(len(shape))
        assert_array_equal(x.sum(axes, keepdims=True), kept, strict=True)
        assert_array_equal(x - np.asarray(kept), host - kept, strict=True)
        assert_array_equal(np.transpose(x, order), host.transpose(order), strict=True)


@pytest.mark.parametrize(
    "left, right, expected",
    [
        ("int64", "float16", "float16"),
        ("uint8", "int8", "int16"),
        ("uint64", "int8", "float64"),
        ("bool", "uint16", "uint16"),
        ("float16", "bfloat16", "float32"),
        ("float16", 2.5, "float16"),
        ("int8", 3, "int8"),
        ("int32", 2.5, "float64"),
        ("bool", 1, "int64"),
    ],
)
def test_promotion_is_the_same_eagerly_and_traced(left, right, expected):
    operands = [np.ones(2, each) if isinstance(each, str) else each for each in (left, right)]
    for multiply in (operator.mul, mlarr.jit(operator.mul)):
        assert multiply(*operands).dtype.name == expected


def test_scalar_outside_the_dtype_compares_by_value():
    x = np.array([0, 200], "uint8")
    assert (x < 300).tolist() == (x > -1).tolist() == [True, True]
    assert np.maximum(x, 300).tolist() == [300, 300]
    assert (x + 300).tolist() == [44, 244]
    assert (np.array([2**63 + 1], "uint64") == 2**63 + 1).tolist() == [True]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_scalars_round_as_casts_do(dtype):
    rng = numpy.random.default_rng(0)
    numbers = rng.normal(size=200) * 2.0 ** rng.integers(-140, 130, 200)
    numbers = [*numbers.tolist(), 0.0, 65519.9, 65520.0, 2.0**-25, 1 + 2.0**-11, numpy.inf]
    filled = [np.full((), number, dtype).item() for number in numbers]
    assert filled == np.array(numbers, "float64").astype(dtype).tolist()


def test_every_dtype_casts_and_adds():
    x = np.array([0, 1, 1], "bool")
    for dtype in DTYPES:
        x = x.astype(dtype)
        assert (x + x).tolist() == ([0, 1, 1] if dtype == "bool" else [0, 2, 2])
        assert mlarr.jit(lambda x: x * True)(x).tolist() == [0, 1, 1]


def test_integer_division_by_zero_and_overflow_do_not_trap():
    lowest = numpy.iinfo("int64").min
    x, y = np.array([7, lowest], "int64"), np.array([0, -1], "int64")
    assert (x // y).tolist() == [0, lowest]
    assert (x % y).tolist() == np.fmod(x, y).tolist() == [0, 0]


def test_in_place_operators_with_overlap_snapshots_and_broadcasting():
    x = np.arange(40)
    before = x.copy()
    x[1:] += x[:-1]
    assert_array_equal(x[1:], 2 * numpy.arange(1, 40) - 1)
    assert_array_equal(before, numpy.arange(40))
    grid = np.array([[1, 2], [3, 4]])
    grid -= grid[0]
    assert_array_equal(grid, [[0, 0], [2, 2]])


def test_write_in_place_allocates_nothing_large():
    x = np.zeros(1 << 20)
    address = numpy.asarray(x).ctypes.data
    x += 1
    x[5] = 3
    x[np.array([1, 2], "int64")] = 4
    assert numpy.asarray(x).ctypes.data == address
    assert x.sum() == (1 << 20) + 8


BAD_CALLS = [
    (lambda: np.ones((2, 3)) + np.ones(4), ValueError, r"add: .*\(2, 3\) and \(4,\)"),
    (lambda: np.ones((4, 3)) @ np.ones((5, 2)), ValueError, r"matmul: .*\(4, 3\) and \(5, 2\)"),
    (lambda: np.ones((2, 3)).sum(axis=2), ValueError, "sum: axis 2"),
    (lambda: np.ones((2, 3)).sum(axis=(0, -2)), ValueError, "sum: axes must not repeat"),
    (lambda: npx.softmax(np.ones(3), axis=1), IndexError, "softmax: axis 1"),
    (lambda: np.zeros(2, "complex64"), TypeError, "zeros: .*complex64"),
    (lambda: np.ones(2).astype("text"), TypeError, "astype: .*text"),
    (lambda: np.ones(2) & 1, TypeError, "bitwise_and: .*float32"),
    (lambda: np.ones(3)[3], IndexError, "index 3 .* size 3"),
    (lambda: np.ones(3)[np.array([0, -4], "int32")], IndexError, "index -4 .* size 3"),
    (lambda: np.zeros((2, -1)), ValueError, r"zeros: .*\(2, -1\)"),
    (lambda: np.zeros(2.5), TypeError, "zeros: .*2.5"),
    (lambda: np.zeros((2**40, 2**40)), ValueError, "zeros: .*1099511627776.* too big"),
    (lambda: np.zeros(2**70), ValueError, "zeros: .*1180591620717411303424"),
    (lambda: np.zeros((1,) * 40), ValueError, "zeros: .*at most 32 axes"),
    (lambda: np.ones(6).reshape(4, 2), ValueError, r"reshape: .*\(6,\).*\(4, 2\)"),
    (lambda: np.ones(6).reshape(4, -1), ValueError, r"reshape: .*\(6,\).*\(4, -1\)"),
    (lambda: np.ones((0, 2)).max(), ValueError, "max: .*empty axis"),
    (lambda: np.concatenate([np.ones((2, 3)), np.ones((2, 4))]), ValueError, "concatenate: "),
    (lambda: np.ones(2).backward(), mlarr.MXNetError, "backward: .*not recorded"),
    (lambda: np.exp("text"), TypeError, "exp: "),
    (lambda: np.array([[1, 2], [3]]), ValueError, "array: "),
    (lambda: np.ones(2**50).asnumpy(), MemoryError, "4503599627370496"),
    (lambda: ops.sum(np.ones(2), axes=(0,)), TypeError, "sum: missing attribute keepdims"),
    (lambda: ops.add(np.ones(2)), ValueError, "add: needs at least 2"),
]


@pytest.mark.parametrize("function, kind, message", BAD_CALLS, ids=[row[2] for row in BAD_CALLS])
def test_bad_input_names_the_op_and_the_values(function, kind, message):
    with pytest.raises(kind, match=message) as caught:
        function()
    assert isinstance(caught.value, mlarr.MXNetError)


def test_zero_size_arrays():
    for shape in itertools.permutations((0, 2, 3)):
        x = np.ones(shape)
        assert (np.exp(x) + x).shape == npx.softmax(x).shape == shape
        assert_array_equal(x @ x.transpose(0, 2, 1), numpy.zeros((*shape[:2], shape[1])))
        assert x.sum() == 0
