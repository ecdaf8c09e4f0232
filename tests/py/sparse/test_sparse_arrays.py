import copy
import pickle

import numpy
import pytest
import scipy.sparse
from mlarr.nd.sparse import CSRNDArray, RowSparseNDArray, csr_matrix, row_sparse_array
from numpy.testing import assert_array_equal
from sparse_samples import DCSC, FORMATS, IDS, host_matrix, no_fallback, stored

import mlarr
from mlarr import nd, np

HOST = host_matrix(numpy.random.default_rng(0))


@pytest.mark.parametrize("stype", FORMATS, ids=IDS)
def test_conversion_keeps_the_elements_and_names_the_format(stype):
    x = stored(HOST, stype)
    assert x.stype == stype or stype == DCSC
    assert x.tostype(x.stype).stype == x.stype
    assert_array_equal(x.asnumpy(), HOST)
    assert_array_equal(x.tostype("csr").data.asnumpy(), HOST[HOST != 0])
    assert_array_equal(nd.sparse.zeros(stype, HOST.shape).asnumpy(), numpy.zeros_like(HOST))


@pytest.mark.parametrize("name", ["csr", "csc", "coo", "bsr"])
def test_components_are_those_of_scipy(name):
    block = {"block": (2, 3)} if name == "bsr" else {}
    x = nd.array(HOST).tostype(name, **block)
    matrix = scipy.sparse.csr_matrix(HOST)
    expected = matrix.tobsr((2, 3)).sorted_indices() if block else matrix.asformat(name)
    parts = expected.coords if name == "coo" else (expected.indptr, expected.indices)
    for ours, theirs in zip(x.components, (*parts, expected.data), strict=True):
        assert_array_equal(ours.asnumpy(), theirs)
    assert x.asscipy().format == name
    assert_array_equal(x.asscipy().toarray(), HOST)
    assert nd.sparse.from_scipy(expected).stype == x.stype
    assert_array_equal(nd.sparse.from_scipy(expected).asnumpy(), HOST)


@pytest.mark.parametrize("shape", [(5,), (4, 2, 3), (0, 3), (3, 0)])
def test_row_sparse_has_any_shape(shape):
    host = numpy.random.default_rng(1).random(shape, "float32")
    host[::2] = 0
    x = nd.array(host).tostype("row_sparse")
    assert isinstance(x, RowSparseNDArray)
    assert x.data.shape[1:] == shape[1:]
    assert_array_equal(x.asnumpy(), host)


def test_unsorted_and_repeated_indices_are_sorted_and_added():
    x = csr_matrix(([1, 2, 3, 4, 5], [3, 0, 3, 2, 1], [0, 3, 3, 5]), shape=(3, 4))
    assert [part.asnumpy().tolist() for part in x.components] == [
        [0, 2, 2, 4],
        [0, 3, 1, 2],
        [2, 4, 5, 4],
    ]
    same = csr_matrix(([5, 1, 4, 3, 2], ([2, 0, 2, 0, 0], [1, 3, 2, 3, 0])))
    assert_array_equal(same.asnumpy(), x.asnumpy())
    rows = row_sparse_array(([[1, 2], [3, 4], [5, 6]], [4, 1, 4]))
    assert rows.shape == (5, 2)
    assert rows.indices.asnumpy().tolist() == [1, 4]
    assert rows.data.asnumpy().tolist() == [[3, 4], [6, 8]]
    for each in (x, same, rows):
        each.check_format()


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (([1, 2], [0, 4], [0, 1, 2]), "column 4 is out of bounds for 4 columns"),
        (([1, 2], [-1, 0], [0, 1, 2]), "column -1 is out of bounds"),
        (([1, 2], [0, 2**40], [0, 1, 2]), f"column {2**40} is out of bounds"),
        (([1, 2], [0, float("nan")], [0, 1, 2]), "NaN"),
        (([1, 2], [0, 1], [0, 3, 2]), "must not fall, got 3 and then 2"),
        (([1, 2], [0, 1], [1, 1, 2]), "starts at 1"),
        (([1, 2], [0, 1], [0, 1, 3]), "ends at 3, but there are 2"),
        (([1, 2], [0, 1], [0, 2]), "indptr has 2 elements"),
        (([1, 2], [0], [0, 1, 2]), "2 entries of data for 1"),
        (([[1, 2]], [0], [0, 1, 1]), "data must have one axis"),
        (([1], ([2], [0])), "row 2 is out of bounds for 2 rows"),
    ],
)
def test_inconsistent_components_are_refused(parts, message):
    with pytest.raises(mlarr.error.ValueError, match=f"csr_matrix: .*{message}"):
        csr_matrix(parts, shape=(2, 4))


def test_rows_that_do_not_fit_are_refused():
    with pytest.raises(IndexError, match="row 3 is out of bounds for 3 rows"):
        row_sparse_array(([[1, 2]], [3]), shape=(3, 2))
    with pytest.raises(ValueError, match=r"data of shape \(1, 2\) are not rows of shape \(3, 3\)"):
        row_sparse_array(([[1, 2]], [0]), shape=(3, 3))
    with pytest.raises(ValueError, match="needs a shape"):
        row_sparse_array((numpy.zeros((0, 2)), []))


@pytest.mark.parametrize(
    ("stype", "block", "message"),
    [
        ("crs", None, "got 'crs'"),
        ("bsr", None, "takes a block shape"),
        ("csr", (2, 3), "takes a block shape"),
        ("bsr", (4, 3), r"must divide the shape, got \(6, 9\)"),
        ("#sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>", None, "needs 1 axes"),
        (DCSC + "> func.func @main()", None, "cannot use the storage"),
    ],
)
def test_unknown_formats_are_refused(stype, block, message):
    with pytest.raises(ValueError, match=f"tostype: .*{message}"):
        np.array(HOST).tostype(stype, block)


def test_huge_array_costs_its_rows():
    rows = [3, 2**32 + 1, 2**33 - 1]
    x = row_sparse_array(([[1, 2], [3, 4], [5, 6]], rows), shape=(2**33, 2))
    with no_fallback():
        total = x * 2 + x.retain([2**32 + 1, 7])
        assert total.indices.asnumpy().tolist() == [3, 7, *rows[1:]]
        assert total.sum(axis=0).asnumpy().tolist() == [21, 28]
        assert x[2**32 + 1].asnumpy().tolist() == [3, 4]
    assert pickle.loads(pickle.dumps(x)).indices.asnumpy().tolist() == rows


def test_columns_past_32_bits():
    x = csr_matrix(([1, 2], [5, 2**33], [0, 1, 2]), shape=(2, 2**34))
    assert (x + x * 2).indices.asnumpy().tolist() == [5, 2**33]
    assert x.sum(axis=1).asnumpy().tolist() == [1, 2]


def test_nothing_that_is_given_or_returned_reaches_the_indices():
    indices = nd.array([0, 2], dtype="int64")
    x = row_sparse_array((nd.ones((2, 2)), indices), shape=(3, 2))
    indices[:] = 99
    x.indices[:] = 99
    numpy.asarray(x.indices)[:] = 99
    x.data[:] = 7
    assert x.asnumpy().tolist() == [[1, 1], [0, 0], [1, 1]]


def test_scipy_shares_values_but_never_writable_indices():
    matrix = scipy.sparse.csr_matrix(HOST)
    shared, copied = nd.sparse.from_scipy(matrix), nd.sparse.array(matrix)
    matrix.data *= 2
    matrix.indices[:] = 2**30
    assert_array_equal(shared.asnumpy(), 2 * HOST)
    assert_array_equal(copied.asnumpy(), HOST)

    view = copied.asscipy(copy=False)
    view.data *= 3
    assert_array_equal(copied.asnumpy(), 3 * HOST)
    assert_array_equal(view @ numpy.ones(9, "float32"), 3 * HOST.sum(axis=1))
    with pytest.raises(ValueError, match="WRITEABLE"):
        view.indices.flags.writeable = True
    with pytest.raises(IndexError, match="out of bounds"):
        nd.array(matrix)


@pytest.mark.parametrize("stype", ["csr", "row_sparse"])
def test_a_write_keeps_the_storage_type_and_spares_copies(stype):
    x = nd.array(HOST).tostype(stype)
    before, alias = x.copy(), x.detach()
    x *= 2
    x += nd.ones(HOST.shape)
    assert x.stype == stype
    assert_array_equal(alias.asnumpy(), 2 * HOST + 1)
    x[:] = 0
    assert x.data.size == 0
    before.copyto(x)
    dense = x.copyto(nd.ones(HOST.shape))
    assert dense.stype == "default"
    assert_array_equal(dense.asnumpy(), HOST)


def test_indexing_a_csr_matrix():
    x = nd.array(HOST).tostype("csr")
    with no_fallback():
        for key in (slice(1, 4), slice(4, 2), (slice(None), slice(2, 7)), slice(None, None, -2)):
            assert isinstance(x[key], CSRNDArray)
            assert_array_equal(x[key].asnumpy(), HOST[key])
        assert_array_equal(x[-1].asnumpy(), HOST[-1:])
        assert_array_equal(x[[4, 0, 4]].asnumpy(), HOST[[4, 0, 4]])
        assert x.as_np_ndarray()[2, 3].item() == HOST[2, 3]
    with pytest.raises(IndexError):
        x[6]


@pytest.mark.parametrize("stype", ["csr", "row_sparse", "csc"])
def test_pickle_and_deep_copy(stype):
    x = nd.array(HOST, dtype="float64").tostype(stype)
    x.attach_grad()
    for again in (pickle.loads(pickle.dumps(x)), copy.deepcopy(x)):
        assert (type(again), again.stype, again.grad.stype) == (type(x), stype, stype)
        assert again.dtype == numpy.float64
        assert_array_equal(again.asnumpy(), HOST)


def test_a_sparse_array_has_no_memory_to_share():
    x = stored(HOST, "csr")
    assert_array_equal(numpy.asarray(x), HOST)
    assert f"stores {numpy.count_nonzero(HOST)} values" in repr(x)
    with pytest.raises(TypeError, match="csr array has no dense memory"):
        numpy.from_dlpack(x)
    assert not hasattr(np.ones(2), "indices")


def test_random_arrays_for_tests():
    numpy.random.seed(0)
    draw = mlarr.test_utils.rand_sparse_ndarray
    matrix, (indptr, _, data) = draw((8, 20), "csr", 0.25, distribution="powerlaw")
    assert numpy.diff(indptr.asnumpy()).tolist() == [2, 4, 8, 16, 7, 1, 1, 1]
    assert_array_equal(matrix.asnumpy()[matrix.asnumpy() != 0], data.asnumpy())
    assert mlarr.test_utils.rand_ndarray((10, 10), "csr", 0.3).data.size == 30
    rows, _ = draw((5, 2), "row_sparse", rsp_indices=[1], data_init=3, modifier_func=lambda x: -x)
    assert rows.asnumpy().tolist() == [[0, 0], [-3, -3], [0, 0], [0, 0], [0, 0]]
