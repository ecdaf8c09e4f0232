"""Random sparse arrays for `test_utils`, from NumPy's global generator."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy

from mlarr import error, nd
from mlarr._core.arguments import check_choice
from mlarr.device import Device

type Host = numpy.ndarray[Any, Any]


def rand_sparse_ndarray(
    shape: Any,
    stype: str,
    density: float | None = None,
    dtype: Any = None,
    distribution: str | None = None,
    data_init: float | None = None,
    rsp_indices: Any = None,
    modifier_func: Callable[[Any], Any] | None = None,
    shuffle_csr_indices: bool = False,
    ctx: Device | None = None,
) -> tuple[nd.NDArray, tuple[Any, ...]]:
    """A sparse array, and its (data, indices) if it is row_sparse or (indptr, indices, data).

    It stores the share `density` of its rows or elements, or else the rows `rsp_indices`. Values
    are between 0 and 1, or `data_init`, and then pass through `modifier_func`. The `distribution`
    "powerlaw" gives each row of a csr matrix twice the entries of the one before.
    """
    op = "rand_sparse_ndarray"
    check_choice(stype, ("csr", "row_sparse"), op, "stype")
    distributions = (None, "uniform", "powerlaw") if stype == "csr" else (None, "uniform")
    check_choice(distribution, distributions, op, "distribution")
    density = numpy.random.random() if density is None else density
    if not 0 <= density <= 1 or (stype == "csr" and len(shape) != 2):
        raise error.ValueError(f"{op}: no {stype} array has shape {shape} and density {density}")

    def draw(*sizes: int) -> Host:
        values = (
            1 - numpy.random.random(sizes) if data_init is None else numpy.full(sizes, data_init)
        )
        if modifier_func is not None:
            values = numpy.vectorize(modifier_func, otypes=["float64"])(values)
        return values.astype(dtype or "float32")

    if stype == "row_sparse":
        chosen = numpy.flatnonzero(numpy.random.random(shape[0]) < density)
        rows = chosen if rsp_indices is None else numpy.asarray(rsp_indices, "int64")
        data = draw(len(rows), *shape[1:])
        return nd.sparse.row_sparse_array((data, rows), shape, ctx), (data, rows)

    place = _doubling_rows if distribution == "powerlaw" else _uniform_places
    rows, columns = place(shape[0], shape[1], int(density * shape[0] * shape[1]))
    if shuffle_csr_indices:
        columns = columns[numpy.lexsort((numpy.random.random(len(rows)), rows))]
    indptr = numpy.searchsorted(rows, numpy.arange(shape[0] + 1))
    matrix = nd.sparse.csr_matrix((draw(len(rows)), columns, indptr), shape, ctx)
    return matrix, (matrix.indptr, matrix.indices, matrix.data)


def _uniform_places(rows: int, columns: int, count: int) -> tuple[Host, Host]:
    # Unlike the global generator, this one does not shuffle all places to choose a few.
    rng = numpy.random.default_rng(numpy.random.randint(2**31))
    return numpy.divmod(numpy.sort(rng.choice(rows * columns, count, replace=False)), columns or 1)


def _doubling_rows(rows: int, columns: int, count: int) -> tuple[Host, Host]:
    """Every row has one entry, and the first rows get the others."""
    wishes = numpy.minimum(2 ** numpy.minimum(numpy.arange(1, rows + 1), 62), columns) - 1
    if not 2 * rows <= count <= rows + wishes.sum():
        raise error.ValueError(
            f"rand_sparse_ndarray: no power law has shape {(rows, columns)} and {count} entries"
        )
    lengths = 1 + numpy.diff(numpy.minimum(wishes.cumsum(), count - rows), prepend=0)
    owners = numpy.repeat(numpy.arange(rows), lengths)
    return owners, numpy.arange(count) - (lengths.cumsum() - lengths)[owners]


def create_sparse_array(
    shape: Any,
    stype: str,
    data_init: float | None = None,
    rsp_indices: Any = None,
    dtype: Any = None,
    modifier_func: Callable[[Any], Any] | None = None,
    density: float = 0.5,
    shuffle_csr_indices: bool = False,
) -> nd.NDArray:
    """Just the array of `rand_sparse_ndarray`."""
    options = (data_init, rsp_indices, modifier_func, shuffle_csr_indices)
    return rand_sparse_ndarray(shape, stype, density, dtype, None, *options)[0]


def create_sparse_array_zd(
    shape: Any,
    stype: str,
    density: float,
    data_init: float | None = None,
    rsp_indices: Any = None,
    dtype: Any = None,
    modifier_func: Callable[[Any], Any] | None = None,
    shuffle_csr_indices: bool = False,
) -> nd.NDArray:
    """Like `create_sparse_array`, but a row_sparse array has no rows besides `rsp_indices`."""
    density = 0 if stype == "row_sparse" else density
    options = (data_init, rsp_indices, dtype, modifier_func, density, shuffle_csr_indices)
    return create_sparse_array(shape, stype, *options)
