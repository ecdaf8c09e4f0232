"""`Custom`: an operator whose forward and backward the user writes, on `nd` arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from mlarr import error
from mlarr._autodiff.custom import Function
from mlarr._classic.attributes import to_text
from mlarr._classic.table import operator
from mlarr._core import arrays, dtypes, modes
from mlarr._core.arguments import Shape, as_shape
from mlarr.numpy import ndarray

# What `mlarr.operator.register` was given, by `op_type`.
DESCRIPTIONS: dict[str, Callable[..., Any]] = {}


def describe(op_type: str, **options: Any) -> Any:
    """The operator's `CustomOpProp`. As in MXNet, it gets its options as strings."""
    if op_type not in DESCRIPTIONS:
        raise error.NotImplementedError(
            f"Custom: no operator {op_type!r} is known; define it with mlarr.operator.register"
        )
    return DESCRIPTIONS[op_type](**{key: to_text(value) for key, value in options.items()})


def input_names(description: Any) -> list[str]:
    return [*description.list_arguments(), *description.list_auxiliary_states()]


def _zeros(shapes: Sequence[Any], types: Sequence[Any]) -> list[Any]:
    pairs = zip(shapes, types, strict=True)
    return [
        arrays.filled(as_shape(shape, "Custom"), 0, dtypes.as_dtype(kind, "Custom")).as_nd_ndarray()
        for shape, kind in pairs
    ]


def _facts(inputs: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    return [list(x.shape) for x in inputs], [x.dtype for x in inputs]


def _blank_outputs(description: Any, inputs: Sequence[Any]) -> list[Any]:
    shapes, types = _facts(inputs)
    expected, output_shapes, *_ = description.infer_shape(shapes)
    if [*map(tuple, expected)] != [x.shape for x in inputs]:
        raise error.ValueError(f"Custom: infer_shape asks for shapes {expected}, got {shapes}")
    return _zeros(output_shapes, description.infer_type(types)[1])


class Custom(Function):
    def __init__(self, description: Any, states: Sequence[ndarray]) -> None:
        self._description = description
        self._states = [each.as_nd_ndarray() for each in states]
        self._is_training = modes.current.training

    def forward(self, *inputs: Any) -> Any:
        outputs = _blank_outputs(self._description, inputs)
        self._op = self._description.create_operator(inputs[0].device, *_facts(inputs))
        requests = ["write"] * len(outputs)
        self._op.forward(self._is_training, requests, list(inputs), outputs, self._states)
        self.save_for_backward(*inputs, *outputs)
        return outputs

    def backward(self, *output_grads: Any) -> Any:
        count = len(self.saved_tensors) - len(output_grads)
        inputs, outputs = list(self.saved_tensors[:count]), list(self.saved_tensors[count:])
        grads = _zeros(*_facts(inputs))
        with modes.Scope(recording=False):
            self._op.backward(
                ["write"] * count, list(output_grads), inputs, outputs, grads, self._states
            )
        return grads


def _argument_shapes(a: SimpleNamespace, data: Shape) -> dict[str, Shape]:
    description = describe(**vars(a))
    unknown: list[list[int]] = [[] for _ in description.list_arguments()[1:]]
    arguments, _, *states = description.infer_shape([list(data), *unknown])
    shapes = [*arguments, *(states[0] if states else ())]
    named = zip(input_names(description), shapes, strict=False)
    return {name: tuple(shape) for name, shape in named if len(shape)}


def _stand_in(*data: ndarray, **attributes: Any) -> list[ndarray]:
    description = describe(**attributes)
    inputs = [x.as_nd_ndarray() for x in data[: len(description.list_arguments())]]
    return [*map(arrays.unwrapped, _blank_outputs(description, inputs))]


@operator(
    "Custom",
    auxiliary=lambda a: describe(**vars(a)).list_auxiliary_states(),
    stand_in=_stand_in,
    variadic_names=lambda a, _: input_names(describe(**vars(a))),
    outputs=lambda a: describe(**vars(a)).list_outputs(),
    shapes=_argument_shapes,
)
def custom(*data: ndarray, op_type: str, **options: Any) -> list[ndarray]:
    description = describe(op_type, **options)
    names, count = input_names(description), len(description.list_arguments())
    if len(data) != len(names):
        raise error.ValueError(f"{op_type!r} takes the inputs {names}, got {len(data)}")
    outputs = Custom(description, data[count:])(*(x.as_nd_ndarray() for x in data[:count]))
    return [*map(arrays.unwrapped, outputs)]
