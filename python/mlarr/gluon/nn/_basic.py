"""Dense layers, lookups and dropout."""

from __future__ import annotations

import math
from typing import Any

from mlarr import numpy_extension as npx
from mlarr.gluon.block import on_np
from mlarr.gluon.nn._activations import Activated
from mlarr.gluon.nn._layer import Init, Layer, probability, size_of, values
from mlarr.numpy import ndarray

__all__ = ["Dense", "Dropout", "Embedding", "Flatten", "Identity"]


class Dense(Activated):
    """`activation(x @ weight.T + bias)`, over all but the first axis, or else over the last.

    With `in_units` 0, the first batch gives that size; with `units` 0, a loaded file does.
    """

    def __init__(
        self,
        units: int,
        activation: str | None = None,
        use_bias: bool = True,
        flatten: bool = True,
        dtype: Any = "float32",
        weight_initializer: Init = None,
        bias_initializer: Init = "zeros",
        in_units: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._units = units = 0 if units == 0 else self._positive(units, "units")
        self._flatten = flatten
        self.weight = self._learned("weight", (units, in_units), weight_initializer, dtype=dtype)
        self.bias = None
        if use_bias:
            self.bias = self._learned("bias", (units,), bias_initializer, dtype=dtype)
        self._end_with(activation)

    def _settings(self) -> list[Any]:
        return [f"{size_of(self.weight, 1)} -> {self._units}", self.act or "linear"]

    def infer_shape(self, x: ndarray, *args: Any) -> None:
        self.weight.shape = (self._units, math.prod(x.shape[1:] if self._flatten else x.shape[-1:]))

    @on_np
    def forward(self, x: ndarray) -> ndarray:
        result = npx.fully_connected(
            x,
            self.weight.data(),
            values(self.bias),
            num_hidden=self._units or None,
            no_bias=self.bias is None,
            flatten=self._flatten,
        )
        return self._activate(result)


class Embedding(Layer):
    """The row of `weight` for each index. With `sparse_grad`, its gradient is row_sparse."""

    _stype = "default"

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        dtype: Any = "float32",
        weight_initializer: Init = None,
        sparse_grad: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        shape = self._positive(input_dim, "input_dim"), self._positive(output_dim, "output_dim")
        self._kwargs: dict[str, Any] = {
            "input_dim": shape[0],
            "output_dim": shape[1],
            "sparse_grad": sparse_grad,
        }
        self.weight = self._learned(
            "weight",
            shape,
            weight_initializer,
            dtype=dtype,
            stype=self._stype,
            grad_stype="row_sparse" if sparse_grad else "default",
        )

    def _settings(self) -> list[Any]:
        return ["{input_dim} -> {output_dim}".format(**self._kwargs), self.weight.dtype]

    def _table(self, indices: ndarray) -> ndarray:
        return self.weight.data()

    @on_np
    def forward(self, x: ndarray) -> ndarray:
        return npx.embedding(x, self._table(x), dtype=self.weight.dtype, **self._kwargs)


class Dropout(Layer):
    """In training, zeroes elements with probability `rate` and scales up the others.

    Elements along `axes` share one draw.
    """

    def __init__(self, rate: float, axes: Any = (), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._rate = probability(rate, "Dropout", "rate")
        self._axes = axes

    def _settings(self) -> list[Any]:
        return [f"p = {self._rate}", f"axes={self._axes}"]

    @on_np
    def forward(self, x: ndarray) -> ndarray:
        return npx.dropout(x, p=self._rate, axes=self._axes)


class Flatten(Layer):
    """Joins all axes but the first."""

    @on_np
    def forward(self, x: ndarray) -> ndarray:
        return npx.batch_flatten(x)


class Identity(Layer):
    """Returns its argument."""

    def forward(self, x: Any) -> Any:
        return x
