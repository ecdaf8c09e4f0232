"""A trace for sizes that nobody knows yet. It collects the equations that ops put on them."""

from __future__ import annotations

import collections
from collections.abc import Callable
from typing import Any

from mlarr import error
from mlarr._core import modes
from mlarr._graph.size import Size, SizeScope, evaluate, same_size, symbols_in
from mlarr._graph.trace import Trace

# Large enough that clamps at 0 do not act.
_TYPICAL_SIZE = 2**20
_MOST_ASSUMPTIONS = 8


class _Guesses(SizeScope):
    """Takes sizes to differ unless they are `assumed` equal, and to be large."""

    def __init__(self) -> None:
        super().__init__()
        self.assumed: list[Size] = []
        self.last_denied: Size | None = None

    def decide(self, size: Any, relation: str) -> bool:
        try:
            return super().decide(size, relation)
        except error.TracingError:
            if relation == ">=":
                return evaluate(size.terms, collections.defaultdict(lambda: _TYPICAL_SIZE)) >= 0
        if any(same_size(size, each) or same_size(size, -each) for each in self.assumed):
            return True
        self.last_denied = size
        return False


class Probe(Trace):
    def __init__(self) -> None:
        super().__init__()
        self.scope = self._guesses = _Guesses()
        # Sizes that must be 0.
        self.equations: list[Size] = []
        # What is known of the symbols: an int, or a size of the trace around this one.
        self.values: dict[int, Any] = {}

    def check_size(self, size: Size, relation: str, message: str) -> None:
        if relation == "==":
            self.equations.append(size)

    def attempt[T](self, action: Callable[[], T]) -> T:
        """Trace `action`. If it fails on hearing that two sizes differ, they must be equal."""
        guesses, count = self._guesses, len(self.equations)
        guesses.assumed = []
        while True:
            guesses.last_denied = None
            try:
                with modes.tracing(self), modes.Scope(recording=False, training=False):
                    result = action()
            except error.MXNetError:
                del self.equations[count:]
                if guesses.last_denied is None or len(guesses.assumed) == _MOST_ASSUMPTIONS:
                    raise
                guesses.assumed.append(guesses.last_denied)
            else:
                self.equations += guesses.assumed
                return result

    def value_of(self, size: Any) -> Any:
        """The size's value, or None."""
        try:
            return evaluate(size.terms, self.values) if isinstance(size, Size) else size
        except KeyError:
            return None

    def solve(self) -> None:
        """Find each symbol that is the only unknown of a linear equation, until none is left."""
        count = None
        while count != len(self.values):
            count = len(self.values)
            for equation in self.equations:
                unknown = set(symbols_in(equation.terms)) - self.values.keys()
                if len(unknown) == 1:
                    self._solve_for(unknown.pop(), equation)

    def _solve_for(self, symbol: int, equation: Size) -> None:
        def residue(value: Any) -> Any:
            return evaluate(equation.terms, collections.ChainMap({symbol: value}, self.values))

        slope = residue(_TYPICAL_SIZE + 1) - residue(_TYPICAL_SIZE)
        if not isinstance(slope, int) or slope == 0:
            return
        root = _TYPICAL_SIZE - residue(_TYPICAL_SIZE) // slope
        # A division leaves several roots, which the neighbours show.
        is_only_root = all(same_size(residue(root + step), step * slope) for step in (0, 1, 2))
        if is_only_root and root >= 0:
            self.values[symbol] = root
