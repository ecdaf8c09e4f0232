"""A symbol that is bound to arrays, and runs as one compiled program."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import mlarr
from mlarr import autograd, error
from mlarr._core import arrays, modes
from mlarr._core.arguments import check_choice, is_array
from mlarr._jit.function import Jitted
from mlarr.base import _as_list
from mlarr.device import Device, check_device
from mlarr.ndarray.ndarray import wrap
from mlarr.symbol._binding import is_complete
from mlarr.symbol._inference import Inference
from mlarr.symbol._nodes import Entry, Node, ordered, variables
from mlarr.symbol._run import run

if TYPE_CHECKING:
    from mlarr.numpy import ndarray

__all__ = ["Executor"]


def _by_name(given: Any, names: Sequence[str], role: str) -> dict[str, Any]:
    """What a list or a dict holds for `names`."""
    if given is None or isinstance(given, Mapping):
        pairs = [(name, (given or {}).get(name)) for name in names]
    elif not isinstance(given, list | tuple):
        raise error.TypeError(f"bind: {role} must be a list or a dict, got {type(given).__name__}")
    elif len(given) not in (0, len(names)):
        raise error.ValueError(f"bind: {role} has {len(given)} items for {list(names)}")
    else:
        pairs = list(zip(names, given, strict=False))
    return {name: value for name, value in pairs if value is not None}


def _arrays(given: Any, names: Sequence[str], role: str) -> dict[str, Any]:
    found = _by_name(given, names, role)
    for name, value in found.items():
        if not is_array(arrays.unwrapped(value)):
            raise error.TypeError(
                f"bind: {name!r} in {role} must be an mlarr array, got {type(value).__name__}"
            )
    return found


def _requests(grad_req: Any, names: Sequence[str]) -> dict[str, str]:
    """The requests other than "null"."""
    given = dict.fromkeys(names, grad_req) if isinstance(grad_req, str) else grad_req
    requests = _by_name(given, names, "grad_req")
    for request in requests.values():
        check_choice(request, ("write", "add", "null"), "bind", "grad_req")
    return {name: request for name, request in requests.items() if request != "null"}


def fill(target: Any, source: Any, op: str, name: str) -> None:
    """Give a bound array the values of an array of its shape."""
    array, values = arrays.unwrapped(target), arrays.as_array(source, op)
    if values.shape != array.shape:
        raise error.ValueError(f"{op}: {name!r} has shape {array.shape}, got {values.shape}")
    with modes.Scope(recording=False):
        arrays.overwrite(array, arrays.converted(values, array.dtype))


class Executor:
    """Made by a symbol's `bind` or `simple_bind`."""

    def __init__(
        self,
        sym: Any,
        device: Device | None,
        args: Any,
        args_grad: Any,
        grad_req: Any,
        aux_states: Any,
    ) -> None:
        check_device("bind", device)
        self._symbol = sym
        self._device = device or mlarr.current_device()
        self._arg_names, self._aux_names = sym.list_arguments(), sym.list_auxiliary_states()
        self.arg_dict = _arrays(args, self._arg_names, "args")
        self.aux_dict = _arrays(aux_states, self._aux_names, "aux_states")
        gradients = _arrays(args_grad, self._arg_names, "args_grad")
        requests = _requests(grad_req, self._arg_names)
        self._requests = {name: requests[name] for name in requests if name in gradients}
        self.grad_dict: dict[str, Any] = {name: gradients.get(name) for name in self._arg_names}
        for name in self._arg_names:
            if name not in self._requests:
                self.grad_dict[name] = None
            elif name in self.arg_dict and gradients[name].shape != self.arg_dict[name].shape:
                raise error.ValueError(
                    f"bind: {name!r} has shape {self.arg_dict[name].shape}, but its gradient has"
                    f" shape {gradients[name].shape}"
                )

        heads, names = sym._heads, [*self._arg_names, *self._aux_names]

        def program(*inputs: ndarray) -> list[ndarray]:
            return run(heads, dict(zip(names, inputs, strict=True)))

        runs_python = any(node.op is not None and node.op.stand_in for node in ordered(heads))
        self._program = program if runs_python else Jitted(program)
        self._outputs: list[Any] | None = None
        # MXNet 1.x has the outputs from the start, so those taken before a run follow every run.
        self._early_outputs: list[Any] = []
        self._recorded: list[ndarray] | None = None

    @property
    def arg_arrays(self) -> list[Any]:
        return [*map(self.arg_dict.get, self._arg_names)]

    @property
    def grad_arrays(self) -> list[Any]:
        """None stands for an argument that gets no gradient."""
        return [*map(self.grad_dict.get, self._arg_names)]

    @property
    def aux_arrays(self) -> list[Any]:
        return [*map(self.aux_dict.get, self._aux_names)]

    @property
    def outputs(self) -> list[Any]:
        """The results of the last `forward`, and zeros before the first."""
        if self._outputs is None:
            inference = self._infer({})
            self._outputs = self._early_outputs = [
                _zeros(self._symbol, self._device, inference, entry)
                for entry in self._symbol._heads
            ]
        return self._outputs

    @property
    def output_dict(self) -> dict[str, Any]:
        return dict(zip(self._symbol.list_outputs(), self.outputs, strict=True))

    def forward(self, is_train: bool = False, **kwargs: Any) -> list[Any]:
        """Compute the outputs, after copying the keywords into the arguments of their names."""
        for name, values in kwargs.items():
            if name in self.arg_dict:
                fill(self.arg_dict[name], values, "forward", name)
            elif name in self._arg_names:
                self.arg_dict[name] = wrap(arrays.as_array(values, "forward").copy())
            else:
                raise error.ValueError(f"forward: {name!r} is not among {self._arg_names}")
        results = self._run(training=bool(is_train), recording=bool(is_train and self._requests))
        self._outputs = [_in_kind(self._symbol, arrays.detached(result)) for result in results]
        for early, result in zip(self._early_outputs, results, strict=False):
            fill(early, result, "forward", "an output")
        return self._outputs

    def _run(self, *, training: bool, recording: bool) -> list[ndarray]:
        bound = [*self.arg_arrays, *self.aux_arrays]
        named = dict(zip([*self._arg_names, *self._aux_names], bound, strict=True))
        missing = [name for name, array in named.items() if array is None]
        if missing:
            raise error.ValueError(f"forward: no array is bound to {missing}")
        # Aliases, so that the tape of the user's own code never sees the bound arrays change.
        inputs = {name: arrays.detached(arrays.unwrapped(array)) for name, array in named.items()}
        for name, request in self._requests.items() if recording else ():
            autograd.mark_variables(inputs[name], self.grad_dict[name], request)
        self._recorded = None
        with modes.Scope(recording, training):
            results: list[ndarray] = self._program(*inputs.values())
        self._recorded = results if recording else None
        return results

    def backward(self, out_grads: Any = None, is_train: bool = True) -> None:
        """Deliver the gradients of the last `forward`, given those of the outputs or else ones."""
        if not self._requests:
            return
        if isinstance(out_grads, Mapping):
            out_grads = [*map(out_grads.get, self._symbol.list_outputs())]
        # A run in predict mode keeps nothing for a gradient, and writes nothing, so it is repeated.
        results = self._recorded or self._run(training=False, recording=True)
        given = None if out_grads is None else _as_list(out_grads)
        autograd.backward(results, given, retain_graph=True, train_mode=is_train)

    def copy_params_from(
        self,
        arg_params: Mapping[str, Any],
        aux_params: Mapping[str, Any] | None = None,
        allow_extra_params: bool = False,
    ) -> None:
        """Copy values into the bound arrays of their names. An error changes none."""
        op = "copy_params_from"
        pairs = []
        for bound, given in ((self.arg_dict, arg_params), (self.aux_dict, aux_params or {})):
            extra = given.keys() - bound.keys()
            if extra and not allow_extra_params:
                raise error.ValueError(f"{op}: the symbol has no place for {sorted(extra)}")
            pairs += [(name, bound[name], given[name]) for name in given if name in bound]
        for name, target, source in pairs:
            if tuple(source.shape) != target.shape:
                raise error.ValueError(
                    f"{op}: {name!r} has shape {target.shape}, got {source.shape}"
                )
        for name, target, source in pairs:
            fill(target, source, op, name)

    def reshape(
        self, partial_shaping: bool = False, allow_up_sizing: bool = False, **kwargs: Any
    ) -> Executor:
        """An executor for inputs of new shapes, which shares the arrays whose shapes stay.

        Others than the keywords may change only with `partial_shaping`, and grow only with
        `allow_up_sizing`.
        """
        unknown = kwargs.keys() - set(self._arg_names)
        if unknown:
            raise error.ValueError(f"reshape: {sorted(unknown)} is not among {self._arg_names}")
        executor = self._resized({name: tuple(shape) for name, shape in kwargs.items()})
        after = {**executor.arg_dict, **executor.aux_dict}
        for name, old in {**self.arg_dict, **self.aux_dict}.items():
            change = f"reshape: {name!r} would go from {old.shape} to {after[name].shape}"
            if after[name] is not old and name not in kwargs and not partial_shaping:
                raise error.ValueError(f"{change}; allow that with partial_shaping=True")
            if after[name].size > old.size and not allow_up_sizing:
                raise error.ValueError(f"{change}; allow that with allow_up_sizing=True")
        return executor

    def _resized(self, shapes: Mapping[str, Any]) -> Executor:
        # First what the new shapes imply, and then the old ones for the inputs that are left.
        implied = Inference(self._symbol._heads, shapes)
        nodes = variables(self._symbol._heads)
        found = {name: implied.shape(Entry(node)) for name, node in nodes.items()}
        inference = self._infer({name: s for name, s in found.items() if is_complete(s)})
        shared = {**self.arg_dict, **self.aux_dict}
        executor = allocate(self._symbol, self._device, self._requests, inference, shared, self)
        # One function sees both shapes, and so compiles once more for all the sizes to come.
        executor._program = self._program
        return executor

    def _infer(self, shapes: Mapping[str, Any]) -> Inference:
        bound = {**self.arg_dict, **self.aux_dict}
        return Inference(
            self._symbol._heads,
            {**{name: array.shape for name, array in bound.items()}, **shapes},
            {name: arrays.unwrapped(array).dtype for name, array in bound.items()},
            {name: getattr(array, "stype", "default") for name, array in bound.items()},
        )

    def debug_str(self) -> str:
        return str(self._symbol.debug_str())


def _in_kind(symbol: Any, array: ndarray) -> Any:
    return array if symbol._is_numpy else wrap(array)


def _zeros(
    symbol: Any, device: Device | None, inference: Inference, entry: Entry, stype: str | None = None
) -> Any:
    shape = inference.shape(entry)
    if not is_complete(shape):
        raise error.ValueError(f"bind: too few shapes are given to tell that of {entry.name!r}")
    stype, dtype = stype or inference.stype(entry), inference.dtype(entry)
    if stype == "default":
        return _in_kind(symbol, mlarr.np.zeros(shape, dtype, device=device))
    return _in_kind(symbol, arrays.unwrapped(mlarr.nd.zeros(shape, device, dtype, stype)))


def _tables(nodes: Sequence[Node], inference: Inference) -> set[str]:
    """The variables of which just some rows are read, so that their gradients are row_sparse."""

    def reads_rows(node: Node) -> bool:
        assert node.op is not None
        if node.op.name == "dot":
            is_plain = not node.op.settings(node.attributes).transpose_b
            return is_plain and inference.stype(node.inputs[0]) == "csr"
        if node.op.name == "Embedding":
            return bool(node.op.settings(node.attributes).sparse_grad)
        return node.op.name == "_contrib_SparseEmbedding"

    uses = [
        (entry.name, position == 1 and reads_rows(node))
        for node in nodes
        for position, entry in enumerate(node.inputs)
    ]
    return {name for name, _ in uses} - {name for name, is_lookup in uses if not is_lookup}


def allocate(
    symbol: Any,
    device: Device | None,
    grad_req: Any,
    inference: Inference,
    shared: Mapping[str, Any],
    gradients_of: Executor | None = None,
) -> Executor:
    """An executor with zeros for every input, unless `shared` has an array of its shape."""
    nodes = variables(symbol._heads)

    def array(name: str, pool: Mapping[str, Any], stype: str | None = None) -> Any:
        entry = Entry(nodes[name])
        if pool.get(name) is not None and pool[name].shape == inference.shape(entry):
            return pool[name]
        return _zeros(symbol, device, inference, entry, stype)

    inputs = {name: array(name, shared) for name in nodes}
    requests = _requests(grad_req, symbol.list_arguments())
    pool = {} if gradients_of is None else gradients_of.grad_dict
    tables = dict.fromkeys(_tables(ordered(symbol._heads), inference), "row_sparse")
    gradients = {name: array(name, pool, tables.get(name)) for name in requests}
    return Executor(symbol, device, inputs, gradients, requests, inputs)
