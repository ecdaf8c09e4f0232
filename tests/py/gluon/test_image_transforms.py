import colorsys

import numpy
import pytest
from layer_checks import assert_close
from numpy.testing import assert_array_equal
from scipy import ndimage

import mlarr
from mlarr import image, nd, np, npx
from mlarr.gluon.data.vision import transforms

PIXELS = numpy.random.default_rng(0).integers(0, 256, (6, 8, 3), "uint8")
FLOATS = PIXELS.astype("float32")
GRAY = FLOATS @ [[0.299], [0.587], [0.114]]
# Each pixel holds its row and its column.
PLACES = numpy.stack([*numpy.indices((6, 8)), numpy.ones((6, 8))], 2).astype("float32")


@pytest.fixture(autouse=True)
def seeded():
    mlarr.random.seed(0)


def picture():
    return np.array(PIXELS, "uint8")


def test_a_pipeline_answers_in_kind_and_passes_labels_on():
    steps = [
        transforms.CenterCrop((4, 2)),
        transforms.ToTensor(),
        transforms.Normalize(0.5, (1, 2, 4)),
    ]
    expected = ((FLOATS[2:4, 2:6] / 255 - 0.5) / [1, 2, 4]).transpose(2, 0, 1)
    result, label = transforms.Compose([*steps, lambda x: -x])(picture(), 7)
    assert label == 7
    assert_close(result, -expected)
    batch = transforms.HybridCompose(steps)(nd.array([PIXELS] * 2, dtype="uint8"))
    assert type(batch) is nd.NDArray
    assert_close(batch, [expected] * 2)


def test_resizing_agrees_with_references():
    source = np.array(FLOATS)
    assert_array_equal(image.imresize(source, 4, 12, 0), FLOATS[:, ::2].repeat(2, 0))
    linear = ndimage.zoom(FLOATS, (1.5, 0.625, 1), order=1, mode="nearest", grid_mode=True)
    assert_close(image.imresize(source, 5, 9), linear, 1e-4)
    areas = FLOATS.repeat(2, 0).repeat(3, 1).reshape(4, 3, 3, 8, 3).mean((1, 3))
    assert_close(image.imresize(source, 3, 4, 3), areas, 1e-4)
    assert_close(image.imresize(source, 3, 4, 9), areas, 1e-4)
    assert image.resize_short(picture(), 3, 1).shape == (3, 4, 3)


@pytest.mark.parametrize(
    ("interp", "taps"),
    [(2, [-0.09375, 0.59375]), (4, [-0.01263, 0.05976, -0.16601, 0.61888])],
)
def test_smooth_kernels_have_opencvs_weights_between_two_pixels(interp, taps):
    impulses = np.array(numpy.eye(16, dtype="float32")[None])
    weights = image.imresize(impulses, 8, 1, interp)[0, 3, 7 - len(taps) : 7 + len(taps)]
    assert_close(weights, taps + taps[::-1], 1e-4)


def test_bytes_are_rounded_and_do_not_wrap():
    assert_array_equal(
        npx.image.random_brightness(picture(), 1.75, 1.75), numpy.rint(FLOATS * 1.75).clip(0, 255)
    )


def test_random_crops_reach_every_place():
    crop = transforms.RandomCrop((9, 6), pad=1, pad_value=-1)
    crops = [crop(np.array(PLACES)).asnumpy() for _ in range(60)]
    assert {tuple(each[1, 1, :2]) for each in crops} == set(numpy.ndindex(3, 2))
    assert min(each.min() for each in crops) == -1
    part, (x, y, width, height) = image.random_crop(picture(), (3, 2))
    assert_array_equal(part, PIXELS[y : y + height, x : x + width])
    assert image.scale_down((8, 6), (16, 4)) == (8, 2)


def test_resized_crops_vary_within_their_area_and_ratio():
    crop = transforms.RandomResizedCrop(8, (0.2, 0.6), (1, 2), interpolation=0)
    crop.hybridize()
    sizes = {tuple(numpy.ptp(crop(np.array(PLACES)).asnumpy(), (0, 1))[:2] + 1) for _ in range(40)}
    assert len(sizes) > 4
    assert all(height <= width and 6 <= height * width <= 35 for height, width in sizes)
    impossible = npx.image.random_resized_crop(np.array(PLACES), 6, 6, (1, 1), (9, 9), 0)
    assert_array_equal(impossible, PLACES[:, 1:7])


@pytest.mark.parametrize(
    ("transform", "changed"),
    [
        (transforms.RandomFlipLeftRight(0.25), FLOATS[:, ::-1]),
        (transforms.RandomFlipTopBottom(0.25), FLOATS[::-1]),
        (transforms.RandomGray(0.25), GRAY.repeat(3, 2)),
        (transforms.RandomApply(lambda x: -x, 0.25), -FLOATS),
        (transforms.HybridRandomApply(transforms.Normalize(1), 0.25), FLOATS - 1),
    ],
)
def test_a_chance_transform_happens_at_its_rate(transform, changed):
    transform.hybridize()
    results = [transform(np.array(FLOATS)).asnumpy() for _ in range(100)]
    count = sum(numpy.allclose(each, changed) for each in results)
    assert 10 <= count <= 40
    assert sum((each == FLOATS).all() for each in results) == 100 - count


def test_colors_change_by_their_formulas():
    source = np.array(FLOATS)
    assert_close(npx.image.random_contrast(source, 0.5, 0.5), (FLOATS + GRAY.mean()) / 2)
    assert_close(npx.image.random_saturation(source, 0.5, 0.5), (FLOATS + GRAY) / 2)
    cones = [colorsys.rgb_to_hsv(*pixel) for pixel in FLOATS.reshape(-1, 3).tolist()]
    shifted = [colorsys.hsv_to_rgb((h - 0.3) % 1, s, v) for h, s, v in cones]
    assert_close(npx.image.random_hue(source, -0.3, -0.3), numpy.reshape(shifted, (6, 8, 3)), 1e-3)
    first_component = 55.46 * numpy.array([-0.5675, -0.5808, -0.5836])
    assert_close(npx.image.adjust_lighting(source, (1, 0, 0)), FLOATS + first_component, 1e-4)
    factors = [transforms.RandomBrightness(0.5)(source)[0, 0, 0].item() for _ in range(30)]
    assert (
        0.5 <= min(factors) / FLOATS[0, 0, 0] < 0.8 and 1.2 < max(factors) / FLOATS[0, 0, 0] <= 1.5
    )


def test_rotation_is_counterclockwise_and_zooms():
    planes = FLOATS.transpose(2, 0, 1)
    expected = ndimage.rotate(planes, 25, (1, 2), reshape=False, order=1, mode="grid-constant")
    assert_close(transforms.Rotate(25)(np.array(planes)), expected, 1e-3)
    assert image.imrotate(np.ones((3, 6, 8)), 25, zoom_in=True).min() > 0.9
    fixed = transforms.RandomRotation((25, 25))
    assert_close(fixed(np.array(planes)), expected, 1e-3)


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (transforms.Resize(0), "size must be 2 integer"),
        (transforms.Resize(4, interpolation=7), "interp must be one of"),
        (transforms.CropResize(6, 0, 4, 4), r"4×4 pixels from \(6, 0\) exceed"),
        (transforms.Normalize((0, 0, 0)), "channels come before the height"),
        (transforms.Rotate(10), "needs floats"),
        (transforms.RandomResizedCrop(4, (1, 0.5)), "area must be two ascending numbers"),
    ],
)
def test_bad_arguments_are_named(transform, message):
    with pytest.raises(mlarr.MXNetError, match=message):
        transform(picture())
