"""The ops of the dialect, by name: `ops.sum(x, axes=(0,), keepdims=False)`.

Operands are arrays, Python numbers or anything that converts to an array; attributes are those of
the op's ODS record. A call runs at once, goes on the tape, or joins the current trace.
"""

from typing import TYPE_CHECKING

from mlarr import _runtime


class OpTable:
    def __init__(self) -> None:
        vars(self).update(_runtime.OPS)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> _runtime.Op: ...
