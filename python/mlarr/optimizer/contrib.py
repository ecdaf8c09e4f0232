"""Optimizers that MXNet keeps apart."""

from __future__ import annotations

from typing import Any

from mlarr import error
from mlarr.optimizer import _rules
from mlarr.optimizer._adaptive import AdaGrad
from mlarr.optimizer._base import register
from mlarr.optimizer._schedule import Index

__all__ = ["GroupAdaGrad"]


@register
class GroupAdaGrad(AdaGrad):
    """`AdaGrad` with one rate for each row of a matrix."""

    rule = staticmethod(_rules.group_adagrad)
    _needs_axes = True

    def create_state(self, index: Index, weight: Any) -> Any:
        if weight.ndim != 2:
            raise error.AssertionError(f"GroupAdaGrad: needs a matrix, got shape {weight.shape}")
        return self._zeros(weight, (weight.shape[0], 1))
