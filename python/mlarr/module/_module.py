"""`Module`: a symbol with its executor, parameters and optimizer."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from typing import Any

from mlarr import error, model
from mlarr._core import arrays, dtypes
from mlarr.base import _as_list
from mlarr.device import check_device
from mlarr.executor import allocate
from mlarr.io import DataDesc
from mlarr.module._parameters import Trainable
from mlarr.ndarray.ndarray import wrap
from mlarr.symbol import Symbol
from mlarr.symbol._inference import Inference
from mlarr.symbol._nodes import Entry, Node


def _descriptions(shapes: Any, names: Sequence[str], role: str) -> list[DataDesc]:
    given = [each if isinstance(each, DataDesc) else DataDesc(*each) for each in shapes or ()]
    by_name = {each.name: each for each in given}
    if role == "data" and by_name.keys() != set(names):
        raise error.ValueError(f"bind: data_names are {list(names)}, got shapes for {[*by_name]}")
    # A batch has its arrays in this order. A label that the symbol lacks only serves metrics.
    return given


class Module(Trainable):
    """The symbol's arguments that are neither data, labels nor states are its parameters.

    A batch runs whole on the first device of `context`, which uses every core; so the shares in
    `work_load_list` change nothing.
    """

    def __init__(
        self,
        symbol: Symbol,
        data_names: Sequence[str] | None = ("data",),
        label_names: Sequence[str] | None = ("softmax_label",),
        logger: Any = logging,
        context: Any = None,
        work_load_list: Sequence[float] | None = None,
        fixed_param_names: Sequence[str] | None = None,
        state_names: Sequence[str] | None = None,
    ) -> None:
        super().__init__(logger)
        if not isinstance(symbol, Symbol):
            raise error.TypeError(f"Module: expected a Symbol, got {type(symbol).__name__}")
        check_device("Module", *_as_list(context))
        self.symbol = symbol.as_nd_ndarray()
        self.data_names, self.label_names = list(data_names or ()), list(label_names or ())
        self.output_names = symbol.list_outputs()
        self._device = _as_list(context)[0]
        self._fixed_names, self._state_names = (
            list(fixed_param_names or ()),
            list(state_names or ()),
        )
        arguments = symbol.list_arguments()
        unknown = {*self.data_names, *self._state_names, *self._fixed_names} - set(arguments)
        if unknown:
            likely = [name for name in arguments if not name.endswith(_PARAMETER_ENDINGS)]
            raise error.ValueError(f"Module: the symbol has no {sorted(unknown)}; it has {likely}")
        inputs = {*self.data_names, *self.label_names, *self._state_names}
        self._param_names = [name for name in arguments if name not in inputs]
        self._executor = None
        self._data_shapes: list[DataDesc] = []
        self._label_shapes: list[DataDesc] | None = None

    @staticmethod
    def load(
        prefix: str | os.PathLike[str],
        epoch: int,
        load_optimizer_states: bool = False,
        **kwargs: Any,
    ) -> Module:
        """The module in a checkpoint. `kwargs` are those of the constructor."""
        symbol, arguments, states = model.load_checkpoint(prefix, epoch)
        module = Module(symbol, **kwargs)
        module._loaded, module.params_initialized = (arguments, states), True
        if load_optimizer_states:
            module._states_file = model._params_file(prefix, epoch, "load", "states")
        return module

    @property
    def data_shapes(self) -> list[DataDesc]:
        return self._data_shapes

    @property
    def label_shapes(self) -> list[DataDesc] | None:
        return self._label_shapes

    @property
    def output_shapes(self) -> list[tuple[str, tuple[int, ...]]]:
        inference = self._bound("output_shapes")._infer({})
        return [(entry.name, inference.shape(entry)) for entry in self.symbol._heads]

    def _batch_size(self) -> int:
        first = self._data_shapes[0]
        return int(first.shape[max(DataDesc.get_batch_axis(first.layout), 0)])

    def _read_shapes(self, data_shapes: Any, label_shapes: Any) -> dict[str, DataDesc]:
        self._data_shapes = _descriptions(data_shapes, self.data_names, "data")
        self._label_shapes = _descriptions(label_shapes, self.label_names, "label") or None
        used = set(self.symbol.list_arguments())
        return {
            d.name: d for d in (*self._data_shapes, *(self._label_shapes or ())) if d.name in used
        }

    def bind(
        self,
        data_shapes: Any,
        label_shapes: Any = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: Module | None = None,
        grad_req: Any = "write",
    ) -> None:
        """Make the arrays. `shared_module` lends its parameters, which then are the same arrays."""
        if self.binded and not force_rebind:
            self.logger.warning("bind: the module stays as it is bound; pass force_rebind=True")
            return
        if inputs_need_grad and not for_training:
            raise error.ValueError("bind: inputs_need_grad needs for_training")
        inputs = self._read_shapes(data_shapes, label_shapes)
        lender = self if shared_module is None else shared_module
        groups = lender._own_arrays("bind") if lender.binded or lender is not self else ({}, {})
        shared = {**groups[0], **groups[1]}
        stored = {name: array for group in self._loaded or () for name, array in group.items()}
        inference = Inference(
            self.symbol._heads,
            {name: tuple(each.shape) for name, each in inputs.items()},
            {
                **{
                    name: arrays.unwrapped(array).dtype for name, array in (stored | shared).items()
                },
                **{name: dtypes.as_dtype(each.dtype, "bind") for name, each in inputs.items()},
            },
        )
        for name in shared.keys() & {*self._param_names, *self.symbol.list_auxiliary_states()}:
            shape = inference.shape(Entry(Node(name)))
            if shape != shared[name].shape and lender.params_initialized:
                raise error.ValueError(
                    f"bind: {name!r} has shape {shared[name].shape}, not {shape}"
                )

        requests = self._requests(grad_req, inputs_need_grad) if for_training else {}
        executor = allocate(self.symbol, self._device, requests, inference, shared)
        if self._loaded is not None and shared_module is None:
            # A label is no parameter, though `label_names` may leave it out.
            needed = {*self._param_names, *executor.aux_dict}
            missing = [name for name in needed - stored.keys() if not name.endswith("label")]
            if missing:
                raise error.ValueError(f"bind: the checkpoint has no {sorted(missing)}")
            executor.copy_params_from(*self._loaded, allow_extra_params=True)
        self._executor, self._loaded, self.binded = executor, None, True
        self.for_training, self.inputs_need_grad = for_training, inputs_need_grad
        self.params_initialized = lender.params_initialized

    def _requests(self, grad_req: Any, inputs_need_grad: bool) -> dict[str, str]:
        arguments = self.symbol.list_arguments()
        if isinstance(grad_req, list | tuple):
            grad_req = dict(zip(arguments, grad_req, strict=False))
        trained = [name for name in self._param_names if name not in self._fixed_names]
        return {
            name: grad_req if isinstance(grad_req, str) else grad_req.get(name, "write")
            for name in (*trained, *self.data_names * inputs_need_grad)
        }

    def reshape(self, data_shapes: Any, label_shapes: Any = None) -> None:
        """Take batches of other shapes. `forward` does this by itself."""
        self._bound("reshape")
        inputs = self._read_shapes(data_shapes, label_shapes)
        self._resize({name: tuple(each.shape) for name, each in inputs.items()})

    def _resize(self, shapes: dict[str, Any]) -> None:
        before = self._bound("reshape")
        after = before._resized(shapes)
        for name in self._param_names:
            old, new = before.arg_dict[name], after.arg_dict[name]
            if new is not old and not name.endswith("label"):
                raise error.ValueError(
                    f"forward: inputs of shapes {shapes} need {name!r} of shape {new.shape}, but it"
                    f" has shape {old.shape}"
                )
        self._executor = after

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """Run a batch, by default in the mode that the module was bound for."""
        executor = self._bound("forward", needs_values=True)
        if len(data_batch.data) != len(self._data_shapes):
            raise error.ValueError(
                f"forward: the data is {self.data_names}, got {len(data_batch.data)} arrays"
            )
        labels = getattr(data_batch, "label", None) or ()
        pairs = [
            *zip(self._data_shapes, data_batch.data, strict=True),
            *zip(self._label_shapes or (), labels, strict=False),
        ]
        given = {
            d.name: arrays.as_array(x, "forward") for d, x in pairs if d.name in executor.arg_dict
        }
        if any(executor.arg_dict[name].shape != array.shape for name, array in given.items()):
            self._resize({name: array.shape for name, array in given.items()})
            executor = self._bound("forward")
            self._data_shapes, label_shapes = (
                [DataDesc(d.name, given.get(d.name, d).shape, d.dtype, d.layout) for d in group]
                for group in (self._data_shapes, self._label_shapes or ())
            )
            self._label_shapes = label_shapes or None
        for name, array in given.items():
            # The batch's own array is bound, so that a sparse one stays sparse.
            bound = arrays.unwrapped(executor.arg_dict[name])
            executor.arg_dict[name] = wrap(arrays.converted(array, bound.dtype))
        executor.forward(self.for_training if is_train is None else is_train)

    def backward(self, out_grads: Any = None) -> None:
        if not self.for_training:
            raise error.AssertionError("backward: the module was bound with for_training=False")
        self._bound("backward", needs_values=True).backward(out_grads)

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        """Without `merge_multi_context`, each is in a list of one."""
        return _per_device(self._bound("get_outputs").outputs, merge_multi_context)

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        if not self.inputs_need_grad:
            raise error.AssertionError("get_input_grads: bind with inputs_need_grad=True")
        gradients = self._bound("get_input_grads").grad_dict
        return _per_device([gradients[name] for name in self.data_names], merge_multi_context)

    def get_states(self, merge_multi_context: bool = True) -> list[Any]:
        arguments = self._bound("get_states").arg_dict
        return _per_device([arguments[name] for name in self._state_names], merge_multi_context)

    def set_states(self, states: Sequence[Any] | None = None, value: float | None = None) -> None:
        """Give the states these arrays' values, or all the one `value`."""
        if (states is None) == (value is None):
            raise error.ValueError("set_states: needs either states or a value")
        for number, state in enumerate(self.get_states()):
            state[:] = value if states is None else _as_list(states[number])[0]

    def update_metric(self, eval_metric: Any, labels: Any, *, pad: int | None = 0) -> None:
        """Count the last outputs, without the `pad` samples that only fill up their batch."""
        size = self._batch_size()

        def by_name(names: Sequence[str], given: Any) -> dict[str, Any]:
            kept = [x[: size - pad] if pad and x.shape[:1] == (size,) else x for x in given or ()]
            return dict(zip(names, kept, strict=False))

        names = [each.name for each in self._label_shapes or ()] or self.label_names
        eval_metric.update_dict(
            by_name(names, labels), by_name(self.output_names, self.get_outputs())
        )


_PARAMETER_ENDINGS = ("_weight", "_bias", "_gamma", "_beta")


def _per_device(items: list[Any], merged: bool) -> list[Any]:
    return list(items) if merged else [[item] for item in items]
