"""Convolution and its transpose."""

from __future__ import annotations

from typing import Any

from mlarr import error
from mlarr._core import arrays, ops
from mlarr._core.arguments import Shape, as_int, check_choice
from mlarr.numpy import ndarray
from mlarr.numpy_extension._layer_support import check_stated, nameable, optional_bias
from mlarr.numpy_extension._sliding import Layout, Sliding, per_axis

__all__ = ["convolution", "deconvolution"]


class Filtering:
    """The operands of a convolution or one of its relatives, with their channels first."""

    def __init__(self, op: str, data: Any, weight: Any, layout: str | None, groups: int) -> None:
        data, weight = arrays.as_array(data, op), arrays.as_array(weight, op)
        self.op = op
        self.layout = Layout(layout, data, op)
        if weight.ndim != data.ndim:
            raise error.ValueError(
                f"{op}: data and weight need equally many axes, got {data.shape} and {weight.shape}"
            )
        self.data = self.layout.to_channels_first(data)
        self.weight = self.layout.to_channels_first(weight)
        (self.groups,) = per_axis(as_int(groups, op, "num_group"), 1, 1, op, "num_group")

    def sliding(self, kernel: Any, stride: Any, dilate: Any, pad: Any) -> Sliding:
        kernel = self.weight.shape[2:] if kernel is None else kernel
        return Sliding.parse(self.op, self.layout.rank, kernel, stride, dilate, pad)

    def check_hints(self, workspace: int, cudnn_tune: str | None = None) -> None:
        """These choose among MXNet's back ends, and have no bearing on a result."""
        per_axis(workspace, 1, 0, self.op, "workspace")
        tunings = (None, "off", "limited_workspace", "fastest")
        check_choice(cudnn_tune, tunings, self.op, "cudnn_tune")


@nameable
def convolution(
    data: Any,
    weight: Any,
    bias: Any = None,
    kernel: Any = None,
    stride: Any = None,
    dilate: Any = None,
    pad: Any = None,
    num_filter: int | None = None,
    num_group: int = 1,
    workspace: int = 1024,
    no_bias: bool | None = None,
    cudnn_tune: str | None = None,
    cudnn_off: bool = False,
    layout: str | None = None,
) -> ndarray:
    """Slide filters over zero-padded data, along 1 to 3 axes and without flipping them.

    Data is (batch, channels, sizes...) and the weight (filters, channels / num_group, kernel...).
    In a layout such as "NHWC", both have their channels last.
    """
    call = Filtering("convolution", data, weight, layout, num_group)
    call.check_hints(workspace, cudnn_tune)
    check_stated(num_filter, call.weight.shape[0], call.weight, call.op, "num_filter")
    sliding = call.sliding(kernel, stride, dilate, pad)
    operands = (call.data, call.weight, *optional_bias(bias, no_bias, call.op))
    return call.layout.restore(ops.convolution(*operands, **sliding._asdict(), groups=call.groups))


def _covered_sizes(counts: Shape, sliding: Sliding, adj: Any) -> Shape:
    """What so many windows cover, without the padding."""
    extras = per_axis(adj, len(counts), 0, "deconvolution", "adj")
    if any(extra >= stride for extra, stride in zip(extras, sliding.strides, strict=True)):
        raise error.ValueError(
            f"deconvolution: adj must be less than stride, got {extras} and {sliding.strides}"
        )
    axes = zip(counts, sliding.strides, sliding.spans, sliding.pad_before, extras, strict=True)
    return tuple((n - 1) * stride + span - 2 * pad + extra for n, stride, span, pad, extra in axes)


def _centre(image: ndarray, target: Shape) -> ndarray:
    """Crop the last axes to `target`. An odd element goes from the start."""
    whole = image.shape[2:]
    if any(wanted > size for wanted, size in zip(target, whole, strict=True)):
        raise error.ValueError(
            f"deconvolution: target_shape is {target}, but the windows cover only {whole}"
        )
    starts = ((size - wanted + 1) // 2 for wanted, size in zip(target, whole, strict=True))
    sizes = (*image.shape[:2], *target)
    return ops.slice(image, offsets=(0, 0, *starts), sizes=sizes, strides=(1,) * image.ndim)


@nameable
def deconvolution(
    data: Any,
    weight: Any,
    bias: Any = None,
    kernel: Any = None,
    stride: Any = None,
    dilate: Any = None,
    pad: Any = None,
    adj: Any = None,
    target_shape: Any = None,
    num_filter: int | None = None,
    num_group: int = 1,
    workspace: int = 1024,
    no_bias: bool | None = None,
    cudnn_tune: str | None = None,
    cudnn_off: bool = False,
    layout: str | None = None,
) -> ndarray:
    """The transpose of `convolution`. The weight is (channels, filters / num_group, kernel...).

    `pad` crops both ends of each axis, and `adj` lengthens its far end. A `target_shape` other
    than zeros gives the result's sizes, and takes the place of both.
    """
    call = Filtering("deconvolution", data, weight, layout, num_group)
    call.check_hints(workspace, cudnn_tune)
    filters = call.weight.shape[1] * call.groups
    check_stated(num_filter, filters, call.weight, call.op, "num_filter")
    target = per_axis(target_shape, call.layout.rank, 0, call.op, "target_shape")
    if any(target):
        pad = adj = None
    sliding = call.sliding(kernel, stride, dilate, pad)
    operands = (call.data, call.weight, *optional_bias(bias, no_bias, call.op))
    sizes = _covered_sizes(call.data.shape[2:], sliding, adj)
    image = ops.deconvolution(*operands, sizes=sizes, **sliding._asdict(), groups=call.groups)
    return call.layout.restore(_centre(image, target) if any(target) else image)
