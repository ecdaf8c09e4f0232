"""Rows for the operators that resize and sample images, and for boxes."""

import itertools
import math
from functools import partial

import layer_references as layers
import numpy as np
from classic_rows import between, floats, row, values
from scipy import ndimage

IMAGES = values(2, 4, 4, 5)
REGIONS = floats([[1, 0.5, 1, 7, 5.5], [0, -4, 2, 3, 9]])


def interpolated(planes, rows, columns, mode):
    """Each of `planes` at the places that `rows` and `columns` broadcast to."""
    places = np.broadcast_arrays(rows, columns)
    return np.stack([ndimage.map_coordinates(p, places, order=1, mode=mode) for p in planes])


def resized(rows, columns):
    return lambda x, *_: np.stack([interpolated(s, rows[:, None], columns, "nearest") for s in x])


def sampled(x, grid):
    places = zip(x, (grid[:, 1] + 1) * 1.5, (grid[:, 0] + 1) * 2, strict=True)
    return np.stack([interpolated(*each, "grid-constant") for each in places])


def affine_grid(theta):
    x, y = np.meshgrid(np.linspace(-1, 1, 3), np.linspace(-1, 1, 2))
    return np.einsum("nij,jhw->nihw", theta.reshape(-1, 2, 3), [x, y, np.ones_like(x)])


def warped_grid(flow):
    y, x = np.indices((4, 5))
    return np.stack([(flow[:, 0] + x) / 2 - 1, (flow[:, 1] + y) / 1.5 - 1], 1)


def binned(x):
    def bins(size, count):
        return [slice(i * size // count, math.ceil((i + 1) * size / count)) for i in range(count)]

    means = [[x[:, :, r, c].mean((2, 3)) for c in bins(5, 3)] for r in bins(4, 2)]
    return np.transpose(means, (2, 3, 0, 1))


def aligned_regions(x, regions, ratio=0, sensitive=False):
    result = np.zeros((len(regions), 1 if sensitive else 4, 2, 2))
    for (n, (owner, *box)), i, j in itertools.product(enumerate(regions), (0, 1), (0, 1)):
        places = []
        for low, high, cell in ((box[1] / 2, box[3] / 2, i), (box[0] / 2, box[2] / 2, j)):
            step = max(high - low, 1) / 2
            count = ratio or math.ceil(step)
            places.append(low + step * (cell + (np.arange(count) + 0.5) / count))
        rows, columns = places[0][:, None], places[1]
        inside = (rows >= -1) & (rows <= 4) & (columns >= -1) & (columns <= 5)
        means = (interpolated(x[int(owner)], rows, columns, "nearest") * inside).mean((1, 2))
        result[n, :, i, j] = means[2 * i + j] if sensitive else means
    return result


def columns_of(x):
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (2, 3), (2, 3))[:, :, ::2]
    return windows.transpose(0, 1, 4, 5, 2, 3).reshape(2, 24, 9)


def added_back(columns):
    sources = columns_of(np.arange(1, IMAGES.size + 1).reshape(IMAGES.shape))
    return np.bincount(sources.ravel(), columns.ravel())[1:].reshape(IMAGES.shape)


RESIZE, ALIGN = "_contrib_BilinearResize2D", {"pooled_size": (2, 2), "spatial_scale": 0.5}
SLIDING = {"kernel": (2, 3), "stride": (2, 1), "pad": (1, 0)}
AFFINE = {"transform_type": "affine", "target_shape": (2, 3)}
IMAGE_ROWS = [
    row(
        "UpSampling",
        lambda x, y: x.repeat(2, 2).repeat(2, 3) + y.repeat(4, 2).repeat(4, 3),
        *(IMAGES[..., :4], IMAGES[..., :2, :2]),
        scale=2,
        sample_type="nearest",
        multi_input_mode="sum",
    ),
    row(
        "UpSampling",
        partial(layers.deconvolution, stride=2, pad=1, num_group=4),
        *(IMAGES, values(4, 1, 4, 4)),
        scale=2,
        sample_type="bilinear",
        num_filter=4,
    ),
    row("Crop", lambda x: x[..., 1:3, 1:4], IMAGES, h_w=(2, 3), center_crop=True),
    row("Crop", lambda x, _: x[..., 2:, 1:3], IMAGES, IMAGES[..., :2, :2], offset=(2, 1)),
    row(RESIZE, resized(np.linspace(0, 3, 7), np.linspace(0, 4, 3)), IMAGES, height=7, width=3),
    row(
        RESIZE,
        resized(np.arange(8) / 2 - 0.25, (np.arange(2) + 0.5) * 2.5 - 0.5),
        IMAGES,
        scale_height=2,
        scale_width=0.5,
        align_corners=False,
    ),
    row(RESIZE, resized(np.linspace(0, 3, 5), np.arange(5)), IMAGES, mode="to_odd_up"),
    row("_contrib_AdaptiveAvgPooling2D", binned, IMAGES, output_size=(2, 3)),
    row("BilinearSampler", sampled, IMAGES, between(-1.3, 1.3, 2, 2, 2, 3)),
    row("GridGenerator", affine_grid, values(2, 6), **AFFINE),
    row("GridGenerator", warped_grid, IMAGES[:, :2], transform_type="warp"),
    row(
        "SpatialTransformer",
        lambda x, theta: sampled(x, affine_grid(theta)),
        *(IMAGES, between(-0.5, 0.5, 2, 6)),
        **AFFINE,
        sampler_type="bilinear",
    ),
    row("ROIPooling", partial(layers.roi_pooling, **ALIGN), IMAGES, REGIONS[:1], **ALIGN),
    row("_contrib_ROIAlign", aligned_regions, IMAGES, REGIONS, **ALIGN),
    row(
        "_contrib_ROIAlign",
        partial(aligned_regions, ratio=2, sensitive=True),
        *(IMAGES, REGIONS),
        **ALIGN,
        sample_ratio=2,
        position_sensitive=True,
    ),
    row("im2col", columns_of, IMAGES, **SLIDING),
    row("col2im", added_back, values(2, 24, 9), output_size=(4, 5), **SLIDING),
]

# The second overlaps the first and the third by 3/5, and those overlap each other by 1/3.
BOXES = floats([[0, 0, 4, 2], [1, 0, 5, 2], [2, 0, 6, 2], [0, 5, 1, 6]]) / 8
FOUND = np.hstack([floats([[0, 0.9], [0, 0.8], [0, 0.85], [1, 0]]), BOXES])
NO_ROW = [-1] * 6
BOX_ROWS = [
    row("_contrib_box_iou", lambda *_: floats([[1, 3 / 5, 1 / 3, 0]]), BOXES[:1], BOXES),
    row("_contrib_box_nms", lambda x: floats([x[0], x[2], NO_ROW, NO_ROW]), FOUND),
    row(
        "_contrib_box_nms",
        lambda x: floats([[x[0, 2], x[0, 1], NO_ROW]]),
        np.hstack([floats([[0, 0.5], [1, 0.6], [0, 0.7]]), BOXES[[1, 1, 0]]])[None],
        id_index=0,
    ),
    row(
        "_contrib_box_decode",
        lambda *_: floats([[[1, 0, 5, 8]]]),
        *(floats([[[10, 0, math.log(2), 0]]]), floats([[[1, 4, 2, 8]]])),
        std0=0.1,
    ),
    row(
        "_contrib_MultiBoxPrior",
        lambda _: floats(
            [
                [x - across, 0.5 - down, x + across, 0.5 + down]
                for x in (0.25, 0.75)
                for across, down in ((0.1, 0.2), (0.05, 0.1), (0.2, 0.1))
            ]
        )[None],
        IMAGES[:, :, :1, :2],
        sizes=(0.4, 0.2),
        ratios=(1, 4),
    ),
    row(
        "_contrib_MultiBoxTarget",
        lambda *_: [
            floats([[0] * 4 + [-2.5, 0, 0, 0] + [0] * 8]),
            floats([[1] * 8 + [0] * 8]),
            floats([[3, 3, -1, 0]]),
        ],
        BOXES[None],
        floats([[[2, *BOXES[0]], [-1] * 5]]),
        floats([[[0, 0, 1, 0], [0, 0, 0, 0]]]),
        negative_mining_ratio=0.5,
    ),
    row(
        "_contrib_MultiBoxDetection",
        lambda *_: floats([[FOUND[0], FOUND[2], [-1, *FOUND[1, 1:]], NO_ROW]]),
        np.stack([1 - FOUND[:, 1], FOUND[:, 1]])[None],
        *(np.zeros((1, 16), "float32"), BOXES[None]),
    ),
]

PIXELS = between(0, 255, 2, 4, 3)
GRAY = (PIXELS @ [0.299, 0.587, 0.114])[..., None]


def fixed_factor(name, reference):
    return row(f"_image_random_{name}", reference, PIXELS, min_factor=0.5, max_factor=0.5)


# The random ones get ranges that hold one value. `npx.image` has tests of its own.
PIXEL_ROWS = [
    row("_image_to_tensor", lambda x: x.transpose(2, 0, 1) / 255, PIXELS),
    row(
        "_image_normalize",
        lambda x: (x - [[[1]], [[2]], [[3]]]) / 2,
        IMAGES[0, :3],
        mean=(1, 2, 3),
        std=2,
    ),
    row("_image_resize", lambda x: x.repeat(2, 0), PIXELS, size=(4, 4), interp=0),
    row("_image_crop", lambda x: x[:1, 1:3], PIXELS, x=1, y=0, width=2, height=1),
    row("_image_flip_left_right", lambda x: x[:, ::-1], PIXELS),
    row("_image_flip_top_bottom", lambda x: x[::-1], PIXELS),
    row("_image_random_flip_left_right", lambda x: x[:, ::-1], PIXELS, p=1),
    row("_image_random_flip_top_bottom", lambda x: x[::-1], PIXELS, p=1),
    row("_image_random_crop", lambda x: x[:, :2], PIXELS, xrange=(0, 0), width=2, height=2),
    row(
        "_image_random_resized_crop", np.copy, PIXELS, width=4, height=2, area=(1, 1), ratio=(2, 2)
    ),
    fixed_factor("brightness", lambda x: x / 2),
    fixed_factor("contrast", lambda x: (x + GRAY.mean()) / 2),
    fixed_factor("saturation", lambda x: (x + GRAY) / 2),
    row("_image_random_hue", np.copy, PIXELS, min_factor=0, max_factor=0),
    row(
        "_image_random_color_jitter", np.copy, PIXELS, brightness=0, contrast=0, saturation=0, hue=0
    ),
    row("_image_adjust_lighting", np.copy, PIXELS, alpha=(0, 0, 0)),
    row("_image_random_lighting", np.copy, PIXELS, alpha_std=0),
]

ROWS = IMAGE_ROWS + BOX_ROWS + PIXEL_ROWS
