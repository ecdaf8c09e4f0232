"""Sparse arrays to and from SciPy. Its side can never write to index arrays that kernels trust."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import numpy

from mlarr import _runtime, error
from mlarr._core import arrays, dtypes, memory, modes, ops
from mlarr._core.dtypes import DType
from mlarr._sparse import cells, construct, formats, functions

if TYPE_CHECKING:
    from mlarr.numpy import ndarray

type Host = numpy.ndarray[Any, Any]


def is_scipy(value: object) -> bool:
    module = sys.modules.get("scipy.sparse")
    return module is not None and bool(module.issparse(value))


def from_scipy(matrix: Any, dtype: DType | None, op: str, *, share: bool = False) -> ndarray:
    """A csr, csc, coo or bsr matrix in its own format, and any other as csr.

    With `share`, the values of a sorted csr or csc matrix stay in SciPy's memory.
    """
    if not is_scipy(matrix) or matrix.ndim != 2:
        raise error.TypeError(f"{op}: expected a SciPy sparse matrix, got {type(matrix).__name__}")
    dtype = dtypes.as_dtype(matrix.dtype, op) if dtype is None else dtype

    if matrix.format in ("csr", "csc"):
        return _from_compressed(matrix, dtype, op, share)
    has_blocks = matrix.format == "bsr" and min(matrix.blocksize) > 1
    stype = f"bsr{matrix.blocksize}" if has_blocks else "coo" if matrix.format == "coo" else "csr"
    listed = matrix.tocoo()
    coordinates = (listed.row, listed.col)
    values = arrays.converted(arrays.from_host(listed.data, op), dtype)
    return construct.from_coordinates(values, coordinates, matrix.shape, stype, op)


def _from_compressed(matrix: Any, dtype: DType, op: str, share: bool) -> ndarray:
    # SciPy may keep spare room after the entries.
    count = max(int(matrix.indptr[-1]), 0) if matrix.indptr.size else 0
    data, indices = matrix.data[:count], matrix.indices[:count]
    values = _runtime.import_shared(data) if share else None
    values = arrays.converted(arrays.from_host(data, op) if values is None else values, dtype)
    if matrix.format == "csr":
        return construct.csr(values, indices, matrix.indptr, matrix.shape, op, adopts_data=True)
    flipped = construct.csr(
        values, indices, matrix.indptr, matrix.shape[::-1], op, adopts_data=True
    )
    if (cell := cells.cell_of(flipped)) is None:
        return ops.transpose(flipped, axes=(1, 0))
    return cells.array_for(formats.storage_for("csc", matrix.shape, op), matrix.shape, cell.content)


def to_scipy(array: ndarray, op: str, *, share: bool = False) -> Any:
    """A csr, csc, coo or bsr matrix in its own format, and any other as csr.

    With `share`, SciPy gets the values' memory, and the index arrays' memory to read only.
    """
    import scipy.sparse

    if array.ndim != 2 or array.dtype.name in ("float16", "bfloat16"):
        raise error.ValueError(
            f"{op}: SciPy needs a matrix, and no 16-bit floats; got {array.dtype} of shape"
            f" {array.shape}"
        )
    array = cells.on(arrays.computed(array), None)
    name = array.stype.partition("(")[0]
    with modes.tracing(None), modes.Scope(recording=False):
        if name not in ("csr", "csc", "coo", "bsr"):
            name, array = "csr", functions.tostype(array, "csr")
        cell = cells.cell_of(array)
        assert cell is not None
        *parts, values = cell.content
        # SciPy wants all index arrays of one dtype.
        is_small = max(*array.shape, values.size) < 2**31
        width = numpy.dtype("int32" if is_small else "int64")
        first, second = (_for_scipy(arrays.converted(part, width), share) for part in parts)
        data = numpy.asarray(values) if share else values.asnumpy()
    content = (data, (first, second)) if name == "coo" else (data, second, first)
    matrix = getattr(scipy.sparse, f"{name}_matrix")(content, shape=array.shape, copy=False)
    matrix.has_canonical_format = True
    return matrix


def _for_scipy(indices: ndarray, share: bool) -> Host:
    return numpy.frombuffer(memory.bytes_of(indices), indices.dtype) if share else indices.asnumpy()
