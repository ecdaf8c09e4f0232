"""The `nd` classes of sparse arrays."""

from __future__ import annotations

from typing import Any

import numpy

from mlarr._core import arrays
from mlarr._sparse import functions, scipy_matrices
from mlarr.ndarray.ndarray import NDArray, wrap


def _component(name: str) -> Any:
    return property(lambda self: wrap(getattr(self._array, name)), doc=f"See `np.ndarray.{name}`.")


class BaseSparseNDArray(NDArray):
    """A sparse array of any format. Its indices are always sorted, distinct and in range."""

    __module__ = "mlarr.ndarray.sparse"

    data = _component("data")
    indices = _component("indices")
    indptr = _component("indptr")

    @property
    def components(self) -> tuple[NDArray, ...]:
        """See `np.ndarray.components`."""
        return tuple(map(wrap, self._array.components))

    @property
    def _num_aux(self) -> int:
        """MXNet's name for the number of index arrays."""
        return len(self.components) - 1

    def retain(self, indices: Any) -> NDArray:
        """A row_sparse array with just these rows."""
        return wrap(self._array.retain(indices))

    def check_format(self, full_check: bool = True) -> None:
        """Raise unless the components' lengths agree, and with `full_check` the indices too."""
        functions.check_format(self._array, full_check)

    def asscipy(self, copy: bool = True) -> Any:
        """A SciPy matrix. Without `copy` it shares the values, and read-only indices."""
        return scipy_matrices.to_scipy(self._array, "asscipy", share=not copy)

    def __getitem__(self, key: Any) -> NDArray:
        """A copy, except that `[:]` is the array itself."""
        return self if type(key) is slice and key == slice(None) else super().__getitem__(key)

    def __repr__(self) -> str:
        size = "x".join(map(str, self.shape))
        stype = f" {self.stype}" if type(self) is BaseSparseNDArray else ""
        return f"\n<{type(self).__name__}{stype} {size} @{self.device}>"


class CSRNDArray(BaseSparseNDArray):
    """A matrix whose row `i` has the `indices` and `data` at `indptr[i]:indptr[i + 1]`."""

    __module__ = "mlarr.ndarray.sparse"

    def __getitem__(self, key: Any) -> NDArray:
        """As for other sparse arrays, but one row is a matrix too."""
        if isinstance(key, int | numpy.integer) and -len(self) <= key < len(self):
            row = int(key) % len(self)
            key = slice(row, row + 1)
        return super().__getitem__(key)


class RowSparseNDArray(BaseSparseNDArray):
    """An array whose row `indices[i]` is `data[i]`, and whose other rows are zero."""

    __module__ = "mlarr.ndarray.sparse"


def class_for(array: Any) -> type[NDArray]:
    if not arrays.storage_of(array):
        return NDArray
    return {"csr": CSRNDArray, "row_sparse": RowSparseNDArray}.get(array.stype, BaseSparseNDArray)
