"""Sizes that are unknown while a function is traced, and what the trace assumed of them."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy

from mlarr import _runtime, error
from mlarr._core import ops

# (constant, ((coefficient, (atom, ...)), ...)). An atom is ("symbol", number),
# ("positive_part", terms) or ("floor_div", terms, terms).
type Terms = tuple[int, tuple[tuple[int, tuple[Any, ...]], ...]]

RELATIONS = {"==": operator.eq, "!=": operator.ne, ">=": operator.ge, "<": operator.lt}
_OPPOSITES = {"==": "!=", ">=": "<"}


def evaluate(terms: Terms, symbols: Mapping[int, int]) -> int:
    def atom_value(atom: Any) -> int:
        if atom[0] == "symbol":
            return symbols[atom[1]]
        value = evaluate(atom[1], symbols)
        if atom[0] == "positive_part":
            return max(value, 0)
        return value // max(evaluate(atom[2], symbols), 1)

    constant, products = terms
    return constant + sum(factor * math.prod(map(atom_value, atoms)) for factor, atoms in products)


def symbols_in(terms: Terms) -> Iterator[int]:
    for _, atoms in terms[1]:
        for kind, *parts in atoms:
            if kind == "symbol":
                yield parts[0]
            else:
                for part in parts:
                    yield from symbols_in(part)


def describe(terms: Terms, names: Mapping[int, str]) -> str:
    def atom_text(atom: Any) -> str:
        if atom[0] == "symbol":
            return names.get(atom[1], f"n{atom[1]}")
        if atom[0] == "positive_part":
            return f"max({describe(atom[1], names)}, 0)"
        return f"(({describe(atom[1], names)}) // ({describe(atom[2], names)}))"

    constant, products = terms
    parts = [
        "*".join([str(factor)] * (factor != 1) + [*map(atom_text, atoms)])
        for factor, atoms in products
    ]
    return " + ".join(parts + [str(constant)] * (constant != 0 or not parts)).replace("+ -", "- ")


class Guard(NamedTuple):
    """The trace is right only where `terms <relation> 0`."""

    terms: Terms
    relation: str

    def holds(self, symbols: Mapping[int, int]) -> bool:
        return RELATIONS[self.relation](evaluate(self.terms, symbols), 0)


class SizeScope:
    """The symbols of one graph.

    A symbol's hint is its value in the call that is traced. A question about sizes is answered
    from the hints, and the answer becomes a guard. A size that depends on data has no hint.
    """

    def __init__(self) -> None:
        self.hints: dict[int, int] = {}
        self.names: dict[int, str] = {}
        self.guards: dict[Guard, Size] = {}
        self._count = 0

    def new_symbol(self, hint: int | None = None, name: str | None = None) -> Size:
        number, self._count = self._count, self._count + 1
        if hint is not None:
            self.hints[number] = hint
        if name is not None:
            self.names[number] = name
        return Size(_runtime.SizeExpr.symbol(number), self)

    def wrap(self, size: int | _runtime.SizeExpr) -> Any:
        return size if isinstance(size, int) else Size(size, self)

    def hint(self, size: Any) -> int | None:
        if not isinstance(size, Size):
            return size
        try:
            return evaluate(size.terms, self.hints)
        except KeyError:
            return None

    def decide(self, size: Any, relation: str) -> bool:
        """Whether `size == 0` or `size >= 0`."""
        if not isinstance(size, Size):
            return RELATIONS[relation](size, 0)
        if relation == ">=" and size.expr.is_non_negative():
            return True
        if _is_negative(size) or (relation == "==" and _is_negative(-size)):
            return False
        answer = RELATIONS[relation](self.known_hint(size), 0)
        self.guards[Guard(size.terms, relation if answer else _OPPOSITES[relation])] = size
        return answer

    def known_hint(self, size: Size) -> int:
        hint = self.hint(size)
        if hint is None:
            raise error.TracingError(
                f"the size {size} depends on an array's values, so Python code cannot test or"
                " convert it while the function is traced"
            )
        return hint


def _is_negative(size: Size) -> bool:
    return (-size - 1).expr.is_non_negative()


def _integer(value: object) -> Any:
    """`value` for the runtime's size arithmetic, or None if it is no integer."""
    if isinstance(value, Size):
        return value.expr
    return int(value) if isinstance(value, int | numpy.integer) else None


def _arithmetic(
    exact: Callable[..., Any] | None, op: _runtime.Op
) -> tuple[Callable[[Size, Any], Any], Callable[[Size, Any], Any]]:
    """An operator and its reflection. A result that is no size is a traced number."""

    def apply(size: Size, a: Any, b: Any) -> Any:
        if exact is not None and _integer(a) is not None and _integer(b) is not None:
            return exact(a, b)
        numbers = Size | int | float | numpy.number
        return op(a, b) if isinstance(a, numbers) and isinstance(b, numbers) else NotImplemented

    return lambda self, other: apply(self, self, other), lambda self, other: apply(
        self, other, self
    )


def _lift(combine: Callable[..., Any], plain: Callable[..., Any]) -> Callable[[Any, Any], Any]:
    def lifted(a: Any, b: Any) -> Any:
        size = a if isinstance(a, Size) else b
        if not isinstance(size, Size):
            return plain(a, b)
        return size.scope.wrap(combine(_integer(a), _integer(b)))

    return lifted


# The builtin min and max would add a guard; these keep the answer symbolic.
size_min = _lift(_runtime.size_min, min)
size_max = _lift(_runtime.size_max, max)
_divide_by_positive = _lift(_runtime.size_floor_divide, operator.floordiv)


def _floor_divide(a: Any, b: Any) -> Any:
    if not isinstance(b, Size) and b == 0:
        raise ZeroDivisionError("a size is divided by zero")
    return _divide_by_positive(-a, -b) if b < 0 else _divide_by_positive(a, b)


def _power(base: Any, exponent: Any) -> Any:
    count = int(exponent)
    return math.prod([base] * count) if count >= 0 else ops.power(base, float(count))


class Size:
    """An entry of a traced array's shape. It works as an int does."""

    __slots__ = ("expr", "scope", "terms")
    __array_ufunc__ = None

    def __init__(self, expr: _runtime.SizeExpr, scope: SizeScope) -> None:
        self.expr = expr
        self.scope = scope
        self.terms: Terms = expr.terms()

    @property
    def symbol(self) -> int | None:
        """The symbol's number, if the size is just a symbol."""
        match self.terms:
            case (0, ((1, (("symbol", number),)),)):
                return number
        return None

    __add__, __radd__ = _arithmetic(_lift(_runtime.size_add, operator.add), ops.add)
    __sub__, __rsub__ = _arithmetic(_lift(_runtime.size_subtract, operator.sub), ops.subtract)
    __mul__, __rmul__ = _arithmetic(_lift(_runtime.size_multiply, operator.mul), ops.multiply)
    __floordiv__, __rfloordiv__ = _arithmetic(_floor_divide, ops.floor_divide)
    __mod__, __rmod__ = _arithmetic(lambda a, b: a - a // b * b, ops.mod)
    __truediv__, __rtruediv__ = _arithmetic(None, ops.divide)
    __pow__, __rpow__ = _arithmetic(_power, ops.power)

    def __neg__(self) -> Size:
        return self * -1

    def __pos__(self) -> Size:
        return self

    def __abs__(self) -> Any:
        return size_max(self, -self)

    def _compare(self, other: Any, sign: int, offset: int, relation: str) -> Any:
        if _integer(other) is not None:
            return self.scope.decide((self - other) * sign + offset, relation)
        if isinstance(other, float):
            return self._compare_float(other, sign, offset, relation)
        return NotImplemented

    def _compare_float(self, other: float, sign: int, offset: int, relation: str) -> bool:
        difference = (int(self) - other) * sign
        return difference > 0 if offset else RELATIONS[relation](difference, 0)

    def __eq__(self, other: object) -> bool:
        return self._compare(other, 1, 0, "==")

    def __ge__(self, other: Any) -> bool:
        return self._compare(other, 1, 0, ">=")

    def __gt__(self, other: Any) -> bool:
        return self._compare(other, 1, -1, ">=")

    def __le__(self, other: Any) -> bool:
        return self._compare(other, -1, 0, ">=")

    def __lt__(self, other: Any) -> bool:
        return self._compare(other, -1, -1, ">=")

    def __bool__(self) -> bool:
        return self != 0

    def __index__(self) -> int:
        """Fix the size at its hint."""
        hint = self.scope.known_hint(self)
        self.scope.decide(self - hint, "==")
        return hint

    def __hash__(self) -> int:
        return hash(int(self))

    def __repr__(self) -> str:
        return describe(self.terms, self.scope.names)


def estimate(size: Any) -> int:
    """A likely value, for choices that change only the speed. It adds no guard."""
    known = size.scope.hint(size) if isinstance(size, Size) else size
    return 1024 if known is None else known


def is_one(size: Any) -> bool:
    """Whether an axis of this size broadcasts. A symbolic one never does, so no guard is needed."""
    return not isinstance(size, Size) and size == 1


def same_size(a: Any, b: Any) -> bool:
    """Whether the sizes are equal whatever the symbols are. It adds no guard."""
    difference = a - b
    return not isinstance(difference, Size) and difference == 0
