"""Objects that are in force inside `with`, for one thread or task."""

from __future__ import annotations

import contextvars
from collections.abc import Iterator
from typing import Self

_entered: contextvars.ContextVar[tuple[Scoped, ...]] = contextvars.ContextVar("scopes", default=())


class Scoped:
    def __enter__(self) -> Self:
        _entered.set((self, *_entered.get()))
        return self

    def __exit__(self, *exception: object) -> None:
        scopes = list(_entered.get())
        scopes.remove(self)
        _entered.set(tuple(scopes))

    @classmethod
    def entered(cls) -> Iterator[Self]:
        """The instances that are in force, innermost first."""
        return (scope for scope in _entered.get() if isinstance(scope, cls))
