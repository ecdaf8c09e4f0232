"""What the op table cannot say of the functions that move and find elements."""

import numpy
import pytest
from numpy.testing import assert_array_equal

import mlarr
from mlarr import autograd, np, npx
from mlarr._core import ops

# Longer than the blocks that kernels give to one task.
LONG = 100_003


def test_positions_in_a_long_mask():
    mask = numpy.random.default_rng(0).random(LONG) < 0.5
    mask[30_000:70_000] = False
    for each in (mask, mask | True, mask & False):
        assert_array_equal(np.flatnonzero(np.asarray(each)).asnumpy(), numpy.flatnonzero(each))


@pytest.mark.parametrize(("count", "expected"), [(1, [1]), (4, [1, 2, 0, 0])])
def test_the_nonzero_op_writes_exactly_its_count(count, expected):
    flags = np.array([0, 1, 1], dtype="bool")
    assert ops.nonzero(flags, count=(count,)).tolist() == expected


def test_search_and_selection_in_long_vectors():
    rng = numpy.random.default_rng(0)
    data, queries = numpy.sort(rng.integers(0, 9999, LONG)), rng.integers(-5, 10_005, LONG)
    for side in ("left", "right"):
        found = np.searchsorted(np.asarray(data), np.asarray(queries), side)
        assert_array_equal(found.asnumpy(), numpy.searchsorted(data, queries, side))
    for each in (data, queries):
        best = npx.topk(np.asarray(each), k=300, dtype="int64")
        assert_array_equal(best.asnumpy(), numpy.argsort(-each, kind="stable")[:300])


def test_large_integers_stay_distinct_beside_floats():
    large = np.array([2**24, 2**24 + 1], dtype="int64")
    assert np.isin(large, np.array([2**24])).tolist() == [True, False]
    assert np.searchsorted(np.array([2**24]), large).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("shape", "value", "wrap"),
    [((3, 5), 0.1, False), ((8, 3), [1, 2], True), ((7, 3), 1, False), ((2, 2, 2), [3], False)],
)
def test_fill_diagonal(shape, value, wrap):
    expected = numpy.zeros(shape)
    numpy.fill_diagonal(expected, value, wrap)
    for function in (np.fill_diagonal, mlarr.jit(np.fill_diagonal)):
        array = np.zeros(shape, "float64")
        function(array, value, wrap)
        assert_array_equal(array.asnumpy(), expected)


SIZE_GENERIC = {
    "roll": lambda m, a: m.roll(a, (7, -1), (0, 1)),
    "diag": lambda m, a: m.diag(m.diag(a, 1), -2),
    "pad": lambda m, a: m.pad(m.tril(a), 4, "reflect"),
    "split": lambda m, a: m.vstack(m.array_split(a, 3)[::-1]),
    "resize": lambda m, a: m.resize(a[:, 1], (a.shape[1], 7)),
    "indices": lambda m, a: a[m.triu_indices_from(a, 1)],
    "unique": lambda m, a: m.repeat(*m.unique(a // 2, return_counts=True)),
    "masked": lambda m, a: m.stack([a[a > 2], m.sort(a[a > 2])[::-1], m.roll(a[a > 2], 2)]),
    "sets": lambda m, a: m.setxor1d(m.delete(a, [1, 2]), m.insert(a[0], [0, 1], 77)),
}


@pytest.mark.parametrize("function", SIZE_GENERIC.values(), ids=SIZE_GENERIC)
def test_one_trace_serves_other_sizes(function):
    traces = []
    compiled = mlarr.jit(lambda a: traces.append(1) or function(np, a))
    for shape in [(4, 5), (5, 6), (9, 3), (3, 8)]:
        data = numpy.random.default_rng(0).integers(0, 20, shape)
        assert_array_equal(compiled(data).asnumpy(), function(numpy, data))
    assert len(traces) == 2


@pytest.mark.parametrize(
    "function",
    [
        npx.shape_array,
        npx.nonzero,
        npx.topk,
        npx.stop_gradient,
        lambda a: np.diag_indices_from(a)[0],
    ],
)
def test_positions_and_shapes_give_a_zero_gradient(function):
    array = np.ones((2, 2))
    array.attach_grad()
    array.grad[...] = 5
    with autograd.record():
        result = function(array)
    result.backward()
    assert array.grad.tolist() == [[0, 0], [0, 0]]


@pytest.mark.parametrize("compiled", [False, True])
def test_a_failed_constraint_keeps_its_message(compiled):
    message = 'x {} "\\n%s'
    check = mlarr.jit(npx.constraint_check) if compiled else npx.constraint_check
    with pytest.raises(ValueError) as raised:
        check(np.array([1, 0]), message)
    assert message in str(raised.value)


def matrix():
    return np.ones((2, 3))


BAD_CALLS = [
    (lambda: np.reshape(matrix(), (4, -1)), ValueError, r"reshape.*\(2, 3\).*\(4, -1\)"),
    (lambda: np.squeeze(matrix(), 0), ValueError, "squeeze.*size 1"),
    (lambda: np.transpose(matrix(), (0, 0)), ValueError, "transpose.*repeat"),
    (lambda: np.rollaxis(matrix(), 0, 3), IndexError, "rollaxis: axis 3"),
    (lambda: np.broadcast_arrays(matrix(), np.ones(2)), ValueError, "broadcast_arrays"),
    (lambda: np.vstack([matrix(), np.ones(2)]), ValueError, r"vstack.*\(2, 3\) and \(1, 2\)"),
    (lambda: np.stack([]), ValueError, "stack: needs at least one"),
    (lambda: np.split(matrix(), 2, 1), ValueError, "split.*2 equal"),
    (lambda: np.array_split(matrix(), 0), ValueError, "array_split.*positive"),
    (lambda: np.fliplr(np.ones(3)), ValueError, "fliplr: axis 1"),
    (lambda: np.roll(matrix(), (1, 2, 3), (0, 1)), ValueError, "roll.*each axis"),
    (lambda: np.tile(matrix(), -1), ValueError, "tile.*negative"),
    (lambda: np.repeat(matrix(), [1, 2], 1), ValueError, "repeat.*3 counts"),
    (lambda: np.repeat(matrix(), np.array([1, -2]), 0), ValueError, "repeat.*got -2"),
    (lambda: np.repeat(matrix(), np.full(2, 2**63 - 1), 0), ValueError, "repeat: a count"),
    (lambda: np.diagonal(matrix(), 0, 1, -1), ValueError, "diagonal.*repeat"),
    (lambda: np.diag(np.ones((2, 2, 2))), ValueError, "diag: needs a vector or a matrix"),
    (lambda: np.fill_diagonal(np.ones((2, 2, 3)), 0), ValueError, "fill_diagonal.*one size"),
    (
        lambda: np.delete(matrix(), [0, 2], 0),
        IndexError,
        "delete.*at least -2 and less than 2, got 2",
    ),
    (lambda: np.insert(matrix(), 7, 0), IndexError, "insert: index 7"),
    (lambda: np.insert(matrix(), [0, 1], [1, 2, 3]), ValueError, "insert: values"),
    (lambda: np.pad(matrix(), (1, 2, 3)), ValueError, "pad: pad_width"),
    (lambda: np.pad(matrix(), -1), ValueError, "pad.*negative"),
    (lambda: np.pad(matrix(), 1, "edge", end_values=1), ValueError, "does not take end_values"),
    (lambda: np.pad(np.ones(0), 1, "wrap"), ValueError, "pad.*cannot extend"),
    (lambda: np.take(matrix(), [6]), IndexError, "take: index 6"),
    (lambda: np.choose([0, -1], matrix()[:, :2]), ValueError, "choose.*got -1"),
    (lambda: np.compress([0, 0, 1], matrix(), 0), IndexError, "compress: index 2"),
    (lambda: np.partition(matrix(), 3), ValueError, "partition: kth 3"),
    (lambda: np.sort(matrix(), kind="bogo"), ValueError, "sort: kind"),
    (lambda: np.searchsorted(matrix(), 1), ValueError, "searchsorted: needs a vector"),
    (lambda: np.unravel_index(6, (2, 3)), ValueError, "unravel_index.*got 6"),
    (lambda: np.packbits(matrix()), TypeError, "packbits.*float32"),
    (lambda: npx.reshape(matrix(), (-3, -2)), ValueError, "reshape: the codes"),
    (lambda: npx.reshape(matrix(), (-2, -6, 2, -1)), ValueError, "reshape: the codes"),
    (lambda: npx.reshape_like(matrix(), np.ones(4)), ValueError, "reshape_like: cannot"),
    (lambda: npx.slice(matrix(), (0,), (1, 1)), ValueError, "slice: begin"),
    (lambda: npx.slice_like(matrix(), np.ones((3, 3))), IndexError, "slice_like.*out of bounds"),
    (lambda: npx.topk(matrix(), k=4), ValueError, r"topk.*has no 4 elements"),
    (lambda: npx.gather_nd(matrix(), np.zeros((3, 1))), IndexError, "gather_nd"),
    (lambda: npx.index_add(matrix(), [2], 1), IndexError, "index_add: index 2"),
    (lambda: npx.sequence_mask(matrix(), [1, 1, 1]), ValueError, "use_sequence_length"),
    (lambda: npx.sequence_last(matrix(), [1, 0, 1], True), ValueError, "less than 3, got 0"),
]


@pytest.mark.parametrize(("call", "kind", "message"), BAD_CALLS, ids=[c[2] for c in BAD_CALLS])
def test_bad_calls(call, kind, message):
    with pytest.raises(kind, match=message) as raised:
        call()
    assert isinstance(raised.value, mlarr.error.MXNetError)
