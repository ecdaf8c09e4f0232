"""Sizes that take each way of sharing work among a GPU's threads, against the CPU's results."""

import numpy
import pytest

import mlarr
from mlarr import autograd, nd, np, npx


def sample(shape, dtype="float32", seed=0):
    """Few distinct values, so that there are ties, and sums are exact in any order."""
    return numpy.random.default_rng(seed).integers(-20, 20, shape).astype(dtype)


@pytest.fixture
def agree(gpu):
    def check(function, *data, rtol=0):
        def run(device):
            results = function(*(np.array(each, each.dtype, device=device) for each in data))
            results = results if isinstance(results, tuple | list) else [results]
            assert all(result.device == device for result in results)
            return [result.asnumpy() for result in results]

        for actual, wanted in zip(run(gpu), run(mlarr.cpu()), strict=True):
            numpy.testing.assert_allclose(actual, wanted, rtol=rtol, atol=rtol, strict=True)

    return check


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "float64"])
def test_chunks_cover_rows_of_any_length_and_alignment(agree, dtype):
    for length, start in [(0, 0), (1, 0), (4099, 0), (4096, 1), (4099, 3)]:
        agree(lambda x, s=start: x[s:] + x[s:], sample(length + start, dtype))
    for columns in (3, 32, 35):
        agree(np.add, sample((70, columns), dtype), sample(columns, dtype))


def test_transposes_cover_partial_tiles(agree):
    for shape in [(2, 33, 70), (3, 64, 2)]:
        agree(lambda x: x.swapaxes(1, 2), sample(shape))
    agree(mlarr.jit(lambda x, y: x.T * y.T + 1), sample((40, 50)), sample((40, 50), seed=1))


@pytest.mark.parametrize("axis", [0, 1])
def test_reductions_by_threads_warps_blocks_and_parts(agree, axis):
    for items, length in [(300, 3), (9, 250), (2, 3001), (2, 40000), (40, 700), (5, 0)]:
        x = sample((length, items) if axis == 0 else (items, length))
        agree(lambda x: x.sum(axis), x)
        if length:
            x.flat[x.size // 2] = numpy.nan
            agree(lambda x: (x.argmax(axis), x.min(axis)), x)


def test_reductions_over_separate_axes(agree):
    agree(lambda x: x.sum((0, 2)), sample((30, 5, 37), "float64"))
    agree(lambda x: x.sum((0, 2)), sample((30, 5, 37), "int8"))


def test_chains_of_rows(agree):
    for shape in [(70, 5), (9, 1001), (2, 20000)]:
        agree(npx.softmax, sample(shape) / 8, rtol=1e-6)

    @mlarr.jit
    def normalized(x):
        centred = x - x.mean((1, 2), keepdims=True)
        spread = np.sqrt((centred * centred).mean((1, 2), keepdims=True))
        return centred / spread, spread

    agree(normalized, sample((20, 30, 35)), rtol=1e-6)


def test_softmax_is_one_launch(emulator, gpu):
    x = np.array(sample((8, 100)), device=gpu)
    before = emulator.counters().launches
    npx.softmax(x).wait_to_read()
    assert emulator.counters().launches == before + 1


def test_scans(agree):
    for shape in [(1, 9000, 1), (70, 5, 1), (2, 700, 3), (3, 9, 40), (2, 0, 2)]:
        agree(lambda x: np.cumsum(x, 1), sample(shape))
    agree(lambda x: np.nonzero(x > 10), sample(9000))


def test_sorts_are_stable(agree):
    for shape in [(300, 5), (3, 1024), (2, 2500), (4, 1), (3, 0)]:
        x = sample(shape)
        x.flat[::7] = numpy.nan
        agree(np.argsort, x)
    for count in (1, 9, 1500):
        agree(lambda x, k=count: npx.topk(x, k=k), sample((2, 4500)))
    agree(np.searchsorted, numpy.sort(sample(500)), sample(700, seed=1))


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_scatters_with_repeated_positions(agree, dtype):
    # Runs of one position span several segments, or end exactly with one.
    at = numpy.random.default_rng(0).permutation(numpy.repeat([0, 2, 3, 6], [128, 700, 1, 400]))
    x, values = sample((7, 3), dtype), sample((len(at), 3), dtype)

    def overwrite(x, at, values):
        x[at] = values
        return x

    agree(overwrite, x, at, values)
    agree(lambda x, at, values: npx.index_add(x, at[None], values), x, at, values)


def test_updates_and_concatenations(agree):
    def update(x, y):
        x[1:-1, 4:24] = y
        x[::2, 1::3] = 7
        return x, np.concatenate([x, x[:, :3], x, x, x], 1)

    agree(update, sample((9, 32)), sample((7, 20)))


def test_overlapping_windows_add_up(agree):
    def gradient(x):
        x.attach_grad()
        with autograd.record():
            y = npx.pooling(x, kernel=(3, 2), stride=(2, 1), pad=(1, 0), pool_type="max")
        y.backward(y)
        return y, x.grad

    agree(gradient, sample((2, 3, 11, 9)))


def test_random_numbers_are_those_of_the_cpu(agree):
    def draw(x):
        np.random.seed(5)
        on = {"size": 500, "device": x.device}
        return np.random.uniform(**on), np.random.randint(0, 1000, **on)

    agree(draw, sample(1))


def test_sparse_ops(agree):
    def compute(a, b, x):
        a, b = (each.as_nd_ndarray().tostype("csr") for each in (a, b))
        x = x.as_nd_ndarray()
        results = (
            nd.dot(a, x),
            nd.dot(a, x[:, :1]),
            nd.dot(a, x, transpose_a=True),
            a + b,
            a * b,
            nd.dot(a, b),
            nd.sum(a, axis=0),
        )
        return [each.tostype("default").as_np_ndarray() for each in results]

    a, b = (sample((60, 60), seed=seed) for seed in (1, 2))
    a[a < 12], b[b < 15] = 0, 0
    a[3], a[4] = 1, 0
    agree(compute, a, b, sample((60, 40)))


def test_lowered_function_runs_where_its_target_allows(emulator, gpu):
    double = mlarr.jit(lambda x: x + x)
    x = np.arange(5, device=gpu)
    assert double.lower(x, target="sm_80").compile()(x).tolist() == [0, 2, 4, 6, 8]
    lowered = double.lower(x, target="sm_90")
    assert ".target sm_90" in lowered.text("asm")
    with pytest.raises(ValueError, match="compiled for sm_90, got arrays that need sm_80"):
        lowered.compile()(x)
    with pytest.raises(ValueError, match="compiled for sm_90, got arrays that need x86"):
        lowered.compile()(np.arange(5))


def test_reductions_of_elements_that_fold_to_a_constant(gpu):
    def reduce(x):
        zeros = x - x
        return zeros.sum(), zeros.prod(), (x < x).min(), (x == x).max(), zeros @ x

    results = mlarr.jit(reduce)(np.arange(7, dtype="int16", device=gpu))
    assert [each.item() for each in results] == [0, 0, False, True, 0]
