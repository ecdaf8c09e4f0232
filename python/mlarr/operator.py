"""Operators that users write in Python, and call as `nd.Custom(..., op_type=name)`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mlarr import error
from mlarr._classic import OPERATORS, custom
from mlarr._core.arguments import check_choice

__all__ = ["CustomOp", "CustomOpProp", "get_all_registered_operators", "register"]


class CustomOp:
    """A subclass computes on lists of `nd` arrays, and gives its results to `assign`."""

    def forward(self, is_train: bool, req: Any, in_data: Any, out_data: Any, aux: Any) -> None:
        raise error.NotImplementedError(f"{type(self).__name__} must define forward")

    def backward(
        self, req: Any, out_grad: Any, in_data: Any, out_data: Any, in_grad: Any, aux: Any
    ) -> None:
        """By default, every gradient stays zero."""

    def assign(self, dst: Any, req: str, src: Any) -> None:
        """Write or add `src` to `dst`, as `req` asks."""
        check_choice(req, ("null", "write", "inplace", "add"), "assign", "req")
        if req != "null":
            dst[:] = dst + src if req == "add" else src


class CustomOpProp:
    """Describes an operator: by default, one input and an output of its shape and dtype.

    `backward` always gets head gradients, whether or not it says that it needs them.
    """

    def __init__(self, need_top_grad: bool = True) -> None:
        self.need_top_grad_ = need_top_grad

    def list_arguments(self) -> list[str]:
        return ["data"]

    def list_outputs(self) -> list[str]:
        return ["output"]

    def list_auxiliary_states(self) -> list[str]:
        return []

    def infer_shape(self, in_shape: Any) -> Any:
        """The shapes of the arguments, the outputs and the auxiliary states."""
        return in_shape, [in_shape[0]] * len(self.list_outputs()), []

    def infer_type(self, in_type: Any) -> Any:
        """The dtypes of the arguments, the outputs and the auxiliary states."""
        outputs, states = self.list_outputs(), self.list_auxiliary_states()
        return in_type, [in_type[0]] * len(outputs), [in_type[0]] * len(states)

    def create_operator(self, ctx: Any, in_shapes: Any, in_dtypes: Any) -> CustomOp:
        raise error.NotImplementedError(f"{type(self).__name__} must define create_operator")


def register[C: type[CustomOpProp]](reg_name: str) -> Callable[[C], C]:
    """Decorate a `CustomOpProp` class to make it the operator with this `op_type`."""

    def decorate(description: C) -> C:
        custom.DESCRIPTIONS[reg_name] = description
        return description

    return decorate


def get_all_registered_operators() -> list[str]:
    """Every name of a built-in operator."""
    return sorted(OPERATORS)
