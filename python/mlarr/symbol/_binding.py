"""A symbol's inputs: their names, shapes and types, and the arrays that are bound to them."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mlarr import error, util
from mlarr._core import dtypes
from mlarr._core.arguments import Shape, as_int, as_sequence
from mlarr.symbol._inference import Inference
from mlarr.symbol._nodes import Entry, Heads, auxiliary_names, variables

if TYPE_CHECKING:
    from mlarr.device import Device
    from mlarr.executor import Executor

# For the arguments, the outputs and the auxiliary states.
type Inferred = tuple[Any, Any, Any]


def is_complete(shape: Shape | None) -> bool:
    return shape is not None and all(size is not None for size in shape)


def _read_shape(shape: Any, op: str) -> Shape | None:
    """With None for what is unknown, which the classic shape mode also spells as 0."""
    sizes = [as_int(size, op, "a size") for size in as_sequence(shape)]
    if min(sizes, default=0) < -1 or max(sizes, default=0) >= 2**63:
        raise error.ValueError(f"{op}: {shape} is not a shape")
    if util.is_np_shape():
        return tuple(None if size < 0 else size for size in sizes)
    return tuple(None if size <= 0 else size for size in sizes) or None


def _write_shape(shape: Shape | None) -> Shape | None:
    if shape is None:
        return None if util.is_np_shape() else ()
    unknown = -1 if util.is_np_shape() else 0
    return tuple(unknown if size is None else size for size in shape)


class Bindable:
    __slots__ = ("_heads",)
    _heads: Heads

    def list_inputs(self) -> list[str]:
        """The names of the arguments and the auxiliary states."""
        return list(variables(self._heads))

    def list_arguments(self) -> list[str]:
        """The names of the variables that are not auxiliary states."""
        auxiliary = auxiliary_names(self._heads)
        return [name for name in variables(self._heads) if name not in auxiliary]

    def list_auxiliary_states(self) -> list[str]:
        """The names of the variables that operators update, as BatchNorm does its averages."""
        auxiliary = auxiliary_names(self._heads)
        return [name for name in variables(self._heads) if name in auxiliary]

    def list_outputs(self) -> list[str]:
        return [entry.name for entry in self._heads]

    def _given(
        self,
        op: str,
        read: Callable[[Any, str], Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
    ) -> dict[str, Any]:
        names, inputs = self.list_arguments(), self.list_inputs()
        if len(args) > len(names):
            raise error.ValueError(f"{op}: the arguments are {names}, got {len(args)} values")
        unknown = kwargs.keys() - set(inputs)
        if unknown:
            raise error.ValueError(f"{op}: {sorted(unknown)} is not among the inputs {inputs}")
        given = {**dict(zip(names, args, strict=False)), **kwargs}
        values = {name: read(value, op) for name, value in given.items() if value is not None}
        return {name: value for name, value in values.items() if value is not None}

    def _report(self, fact: Callable[[Entry], Any]) -> Inferred:
        nodes = variables(self._heads)
        return (
            [fact(Entry(nodes[name])) for name in self.list_arguments()],
            [*map(fact, self._heads)],
            [fact(Entry(nodes[name])) for name in self.list_auxiliary_states()],
        )

    def _whole(self, report: Inferred, is_known: Callable[[Any], bool], op: str) -> Inferred:
        names = [*self.list_arguments(), *self.list_outputs(), *self.list_auxiliary_states()]
        facts = [fact for group in report for fact in group]
        unknown = [name for name, fact in zip(names, facts, strict=True) if not is_known(fact)]
        if not unknown:
            return report
        listed = ", ".join(unknown[:10]) + ", ..." * (len(unknown) > 10)
        warnings.warn(f"{op}: too little is given to tell {listed}", stacklevel=3)
        return None, None, None

    def infer_shape(self, /, *args: Any, **kwargs: Any) -> Inferred:
        """The shapes of the arguments, outputs and auxiliary states, from those of some inputs.

        It gives three Nones and a warning unless all follow. Nothing is allocated or compiled.
        """
        inference = Inference(self._heads, self._given("infer_shape", _read_shape, args, kwargs))
        return self._whole(self._report(inference.shape), is_complete, "infer_shape")

    def infer_shape_partial(self, /, *args: Any, **kwargs: Any) -> Inferred:
        """As much as follows. An unknown size is -1 and shape None, or 0 and () in classic mode."""
        inference = Inference(self._heads, self._given("infer_shape", _read_shape, args, kwargs))
        return self._report(lambda entry: _write_shape(inference.shape(entry)))

    def infer_type(self, /, *args: Any, **kwargs: Any) -> Inferred:
        """Like `infer_shape`, for dtypes."""
        report = self.infer_type_partial(*args, **kwargs)
        return self._whole(report, lambda dtype: dtype is not None, "infer_type")

    def infer_type_partial(self, /, *args: Any, **kwargs: Any) -> Inferred:
        """As many dtypes as follow, and None for the others."""
        given = self._given("infer_type", dtypes.as_dtype, args, kwargs)
        inference = Inference(self._heads, types=given, default=None)
        return self._report(lambda entry: getattr(inference.dtype(entry), "type", None))

    def infer_storage_type(self, /, *args: Any, **kwargs: Any) -> Inferred:
        """Like `infer_shape`, for storage types. An input that has none is dense."""
        given = self._given("infer_storage_type", lambda stype, _: stype, args, kwargs)
        return self._report(Inference(self._heads, stypes=given).stype)

    def bind(
        self,
        ctx: Device | None,
        args: Any,
        args_grad: Any = None,
        grad_req: Any = "write",
        aux_states: Any = None,
        group2ctx: Any = None,
        shared_exec: Executor | None = None,
    ) -> Executor:
        """An executor that reads and writes these arrays, which are in lists or in dicts by name.

        `shared_exec` asks that scratch memory be shared, which the runtime's pool does anyway.
        """
        from mlarr.executor import Executor

        if group2ctx:
            raise error.NotImplementedError("bind: a graph runs on one device, got group2ctx")
        return Executor(self, ctx, args, args_grad, grad_req, aux_states)

    def _bind(
        self,
        ctx: Device | None,
        args: Any,
        args_grad: Any = None,
        grad_req: Any = "write",
        aux_states: Any = None,
        static_alloc: bool = False,
    ) -> Executor:
        """MXNet 2.0's `bind`, whose executor has copies of the arguments and states."""
        return self.bind(ctx, _copies(args), args_grad, grad_req, _copies(aux_states))

    def simple_bind(
        self,
        ctx: Device | None,
        grad_req: Any = "write",
        type_dict: Mapping[str, Any] | None = None,
        stype_dict: Mapping[str, str] | None = None,
        **kwargs: Any,
    ) -> Executor:
        """An executor with arrays of zeros, whose shapes follow from those given as keywords."""
        from mlarr.executor import allocate

        op = "simple_bind"
        inference = Inference(
            self._heads,
            self._given(op, _read_shape, (), kwargs),
            self._given(op, dtypes.as_dtype, (), type_dict or {}),
            self._given(op, lambda stype, _: stype, (), stype_dict or {}),
        )
        return allocate(self, ctx, grad_req, inference, {})

    _simple_bind = simple_bind

    def eval(self, ctx: Device | None = None, **kwargs: Any) -> list[Any]:
        """The outputs, for an array for each input."""
        return self.bind(ctx, kwargs, aux_states=kwargs).forward()


def _copies(arrays: Any) -> Any:
    def copy(array: Any) -> Any:
        return array.copy() if hasattr(array, "asnumpy") else array

    if isinstance(arrays, Mapping):
        return {name: copy(array) for name, array in arrays.items()}
    return [*map(copy, arrays)] if isinstance(arrays, list | tuple) else arrays
