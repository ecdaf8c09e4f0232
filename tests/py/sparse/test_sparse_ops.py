"""Ops on sparse arrays give what NumPy gives on the same elements."""

import subprocess
import sys
import warnings

import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sparse_samples import FORMATS, IDS, compiles, host_matrix, no_fallback, stored

import mlarr
from mlarr import nd, np
from mlarr.error import StorageFallbackWarning

# Each takes the namespace, two matrices of one format and a dense one, all of one shape.
SPARSE_RESULTS = {
    "map": lambda xp, a, b, d: xp.tanh(abs(a)) * 3,
    "compare": lambda xp, a, b, d: a > 1,
    "add": lambda xp, a, b, d: a - b,
    "multiply": lambda xp, a, b, d: a * b,
    "maximum": lambda xp, a, b, d: xp.maximum(a, b),
    "mask": lambda xp, a, b, d: a * d,
    "scale_columns": lambda xp, a, b, d: a * d[0],
    "transpose": lambda xp, a, b, d: a.T,
    "slice": lambda xp, a, b, d: a[1:-1],
}
DENSE_RESULTS = {
    "add_dense": lambda xp, a, b, d: a + d,
    "sum": lambda xp, a, b, d: a.sum(),
    "column_means": lambda xp, a, b, d: a.mean(axis=0),
    "row_sums": lambda xp, a, b, d: a.sum(axis=1),
    "dense_times": lambda xp, a, b, d: d.T @ a,
}
PRODUCTS = {
    "times_vector": lambda xp, a, b, d: xp.dot(a, d[0]),
    "times_dense": lambda xp, a, b, d: a @ d.T,
    "times_sparse": lambda xp, a, b, d: a @ b.T,
}
OPS = SPARSE_RESULTS | DENSE_RESULTS | PRODUCTS


def chosen_ops(stype):
    """Every op for MXNet's formats. A kernel takes long to compile, so the others share them."""
    if stype in FORMATS[:2]:
        return list(OPS)
    return ["times_vector", *list(OPS)[FORMATS.index(stype) - 2 :: len(FORMATS) - 2]]


@pytest.mark.parametrize("stype", FORMATS, ids=IDS)
def test_ops_agree_with_numpy(stype):
    rng = numpy.random.default_rng(FORMATS.index(stype))
    for density in (0.4, 0, 1, 0.05, 0.4):
        shape = (2 * rng.integers(2, 12), 3 * rng.integers(1, 8))
        hosts = [host_matrix(rng, shape, each) for each in (density, 0.3, 1)]
        operands = [*(stored(each, stype) for each in hosts[:2]), np.array(hosts[2])]
        for name in chosen_ops(stype):
            with no_fallback() if name != "times_sparse" else warnings.catch_warnings():
                result = OPS[name](np, *operands)
            assert name in PRODUCTS or (result.stype == "default") == (name in DENSE_RESULTS), name
            assert_allclose(result.asnumpy(), OPS[name](numpy, *hosts), 1e-6, err_msg=name)
            if result.stype != "default":
                result.as_nd_ndarray().check_format()


@pytest.mark.parametrize("dtype", ["float64", "float16", "int32", "uint8", "bool"])
def test_dtypes(dtype):
    rng = numpy.random.default_rng(0)
    a, b = (abs(host_matrix(rng)).astype(dtype) for _ in range(2))
    total = stored(a, "csr") + stored(b, "csr")
    assert total.dtype == dtype
    assert_array_equal(total.asnumpy(), a + b)


def test_a_number_decides_whether_zero_stays_zero():
    host = host_matrix(numpy.random.default_rng(0))
    x = stored(host, "csr")
    keeping = (x * 5, x / 2, x + 0, x**2, x > 0, x == 1, np.maximum(x, -1), np.clip(x, -1, 2))
    assert {each.stype for each in keeping} == {"csr"}
    with pytest.warns(StorageFallbackWarning), numpy.errstate(all="ignore"):
        for function in (lambda x: x + 5, lambda x: x / 0, lambda x: x**0, lambda x: x >= 0):
            assert function(x).stype == "default"
            assert_array_equal(function(x).asnumpy(), function(host))


def test_an_op_without_a_sparse_form_warns_once_and_names_itself(monkeypatch):
    host = host_matrix(numpy.random.default_rng(0))
    x = stored(host, "csr")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        for _ in range(3):
            result = np.cumsum(x, axis=1)
    assert_array_equal(result.asnumpy(), host.cumsum(axis=1))
    (warning,) = caught
    assert str(warning.message).startswith("cumsum: this has no sparse form for csr input")
    assert warning.filename == __file__
    monkeypatch.setenv("MXNET_STORAGE_FALLBACK_LOG_VERBOSE", "0")
    with no_fallback():
        np.exp(x)


def test_new_shapes_and_numbers_compile_nothing():
    def work(shape, factor):
        a = stored(host_matrix(numpy.random.default_rng(0), shape), "csr")
        return ((a * factor + a[::-1]) @ np.ones((shape[1], 3))).asnumpy()

    work((6, 9), 2.0)
    before = compiles()
    work((11, 4), 0.3)
    assert compiles() == before


def test_a_warm_process_loads_no_compiler():
    program = """if True:
        import sys
        from mlarr import np
        x = np.eye(4).tostype("csr")
        assert (x @ np.ones((4, 3))).asnumpy().sum() == 12
        print("mlir" in sys.modules)
    """
    runs = [subprocess.check_output([sys.executable, "-c", program], text=True) for _ in range(2)]
    assert runs[1] == "False\n"


def test_shapes_are_checked_before_a_kernel_runs():
    x = nd.ones((2, 3)).tostype("csr")
    with pytest.raises(ValueError, match=r"\(2, 3\) and \(2, 3\)"):
        nd.dot(x, x)
    with pytest.raises(ValueError, match=r"\(2, 3\).*\(3, 2\)"):
        x + x.T
    with pytest.raises(ValueError, match=r"product has shape \(2, 2\), but the pattern"):
        nd.sparse.sddmm(nd.ones((2, 4)), nd.ones((4, 2)), x)
    with pytest.raises(IndexError):
        x.as_np_ndarray()[np.array([0, 2], dtype="int64")]


@pytest.mark.parametrize(
    ("stypes", "options", "expected"),
    [
        (("csr", "default"), {}, "default"),
        (("csr", "default"), {"transpose_a": True}, "row_sparse"),
        (("csr", "default"), {"transpose_a": True, "forward_stype": "default"}, "default"),
        (("csr", "row_sparse"), {}, "default"),
        (("default", "csr"), {}, "csr"),
        (("default", "csr"), {"transpose_b": True}, "default"),
        (("csr", "csr"), {}, "csr"),
    ],
)
def test_classic_product_has_mxnets_storage_type(stypes, options, expected):
    rng = numpy.random.default_rng(0)
    a, b = host_matrix(rng, (5, 5)), host_matrix(rng, (5, 5))
    with no_fallback():
        result = nd.dot(nd.array(a).tostype(stypes[0]), nd.array(b).tostype(stypes[1]), **options)
    assert result.stype == expected
    left, right = (x.T if f"transpose_{n}" in options else x for x, n in ((a, "a"), (b, "b")))
    assert_array_equal(result.asnumpy(), left @ right)


def test_classic_operators_for_sparse_arrays():
    rng = numpy.random.default_rng(0)
    host, dense = host_matrix(rng), host_matrix(rng, density=1)
    matrix, rows = (nd.array(host).tostype(stype) for stype in ("csr", "row_sparse"))
    kept = numpy.isin(numpy.arange(6), [1, 4])[:, None]
    with no_fallback():
        cases = [
            (nd.sparse.retain(rows, nd.array([4, 1, 4])), "row_sparse", host * kept),
            (nd.sparse.sddmm(nd.eye(6), nd.array(dense), matrix), "csr", dense * (host != 0)),
            (nd._internal._square_sum(rows, 1, True), "row_sparse", (host**2).sum(1)[:, None]),
            (nd.contrib.quadratic(matrix, a=2, b=3), "csr", 2 * host**2 + 3 * host),
            (nd.contrib.getnnz(matrix, axis=0), "default", (host != 0).sum(0)),
            (nd.contrib.getnnz(matrix, axis=1), "default", (host != 0).sum(1)),
            (nd.take(matrix, nd.array([7, -1]), mode="wrap"), "csr", host[[1, 5]]),
            (nd.concat(matrix, matrix, dim=0), "csr", numpy.vstack([host, host])),
            (nd.add_n(rows, rows, rows), "row_sparse", 3 * host),
            (nd.zeros_like(matrix), "csr", 0 * host),
            (matrix.norm(), "default", [numpy.linalg.norm(host)]),
            (nd.negative(nd.array(host), out=rows.copy()), "row_sparse", -host),
        ]
    for result, stype, expected in cases:
        assert result.stype == stype
        assert_allclose(result.asnumpy(), expected, 1e-6)


def test_symbols_infer_storage_types():
    x, w = mlarr.sym.var("x", stype="csr"), mlarr.sym.var("w")
    heads = mlarr.sym.Group([x * 2, mlarr.sym.dot(x, w), mlarr.sym.dot(x, w, transpose_a=True)])
    with no_fallback():
        assert heads.infer_storage_type()[1] == ["csr", "default", "row_sparse"]
        assert (x + 1).infer_storage_type()[1] == ["default"]
    executor = mlarr.sym.dot(x, w).simple_bind(mlarr.cpu(), x=(2, 3), w=(3, 4))
    assert [each.stype for each in executor.grad_arrays] == ["csr", "row_sparse"]


def test_rows_are_added_to_a_dense_array_in_place():
    host = host_matrix(numpy.random.default_rng(0))
    table = np.ones(host.shape)
    view, before = table[1:], table.copy()
    table -= stored(host, "row_sparse")
    assert_array_equal(view.asnumpy(), 1 - host[1:])
    assert (before == 1).all()
