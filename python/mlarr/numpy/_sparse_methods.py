"""The array's storage type, and the components of a sparse one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from mlarr._sparse import cells, formats, functions
from mlarr.numpy._methods import Methods

if TYPE_CHECKING:
    from mlarr.numpy import ndarray


class SparseMethods(Methods):
    __slots__ = ()

    @property
    def stype(self) -> str:
        """The storage type: "default" for a dense array, or one that `tostype` takes."""
        return formats.stype_of(cells.storage_of(self))

    def tostype(self: Any, stype: str, block: tuple[int, int] | None = None) -> ndarray:
        """A copy with another storage type.

        That is "default" (dense), "csr", "row_sparse", "coo", "csc", "dcsr", "bsr" with the shape
        of a `block`, or the text of a `#sparse_tensor.encoding`.
        """
        return functions.tostype(self, stype, block)

    def retain(self: Any, indices: Any) -> ndarray:
        """A row_sparse array with just these rows."""
        return functions.retain(self, indices)

    @property
    def components(self: Any) -> tuple[ndarray, ...]:
        """Copies of a sparse array's index arrays, level by level, and then of its values."""
        return functions.components(self)

    @property
    def data(self: Any) -> ndarray:
        """A copy of the values that a sparse array stores."""
        return functions.stored_values(self)

    @property
    def indices(self: Any) -> ndarray:
        """A copy of the stored rows (row_sparse), or of each entry's column (csr)."""
        return functions.index_array(self, "coordinates", "indices")

    @property
    def indptr(self: Any) -> ndarray:
        """A copy of where each row of a csr array starts in `data`, and where the last ends."""
        return functions.index_array(self, "positions", "indptr")
