"""Boxes for object detection. A box is its corners (x1, y1, x2, y2), or (x, y, width, height)."""

from __future__ import annotations

import math
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._classic.attributes import Floats
from mlarr._classic.resizing import as_images
from mlarr._classic.table import operator
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import check_choice
from mlarr._jit.function import jit
from mlarr.numpy import ndarray
from mlarr.numpy._axes import made_from, positions_along, select_along
from mlarr.numpy._creation import positions
from mlarr.numpy_extension._layer_support import with_axes, with_shape


def _halves(boxes: ndarray) -> tuple[ndarray, ndarray]:
    with_shape(boxes, (*boxes.shape[:-1], 4), "box", "boxes")
    return boxes[..., :2], boxes[..., 2:]


def _in_format(boxes: ndarray, given: str, wanted: str) -> ndarray:
    for each in (given, wanted):
        check_choice(each, ("corner", "center"), "box", "a format")
    a, b = _halves(boxes)
    if given == wanted:
        return boxes
    return np.concatenate([a - b / 2, a + b / 2] if given == "center" else [(a + b) / 2, b - a], -1)


def _overlap(first: ndarray, second: ndarray) -> ndarray:
    """Intersection over union, of corner boxes that broadcast."""

    def area(low: ndarray, high: ndarray) -> ndarray:
        sides = ops.relu(high - low)
        return sides[..., 0] * sides[..., 1]

    (low, high), (other_low, other_high) = _halves(first), _halves(second)
    shared = area(np.maximum(low, other_low), np.minimum(high, other_high))
    either = area(low, high) + area(other_low, other_high) - shared
    return shared / ops.where(shared > 0, either, 1)


@operator("_contrib_box_iou")
def box_iou(lhs: ndarray, rhs: ndarray, *, format: str = "corner") -> ndarray:
    """Intersection over union, for every pair."""
    first, second = (_in_format(each, format, "corner") for each in (lhs, rhs))
    return _overlap(first.reshape(*lhs.shape[:-1], *[1] * (rhs.ndim - 1), 4), second)


@jit
def _unsuppressed(
    boxes: ndarray, classes: ndarray, alive: ndarray, limit: float, at_limit: bool
) -> ndarray:
    """Going down each batch's list, a live box removes later ones of its class that it hides."""
    order = positions(alive.shape[1])

    def step(number: ndarray, alive: ndarray) -> tuple[list[ndarray], ndarray]:
        box, kind, is_alive = (select_along(x, 1, number[None]) for x in (boxes, classes, alive))
        overlap = _overlap(box, boxes)
        hides = overlap >= limit if at_limit else overlap > limit
        return [], alive & ~(hides & is_alive & (classes == kind) & (order > number))

    return npx.foreach(step, order, alive)[1]


def _rows_at(rows: ndarray, order: ndarray) -> ndarray:
    return select_along(rows, 0, positions_along(0, rows.shape[0], 2), order)


def _best_first(rows: ndarray, scores: ndarray, valid: ndarray, most: int) -> list[ndarray]:
    """The rows and their flags by falling score, the invalid last; only `most` if positive."""
    order = np.argsort(ops.where(valid, scores, -math.inf), 1, descending=True)
    return [_rows_at(each, order[:, :most] if most > 0 else order) for each in (rows, valid)]


def _filled_up(rows: ndarray, kept: ndarray, count: Any) -> ndarray:
    shown = ops.where(kept[..., None], rows, -1)
    missing = arrays.filled((rows.shape[0], count - rows.shape[1], rows.shape[2]), -1, rows.dtype)
    return np.concatenate([shown, missing], 1)


@operator("_contrib_box_nms", "_contrib_box_non_maximum_suppression")
def box_nms(
    data: ndarray,
    *,
    overlap_thresh: float = 0.5,
    valid_thresh: float = 0,
    topk: int = -1,
    coord_start: int = 2,
    score_index: int = 1,
    id_index: int = -1,
    background_id: int = -1,
    force_suppress: bool = False,
    in_format: str = "corner",
    out_format: str = "corner",
) -> ndarray:
    """The rows whose boxes no better one hides, best first, and then rows of -1."""
    if data.ndim < 2 or not 0 <= coord_start <= data.shape[-1] - 4:
        raise error.ValueError(f"shape {data.shape} has no rows with a box at {coord_start}")
    rows = data.reshape(math.prod(data.shape[:-2]), *data.shape[-2:])
    valid = rows[..., score_index] > valid_thresh
    if id_index >= 0 and background_id >= 0:
        valid = valid & (rows[..., id_index] != background_id)
    rows, valid = _best_first(rows, rows[..., score_index], valid, topk)
    before, boxes, after = np.split(rows, [coord_start, coord_start + 4], -1)
    classes = np.zeros_like(valid) if force_suppress or id_index < 0 else rows[..., id_index]
    corners = ops.stop_gradient(_in_format(boxes, in_format, "corner"))
    kept = _unsuppressed(corners, ops.stop_gradient(classes), valid, overlap_thresh, False)
    rows = np.concatenate([before, _in_format(boxes, in_format, out_format), after], -1)
    order = np.argsort(kept, 1, descending=True)
    packed = _filled_up(_rows_at(rows, order), _rows_at(kept, order), data.shape[-2])
    return packed.reshape(data.shape)


@operator("_contrib_box_decode")
def box_decode(
    data: ndarray,
    anchors: ndarray,
    *,
    std0: float = 1,
    std1: float = 1,
    std2: float = 1,
    std3: float = 1,
    clip: float = -1,
    format: str = "center",
) -> ndarray:
    """Corner boxes, from shifts and logarithmic scalings of `anchors`."""
    centres, sides = _halves(_in_format(anchors, format, "center"))
    shift, growth = _halves(data * np.array([std0, std1, std2, std3], data.dtype))
    growth = np.minimum(growth, clip) if clip > 0 else growth
    boxes = np.concatenate([centres + shift * sides, np.exp(growth) * sides], -1)
    return _in_format(boxes, "center", "corner")


def _check_lengths(count: int, **tuples: Floats) -> None:
    for name, values in tuples.items():
        if len(values) != count:
            raise error.ValueError(f"{name} must be {count} numbers, got {values}")


@operator("_contrib_MultiBoxPrior")
def multibox_prior(
    data: ndarray,
    *,
    sizes: Floats = (1,),
    ratios: Floats = (1,),
    clip: bool = False,
    steps: Floats = (-1, -1),
    offsets: Floats = (0.5, 0.5),
) -> ndarray:
    """Around each pixel, a box of each size with the first ratio, and of each further ratio."""
    _check_lengths(2, steps=steps, offsets=offsets)
    if not sizes or not ratios or min(ratios) <= 0:
        raise error.ValueError(f"needs sizes and positive ratios, got {sizes} and {ratios}")
    height, width = as_images(data, "MultiBoxPrior").shape[2:]

    def centres(axis: int, size: Any) -> ndarray:
        places = positions_along(axis, size, 3).astype(dtypes.FLOAT64) + offsets[axis]
        return places * steps[axis] if min(steps) > 0 else places / size

    kinds = [(size, ratios[0]) for size in sizes] + [(sizes[0], ratio) for ratio in ratios[1:]]
    size, ratio = np.array(kinds, dtypes.FLOAT64).T
    across, down = size * np.sqrt(ratio) * height / width, size / np.sqrt(ratio)
    parts = np.broadcast_arrays(centres(1, width), centres(0, height), across, down)
    boxes = _in_format(np.stack(parts, -1), "center", "corner")
    boxes = boxes.reshape(1, height * width * len(kinds), 4).astype(data.dtype)
    return made_from(boxes.clip(0, 1) if clip else boxes, data)


@operator("_contrib_MultiBoxDetection")
def multibox_detection(
    cls_prob: ndarray,
    loc_pred: ndarray,
    anchor: ndarray,
    *,
    clip: bool = True,
    threshold: float = 0.01,
    background_id: int = 0,
    nms_threshold: float = 0.5,
    force_suppress: bool = False,
    variances: Floats = (0.1, 0.1, 0.2, 0.2),
    nms_topk: int = -1,
) -> ndarray:
    """Rows of (class, score, corners), best first. The class is -1 if the row does not count."""
    op = "MultiBoxDetection"
    check_choice(background_id, (0,), op, "background_id")
    _check_lengths(4, variances=variances)
    batch, _, count = with_axes(cls_prob, ("batch", "classes", "anchors"), op, "cls_prob").shape
    stds = {f"std{number}": value for number, value in enumerate(variances)}
    boxes = box_decode(loc_pred.reshape(batch, count, 4), anchor, format="corner", **stds)
    scores, classes = cls_prob[:, 1:].max(1), cls_prob[:, 1:].argmax(1).astype(boxes.dtype)
    columns = [classes[..., None], scores[..., None], boxes.clip(0, 1) if clip else boxes]
    rows = ops.stop_gradient(np.concatenate(columns, -1))
    rows, valid = _best_first(rows, scores, scores >= threshold, nms_topk)
    kept = valid
    if 0 < nms_threshold <= 1:
        classes = np.zeros_like(valid) if force_suppress else rows[..., 0]
        kept = _unsuppressed(rows[..., 2:], classes, valid, nms_threshold, True)
    rows = np.concatenate([ops.where(kept[..., None], rows[..., :1], -1), rows[..., 1:]], -1)
    return _filled_up(rows, valid, count)


@jit
def _matches(overlaps: ndarray, threshold: float) -> ndarray:
    """Each anchor's object, or -1. First every object takes an anchor, the best pairs first."""
    batch, anchors, objects = overlaps.shape
    anchor, target = positions_along(1, anchors, 3), positions_along(2, objects, 3)

    def take_best(_: ndarray, state: list[ndarray]) -> tuple[list[ndarray], list[ndarray]]:
        left, taken = state
        best = np.argmax(left.reshape(batch, anchors * objects), 1).reshape(batch, 1, 1)
        is_anchor = (anchor == best // objects) & (left.max((1, 2), keepdims=True) > 1e-6)
        is_used = is_anchor | (target == best % objects)
        return [], [ops.where(is_used, -1, left), ops.where(is_anchor, best % objects, taken)]

    free = arrays.filled((batch, anchors, 1), -1, dtypes.INT64)
    taken = npx.foreach(take_best, positions(objects), [overlaps, free])[1][1][..., 0]
    is_close = (overlaps.max(2) > threshold) & (threshold > 0)
    return ops.where((taken < 0) & is_close, overlaps.argmax(2), taken)


@operator("_contrib_MultiBoxTarget", outputs=("loc_target", "loc_mask", "cls_target"))
def multibox_target(
    anchor: ndarray,
    label: ndarray,
    cls_pred: ndarray,
    *,
    overlap_threshold: float = 0.5,
    ignore_label: float = -1,
    negative_mining_ratio: float = -1,
    negative_mining_thresh: float = 0.5,
    minimum_negative_samples: int = 0,
    variances: Floats = (0.1, 0.1, 0.2, 0.2),
) -> list[ndarray]:
    """Each anchor's offsets, their mask, and its class plus 1, from rows of (class, corners).

    Mining keeps as background only the anchors that `cls_pred` takes least for it.
    """
    op = "MultiBoxTarget"
    _check_lengths(4, variances=variances)
    batch, _, count = with_axes(cls_pred, ("batch", "classes", "anchors"), op, "cls_pred").shape
    anchor = with_shape(ops.stop_gradient(anchor), (1, count, 4), op, "anchor")
    label = ops.stop_gradient(with_axes(label, ("batch", "objects", "fields"), op, "label"))
    is_object = label[..., 0] != -1
    overlaps = _overlap(anchor[:, :, None], label[:, None, :, 1:5]) * is_object[:, None]
    matches = _matches(overlaps, overlap_threshold)
    is_positive, matched = matches >= 0, _rows_at(label, matches)
    is_negative = ~is_positive & is_object.any(1, keepdims=True)
    if negative_mining_ratio > 0:
        is_negative = is_negative & (overlaps.max(2) < negative_mining_thresh)
        ease = ops.where(is_negative, npx.softmax(cls_pred, axis=1)[:, 0], math.inf)
        wanted = np.floor(is_positive.sum(1, keepdims=True) * negative_mining_ratio)
        is_hard = ease.argsort(1).argsort(1) < np.maximum(wanted, minimum_negative_samples)
        is_negative = is_negative & is_hard
    classes = ops.where(is_positive, matched[..., 0] + 1, ops.where(is_negative, 0, ignore_label))

    centres, sides = _halves(_in_format(anchor, "corner", "center"))
    goals, goal_sides = _halves(_in_format(matched[..., 1:5], "corner", "center"))
    offsets = np.concatenate([(goals - centres) / sides, np.log(goal_sides / sides)], -1)
    mask = np.broadcast_to(is_positive[..., None], offsets.shape)
    offsets = ops.where(mask, offsets / np.array(variances, offsets.dtype), 0)
    flat = [each.reshape(batch, 4 * count) for each in (offsets, mask)]
    return [arrays.converted(each, anchor.dtype) for each in (*flat, classes)]
