"""Reading and writing by index, against NumPy on random keys."""

import functools

import numpy
import pytest
from numpy.testing import assert_array_equal

import mlarr
from mlarr import autograd, np

SHAPES = [(4, 3, 5), (4, 3, 5), (3, 1, 2, 4), (6, 2), (5,), (2, 0, 3), ()]


def ramp(shape):
    return numpy.arange(1.0, 1 + numpy.prod(shape, dtype=int)).reshape(shape)


def random_slice(rng, size):
    start, stop = (
        None if rng.random() < 0.5 else int(rng.integers(-size - 2, size + 3)) for _ in "ab"
    )
    return slice(start, stop, [None, None, None, -1, 2, -2][rng.integers(6)])


def random_key(rng, shape, kinds):
    """Entries for the leading axes, or with an ellipsis also for the last ones."""
    key, axis, has_ellipsis = [], 0, False
    while rng.random() < 0.85:
        kind = rng.choice(kinds.split())
        if kind == "new":
            key.append(None)
        elif kind == "bool":
            key.append(bool(rng.random() < 0.8))
        elif kind == "ellipsis" and not has_ellipsis:
            key.append(...)
            has_ellipsis, axis = True, int(rng.integers(axis, len(shape) + 1))
        elif axis < len(shape):
            key.append(random_entry(rng, kind, shape[axis:]))
            is_mask = getattr(key[-1], "dtype", None) == "bool"
            axis += key[-1].ndim if is_mask else 1
    return (*key, *[slice(None)] * (len(shape) - axis) * has_ellipsis)


def random_entry(rng, kind, sizes):
    size = sizes[0]
    if kind == "mask":
        return rng.random(sizes[: rng.integers(1, 3)]) < 0.6
    if kind == "int" and size:
        return int(rng.integers(-size, size))
    if kind == "array" and size:
        return numpy.asarray(
            rng.integers(-size, size, [(), (1,), (2,), (2,), (3, 1)][rng.integers(5)])
        )
    return slice(None) if kind == "whole" else random_slice(rng, size)


BASIC = "int int slice slice whole new ellipsis"
ADVANCED = f"{BASIC} array array array mask bool"


def valid_keys(seed, kinds, count):
    rng = numpy.random.default_rng(seed)
    while count:
        shape = SHAPES[rng.integers(len(SHAPES))]
        key = random_key(rng, shape, kinds)
        try:
            selected = ramp(shape)[key]
        except IndexError:
            with pytest.raises(IndexError):
                np.asarray(ramp(shape))[ours(key)]
            continue
        count -= 1
        # Values that broadcast: fewer axes, and some of size 1.
        sizes = [1 if rng.random() < 0.2 else size for size in selected.shape]
        yield ramp(shape), key, -ramp(sizes[rng.integers(len(sizes) + 1) * rng.integers(2) :])


def ours(key):
    return tuple(np.asarray(each) if isinstance(each, numpy.ndarray) else each for each in key)


def written(array, key, values):
    result = array.copy()
    result[key] = values
    return result


def assert_same(actual, expected, key=None):
    assert_array_equal(actual.asnumpy(), numpy.asarray(expected), f"key {key}", strict=True)


@pytest.mark.parametrize(
    ("kinds", "count"), [(BASIC, 150), (ADVANCED, 80)], ids=["basic", "advanced"]
)
def test_random_keys_read_and_write_as_in_numpy(kinds, count):
    for data, key, values in valid_keys(0, kinds, count):
        array = np.asarray(data)
        assert_same(array[ours(key)], data[key], key)
        assert_same(written(array, ours(key), np.asarray(values)), written(data, key, values), key)
        assert_same(array, data, key)


def expected_gradients(data, key, values, head):
    """Of sum(read) + sum(head * written). Marking each element shows where it went."""
    marks = numpy.arange(data.size).reshape(data.shape)
    sources = written(marks, key, data.size + numpy.arange(values.size).reshape(values.shape))
    totals = numpy.zeros(data.size + values.size)
    numpy.add.at(totals, numpy.ravel(marks[key]), 1)
    numpy.add.at(totals, sources.ravel(), head.ravel())
    return totals[: data.size].reshape(data.shape), totals[data.size :].reshape(values.shape)


def test_random_keys_have_gradients_under_jit():
    def loss(array, values, head, key):
        return array[key].sum() + (written(array, key, values) * head).sum()

    for data, key, values in valid_keys(1, ADVANCED, 20):
        head = numpy.asarray(data * 100)
        gradient = mlarr.grad(functools.partial(loss, key=ours(key)), argnums=(0, 1))
        actual = mlarr.jit(gradient)(data, np.asarray(values), head)
        for pair in zip(actual, expected_gradients(data, key, values, head), strict=True):
            assert_same(*pair, key)


def test_random_keys_have_gradients_on_the_tape():
    for data, key, values in valid_keys(2, ADVANCED, 15):
        array, new, target = np.asarray(data), np.asarray(values), np.asarray(data)
        array.attach_grad()
        new.attach_grad()
        with autograd.record():
            target[ours(key)] = new
            heads = [array[ours(key)], target]
        autograd.backward(heads, [None, np.asarray(data)])
        assert_same(array.grad, expected_gradients(data, key, values, 0 * data)[0], key)
        assert_same(new.grad, expected_gradients(data, key, values, data)[1], key)


def test_one_trace_indexes_arrays_of_any_size():
    def program(array):
        array = array.copy()
        array[1::2, -1] = array[0, 0]
        array[-2:] *= 2
        array[array[:, 0] > 4, 1:] += 100
        array[array > 110] = 0
        large = array[array > 3]
        return array[::-2, None, [0, -1]], large[large < 100][::-1], array[:-7]

    traces = []
    compiled = mlarr.jit(lambda array: traces.append(1) or program(array))
    for shape in [(3, 4), (4, 5), (9, 3), (6, 7), (5, 6)]:
        for pair in zip(compiled(ramp(shape)), program(ramp(shape)), strict=True):
            assert_same(*pair)
    assert len(traces) == 2


def run_on_views(array, seed):
    """Random writes through views of one array, from other views that overlap them."""
    rng = numpy.random.default_rng(seed)
    views = [array]
    for _ in range(25):
        parent = views[rng.integers(len(views))]
        rows = len(parent)
        length = int(rng.integers(1, rows + 1))
        first, second = (slice(at, at + length) for at in rng.integers(rows - length + 1, size=2))
        target, source = parent[first], parent[second]
        match rng.integers(6):
            case 0:
                target[...] = source
            case 1:
                parent[first] = source
            case 2:
                target[::-1] = source
            case 3:
                target += source
            case 4:
                target[rng.permutation(length)] = source
            case 5:
                target[source % 3 == 0] = 7
        views.append(parent[int(rng.integers(rows))] if parent.ndim > 1 and length % 2 else target)
    return views


@pytest.mark.parametrize(("seed", "compiled"), [(0, True), *((seed, False) for seed in range(12))])
def test_writes_through_overlapping_views(seed, compiled):
    array, data = np.asarray(ramp((8, 6))), ramp((8, 6))
    views = (mlarr.jit(run_on_views) if compiled else run_on_views)(array, seed)
    for pair in zip([array, *views], [data, *run_on_views(data, seed)], strict=True):
        assert_same(*pair)


@pytest.mark.parametrize(
    ("key", "is_view"),
    [
        (1, True),
        ((1, slice(1, 3)), True),
        ((None, slice(2, None), ...), True),
        ((slice(1, 2), slice(2)), True),
        ((), True),
        ((slice(None), 1), False),
        (slice(None, None, -1), False),
        ([0, 1], False),
        (True, False),
    ],
)
def test_only_contiguous_basic_indexing_gives_a_view(key, is_view):
    array = np.zeros((3, 4))
    array[key][...] = 1
    assert array.asnumpy().any() == is_view


def test_an_array_may_index_its_own_write():
    array = np.array([2, 0, 1, 1], dtype="int64")
    array[array] = array
    assert array.tolist() == [0, 1, 2, 1]


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        (numpy.int8(-1), 5),
        (numpy.True_, [[1, 2, 3, 4, 5]]),
        ([], []),
        (range(3, 0, -2), [4, 2]),
        (((0, 2),), [1, 3]),
        ([True, False, False, False, True], [1, 5]),
        (numpy.array([1.9, -1]), [2, 5]),
        (numpy.array([4], "uint64"), [5]),
        (slice(-(2**70), 2**70, 2**70), [1]),
    ],
)
def test_kinds_of_keys(key, expected):
    assert np.arange(1, 6)[key].tolist() == expected


def test_python_floats_reach_a_float64_array_whole():
    array = np.zeros(4, "float64")
    array[0], array[1:3], array[[3]] = 0.1, [0.1, 0.1], [0.1]
    assert array.tolist() == [0.1] * 4


@pytest.mark.parametrize(
    ("key", "kind", "message"),
    [
        (3, IndexError, "index 3 is out of bounds for axis 0 with size 3"),
        (([0], -5), IndexError, "index -5 is out of bounds for axis 1 with size 4"),
        (2**70, IndexError, "out of bounds"),
        ([0, 1, -4], IndexError, "index -4 is out of bounds"),
        ((0, 0, 0), IndexError, "too many indices"),
        (numpy.ones((3, 4, 1), bool), IndexError, "too many indices"),
        ((..., ...), IndexError, "one ellipsis"),
        (([0, 1], [0, 1, 2]), IndexError, "broadcast"),
        ([True, False], IndexError, r"boolean index of shape \(2,\)"),
        ((slice(None), [True] * 3), TypeError, "at axis 1"),
        (1.0, IndexError, "an index is an integer"),
        ("a", IndexError, "an index is an integer"),
        ([slice(1), 0], IndexError, "an index is an integer"),
        (slice(0.5), TypeError, "bound must be an integer"),
        (slice(0, 1, 0), ValueError, "step must not be zero"),
    ],
)
def test_bad_keys_raise_and_write_nothing(key, kind, message):
    array = np.asarray(ramp((3, 4)))
    with pytest.raises(kind, match=message):
        array[key]
    with pytest.raises(kind, match=message):
        array[key] = 0
    assert_same(array, ramp((3, 4)))


@pytest.mark.parametrize("key", [0, (slice(None), 0), [0, 1], [True, False, True], ...])
@pytest.mark.parametrize("shape", [(5,), (4, 1, 4)])
def test_values_that_do_not_broadcast(key, shape):
    with pytest.raises(ValueError, match="broadcast"):
        np.zeros((3, 4))[key] = np.ones(shape)


@pytest.mark.parametrize("key", [-5, 3, (-5, [0])])
def test_an_integer_is_checked_against_a_size_that_depends_on_data(key):
    read = mlarr.jit(lambda array: array[array[:, 0] > 0][key])
    with pytest.raises((IndexError, ValueError)):
        read(ramp((3, 2)))
