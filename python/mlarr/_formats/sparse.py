"""Sparse arrays as the dense components that files hold."""

from __future__ import annotations

from typing import Any

from mlarr._sparse import construct, formats
from mlarr.numpy import ndarray

# In the order of a `.params` record.
COMPONENTS = {"row_sparse": ("data", "indices"), "csr": ("data", "indptr", "indices")}


def stype_of(array: ndarray) -> str:
    stype = array.stype
    if stype != "default" and stype not in COMPONENTS:
        raise ValueError(f"files cannot hold {stype} arrays; convert with tostype('csr')")
    return stype


def split(array: ndarray) -> dict[str, ndarray]:
    return {name: getattr(array, name) for name in COMPONENTS[array.stype]}


def assemble(stype: str, shape: tuple[int, ...], parts: dict[str, ndarray]) -> ndarray:
    build: Any = construct.csr if stype == "csr" else construct.row_sparse
    try:
        # MXNet stores no indptr for a matrix without entries.
        if not any(part.size for part in parts.values()) and stype == "csr":
            storage = formats.storage_for(stype, shape, "csr")
            return construct.zeros(storage, shape, parts["data"].dtype)
        return build(**parts, shape=shape, op=f"a {stype} array")
    except (IndexError, TypeError) as cause:
        raise ValueError(cause) from None
