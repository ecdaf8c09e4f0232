"""Matrix products and convolutions on a GPU. Small integers make the results exact."""

import itertools
import re

import ml_dtypes  # noqa: F401  (gives NumPy the name "bfloat16")
import numpy
import pytest
from assembling import assemble
from filter_checks import reference, result_and_gradients
from numpy.testing import assert_allclose, assert_array_equal

import mlarr
from mlarr import np, npx
from mlarr._jit import trees
from mlarr._jit.traced import Traced

KINDS = ["float32", "float64", "float16", "bfloat16", "tf32"]
ORIENTATIONS = list(itertools.product([False, True], repeat=2))
# (m, n, k): aligned or not, over several tiles and stages, in slices, thin and empty.
SIZES = [
    (136, 144, 200),
    (131, 37, 67),
    (24, 19, 5),
    (16, 24, 1104),
    (1, 70, 300),
    (70, 1, 300),
    (2, 3, 5001),
    (20, 30, 0),
    (0, 30, 8),
]


@pytest.fixture
def dtype(request):
    """The dtype for one of KINDS."""
    before = mlarr.device.allow_tf32(request.param == "tf32")
    yield request.param.replace("tf32", "float32")
    mlarr.device.allow_tf32(before)


def kinds(*names):
    return pytest.mark.parametrize("dtype", names or KINDS, indirect=True)


def integers(*shapes):
    rng = numpy.random.default_rng(0)
    return [rng.integers(-3, 4, shape).astype("float64") for shape in shapes]


def assert_exact(actual, expected):
    assert_array_equal(
        actual.asnumpy().astype("float64"), expected.astype(actual.dtype).astype("float64")
    )


def product(turned):
    """Takes its factors as they are stored."""
    return lambda a, b: (a.T if turned[0] else a) @ (b.T if turned[1] else b)


def stored(factors, turned, dtype, device):
    pairs = zip(factors, turned, strict=True)
    return [np.array(x.T if turn else x, dtype=dtype, device=device) for x, turn in pairs]


def for_any_size(turned, examples):
    left, right = ("km" if turned[0] else "mk"), ("nk" if turned[1] else "kn")
    symbols = {
        (position, axis): (name, examples[position].shape[axis])
        for position, names in enumerate((left, right))
        for axis, name in enumerate(names)
    }
    leaves, structure = trees.flatten((examples, {}))
    return Traced(product(turned), leaves, structure, symbols, static_floats=True)


@kinds()
@pytest.mark.parametrize("turned", [(False, False), (True, True)], ids=["plain", "transposed"])
def test_dynamic_sizes(gpu, dtype, turned):
    multiply = for_any_size(turned, stored(integers((2, 3), (3, 4)), turned, dtype, gpu))
    for m, n, k in SIZES:
        a, b = integers((m, k), (k, n))
        assert_exact(multiply(stored((a, b), turned, dtype, gpu)), a @ b)


@kinds("float32", "float64", "float16", "tf32")
@pytest.mark.parametrize("turned", ORIENTATIONS, ids=str)
def test_shared_memory_has_no_bank_conflicts(gpu, emulator, monkeypatch, dtype, turned):
    monkeypatch.setenv("MLARR_TEST_DEVICE_COUNT_CONFLICTS", "1")
    monkeypatch.setenv("MLARR_TEST_DEVICE_BACKWARD", "1")
    a, b = integers((128 if turned[0] else 64, 72), (72, 128 if turned[1] else 64))
    before = emulator.counters().bank_conflicts
    assert_exact(mlarr.jit(product(turned))(*stored((a, b), turned, dtype, gpu)), a @ b)
    assert emulator.counters().bank_conflicts == before


@kinds("float32", "float16")
def test_batches_broadcast_and_views_need_no_alignment(gpu, dtype):
    a, b, flat = integers((2, 1, 17, 24), (3, 24, 16), 1 + 32 * 32)
    x, y, z = (np.array(each, dtype=dtype, device=gpu) for each in (a, b, flat))
    assert_exact(x @ y, a @ b)
    view, square = z[1:].reshape(32, 32), flat[1:].reshape(32, 32)
    assert_exact(view @ view, square @ square)


def test_many_rows_of_tiles(gpu):
    a, b = integers((11 * 128, 8), (8, 136))
    x, y = stored((a, b), (False, False), "float16", gpu)
    assert_exact(x @ y, a @ b)


@kinds("float32", "float16")
def test_an_infinity_reaches_only_its_row(gpu, dtype):
    a, b = numpy.ones((20, 9)), numpy.ones((9, 20))
    a[19, 8] = a[3, 0] = numpy.inf
    x, y = stored((a, b), (False, False), dtype, gpu)
    assert_exact(x @ y, a @ b)


@kinds("float32", "tf32")
def test_only_tf32_rounds_the_factors(gpu, dtype, request):
    x = np.full((16, 16), 1 + 2**-11 + 2**-20, device=gpu)
    is_tf32 = request.node.callspec.params["dtype"] == "tf32"
    expected = 1 + 2**-10 if is_tf32 else 1 + 2**-11 + 2**-20
    assert_exact(x @ np.eye(16, device=gpu), numpy.full((16, 16), expected))


def test_a_long_sum_keeps_its_digits(gpu):
    x = numpy.random.default_rng(0).uniform(0, 1, 300_000).astype("float32")
    y = np.array(x, device=gpu)
    assert_allclose((y[None] @ y[:, None]).item(), x.astype("float64") @ x, rtol=2e-7)


@pytest.mark.parametrize("target", ["sm_80", "sm_90"])
@kinds()
def test_large_products_spill_no_registers(dtype, target, request):
    kind = request.node.callspec.params["dtype"]
    x = np.zeros((4096, 4096), dtype=dtype)
    lowered = mlarr.jit(lambda a, b: a @ b).lower(x, x, target=target + "+tf32" * (kind == "tf32"))
    ptx = lowered.text("asm")
    assert ("mma.sync" in ptx) == (kind not in ("float32", "float64"))
    assert set(re.findall(r"(\d+) bytes spill", assemble(ptx, target, "-v"))) == {"0"}


def check_convolution(gpu, dtype, image, weight, wrap=lambda f: f, **options):
    x, w = integers(image, weight)
    (head,) = integers(reference(x, w, **options)[0].shape)
    convolve = wrap(lambda x, w: npx.convolution(x, w, **options))
    with gpu:
        actual = result_and_gradients(convolve, *(each.astype(dtype) for each in (x, w, head)))
    for ours, expected in zip(actual, reference(x, w, head, **options), strict=True):
        assert_exact(ours, expected)


@kinds()
def test_convolutions_of_any_size(gpu, dtype):
    for batch, channels, filters, height, width in [
        (2, 16, 24, 9, 8),
        (3, 3, 9, 19, 21),
        (0, 8, 8, 5, 5),
        (2, 0, 8, 5, 5),
    ]:
        image, weight = (batch, channels, height, width), (filters, channels, 3, 3)
        check_convolution(gpu, dtype, image, weight, pad=1)


@kinds("float32", "float16")
@pytest.mark.parametrize(
    ("sizes", "kernel", "options"),
    [
        ((12, 13), (4, 3), {"stride": 2, "pad": (0, 2)}),
        ((23,), (3,), {"dilate": 3, "pad": 2}),
        ((3, 5, 4), (2, 3, 2), {"stride": (1, 2, 1), "dilate": (2, 1, 1), "pad": 1}),
    ],
)
def test_strides_dilations_and_padding(gpu, dtype, sizes, kernel, options):
    check_convolution(gpu, dtype, (2, 8, *sizes), (19, 8, *kernel), mlarr.jit, **options)


def test_a_narrow_convolution_and_its_gradients_use_tensor_cores():
    def energy(x, w):
        return (npx.convolution(x, w, stride=2, pad=1) ** 2).sum()

    x, w = np.zeros((8, 64, 28, 28), dtype="float16"), np.zeros((128, 64, 3, 3), dtype="float16")
    ptx = mlarr.jit(mlarr.grad(energy, (0, 1))).lower(x, w, target="sm_90").text("asm")
    kernels = [each for each in ptx.split(".entry ") if each.startswith("tiles")]
    assert ["f32.f16.f16.f32" in each for each in kernels] == [True] * 3
    assert set(re.findall(r"(\d+) bytes spill", assemble(ptx, "sm_90", "-v"))) == {"0"}


def test_a_vector_times_itself(gpu):
    def square(x):
        doubled = np.concatenate([x, x])
        return doubled @ doubled

    assert mlarr.jit(square)(np.array([3], device=gpu)).item() == 18
