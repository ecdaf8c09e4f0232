"""Each family of kernels on real buffers of over 2^32 elements.

Deferral could hide a 32-bit index, so it is off unless a test says otherwise.
"""

import numpy
import pytest
from numpy.testing import assert_array_equal

import mlarr
from mlarr import np, npx

# Prime, so that a position that is cut to 31 or 32 bits holds another value.
PERIOD = 61
ROWS, COLUMNS = 2**16 + 3, 2**16 + 1
COUNT = ROWS * COLUMNS
PLACES = numpy.array([0, 2**31 - 1, 2**31 + 7, 2**32 - 1, 2**32 + 9, COUNT - 1])

pytestmark = [
    # On one worker, so that only one of them holds memory at a time.
    pytest.mark.xdist_group("large"),
    pytest.mark.skipif(mlarr._runtime.memory_capacity() < 12 << 30, reason="needs 12 GiB"),
]
large = pytest.mark.large
DTYPES = ["int8", pytest.param("float16", marks=large)]
both = pytest.mark.parametrize("data", DTYPES, indirect=True)
int8 = pytest.mark.parametrize("data", ["int8"], indirect=True)


def value_at(position):
    return position % PERIOD - 30


def row(number):
    return value_at(number * COLUMNS + numpy.arange(COLUMNS))


def read(array, places=PLACES):
    return [array.item(int(place)) for place in places]


@pytest.fixture(autouse=True)
def without_deferral():
    was_on = mlarr.set_deferral(False)
    yield
    mlarr.set_deferral(was_on)


@pytest.fixture(scope="module")
def data(request):
    chunk = np.array(value_at(numpy.arange(PERIOD << 18)), request.param)
    array = np.empty(COUNT, request.param)
    array.wait_to_read()
    for start in range(0, COUNT, len(chunk)):
        array[start : start + len(chunk)] = chunk[: COUNT - start]
    return array


@pytest.fixture
def marked(data):
    """The data with one largest element past 2^32 and one smallest past 2^31."""
    places = np.asarray(numpy.array([2**32 + 9, 2**31 + 7]))
    before = data[places]
    data[places] = [100, -100]
    yield data
    data[places] = before


@both
def test_elementwise(data):
    assert read(data * 2) == [*(2 * value_at(PLACES))]


@both
def test_gather(data):
    assert_array_equal(data[np.asarray(PLACES)], value_at(PLACES))
    assert_array_equal(data[2**31 + 7 :: 2**31], value_at(numpy.array([2**31 + 7, 2**32 + 7])))


@both
def test_scatter_and_arg_reduce(marked):
    assert (marked[2**32 + 9], marked[9]) == (100, value_at(9))
    assert (marked.argmax(), marked.argmin()) == (2**32 + 9, 2**31 + 7)


@large
@both
def test_broadcast(data):
    offsets = numpy.arange(ROWS) % 7
    result = data.reshape(ROWS, COLUMNS) + np.array(offsets[:, None], data.dtype)
    assert read(result) == [*(value_at(PLACES) + offsets[PLACES // COLUMNS])]


@large
@both
def test_reduce(marked):
    assert (marked.max(), marked.min()) == (100, -100)
    grid = marked.reshape(ROWS, COLUMNS)
    assert grid.sum(axis=1)[-1] == row(ROWS - 1).sum().astype(marked.dtype)
    assert grid.max(axis=0)[(2**32 + 9) % COLUMNS] == 100


@large
@both
def test_scan(data):
    # A whole period sums to zero.
    totals = numpy.cumsum(value_at(numpy.arange(PERIOD)))[PLACES % PERIOD]
    assert read(np.cumsum(data)) == [*totals.astype(data.dtype)]


@large
@both
def test_transpose(data):
    result = data.reshape(ROWS, COLUMNS).T
    assert read(result) == [*value_at(PLACES % ROWS * COLUMNS + PLACES // ROWS)]


@large
@both
def test_sort_and_top_k_of_far_rows(data):
    # The positions of all rows would take 32 GiB, so only these rows are computed.
    mlarr.set_deferral(True)
    grid = data.reshape(ROWS, COLUMNS)
    for number in (2**15 + 1, ROWS - 1):
        assert_array_equal(np.sort(grid, axis=1)[number].asnumpy(), numpy.sort(row(number)))
        largest = npx.topk(grid, k=2, dtype="int64")[number]
        assert_array_equal(largest.asnumpy(), numpy.flatnonzero(row(number) == 30)[:2])


@large
@int8
def test_dot(data):
    weights = numpy.arange(COLUMNS) % 3
    product = np.dot(data.reshape(ROWS, COLUMNS), np.array(weights, data.dtype))
    for number in (2**15 + 1, ROWS - 1):
        assert product[number] == (row(number) @ weights).astype(data.dtype)


@large
@int8
def test_save_and_load(data, tmp_path):
    path = tmp_path / "data.npy"
    try:
        npx.save(path, data)
        assert read(npx.load(path)) == [*value_at(PLACES)]
    finally:
        path.unlink(missing_ok=True)
