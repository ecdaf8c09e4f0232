"""Reading a region of a computation gives what NumPy's whole computation holds there."""

import math

import numpy as onp
import pytest

import mlarr
from mlarr import np, npx
from mlarr._compile import driver

SHAPES = [(24,), (6, 4), (2, 12), (4, 1, 6), (2, 3, 4), (5, 7), (36, 2)]


def random_slices(rng, shape):
    def along(size):
        first, last = sorted(rng.integers(size, size=2).tolist())
        step = int(rng.choice([1, 1, 2, 3]))
        if rng.random() < 0.3:
            return slice(last, first - 1 if first else None, -step)
        return slice(first, last + 1, step) if rng.random() < 0.7 else slice(None)

    return tuple(map(along, shape))


# A step takes a generator and a shape, and gives a function of `np` or NumPy and an array.


def elementwise(rng, shape):
    axis = int(rng.integers(len(shape)))
    first = (slice(None),) * axis + (slice(1),)
    return lambda m, x: m.maximum(x, -x[first]) - m.flip(x, axis) * 2


def broadcast(rng, shape):
    axis = int(rng.integers(len(shape) + 1))
    target = (*shape[:axis], 3, *shape[axis:])
    return lambda m, x: m.broadcast_to(m.expand_dims(x, axis), target)


def transpose(rng, shape):
    axes = tuple(rng.permutation(len(shape)).tolist())
    return lambda m, x: m.transpose(x, axes)


def reshape(rng, shape):
    left, target = math.prod(shape), []
    for _ in range(rng.integers(3)):
        target.append(int(rng.choice([d for d in range(1, left + 1) if left % d == 0])))
        left //= target[-1]
    return lambda m, x: x.reshape((*target, left))


def concatenate(rng, shape):
    axis = int(rng.integers(len(shape)))
    return lambda m, x: m.concatenate([x, -x, x + 1], axis)


def sliced(rng, shape):
    window = random_slices(rng, shape)
    return lambda m, x: x[window]


def written(rng, shape):
    window = random_slices(rng, shape)

    def step(m, x):
        result = x.copy()
        result[window] = m.flip(x[window]) + 5
        return result

    return step


def take(rng, shape):
    axis = int(rng.integers(len(shape)))
    index = rng.integers(shape[axis], size=[(3,), (2, 2)][rng.integers(2)])
    return lambda m, x: m.take(x, m.array(index, dtype="int64"), axis)


def scattered(rng, shape):
    index = rng.integers(shape[0], size=rng.choice([2, 20]))

    def step(m, x):
        result, rows = x.copy(), m.array(index, dtype="int64")
        result[rows] = x[m.flip(rows)] + 3
        return result

    return step


def along_axis(rng, shape):
    axis = int(rng.integers(len(shape)))
    return rng.choice(
        [
            lambda m, x: x - m.sum(x, axis=axis, keepdims=True),
            lambda m, x: m.max(x[None], axis=axis + 1),
            lambda m, x: m.argmin(x[None], axis=axis + 1).astype("float64"),
            lambda m, x: m.cumsum(x, axis),
            lambda m, x: m.cumprod(m.sign(x + 0.5), axis),
            lambda m, x: m.sort(x, axis),
        ]
    )


def product(rng, shape):
    weight = rng.integers(-2, 3, size=(shape[-1], rng.choice([1, 5]))).astype("float64")
    return lambda m, x: m.matmul(x[None], m.array(weight, dtype="float64"))[0]


def counted(rng, shape):
    return lambda m, x: x + m.arange(shape[-1], dtype="float64")


STEPS = [
    *(elementwise, broadcast, transpose, reshape, reshape, concatenate, sliced, written),
    *(take, scattered, along_axis, along_axis, product, counted),
]


@pytest.fixture
def narrowed(monkeypatch):
    """Compiles a function as if tensors of `huge` elements could not be stored."""

    def run(function, *args, huge):
        passes = (
            f"mlarr-narrow-ops{{{{smallest=1 huge={huge}}}}},mlarr-sink-broadcasts{{{{huge=2}}}}"
        )
        with monkeypatch.context() as patch:
            patch.setitem(driver.PIPELINES, "primitives", f"mlarr-graph-pipeline,{passes}")
            return mlarr.jit(function).lower(*args).compile()(*args).asnumpy()

    return run


def random_program(rng):
    start = value = rng.integers(-4, 5, size=SHAPES[rng.integers(len(SHAPES))]).astype("float64")
    steps = []
    while len(steps) < 4 and value.size < 500:
        steps.append(rng.choice(STEPS)(rng, value.shape))
        value = steps[-1](onp, value)

    def program(x):
        for step in steps:
            x = step(np, x)
        return x

    return program, np.array(start, dtype="float64"), value


def random_region(rng, shape):
    if rng.random() < 0.6:
        window = random_slices(rng, shape)
        return lambda m, x: x[window]
    grid = onp.ix_(*(rng.integers(size, size=rng.integers(1, 3)) for size in shape))
    return lambda m, x: x[tuple(m.array(index, dtype="int64") for index in grid)]


@pytest.mark.parametrize("seed", range(60))
def test_regions_of_random_programs(narrowed, seed):
    rng = onp.random.default_rng(seed)
    program, x, expected = random_program(rng)
    region = random_region(rng, expected.shape)
    actual = narrowed(lambda x: region(np, program(x)), x, huge=rng.choice([2, 16, 64]))
    onp.testing.assert_array_equal(actual, region(onp, expected))


@pytest.mark.parametrize("seed", range(100, 125))
def test_regions_of_random_gradients(narrowed, seed):
    rng = onp.random.default_rng(seed)
    program, x, _ = random_program(rng)
    gradient = mlarr.grad(lambda x: (program(x) ** 2).sum() + x.sum())
    region = random_region(rng, x.shape)
    actual = narrowed(lambda x: region(np, gradient(x)), x, huge=rng.choice([2, 16, 64]))
    expected = region(onp, mlarr.jit(gradient)(x).asnumpy())
    onp.testing.assert_allclose(actual, expected, rtol=1e-12, atol=1e-9)


def filtered(x):
    weight = np.arange(36, dtype="float64").reshape(3, 2, 2, 3)
    options = {"kernel": (2, 3), "stride": (2, 1), "dilate": (1, 2), "pad": (1, 2)}
    return npx.convolution(x, weight, num_filter=3, no_bias=True, **options)


def pooled(x):
    return npx.pooling(x, kernel=(3, 2), stride=(2, 2), pad=(1, 0), pool_type="max")


@pytest.mark.parametrize("huge", [2, 1000])
@pytest.mark.parametrize("layer", [filtered, pooled])
def test_regions_of_sliding_windows(narrowed, layer, huge):
    x = np.array(onp.random.default_rng(0).integers(9, size=(2, 2, 7, 8)), dtype="float64")
    for function in (layer, mlarr.grad(lambda x: (layer(x) ** 2).sum())):
        actual = narrowed(lambda x, f=function: f(x)[1, :, ::-1, 1:3], x, huge=huge)
        onp.testing.assert_allclose(actual, function(x).asnumpy()[1, :, ::-1, 1:3], rtol=1e-14)


@pytest.mark.parametrize("huge", [1, 1000])
def test_selection_orders_ties_infinities_and_nans_as_sorting_does(narrowed, huge):
    nan, inf = math.nan, math.inf
    rows = onp.array([[nan, inf, nan, -inf, inf, nan], [1, -inf, 1, -inf, -inf, 0]] * 2)
    x = np.array(rows, dtype="float64")
    first = narrowed(lambda x: np.argsort(x)[:2, :4], x, huge=huge)
    onp.testing.assert_array_equal(first, onp.argsort(rows, kind="stable")[:2, :4])
    last = narrowed(lambda x: npx.topk(x, k=5, dtype="int64")[:2], x, huge=huge)
    onp.testing.assert_array_equal(last, [[0, 2, 5, 1, 4], [0, 2, 5, 1, 3]])


@pytest.mark.parametrize("side", ["left", "right"])
def test_regions_of_searches(narrowed, side):
    edges, queries = onp.array([-1, 0, 0, 2, math.nan]), onp.array([9, 0, math.nan, 2, -3, 1, 1])
    actual = narrowed(
        lambda a, v: np.searchsorted(a, v, side)[1:5], np.array(edges), np.array(queries), huge=2
    )
    onp.testing.assert_array_equal(actual, onp.searchsorted(edges, queries, side)[1:5])


def test_a_gradient_of_four_billion_elements_is_read_without_storing_any():
    def loss(x):
        return npx.pick(npx.softmax(x, axis=1), np.zeros(2**31)).sum()

    def corner():
        x = np.zeros((2**31, 2))
        x[-1, 1] = math.log(3)
        return mlarr.grad(loss)(x)[-2:]

    expected = [[1 / 4, -1 / 4], [3 / 16, -3 / 16]]
    onp.testing.assert_allclose(mlarr.jit(corner)().asnumpy(), expected, rtol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_writes_and_reads_of_huge_deferred_arrays(seed):
    """Their offsets are arguments of the kernel. NumPy's untouched zeros take no memory."""
    rng = onp.random.default_rng(seed)
    rows, step = 2**26 + seed, int(rng.choice([-3, -1, 2, 5]))
    row = int(rng.integers(8, rows - 8))

    def program(m):
        x = m.zeros((rows, 3), dtype="int8")
        x[row] = m.array([1, 2, 3], dtype="int8")
        x[row + 6 : row - 6 : -2, 1] = 4
        x[row + 1, 2] = 5
        return x.reshape(-1)[3 * row - 20 : 3 * row + 20][::step], x.T[::-1, row - 3 : row + 3]

    for actual, expected in zip(program(np), program(onp), strict=True):
        onp.testing.assert_array_equal(actual.asnumpy(), expected)


@pytest.mark.parametrize("user", ["branch", "loop"])
def test_a_narrowed_value_may_first_be_used_inside_a_body(user):
    def function(x):
        part = (x * 2)[1:3, :2]
        if user == "branch":
            return npx.cond(x[0, 1] > 0, lambda: part + 1, lambda: part - 1)
        return npx.foreach(
            lambda row, total: ([], total + part * row), np.ones(1), np.ones((2, 2))
        )[1]

    x = np.arange(512 * 512, dtype="float32").reshape(512, 512)
    assert mlarr.jit(function)(x).tolist() == [[1025, 1027], [2049, 2051]]
