"""A trace in which each call of a classic operator or an `npx` layer stays one operation."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mlarr import error
from mlarr._classic import Operator
from mlarr._core import arrays
from mlarr._core.arguments import is_array
from mlarr._graph.graph import Operation, Value
from mlarr._graph.size import Guard, Size, same_size
from mlarr._graph.trace import Trace
from mlarr._jit import trees
from mlarr.symbol._export.sizes import Untranslatable
from mlarr.symbol._layers import operator_arguments, operator_behind


def _is_fixed(attributes: Mapping[str, Any]) -> bool:
    leaves = trees.flatten(dict(attributes))[0]
    return not any(isinstance(leaf, Size) or is_array(arrays.unwrapped(leaf)) for leaf in leaves)


def _have_same_types(first: Sequence[Value], second: Sequence[Value]) -> bool:
    return len(first) == len(second) and all(
        a.dtype == b.dtype
        and len(a.shape) == len(b.shape)
        and all(map(same_size, a.shape, b.shape))
        for a, b in zip(first, second, strict=True)
    )


class Recording(Trace):
    def __init__(self, name_for: Callable[[Operator], str | None]) -> None:
        super().__init__()
        self._name_for = name_for
        self.recorder = weakref.proxy(self)
        # What operators assumed of sizes. Their nodes decide that again whenever they run.
        self.layer_guards: set[Guard] = set()

    def operator(self, op: Operator, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> Any:
        """Stand in for `op.call`."""
        return self._record(lambda: op.call(inputs, attributes), op, inputs, attributes)

    def layer(
        self, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        """Stand in for an `npx` function."""

        def compute() -> Any:
            return function(*args, **kwargs)

        op = operator_behind(function.__name__)
        if op is None or kwargs.get("out") is not None:
            return self._unrecorded(compute)
        named, attributes = operator_arguments(op, function, args, kwargs, lambda x: x.shape)
        inputs = [*map(named.get, op.inputs)]
        # The operator does nearly what the function does, and may differ for 0-d arrays.
        return self._record(compute, op, inputs, attributes, lambda: op.call(inputs, attributes))

    def _unrecorded[T](self, compute: Callable[[], T]) -> T:
        self.recorder = None
        try:
            return compute()
        finally:
            self.recorder = weakref.proxy(self)

    def _decomposed(self, compute: Callable[[], Any], op: Operator) -> Any:
        # The ops of these in predict mode would give a graph that trains wrongly.
        if op.auxiliary or op.name in ("Dropout", "RNN"):
            raise Untranslatable(f"{op.name} with these arguments")
        return self._unrecorded(compute)

    def _types_of(self, compute: Callable[[], Any]) -> tuple[list[Value], trees.Structure]:
        """What `compute` returns. Its operations and its writes are dropped."""
        with self.nested([]):
            leaves, structure = trees.flatten(self._unrecorded(compute))
            return [Value(leaf.dtype, leaf.shape) for leaf in leaves], structure

    def _record(
        self,
        compute: Callable[[], Any],
        op: Operator,
        inputs: Sequence[Any],
        attributes: Mapping[str, Any],
        as_operator: Callable[[], Any] | None = None,
    ) -> Any:
        settings = dict(attributes)
        subgraphs = settings.pop("subgraphs", ())
        if not _is_fixed(settings):
            return self._decomposed(compute, op)
        earlier = set(self.scope.guards)
        results, structure = self._types_of(compute)
        if as_operator is not None:
            try:
                is_alike = _have_same_types(results, self._types_of(as_operator)[0])
            except error.MXNetError:
                is_alike = False
            if not is_alike:
                return self._decomposed(compute, op)

        self.layer_guards |= self.scope.guards.keys() - earlier
        given = [each for each in inputs if each is not None]
        if op.count is not None:
            settings.setdefault(op.count, len(given))
        texts = {key: text for key, text in op.format(settings).items() if key != "ctx"}
        roles = op.input_names(texts, len(given))
        if len(given) > len(roles):
            given = [inputs[op.inputs.index(role)] for role in roles]
        operands = [self.settled(self.read(arrays.as_array(each, op.name))) for each in given]
        node = {"op": op, "name": self._name_for(op), "texts": texts, "subgraphs": subgraphs}
        self.append(Operation("node", operands, node, results))
        return trees.unflatten(structure, self.wrap_results(results))
