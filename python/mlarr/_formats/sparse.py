"""Sparse arrays as the dense components that files hold."""

from __future__ import annotations

from mlarr import error
from mlarr.numpy import ndarray

# In the order of a `.params` record.
COMPONENTS = {"row_sparse": ("data", "indices"), "csr": ("data", "indptr", "indices")}


def stype_of(array: ndarray) -> str:
    stype = getattr(array, "stype", "default")
    if stype != "default" and stype not in COMPONENTS:
        raise ValueError(f"files cannot hold {stype} arrays; convert with tostype('csr')")
    return stype


def split(array: ndarray) -> dict[str, ndarray]:
    return {name: getattr(array, name) for name in COMPONENTS[array.stype]}


def assemble(stype: str, shape: tuple[int, ...], parts: dict[str, ndarray]) -> ndarray:
    raise error.NotImplementedError(f"the file holds a {stype} array")
