"""Normalization layers. With `in_channels` 0, the first batch gives their number."""

from __future__ import annotations

from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr import numpy_extension as npx
from mlarr._core import dtypes
from mlarr._core.arguments import as_axis, is_array
from mlarr.gluon.block import on_np
from mlarr.gluon.nn._layer import Init, Layer, follows_mxnet_1, size_of
from mlarr.gluon.parameter import Parameter
from mlarr.numpy import ndarray

__all__ = ["BatchNorm", "BatchNormReLU", "GroupNorm", "InstanceNorm", "LayerNorm", "SyncBatchNorm"]


class _Norm(Layer):
    """`gamma` is learned if `scale`, and `beta` if `center`."""

    def __init__(
        self,
        axis: int = -1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Init = "zeros",
        gamma_initializer: Init = "ones",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._axis = axis
        self._epsilon = epsilon
        self._kwargs: dict[str, Any] = {"axis": axis, "eps": epsilon}
        self.gamma = self._vector("gamma", in_channels, gamma_initializer, scale)
        self.beta = self._vector("beta", in_channels, beta_initializer, center)

    def _vector(self, name: str, size: int, init: Init, learns: bool) -> Parameter:
        return self._learned(name, (size,), init, grad_req="write" if learns else "null")

    def _settings(self) -> list[Any]:
        options = {**self._kwargs, "in_channels": size_of(self.gamma, 0)}
        return [f"{name}={value}" for name, value in options.items()]

    def _channels_of(self, x: ndarray) -> int:
        return x.shape[as_axis(self._axis, x.ndim, type(self).__name__)]

    def infer_shape(self, x: ndarray, *args: Any) -> None:
        self.gamma.shape = self.beta.shape = (self._channels_of(x),)


class BatchNorm(_Norm):
    """Normalizes each channel along `axis`: by the batch in training, else by running averages.

    Those keep the share `momentum` of their value in each step, and serve in training too with
    `use_global_stats`.
    """

    def __init__(
        self,
        axis: int = 1,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        use_global_stats: bool = False,
        beta_initializer: Init = "zeros",
        gamma_initializer: Init = "ones",
        running_mean_initializer: Init = "zeros",
        running_variance_initializer: Init = "ones",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            axis, epsilon, center, scale, beta_initializer, gamma_initializer, in_channels, **kwargs
        )
        self._kwargs.update(
            momentum=momentum, fix_gamma=not scale, use_global_stats=use_global_stats
        )
        self.running_mean = self._vector(
            "running_mean", in_channels, running_mean_initializer, False
        )
        self.running_var = self._vector(
            "running_var", in_channels, running_variance_initializer, False
        )

    def _vector(self, name: str, size: int, init: Init, learns: bool) -> Parameter:
        # Setting `grad_req` on a whole net must not start to learn the statistics.
        return self._learned(name, (size,), init, differentiable=learns)

    def infer_shape(self, x: ndarray, *args: Any) -> None:
        super().infer_shape(x)
        self.running_mean.shape = self.running_var.shape = self.gamma.shape

    def cast(self, dtype: Any) -> None:
        """For floats of 16 bits, the parameters stay in float32."""
        is_narrow = dtypes.as_dtype(dtype, "cast").itemsize == 2
        super().cast("float32" if is_narrow else dtype)

    @on_np
    def forward(self, x: ndarray) -> ndarray:
        vectors = (self.gamma, self.beta, self.running_mean, self.running_var)
        return npx.batch_norm(x, *(each.data() for each in vectors), **self._kwargs)


class BatchNormReLU(BatchNorm):
    """`BatchNorm` and then a rectifier."""

    @on_np
    def forward(self, x: ndarray) -> ndarray:
        return npx.activation(super().forward(x), act_type="relu")


class SyncBatchNorm(BatchNorm):
    """`BatchNorm` along axis 1, for a batch that is on one device."""

    def __init__(
        self, in_channels: int = 0, num_devices: int | None = None, *args: Any, **kwargs: Any
    ) -> None:
        if num_devices not in (None, 1):
            raise error.NotImplementedError(
                f"SyncBatchNorm: statistics cannot span devices, got num_devices={num_devices}"
            )
        super().__init__(1, *args, in_channels=in_channels, **kwargs)  # type: ignore[misc]


class LayerNorm(_Norm):
    """Normalizes each line along `axis`."""

    @on_np
    def forward(self, x: ndarray) -> ndarray:
        gamma = self.gamma.data()
        if is_array(x) and self._channels_of(x) != len(gamma):
            raise error.AssertionError(
                f"LayerNorm: axis {self._axis} must have size {len(gamma)}, got shape {x.shape}"
            )
        return npx.layer_norm(x, gamma, self.beta.data(), **self._kwargs)


class InstanceNorm(_Norm):
    """Normalizes each channel, along `axis`, of each sample."""

    def __init__(
        self,
        axis: int = 1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = False,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(axis, epsilon, center, scale, *args, **kwargs)

    def _swapped(self, x: ndarray) -> ndarray:
        return x if self._axis == 1 else np.swapaxes(x, 1, self._axis)

    @on_np
    def forward(self, x: ndarray) -> ndarray:
        vectors = self.gamma.data(), self.beta.data()
        return self._swapped(npx.instance_norm(self._swapped(x), *vectors, eps=self._epsilon))


class GroupNorm(_Norm):
    """Normalizes each of `num_groups` groups of a sample's channels.

    `gamma` and `beta` have an element for each channel, or as in MXNet 1 for each group: if a file
    has them so, or after `npx.reset_np()` without `in_channels`.
    """

    def __init__(self, num_groups: int = 1, *args: Any, **kwargs: Any) -> None:
        super().__init__(1, *args, **kwargs)
        self._num_groups = self._positive(num_groups, "num_groups")
        self._kwargs = {"num_groups": self._num_groups, "eps": self._epsilon}
        self._is_per_group = follows_mxnet_1()

    def infer_shape(self, x: ndarray, *args: Any) -> None:
        size = self._num_groups if self._is_per_group else self._channels_of(x)
        self.gamma.shape = self.beta.shape = (size,)

    @on_np
    def forward(self, x: ndarray) -> ndarray:
        return npx.group_norm(x, self.gamma.data(), self.beta.data(), **self._kwargs)
