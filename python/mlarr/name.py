"""Names for the symbols that the user does not name."""

from __future__ import annotations

import collections
from typing import Any

from mlarr._core.scopes import Scoped

__all__ = ["NameManager", "Prefix", "current"]


class NameManager(Scoped):
    """Numbers the names from 0, for the symbols that are made inside `with`."""

    def __init__(self) -> None:
        self._counter: collections.Counter[str] = collections.Counter()

    def get(self, name: str | None, hint: str) -> str:
        """`name`, or else `hint` with its next number."""
        if name:
            return name
        self._counter[hint] += 1
        return f"{hint}{self._counter[hint] - 1}"


class Prefix(NameManager):
    """Also puts `prefix` before every name."""

    def __init__(self, prefix: str) -> None:
        super().__init__()
        self._prefix = prefix

    def get(self, name: str | None, hint: str) -> str:
        return self._prefix + super().get(name, hint)


_OUTERMOST = NameManager()


def current() -> Any:
    """The manager of the innermost `with`."""
    return next(NameManager.entered(), _OUTERMOST)
