"""Activations, softmax and dropout."""

from __future__ import annotations

from mlarr import numpy_extension as npx
from mlarr._classic.attributes import Ints
from mlarr._classic.table import alike, operator
from mlarr._core.arguments import as_axis, check_choice
from mlarr._core.dtypes import DType
from mlarr.numpy import ndarray
from mlarr.numpy._axes import with_size


@operator("Activation")
def activation(data: ndarray, *, act_type: str) -> ndarray:
    return npx.activation(data, act_type)


@operator(
    "LeakyReLU",
    present={"gamma": lambda a: a.act_type == "prelu"},
    shapes=lambda _, data: {"gamma": data[1:2] or data},
)
def leaky_relu(
    data: ndarray,
    gamma: ndarray | None = None,
    *,
    act_type: str = "leaky",
    slope: float = 0.25,
    lower_bound: float = 0.125,
    upper_bound: float = 0.334,
) -> ndarray:
    # Unlike in broadcasting, several axes of gamma are the first ones of the data.
    if gamma is not None and 1 < gamma.ndim < data.ndim:
        gamma = gamma.reshape(*gamma.shape, *[1] * (data.ndim - gamma.ndim))
    return npx.leaky_relu(data, gamma, act_type, slope, lower_bound, upper_bound)


@operator("Dropout", hints=("cudnn_off",))
def dropout(data: ndarray, *, p: float = 0.5, mode: str = "training", axes: Ints = ()) -> ndarray:
    return npx.dropout(data, p, mode, axes)


@operator(
    "softmax",
    present={"length": lambda a: a.use_length},
    shapes=lambda a, data: {"length": with_size(data, as_axis(a.axis, len(data), "softmax"))},
)
def softmax(
    data: ndarray,
    length: ndarray | None = None,
    *,
    axis: int = -1,
    temperature: float | None = None,
    dtype: DType | None = None,
    use_length: bool = False,
) -> ndarray:
    return npx.softmax(data, length, axis, temperature, use_length, dtype)


@operator("log_softmax")
def log_softmax(
    data: ndarray,
    *,
    axis: int = -1,
    temperature: float | None = None,
    dtype: DType | None = None,
    use_length: bool = False,
) -> ndarray:
    return npx.log_softmax(data, axis, None, temperature, use_length, dtype)


@operator("softmin")
def softmin(
    data: ndarray,
    *,
    axis: int = -1,
    temperature: float | None = None,
    dtype: DType | None = None,
    use_length: bool = False,
) -> ndarray:
    return npx.softmax(-data, None, axis, temperature, use_length, dtype)


def _register_masked(name: str) -> None:
    @operator(name, hints=("normalize",), shapes=alike("mask"))
    def masked(data: ndarray, mask: ndarray, *, axis: int = -1, temperature: float = 1) -> ndarray:
        return getattr(npx, name)(data, mask, axis, temperature)


_register_masked("masked_softmax")
_register_masked("masked_log_softmax")


@operator("SoftmaxActivation")
def softmax_activation(data: ndarray, *, mode: str = "instance") -> ndarray:
    check_choice(mode, ("instance", "channel"), "SoftmaxActivation", "mode")
    return npx.softmax(data, axis=1 if mode == "channel" else -1)
