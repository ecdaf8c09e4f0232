import numpy
import pytest
from numpy.testing import assert_array_equal
from sparse_samples import compiles, host_matrix, no_fallback, stored

import mlarr
from mlarr import nd, np, npx
from mlarr.error import StorageFallbackWarning

RNG = numpy.random.default_rng(0)
A, X = host_matrix(RNG), host_matrix(RNG, (9, 4), 1)

ANNOTATE = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %loops = transform.structured.match ops{["linalg.generic"]} in %root
        : (!transform.any_op) -> !transform.any_op
    transform.annotate %loops "was_here" : !transform.any_op
    transform.yield
  }
}"""


def test_jit_takes_and_returns_sparse_arrays():
    function = mlarr.jit(lambda a, x: (abs(a) * 2, a @ x))
    for stype in ("csr", "row_sparse"):
        scaled, product = function(stored(A, stype), np.array(X))
        assert scaled.stype == stype
        assert_array_equal(scaled.asnumpy(), abs(A) * 2)
        assert_array_equal(product.asnumpy(), A @ X)


def test_one_trace_serves_any_entries_and_a_second_any_shape():
    function = mlarr.jit(lambda a: a.sum(axis=1))
    hosts = [host_matrix(RNG, shape) for shape in [(6, 9), (7, 5), (6, 9), (12, 4)]]
    matrices = [stored(host, "csr") for host in hosts]
    results = [*map(function, matrices[:2])]
    before = compiles()
    results += map(function, matrices[2:])
    assert compiles() == before
    for result, host in zip(results, hosts, strict=True):
        assert_array_equal(result.asnumpy(), host.sum(axis=1))


def test_captured_sparse_array_is_read_and_written_on_each_call():
    total = stored(A, "csr")

    @mlarr.jit
    def accumulate(dense):
        total[:] = total + dense
        return total.data.sum()

    assert [accumulate(np.array(A)).item() for _ in range(2)] == [2 * A.sum(), 3 * A.sum()]
    assert total.stype == "csr"
    assert_array_equal(total.asnumpy(), 3 * A)


def test_components_are_checked_when_a_traced_function_runs():
    @mlarr.jit
    def build(data, indices):
        return nd.sparse.row_sparse_array((data, indices), shape=(4, 2))

    result = build(nd.ones((3, 2)), nd.array([3, 0, 3]))
    assert isinstance(result, nd.sparse.RowSparseNDArray)
    assert result.data.asnumpy().tolist() == [[1, 1], [2, 2]]
    with pytest.raises(IndexError, match="row 4 is out of bounds for 4 rows"):
        build(nd.ones((3, 2)), nd.array([3, 4, 3]))


def test_tracing_warns_of_a_fallback():
    with pytest.warns(StorageFallbackWarning, match="^max: "):
        result = mlarr.jit(lambda a: a.max(axis=0))(stored(A, "csr"))
    assert_array_equal(result.asnumpy(), A.max(axis=0))


@pytest.mark.parametrize("stype", ["csr", "row_sparse"])
@pytest.mark.parametrize("axis", [0, 1])
def test_sorting_falls_back_to_dense(stype, axis):
    with pytest.warns(StorageFallbackWarning):
        result = np.sort(stored(A, stype), axis=axis)
    assert_array_equal(result.asnumpy(), numpy.sort(A, axis=axis))


def test_loop_body_uses_a_sparse_matrix():
    square = A[:, :6]

    @mlarr.jit
    def powers(a, x):
        return npx.foreach(lambda _, x: ([], a @ x), np.zeros(3), x)[1]

    with no_fallback():
        result = powers(stored(square, "csr"), np.ones(6))
    assert_array_equal(result.asnumpy(), numpy.linalg.matrix_power(square, 3).sum(axis=1))


@pytest.fixture(scope="module")
def lowered():
    return mlarr.jit(lambda a, x: a @ x).lower(stored(A, "csr"), np.array(X))


def test_stages_show_encodings_and_then_loops(lowered):
    assert "#sparse_tensor.encoding" in lowered.text("mlarr")
    assert "linalg.generic" in lowered.text("sparse")
    assert "sparse_tensor" not in lowered.text("sparsified")
    with pytest.raises(ValueError, match="was compiled for"):
        lowered.compile()(stored(A, "csc"), np.array(X))


def test_options_and_steps_change_a_copy_of_the_lowering(lowered):
    seen = []
    variant = (
        lowered.with_options("sparsified", parallelization="none")
        .after("sparse", ANNOTATE)
        .after("sparse", lambda module: seen.append("was_here" in str(module)))
        .after("sparsified", "cse,canonicalize")
    )
    assert_array_equal(variant.compile()(stored(A, "csr"), np.array(X)).asnumpy(), A @ X)
    assert seen == [True]
    assert "scf.parallel" in lowered.text("sparsified")
    assert "scf.parallel" not in variant.text("sparsified")
    assert "was_here" not in lowered.text("sparse")


def test_wrong_options_and_steps_are_named(lowered):
    with pytest.raises(ValueError, match=r"'sparsified' does not take .*speed"):
        lowered.with_options("sparsified", speed=11)
    with pytest.raises(ValueError, match="an option is a word or a number"):
        lowered.with_options("sparsified", parallelization="none},cse{")
    with pytest.raises(ValueError, match=r"step after 'sparse' fails.*no-such-pass"):
        lowered.after("sparse", "no-such-pass").compile()
    with pytest.raises(ValueError, match="needs the sequence @__transform_main"):
        lowered.after("sparse", ANNOTATE.replace("__transform_main", "other")).compile()
    with pytest.raises(ValueError, match="stage must be one of"):
        lowered.after("asm", "cse")
