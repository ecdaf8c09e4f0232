"""Convolutions with enough filters to run with their channels last."""

import layer_references
import numpy
import pytest
from filter_checks import reference, result_and_gradients
from numpy.testing import assert_allclose, assert_array_equal

import mlarr
from mlarr import autograd, np, npx


def draw(*shapes, dtype="float32"):
    generator = numpy.random.default_rng(0)
    return [generator.standard_normal(shape).astype(dtype) for shape in shapes]


def assert_near(actual, expected, share):
    assert_allclose(actual.asnumpy(), expected, rtol=0, atol=share * abs(expected).max(initial=0))


def check(image, weight, wrap=lambda f: f, dtype="float32", **options):
    x, w = draw(image, weight, dtype=dtype)
    (head,) = draw(reference(x, w, **options)[0].shape, dtype=dtype)
    convolve = wrap(lambda x, w: npx.convolution(x, w, **options))
    actual = result_and_gradients(convolve, x, w, head)
    for ours, expected in zip(actual, reference(x, w, head, **options), strict=True):
        assert_near(ours, expected, 1e-5 if dtype == "float32" else 1e-14)


# One eager kernel serves them all: Winograd's and the direct one, whole and partial panels.
@pytest.mark.parametrize(
    ("batch", "channels", "filters", "height", "width"),
    [
        (2, 16, 16, 4, 4),
        (3, 64, 48, 14, 15),
        (2, 17, 33, 9, 5),
        (2, 150, 140, 7, 7),
        (5, 32, 32, 30, 29),
        (2, 3, 20, 50, 51),
        (2, 128, 9, 3, 6),
        (2, 5, 2, 6, 2),
    ],
)
def test_three_by_three(batch, channels, filters, height, width):
    check((batch, channels, height, width), (filters, channels, 3, 3), pad=1)


@pytest.mark.parametrize(
    ("sizes", "kernel", "options"),
    [
        ((10, 11), (3, 3), {"pad": (0, 2)}),
        ((12, 9), (3, 3), {"stride": 2, "pad": 1}),
        ((12, 13), (4, 7), {"stride": 2, "pad": (1, 3)}),
        ((11, 14), (2, 1), {"stride": (3, 2)}),
        ((23,), (3,), {"dilate": 3, "pad": 2}),
        ((5, 7, 6), (2, 3, 2), {"stride": (1, 2, 1), "dilate": (2, 1, 1), "pad": 1}),
    ],
)
@pytest.mark.parametrize("wrap", [lambda f: f, mlarr.jit], ids=["eager", "static"])
def test_strides_dilations_and_padding(sizes, kernel, options, wrap):
    check((2, 18, *sizes), (19, 18, *kernel), wrap, **options)


@pytest.mark.parametrize(
    ("sizes", "kernel", "options"),
    [
        ((20,), (4,), {"stride": 4, "adj": 3}),
        ((20, 19), (2, 2), {"stride": 2, "adj": (0, 1)}),
        ((21, 20), (3, 4), {"stride": 4, "adj": 3}),
    ],
)
@pytest.mark.parametrize("wrap", [lambda f: f, mlarr.jit], ids=["eager", "static"])
def test_a_deconvolution_that_ends_beyond_its_last_window(sizes, kernel, options, wrap):
    """Checks the result, and each gradient along one random direction."""
    image, weight = (1, 3, *sizes), (3, 9, *kernel)
    x, w, x_step, w_step = draw(image, weight, image, weight, dtype="float64")

    def model(x, w):
        return layer_references.deconvolution(x, w, **options)

    expected = model(x, w)
    (head,) = draw(expected.shape, dtype="float64")
    layer = wrap(lambda x, w: npx.deconvolution(x, w, **options))
    y, dx, dw = result_and_gradients(layer, x, w, head)
    assert_near(y, expected, 1e-13)
    assert_allclose((dx.asnumpy() * x_step).sum(), (model(x_step, w) * head).sum(), rtol=1e-9)
    assert_allclose((dw.asnumpy() * w_step).sum(), (model(x, w_step) * head).sum(), rtol=1e-9)


def test_float64():
    check((2, 20, 9, 8), (21, 20, 3, 3), dtype="float64", stride=(1, 2), pad=1)


@pytest.mark.parametrize(("batch", "channels", "filters"), [(0, 16, 16), (2, 0, 16), (2, 16, 0)])
def test_empty_axes(batch, channels, filters):
    check((batch, channels, 5, 5), (filters, channels, 3, 3), pad=1)


@pytest.mark.parametrize("bad", [numpy.inf, numpy.nan, 3e38])
def test_a_value_that_is_not_finite_reaches_only_its_windows(bad):
    x = numpy.ones((2, 16, 8, 8), "float32")
    w = numpy.full((16, 16, 3, 3), 0.25, "float32")
    x[1, 3, 0, 5] = bad
    head = numpy.full(x.shape, 0.5, "float32")
    y, _, dw = result_and_gradients(lambda x, w: npx.convolution(x, w, pad=1), x, w, head)
    expected = reference(x, w, head, pad=1)
    assert_allclose(y.asnumpy(), expected[0], rtol=1e-5)
    assert_allclose(dw.asnumpy(), expected[2], rtol=1e-5)


def test_an_image_gives_the_same_bits_in_any_batch():
    x, w = map(np.array, draw((9, 80, 12, 12), (32, 80, 3, 3)))
    whole = npx.convolution(x, w, pad=1).asnumpy()
    assert_array_equal(npx.convolution(x[3:5], w, pad=1).asnumpy(), whole[3:5])


def test_second_derivatives():
    x, w, u, v = draw(*[(2, 8, 7, 6), (9, 8, 3, 3)] * 2, dtype="float64")

    def energy(x, w):
        return (npx.convolution(x, w, stride=2, pad=1) ** 3).sum()

    @mlarr.jit
    def slope(x, w):
        dx, dw = mlarr.grad(energy, (0, 1))(x, w)
        return (dx * dx).sum() + (dw * dw).sum()

    x, w, u, v = (np.array(each, dtype="float64") for each in (x, w, u, v))
    dx, dw = mlarr.jit(mlarr.grad(slope, (0, 1)))(x, w)
    step = 1e-6
    change = (slope(x + step * u, w + step * v) - slope(x - step * u, w - step * v)) / (2 * step)
    assert_allclose(((dx * u).sum() + (dw * v).sum()).item(), change.item(), rtol=1e-7)


def network(x, first, second, mix, up, scale):
    ones = np.ones(8, dtype="float64")
    a = npx.convolution(x, first, scale, pad=1)
    a = npx.relu(npx.batch_norm(a, scale, scale, ones.copy(), ones.copy(), fix_gamma=False))
    a = npx.pooling(a, kernel=(3, 3), stride=2, pad=1)
    b = npx.convolution(a, second, pad=1) * a.mean(axis=(2, 3), keepdims=True) + a
    c = npx.convolution(np.concatenate([a, b], axis=1), mix, stride=2)
    c = npx.pooling(npx.deconvolution(c, up, stride=2, pad=1), kernel=(2, 2), pool_type="avg")
    return (c.max(axis=1) ** 2).sum() + c.sum(axis=(0, 3))[1, 2]


NETWORK_SHAPES = [(2, 3, 12, 10), (8, 3, 3, 3), (8, 8, 3, 3), (9, 16, 1, 1), (9, 8, 4, 4), (8,)]


def test_layers_follow_a_convolution_into_its_layout():
    arguments = [np.array(a, dtype="float64") for a in draw(*NETWORK_SHAPES, dtype="float64")]
    both = mlarr.value_and_grad(network, tuple(range(6)))
    with autograd.train_mode():
        (value, gradients), (expected, wanted) = mlarr.jit(both)(*arguments), both(*arguments)
    for ours, eager in zip([value, *gradients], [expected, *wanted], strict=True):
        assert_allclose(ours.asnumpy(), eager.asnumpy(), rtol=1e-9, atol=1e-9 * expected.item())


@pytest.mark.parametrize(
    ("sizes", "kernel", "options"),
    [((20, 19), (19, 18), {}), ((9, 8), (1, 3), {"stride": 3, "pad": (0, 1)})],
)
def test_an_input_gradient_that_would_mostly_multiply_zeros(sizes, kernel, options):
    check((2, 3, *sizes), (9, 3, *kernel), mlarr.jit, **options)


@pytest.mark.parametrize(
    ("kernel", "options"),
    [
        ((3, 3), {"pad": 1}),
        ((3, 3), {"stride": 2, "pad": (1, 0)}),
        ((2, 3), {"dilate": (3, 1), "stride": (1, 2), "pad": 2}),
        ((5, 5), {"pad": 2}),
        ((3, 4), {"dilate": (2, 1), "pad": (0, 3)}),
    ],
)
@pytest.mark.parametrize("channels", [11, 37], ids=["stored padding", "fused padding"])
def test_depthwise_with_channels_last(kernel, options, channels):
    @mlarr.jit
    def convolve(x, w):
        return npx.convolution(x, w, num_group=channels, layout="NHWC", **options)

    diagonal = numpy.eye(channels)[..., None, None]
    # The second has dynamic sizes, and pixels for several tiles.
    for batch, height, width in ((2, 9, 10), (3, 50, 47)):
        x, w = draw((batch, channels, height, width), (channels, 1, *kernel))
        (head,) = draw(reference(x, w * diagonal, **options)[0].shape)
        y, dx, dw = reference(x, w * diagonal, head, **options)
        dw = (dw * diagonal).sum(1, keepdims=True)
        actual = result_and_gradients(convolve, *(numpy.moveaxis(a, 1, -1) for a in (x, w, head)))
        for ours, expected in zip(actual, (y, dx, dw), strict=True):
            assert_near(ours, numpy.moveaxis(expected, 1, -1), 1e-6)


def test_a_recorded_depthwise_filter_keeps_no_padded_input(live_bytes):
    x, w = map(np.array, draw((2, 9, 9, 32), (32, 3, 3, 1)))
    w.attach_grad()
    convolve = mlarr.jit(lambda x, w: npx.convolution(x, w, num_group=32, layout="NHWC", pad=1))
    before = live_bytes()
    with autograd.record():
        y = convolve(x, w)
    assert live_bytes() - before == y.nbytes
