"""Finds a graph's shapes, dtypes and storage types by tracing its nodes on stand-ins.

Nothing is allocated or compiled. Unknown inputs follow from the operators' rules for their
parameters, and unknown sizes from the equations that the ops' shape rules put on them.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy

from mlarr import error
from mlarr._classic.attributes import read_dtype, read_ints
from mlarr._core import dtypes
from mlarr._core.arguments import Shape
from mlarr._core.dtypes import DType
from mlarr._graph.size import Size
from mlarr._sparse.formats import storage_for
from mlarr.symbol._nodes import STYPE_NUMBERS, Entry, Heads, Node, ordered
from mlarr.symbol._probe import Probe
from mlarr.symbol._subgraphs import bodies

if TYPE_CHECKING:
    from mlarr.numpy import ndarray

# The inputs and the output of these have one shape, so that it also passes backward.
_KEEP_SHAPE = frozenset(
    """
    elemwise_add elemwise_sub elemwise_mul elemwise_div add_n _grad_add _maximum _minimum _power
    _mod _hypot _equal _not_equal _greater _greater_equal _lesser _lesser_equal _copy BlockGrad
    _identity_with_attr_like_rhs Cast amp_cast cast_storage Activation Dropout make_loss MakeLoss
    abs negative exp log sqrt square relu sigmoid tanh clip softmax log_softmax zeros_like
    ones_like _plus_scalar _minus_scalar _rminus_scalar _mul_scalar _div_scalar _rdiv_scalar
    """.split()  # noqa: SIM905
)
# For the dtypes and storage types of a node whose shapes are unknown.
_ANY_SHAPE = (2, 2)

# A variable is known by its name, and any other output by its entry.
type _Key = str | Entry


def _key(entry: Entry) -> _Key:
    return entry.node.name if entry.node.op is None else entry


def _with_gaps(shape: Any) -> Shape:
    return tuple(size if size is not None and size > 0 else None for size in read_ints(shape))


def open_shape(node: Node) -> Shape | None:
    """The shape of a fill that leaves sizes for its readers to tell, as an RNN's first state."""
    if node.op is None or node.op.name not in ("_zeros", "_ones", "_full"):
        return None
    shape = _with_gaps(node.op.parse(node.attributes).get("shape") or ())
    return shape if None in shape else None


def declared(node: Node) -> tuple[Shape | None, DType | None, str | None]:
    """What a variable's notes say of its shape, dtype and storage type."""
    shape, dtype, stype = map(node.notes.get, ("__shape__", "__dtype__", "__storage_type__"))
    try:
        return (
            None if shape in (None, "None") else _with_gaps(shape) or None,
            None if dtype is None else read_dtype(dtype),
            None if stype in (None, "-1") else STYPE_NUMBERS[int(str(stype))],
        )
    except (TypeError, ValueError, IndexError):
        raise error.ValueError(
            f"the variable {node.name!r} has the shape, dtype and storage type"
            f" {(shape, dtype, stype)!r:.200}, of which one is malformed"
        ) from None


def apply_node(node: Node, inputs: Sequence[ndarray], shape: Any = None) -> list[ndarray]:
    """The node's outputs. `shape` completes an `open_shape`."""
    assert node.op is not None
    attributes = node.arguments() if shape is None else {**node.attributes, "shape": shape}
    try:
        results = node.op.apply(inputs, attributes)
        if len(results) != len(node.outputs):
            raise error.ValueError(f"{node.op.name}: gave {len(results)} outputs")
    except error.MXNetError as failure:
        failure.args = (f"{failure}, in the node {node.name!r}",)
        raise
    return results


class Inference:
    """A shape has None for an unknown size. Unknown dtypes become `default`, if there is one."""

    def __init__(
        self,
        heads: Heads,
        shapes: Mapping[str, Shape] = {},
        types: Mapping[str, DType] = {},
        stypes: Mapping[str, str] = {},
        *,
        default: DType | None = dtypes.FLOAT32,
    ) -> None:
        self._default = default
        # The shapes of variables and open fills, which last from one pass to the next.
        self._sources: dict[_Key, Shape] = {**shapes}  # type: ignore[dict-item]
        self._dtypes: dict[_Key, DType] = {**types}  # type: ignore[dict-item]
        self._stypes: dict[_Key, str] = {**stypes}  # type: ignore[dict-item]
        nodes = ordered(heads)
        for node in nodes:
            facts = declared(node) if node.op is None else (open_shape(node),)
            tables: Any = (self._sources, self._dtypes, self._stypes)
            for table, fact in zip(tables, facts, strict=False):
                if fact is not None:
                    table.setdefault(_key(Entry(node)), fact)
        while self._learn([node for node in nodes if node.op is not None]):
            pass

    def shape(self, entry: Entry) -> Any:
        """None if not even the rank is known."""
        shape = self._shapes.get(_key(entry))
        return None if shape is None else tuple(map(self._probe.value_of, shape))

    def dtype(self, entry: Entry) -> DType | None:
        return self._dtypes.get(_key(entry), self._default)

    def stype(self, entry: Entry) -> str:
        return self._stypes.get(_key(entry), "default")

    def _learn(self, nodes: list[Node]) -> bool:
        """Pass over the graph. Return whether another pass may tell more."""
        self._probe, self._outer_sizes = Probe(), dict[Any, Size]()
        self._shapes = {key: tuple(map(self._size, shape)) for key, shape in self._sources.items()}
        self._is_complete = True
        before = self._knowledge()
        for node in nodes:
            self._visit(node)
        self._probe.solve()
        for key in self._sources:
            self._sources[key] = tuple(map(self._probe.value_of, self._shapes[key]))
        return not self._is_complete and self._knowledge() > before

    def _knowledge(self) -> int:
        sizes = [size for shape in self._sources.values() for size in shape if size is not None]
        return len(sizes) + len(self._sources) + len(self._dtypes)

    def _size(self, size: Any) -> Any:
        """A size of the probe for None, or for a size of the trace around it."""
        if size is None:
            return self._probe.scope.new_symbol()
        if not isinstance(size, Size):
            return size
        if size.terms not in self._outer_sizes:
            self._outer_sizes[size.terms] = own = self._size(None)
            self._probe.values[own.symbol] = size
        return self._outer_sizes[size.terms]

    def _visit(self, node: Node) -> None:
        self._share_dtypes(node)
        self._share_shapes(node)
        shapes = [self._shapes.get(_key(entry)) for entry in node.inputs]
        own = self._shapes[Entry(node)] if open_shape(node) else None
        is_exact = all(
            shape is not None and not any(isinstance(size, Size) for size in shape)
            for shape in (*shapes, own or ())
        )
        is_typed = all(_key(entry) in self._dtypes for entry in node.inputs)
        self._is_complete &= is_exact and is_typed

        results = None if None in shapes else self._trace(node, shapes, own, strict=is_exact)
        if results is not None:
            self._shapes.update(zip(node.entries(), [each.shape for each in results], strict=True))
        else:
            results = self._trace(node, [_ANY_SHAPE] * len(shapes), own, strict=False)
        for number, entry in enumerate(node.entries()):
            if results is not None:
                self._stypes[entry] = getattr(results[number], "stype", "default")
            dtype = results[number].dtype if results and is_typed else self._likely_dtype(node)
            if dtype is not None:
                self._dtypes[entry] = dtype

    def _trace(
        self, node: Node, shapes: Sequence[Any], own: Shape | None, *, strict: bool
    ) -> list[ndarray] | None:
        def action() -> list[ndarray]:
            inputs = [self._stand_in(*pair) for pair in zip(node.inputs, shapes, strict=True)]
            if node.op is not None and node.op.stand_in is not None:
                return node.op.stand_in(*inputs, **node.op.parse(node.attributes))
            return apply_node(node, inputs, own)

        try:
            return self._probe.attempt(action)
        except error.MXNetError:
            if strict:
                raise
            return None

    def _stand_in(self, entry: Entry, shape: Shape) -> ndarray:
        dtype = self._dtypes.get(_key(entry), dtypes.FLOAT32)
        storage = storage_for(self.stype(entry), shape, entry.node.name)
        return self._probe.wrap(self._probe.add_input(dtype, shape, storage=storage))

    def _likely_dtype(self, node: Node) -> DType | None:
        assert node.op is not None
        stated = node.op.parse(node.attributes).get("dtype")
        if isinstance(stated, numpy.dtype) or not node.inputs:
            return stated
        return self._dtypes.get(_key(node.inputs[0]))

    def _share_dtypes(self, node: Node) -> None:
        assert node.op is not None
        keys = [*map(_key, node.inputs)]
        known = [self._dtypes[key] for key in keys if key in self._dtypes]
        if len(known) == len(keys):
            return
        if node.op.dtypes is not None:
            lead = self._dtypes.get(keys[0], self._default)
        else:
            numbers = [dtype for dtype in known if dtype != dtypes.BOOL]
            lead = next(iter([*filter(dtypes.is_float, known), *numbers]), self._default)
        if lead is not None:
            special = node.op.parameter_dtypes(node.attributes, lead)
            for role, key in zip(node.input_names(), keys, strict=True):
                if isinstance(key, str):
                    self._dtypes.setdefault(key, special.get(role, lead))

    def _share_shapes(self, node: Node) -> None:
        assert node.op is not None
        shapes = [self._shapes.get(_key(entry)) for entry in node.inputs]
        known = next((shape for shape in shapes if shape is not None), None)
        if known is None:
            return
        if node.subgraphs:
            self._share_with_subgraphs(node)
        elif node.op.name in _KEEP_SHAPE:
            for entry in node.inputs:
                self._expect(entry, known)
        elif shapes[0] is not None and node.op.shapes is not None:
            op = node.op
            try:
                rule = self._probe.attempt(lambda: op.parameter_shapes(node.attributes, known))
            except error.TracingError:
                return
            for role, entry in zip(node.input_names(), node.inputs, strict=True):
                # A rule repeats the attributes. For one that is no size, the operator will raise.
                if role in rule and all(size is not None for size in rule[role]):
                    self._expect(entry, tuple(rule[role]))

    def _share_with_subgraphs(self, node: Node) -> None:
        assert node.op is not None
        for body in bodies(node.op.parse(node.arguments()), len(node.inputs)):
            sources = {name: node.inputs[position] for name, position in body.positions.items()}
            shapes = {name: self.shape(entry) for name, entry in sources.items()}
            missing = [name for name, shape in shapes.items() if shape is None]
            if not missing:
                continue
            given = {
                name: (shape[1:] or (1,)) if body.positions[name] < body.rows else shape
                for name, shape in shapes.items()
                if shape is not None
            }
            types = {name: self.dtype(entry) or dtypes.FLOAT32 for name, entry in sources.items()}
            inner = Inference(body.heads, given, types)
            for name in missing:
                found = inner.shape(Entry(Node(name)))
                if found is not None and body.positions[name] >= body.rows:
                    self._expect(sources[name], tuple(map(self._size, found)))

    def _expect(self, first: Entry, shape: Shape) -> None:
        """Note that an output has this shape. If it has another, its reader will raise."""
        pending = [first]
        while pending:
            entry = pending.pop()
            key, op = _key(entry), entry.node.op
            if key in self._shapes:
                differences = [a - b for a, b in zip(self._shapes[key], shape, strict=False)]
                self._probe.equations += [each for each in differences if isinstance(each, Size)]
                continue
            self._shapes[key] = shape
            if op is None:
                self._sources[key] = ()
            elif op.name in _KEEP_SHAPE:
                pending += entry.node.inputs
