"""What every array API is built on: dtypes, ops, argument checks and array storage."""

from mlarr import _runtime, error
from mlarr._core.op_table import OpTable

ops: OpTable = OpTable()

# In the order of mlarr::ErrorKind.
ERRORS = (
    error.MXNetError,
    error.ValueError,
    error.TypeError,
    error.IndexError,
    error.MemoryError,
    error.NotImplementedError,
    error.LinAlgError,
)

_runtime.configure(errors=ERRORS)
