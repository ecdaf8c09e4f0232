"""The base of the `nd` classes, for code that must recognize them without importing them."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mlarr.numpy import ndarray


class Front:
    """An `np` array under other rules. Memory, gradient and device are those of that array."""

    __slots__ = ("_array",)
    _array: ndarray
