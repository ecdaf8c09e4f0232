import re

import numpy
import pytest
import scipy.sparse
from artifact_helpers import refused
from export_helpers import BATCH, exported, sample, stored_bytes, weight
from numpy.testing import assert_allclose, assert_array_equal

import mlarr_runtime
from mlarr import aot, autograd, gluon, np
from mlarr_runtime import CSR, RowSparse

ONES = numpy.ones(3, "float32")


def thinned(*shape):
    dense = sample(*shape)
    return dense * (dense > 1.2)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A product with `weight(5, 2)`; the entry "rows" doubles a row_sparse array."""
    path, w = tmp_path_factory.mktemp("sparse") / "model.mlarr", weight(5, 2)
    entries = {
        "main": aot.Entry(lambda m: (m @ w, m * m), [np.ones((2, 5)).tostype("csr")], BATCH),
        "rows": aot.Entry(lambda r: r * 2, [np.ones((9, 1)).tostype("row_sparse")]),
    }
    aot.export_entries(entries, path, "cpu")
    return mlarr_runtime.load(path)


@pytest.mark.parametrize("rows", [0, 1, 40])
@pytest.mark.parametrize("kind", ["csr_matrix", "csr_array", "coo_array", "csc_array"])
def test_scipy_matrices_go_in_and_components_come_out(model, kind, rows):
    dense = thinned(rows, 5)
    product, squares = model(getattr(scipy.sparse, kind)(dense))
    assert_allclose(product, dense @ weight(5, 2).asnumpy(), rtol=1e-6)
    assert_array_equal(scipy.sparse.csr_array(squares[:3], squares.shape).toarray(), dense**2)
    assert_allclose(model(squares)[1].data, squares.data**2)
    assert str(model.inputs[0]) == "m: csr float32[batch, 5]"


def test_a_scipy_matrix_is_sorted_and_merged_in_a_copy(model):
    matrix = scipy.sparse.csr_array((ONES, [3, 1, 3], [0, 3]), (1, 5))
    squares = model(matrix)[1]
    assert (squares.indices.tolist(), squares.data.tolist()) == ([1, 3], [1, 4])
    assert matrix.indices.tolist() == [3, 1, 3]


def test_rows(model):
    doubled = model.entry("rows")(RowSparse(ONES[:, None], [0, 4, 8], (9, 1)))
    assert (doubled.data.tolist(), doubled.indices.tolist()) == ([[2]] * 3, [0, 4, 8])
    assert model.entry("rows")(RowSparse(ONES[:0, None], [], (9, 1))).data.shape == (0, 1)


@pytest.mark.parametrize(
    "value, builtin, message",
    [
        (numpy.ones((2, 5), "float32"), TypeError, "must be a SciPy sparse matrix or"),
        (scipy.sparse.eye_array(5), TypeError, "must be float32, got float64"),
        (
            CSR(ONES, [0, 1, 2], [0, 3], (1, 6)),
            ValueError,
            "must have shape (batch, 5), got (1, 6)",
        ),
        (CSR(ONES, [0, 1, 2], [0, 3], (-1, 5)), ValueError, "impossible shape"),
        (CSR(ONES, [0, 1], [0, 2], (1, 5)), ValueError, "data of shape (2,), got (3,)"),
        (CSR(ONES, [0, 1, 2], [0, 3], (2, 5)), ValueError, "indptr of length 3, got 2"),
        (CSR(ONES, [0, 1, 2.5], [0, 3], (1, 5)), TypeError, "must be a vector of integers"),
        (CSR(ONES, [0, 1, 2**32 + 2], [0, 3], (1, 5)), ValueError, "does not fit int32"),
        (CSR(ONES, [0, 1, 5], [0, 3], (1, 5)), ValueError, "indices[2] = 5, out of bounds"),
        (CSR(ONES, [-1, 1, 2], [0, 3], (1, 5)), ValueError, "indices[0] = -1, out of bounds"),
        (CSR(ONES, [0, 2, 2], [0, 3], (1, 5)), ValueError, "must be sorted and unique"),
        (CSR(ONES, [0, 1, 2], [1, 3], (1, 5)), ValueError, "goes from 0 to 3 and never falls"),
        (CSR(ONES, [0, 1, 2], [0, 2], (1, 5)), ValueError, "goes from 0 to 3"),
        (CSR(ONES, [0, 1, 2], [0, 2**40, 3], (2, 5)), ValueError, "goes from 0 to 3"),
        (RowSparse(ONES[:, None], [0, 4, 9], (9, 1)), ValueError, "out of bounds for the size 9"),
        (RowSparse(ONES[:, None], [4, 0, 8], (9, 1)), ValueError, "indices[1] = 0 after 4"),
        (RowSparse(ONES, [0, 4, 8], (9, 1)), ValueError, "data of shape (3, 1)"),
    ],
)
def test_bad_inputs(model, value, builtin, message):
    with refused(builtin, re.escape(message)):
        model.entry("rows" if isinstance(value, RowSparse) else "main")(value)


def test_a_pruned_weight_is_stored_sparse(path):
    dense = numpy.eye(300, 200, dtype="float32") * sample(200)
    pruned, bias, x = np.array(dense).tostype("csr"), weight(300, 1), sample(200, 3)
    model = exported(lambda x: np.exp(bias) + pruned @ x, [x], path)
    assert_allclose(model(x), numpy.exp(bias.asnumpy()) + dense @ x, rtol=1e-6)
    assert stored_bytes(path) < dense.nbytes / 20


def test_a_step_with_a_sparse_gradient(path):
    table = gluon.nn.Embedding(50, 4, sparse_grad=True)
    table.initialize()
    trainer = gluon.Trainer(table.collect_params(), "sgd", {"learning_rate": 0.25})

    def step(ids):
        with autograd.record():
            loss = table(ids).sum()
        loss.backward()
        trainer.step(1)

    expected = table.weight.data().asnumpy()
    model = exported(step, [np.zeros(2, "int64")], path, BATCH, state={"table": table})
    model(numpy.array([7, 3, 7]))
    expected[[3, 7]] -= [[0.25], [0.5]]
    assert_allclose(model.get_state()["table.weight"], expected, rtol=1e-6)


def test_refusals(path):
    matrix = np.eye(3).tostype("csr")
    with pytest.raises(NotImplementedError, match=r"'output0' is coo, but .* call tostype"):
        exported(lambda m: m.tostype("coo"), [matrix], path)
    with pytest.raises(NotImplementedError, match="state must be dense, got a csr array"):
        exported(lambda x: matrix @ x, [np.eye(3)], path, state={"matrix": matrix})
