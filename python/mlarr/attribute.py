"""Attributes for all the symbols that a block of code makes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from mlarr import error
from mlarr._core.scopes import Scoped

__all__ = ["AttrScope", "current"]


class AttrScope(Scoped):
    """Gives its keywords, which are strings, to the symbols that are made inside `with`."""

    def __init__(self, **kwargs: str) -> None:
        for key, value in kwargs.items():
            if not isinstance(value, str):
                raise error.ValueError(f"AttrScope: {key} must be a string, got {value!r}")
        self._attr = kwargs

    def __enter__(self) -> Any:
        self._attr = current().get(self._attr)
        return super().__enter__()

    def get(self, attr: Mapping[str, str] | None) -> dict[str, str]:
        """The scope's attributes, updated with `attr`."""
        return {**self._attr, **(attr or {})}


def current() -> Any:
    """The scope of the innermost `with`."""
    return next(AttrScope.entered(), None) or AttrScope()
