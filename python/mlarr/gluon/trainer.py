"""Applies an optimizer to a set of parameters."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from mlarr import error
from mlarr import optimizer as optimizers
from mlarr.gluon.parameter import Parameter

__all__ = ["Trainer"]


class Trainer:
    def __init__(
        self,
        params: Mapping[str, Parameter] | Iterable[Parameter],
        optimizer: optimizers.Optimizer | str,
        optimizer_params: Mapping[str, Any] | None = None,
    ) -> None:
        listed = list(params.values() if isinstance(params, Mapping) else params)
        for parameter in listed:
            if not isinstance(parameter, Parameter):
                raise error.TypeError(f"Trainer: expected Parameters, got {parameter!r}")
        # A parameter that two blocks share is updated once.
        self._parameters = dict(enumerate(dict.fromkeys(listed)))

        if isinstance(optimizer, optimizers.Optimizer):
            if optimizer_params:
                raise error.ValueError("Trainer: optimizer_params go only with an optimizer's name")
            self.optimizer = optimizer
        else:
            self.optimizer = optimizers.create(optimizer, **(optimizer_params or {}))
        self.optimizer.param_dict = self._parameters
        self._scale = self.optimizer.rescale_grad
        self._states: dict[int, Any] = {}

    @property
    def learning_rate(self) -> float:
        return self.optimizer.learning_rate

    def set_learning_rate(self, lr: float) -> None:
        self.optimizer.set_learning_rate(lr)

    def step(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """Update the parameters, with their gradients divided by `batch_size`.

        A gradient that no backward pass has written since the last step is an error, or with
        `ignore_stale_grad` its parameter is skipped.
        """
        if not batch_size > 0:
            raise error.ValueError(f"step: batch_size must be positive, got {batch_size}")
        fresh = {}
        for index, parameter in self._parameters.items():
            if parameter.grad_req == "null":
                continue
            if parameter._array()._variable.is_fresh:
                fresh[index] = parameter
            elif not ignore_stale_grad:
                raise error.MXNetError(
                    f"step: {parameter} has had no gradient since the last step; call backward()"
                    " first, or pass ignore_stale_grad=True if it is unused on purpose"
                )

        weights = [parameter._array() for parameter in fresh.values()]
        for index, weight in zip(fresh, weights, strict=True):
            if index not in self._states:
                self._states[index] = self.optimizer.create_state(index, weight)
        self.optimizer.rescale_grad = self._scale / batch_size
        gradients = [parameter._array().grad for parameter in fresh.values()]
        self.optimizer.update([*fresh], weights, gradients, [self._states[i] for i in fresh])
        for weight in weights:
            weight._variable.is_fresh = False
