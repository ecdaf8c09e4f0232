"""`Symbol`: the outputs of a graph of operators."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Self

from mlarr import error
from mlarr._classic import METHODS, find
from mlarr._core.files import as_path, replacing
from mlarr.base import NotImplementedForSymbol, numeric_types
from mlarr.symbol import _json_reader, _json_writer
from mlarr.symbol._binding import Bindable
from mlarr.symbol._compose import checked_notes, compose, single_entry
from mlarr.symbol._nodes import Entry, Heads, Node, ordered, rebuilt, variables

if TYPE_CHECKING:
    from mlarr.symbol.numpy import _Symbol


class Symbol(Bindable):
    """The outputs of a graph of operators, which computes nothing until it is bound to arrays."""

    __slots__ = ()
    # So that NumPy's numbers leave `2 * symbol` to the symbol.
    __array_ufunc__ = None
    __hash__ = object.__hash__
    _is_numpy = False

    def __init__(self, heads: Heads) -> None:
        self._heads = tuple(heads)

    @classmethod
    def _apply(cls, op: str, /, *args: Any, **kwargs: Any) -> Self:
        return cls(compose(find(op), op, args, kwargs).entries())

    def as_np_ndarray(self) -> _Symbol:
        """The same outputs, with the operators and methods of `np` arrays."""
        from mlarr.symbol.numpy import _Symbol

        return _Symbol(self._heads)

    def as_nd_ndarray(self) -> Symbol:
        """The same outputs, with the operators and methods of `nd` arrays."""
        return Symbol(self._heads)

    def _only_node(self) -> Node | None:
        nodes = {entry.node for entry in self._heads}
        return nodes.pop() if len(nodes) == 1 else None

    @property
    def name(self) -> str | None:
        """None for a group."""
        node = self._only_node()
        return None if node is None else node.name

    def __repr__(self) -> str:
        names = ", ".join(entry.node.name for entry in self._heads)
        label = f"group [{names}]" if self.name is None else self.name
        return f"<{type(self).__name__} {label}>"

    def __len__(self) -> int:
        return len(self._heads)

    def __iter__(self) -> Iterator[Self]:
        return (type(self)([entry]) for entry in self._heads)

    def __getitem__(self, index: Any) -> Self:
        """Outputs by their number, their name or a slice."""
        if isinstance(index, slice):
            return type(self)(self._heads[index])
        if isinstance(index, str):
            found = [entry for entry in self._heads if entry.name == index]
            if len({entry.node.op and entry for entry in found}) != 1:
                raise error.ValueError(f"Symbol: {len(found)} outputs have the name {index!r}")
            return type(self)(found[:1])
        try:
            return type(self)([self._heads[operator.index(index)]])
        except TypeError:
            raise error.TypeError(
                f"Symbol: an output has a number or a name, got {index!r}"
            ) from None
        except IndexError:
            raise error.IndexError(f"Symbol: has {len(self)} outputs, got index {index}") from None

    def __call__(self, *args: Symbol, name: str | None = None, **kwargs: Symbol) -> Self:
        """A copy in which symbols take the place of variables, by position or by name."""
        known = list(variables(self._heads))
        given = {**dict(zip(self.list_arguments(), args, strict=False)), **kwargs}
        if len(given) != len(args) + len(kwargs) or not given.keys() <= set(known):
            raise error.ValueError(
                f"Symbol: has the inputs {known}, got {len(args)} by position and {list(kwargs)}"
            )
        entries = {key: [single_entry(value, "Symbol", key)] for key, value in given.items()}
        copy = type(self)(
            rebuilt(self._heads, lambda node, _: None if node.op else entries.get(node.name))
        )
        node = copy._only_node()
        if name and node is not None and node.op is not None:
            node.name = name
        return copy

    def _compose(self, *args: Symbol, **kwargs: Any) -> None:
        self._heads = self(*args, **kwargs)._heads

    def __copy__(self) -> Self:
        return type(self)(rebuilt(self._heads))

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()

    def __getstate__(self) -> dict[str, str]:
        return {"handle": self.tojson(remove_amp_cast=False)}

    def __setstate__(self, state: dict[str, str]) -> None:
        self._heads = tuple(_json_reader.read(state["handle"], "the pickled symbol"))

    def get_internals(self) -> Self:
        """A group of the outputs of every node."""
        return type(self)([entry for node in ordered(self._heads) for entry in node.entries()])

    def get_inputs(self) -> Self:
        """A group of the variables."""
        return type(self)([Entry(node) for node in variables(self._heads).values()])

    def get_children(self) -> Self | None:
        """A group of what the last nodes read, or None if they are variables."""
        nodes = dict.fromkeys(entry.node for entry in self._heads)
        inputs = [entry for node in nodes for entry in node.inputs]
        return type(self)(inputs) if inputs else None

    def attr(self, key: str) -> str | None:
        """One of the node's attributes, or None."""
        known = {} if self._only_node() is None else self.list_attr()
        return known.get(key, known.get(f"__{key}__"))

    def list_attr(self, recursive: bool = False) -> dict[str, str]:
        """The attributes of the last node."""
        if recursive:
            raise error.NotImplementedError("list_attr: use attr_dict() for those of every node")
        node = self._heads[0].node
        return {**node.notes, **node.attributes}

    def attr_dict(self) -> dict[str, dict[str, str]]:
        """The attributes of every node that has any, by its name."""
        nodes = [node for node in ordered(self._heads) if node.notes or node.attributes]
        return {node.name: {**node.notes, **node.attributes} for node in nodes}

    def _set_attr(self, **kwargs: str) -> None:
        node = self._only_node()
        if node is None:
            raise error.ValueError("Symbol: a group has no attributes")
        notes = checked_notes(kwargs, "Symbol")
        node.name = notes.pop("name", node.name)
        if node.op is not None:
            changed = {key: notes.pop(key) for key in node.op.attributes if key in notes}
            node.attributes = node.op.format({**node.attributes, **changed})
        node.notes.update(notes)

    def tojson(self, remove_amp_cast: bool = True) -> str:
        """The text of a `-symbol.json` file."""
        heads = _json_writer.without_amp_casts(self._heads) if remove_amp_cast else self._heads
        return _json_writer.write(heads)

    def save(self, fname: str | os.PathLike[str], remove_amp_cast: bool = True) -> None:
        """Write a `-symbol.json` file."""
        text = self.tojson(remove_amp_cast)
        with replacing(as_path(fname, "save")) as file:
            file.write(text.encode())

    def debug_str(self) -> str:
        """A line for each node."""

        def line(node: Node) -> str:
            if node.op is None:
                return f"{node.name} = Variable\n"
            settings = [f"{key}={value}" for key, value in node.attributes.items()]
            arguments = ", ".join([*(entry.name for entry in node.inputs), *settings])
            return f"{node.name} = {node.op.name}({arguments})\n"

        return "".join(map(line, ordered(self._heads)))

    def reshape(self, *args: Any, **kwargs: Any) -> Self:
        """`sym.reshape` of this symbol. The sizes may also be separate arguments."""
        if len(args) > 1 and all(isinstance(size, int) for size in args):
            args = (args,)
        return self._apply("reshape", self, *args, **kwargs)

    def astype(self, dtype: Any, **kwargs: Any) -> Self:
        """`sym.cast` of this symbol."""
        return self._apply("cast", self, dtype=dtype, **kwargs)

    def split_v2(self, *args: Any, **kwargs: Any) -> Symbol:
        """`sym.split_v2` of this symbol."""
        from mlarr.symbol._functions import split_v2

        return split_v2(self, *args, **kwargs)

    def __neg__(self) -> Self:
        return self * -1.0

    def __abs__(self) -> Self:
        return self._apply("abs", self)

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        raise error.TypeError(f"{self!r} has no values; use the functions of `sym` on it")

    def __bool__(self) -> bool:
        raise NotImplementedForSymbol("bool: a symbol has no values; bind it to arrays")

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __mul__(self, other: Any) -> Any: ...


def combine(left: Any, right: Any, both: str, scalar: str, reflected: str) -> Any:
    """Apply the one of three operators that fits two symbols, or a symbol and a number."""
    if isinstance(left, Symbol) and isinstance(right, Symbol):
        return Symbol._apply(both, left, right)
    if isinstance(left, Symbol) and isinstance(right, numeric_types):
        return Symbol._apply(scalar, left, scalar=right)
    if isinstance(left, numeric_types) and isinstance(right, Symbol):
        return Symbol._apply(reflected, right, scalar=left)
    kinds = f"{type(left).__name__} and {type(right).__name__}"
    raise error.TypeError(f"{both.lstrip('_')}: needs symbols or numbers, got {kinds}")


def _add_operator(method: str, name: str, reflected: str | None) -> None:
    names = (f"_{name}", f"_{name}_scalar", f"_{reflected}_scalar")
    setattr(Symbol, f"__{method}__", lambda self, other: combine(self, other, *names))
    if reflected is not None:
        setattr(Symbol, f"__r{method}__", lambda self, other: combine(other, self, *names))


def _fluent(name: str) -> Callable[..., Symbol]:
    def method(self: Symbol, *args: Any, **kwargs: Any) -> Symbol:
        if name in ("flatten", "expand_dims", "squeeze"):
            # Whether an `nd` array's result is a view; a symbol has no memory.
            kwargs.pop("inplace", None)
        return self._apply(name, self, *args, **kwargs)

    method.__name__, method.__doc__ = name, f"`sym.{name}` of this symbol."
    return method


def _refusal(name: str) -> Callable[..., Any]:
    def method(self: Symbol, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedForSymbol(f"{name}: a symbol has no values; bind it to arrays")

    return method


for _row in (
    *(("add", "plus", "plus"), ("sub", "minus", "rminus"), ("mul", "mul", "mul")),
    *(("truediv", "div", "rdiv"), ("mod", "mod", "rmod"), ("pow", "power", "rpower")),
    *(("eq", "equal", None), ("ne", "not_equal", None), ("gt", "greater", None)),
    *(("ge", "greater_equal", None), ("lt", "lesser", None), ("le", "lesser_equal", None)),
):
    _add_operator(*_row)
for _name in METHODS:
    setattr(Symbol, _name, _fluent(_name))
for _name in ("as_in_context", "asnumpy", "asscalar", "backward", "copy", "detach", "wait_to_read"):
    setattr(Symbol, _name, _refusal(_name))
