"""MXNet 1.x's names: a block's prefix is that of the scope that it was made in, and its own."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

from mlarr import error, name
from mlarr._core import modes
from mlarr.gluon._parameter_dict import ParameterDict


class Names:
    """A block's prefix and own parameters, and the scope for its children."""

    def __init__(self, prefix: str | None, shared: ParameterDict | None, stem: str) -> None:
        if not isinstance(prefix, str | None):
            raise error.TypeError(f"{stem}: prefix must be a string, got {prefix!r}")
        if not isinstance(shared, ParameterDict | None):
            raise error.TypeError(
                f"{stem}: params must be a ParameterDict, got {type(shared).__name__};"
                " share_parameters takes any dict"
            )
        outer = _entered.scopes[-1] if _entered.scopes else None
        # Whether the program asked for these names, and so expects them as keys.
        self.are_used: bool = (
            outer.are_used
            if outer
            else modes.mxnet_api == 1 or prefix is not None or shared is not None
        )
        # Such a block leaves its children in the scope around it.
        self._is_transparent = prefix == ""
        self._numbers = name.NameManager()
        if prefix is None:
            prefix = (outer._numbers if outer else name.current()).get(None, stem) + "_"
        self.prefix: str = outer.prefix + prefix if outer else prefix
        if shared is not None:
            self.params = ParameterDict(shared.prefix, shared)
        elif outer is not None:
            self.params = ParameterDict(outer.params.prefix + prefix, outer.params._shared)
        else:
            self.params = ParameterDict(prefix)

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        scopes = _entered.scopes
        depth = len(scopes)
        if not self._is_transparent:
            scopes.append(self)
        try:
            yield
        finally:
            del scopes[depth:]


class _Entered(threading.local):
    def __init__(self) -> None:
        self.scopes: list[Names] = []


_entered = _Entered()
