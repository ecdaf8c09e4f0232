"""Asks the compiler's storage rule about an op, and warns where that makes an operand dense."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from mlarr import _runtime, error
from mlarr._sparse import formats

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_SWITCH = "MXNET_STORAGE_FALLBACK_LOG_VERBOSE"


class Choice(NamedTuple):
    storage: str
    # Whether the op has no sparse form for these operands.
    falls_back: bool
    # The operand whose index arrays are the result's too.
    pattern: int | None


def choose(
    op: _runtime.Op, operands: Sequence[tuple[Any, ...]], attributes: Mapping[str, Any]
) -> Choice:
    """An operand is its dtype, its shape, its storage, and its value if that is a known number."""
    storages, falls_back, pattern = _runtime.infer_storage(op, operands, attributes)
    return Choice(storages[0], falls_back, pattern)


def warn_of_fallback(op: str, storages: Iterable[str]) -> None:
    if os.environ.get(_SWITCH, "1").lower() in ("0", "false"):
        return
    stypes = " and ".join(dict.fromkeys(formats.stype_of(each) for each in storages if each))
    warnings.warn(
        f"{op}: this has no sparse form for {stypes} input, which is made dense first; convert it"
        f" with tostype('default'), or set {_SWITCH}=0, to silence this",
        error.StorageFallbackWarning,
        skip_file_prefixes=(_PACKAGE,),
    )
