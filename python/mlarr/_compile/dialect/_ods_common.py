"""Generated op classes import upstream's helpers from a sibling module of this name."""

from mlir.dialects._ods_common import *  # noqa: F403
from mlir.dialects._ods_common import _cext  # noqa: F401
