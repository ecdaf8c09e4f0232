"""The ops of the dialect, by name: `ops.sum(x, axes=(0,), keepdims=False)`.

Operands are arrays, Python numbers or anything that converts to an array; attributes are those of
the op's ODS record. A call runs at once, goes on the tape, or joins the current trace.
"""

from mlarr import _runtime

globals().update(_runtime.OPS)
