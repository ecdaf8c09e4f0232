"""Output layers: the result is a prediction, and its gradient is that of a loss.

The loss joins the prediction as a term that is always zero, so the autodiff pass derives it. A head
gradient weighs the loss; MXNet takes it to be ones, which is also the default here.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from mlarr import _runtime, error
from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._classic.reductions import with_an_axis
from mlarr._classic.table import operator
from mlarr._core import arrays, dtypes, ops
from mlarr._core.arguments import Shape, check_choice
from mlarr.numpy import ndarray
from mlarr.numpy._axes import may_equal, may_match, positions_along
from mlarr.numpy_extension._layer_support import widened, with_axes

_NORMALIZATIONS = ("null", "batch", "valid")
# A symbol always has its label, though a prediction does without.
_LABELLED = {"label": lambda _: True}


def _with_loss(prediction: ndarray, loss: Callable[[], ndarray]) -> ndarray:
    """`prediction`, with the gradient of a loss that broadcasts to it."""
    if not _runtime.is_recording():
        return prediction
    value = loss()
    zero = ops.where(np.isfinite(value), value - ops.stop_gradient(value), 0)
    return ops.stop_gradient(prediction) + arrays.converted(zero, prediction.dtype)


def _label_as(label: ndarray | None, shape: Shape, data: ndarray) -> ndarray:
    if label is None:
        raise error.TypeError("needs the input label to be recorded")
    if not may_equal(label.size, math.prod(shape)):
        raise error.ValueError(f"a label of shape {label.shape} does not fit data {data.shape}")
    return arrays.reshaped(ops.stop_gradient(label), shape)


def _at_least_one(flags: ndarray) -> ndarray:
    return np.maximum(np.sum(flags), 1)


def _cross_entropy(logits: ndarray, target: ndarray) -> ndarray:
    """Along axis 1, shared out evenly among the classes. The target need not sum to 1."""
    top = ops.stop_gradient(np.max(logits, 1, keepdims=True))
    shifted = logits - top
    spread = np.log(np.sum(np.exp(shifted), 1, keepdims=True))
    matched = np.sum(ops.where(target != 0, shifted, 0) * target, 1, keepdims=True)
    return (spread - matched) / logits.shape[1]


def _class_label(a: SimpleNamespace, data: Shape) -> dict[str, Shape]:
    return {"label": (data[0], math.prod(data[2:])) if a.multi_output else data[:-1]}


@operator("SoftmaxOutput", "Softmax", present=_LABELLED, shapes=_class_label)
def softmax_output(
    data: ndarray,
    label: ndarray | None = None,
    *,
    grad_scale: float = 1,
    ignore_label: float = -1,
    multi_output: bool = False,
    use_ignore: bool = False,
    preserve_shape: bool = False,
    normalization: str = "null",
    out_grad: bool = False,
    smooth_alpha: float = 0,
) -> ndarray:
    """Softmax, with the gradient of its cross-entropy. A label is a class or probabilities.

    The classes are on axis 1 with `multi_output`, on the last with `preserve_shape`, and otherwise
    on all but the first.
    """
    op = "SoftmaxOutput"
    check_choice(normalization, _NORMALIZATIONS, op, "normalization")
    batch, *rest = with_axes(data, ("batch", "..."), op).shape
    if multi_output and rest:
        shape = (batch, rest[0], math.prod(rest[1:]))
    elif preserve_shape:
        shape = (math.prod(data.shape[:-1]), data.shape[-1], 1)
    else:
        shape = (batch, math.prod(rest), 1)
    rows, classes, places = shape
    logits, dtype = widened(arrays.reshaped(data, shape), op)

    def loss() -> ndarray:
        if out_grad:
            raise error.NotImplementedError("out_grad=True has no gradient here; use softmax")
        if label is not None and may_match(label.shape, data.shape):
            target = arrays.converted(_label_as(label, shape, data), logits.dtype)
            return _cross_entropy(logits, target) * grad_scale
        chosen = _label_as(label, (rows, 1, places), data).astype(dtypes.INT64)
        target = arrays.converted(chosen == positions_along(1, classes, 3), logits.dtype)
        if smooth_alpha:
            target = target * (1 - smooth_alpha) + (1 - target) * smooth_alpha / (classes - 1)
        losses, counts = _cross_entropy(logits, target) * grad_scale, chosen != ignore_label
        losses = ops.where(counts, losses, 0) if use_ignore else losses
        if normalization == "valid":
            return losses / _at_least_one(counts)
        return losses / (places * rows if normalization == "batch" else places)

    prediction = _with_loss(npx.softmax(logits, axis=1), loss)
    return arrays.reshaped(arrays.converted(prediction, dtype), data.shape)


def _register_regression(
    name: str, predict: Callable[[ndarray], ndarray], loss: Callable[[ndarray, ndarray], ndarray]
) -> None:
    def label_shape(_: Any, data: Shape) -> dict[str, Shape]:
        return {"label": data[:1] if data[1:] == (1,) else data}

    @operator(name, present=_LABELLED, shapes=label_shape)
    def regression(
        data: ndarray, label: ndarray | None = None, *, grad_scale: float = 1
    ) -> ndarray:
        def losses() -> ndarray:
            each = loss(widened(data, name)[0], _label_as(label, data.shape, data))
            return each * grad_scale / math.prod(data.shape[1:])

        return _with_loss(predict(data), losses)


_register_regression("LinearRegressionOutput", ndarray.copy, lambda x, y: np.square(x - y) / 2)
_register_regression("MAERegressionOutput", ndarray.copy, lambda x, y: abs(x - y))
_register_regression("LogisticRegressionOutput", ops.sigmoid, lambda x, y: ops.softrelu(x) - x * y)


@operator("SVMOutput", present=_LABELLED, shapes=lambda _, data: {"label": data[:1]})
def svm_output(
    data: ndarray,
    label: ndarray | None = None,
    *,
    margin: float = 1,
    regularization_coefficient: float = 1,
    use_linear: bool = False,
) -> ndarray:
    """The data, with the gradient of each class's hinge loss, or of its square."""

    def losses() -> ndarray:
        scores = npx.batch_flatten(data)
        chosen = _label_as(label, (scores.shape[0], 1), data).astype(dtypes.INT64)
        is_right = chosen == positions_along(1, scores.shape[1], 2)
        hinge = ops.relu(margin - ops.where(is_right, scores, -scores)).reshape(data.shape)
        return (hinge if use_linear else hinge * hinge) * regularization_coefficient

    return _with_loss(data.copy(), losses)


@operator("MakeLoss", "make_loss")
def make_loss(
    data: ndarray, *, grad_scale: float = 1, valid_thresh: float = 0, normalization: str = "null"
) -> ndarray:
    """The data as a loss. Its "batch" is all axes but the last."""
    check_choice(normalization, _NORMALIZATIONS, "MakeLoss", "normalization")

    def loss() -> ndarray:
        scaled = widened(data, "MakeLoss")[0] * grad_scale
        if normalization == "valid":
            return scaled / _at_least_one(data > valid_thresh)
        return scaled / math.prod(data.shape[:-1]) if normalization == "batch" else scaled

    is_plain = grad_scale == 1 and normalization == "null"
    return data.copy() if is_plain else _with_loss(data.copy(), loss)


@operator("_contrib_gradientmultiplier", hints=("is_int",))
def gradient_multiplier(data: ndarray, *, scalar: float = 1) -> ndarray:
    """The data, whose gradient is multiplied by `scalar`."""
    return _with_loss(data.copy(), lambda: data * scalar)


@operator("softmax_cross_entropy", shapes=lambda _, data: {"label": data[:1]})
def softmax_cross_entropy(data: ndarray, label: ndarray) -> ndarray:
    """The sum over the batch."""
    return with_an_axis(-np.sum(npx.pick(npx.log_softmax(data), label)))
