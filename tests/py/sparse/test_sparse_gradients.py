import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sparse_samples import host_matrix, no_fallback, stored

import mlarr
from mlarr import autograd, gluon, nd, np, npx

RNG = numpy.random.default_rng(0)
A, B, W = host_matrix(RNG), host_matrix(RNG), host_matrix(RNG, (9, 4), 1)
HEAD = host_matrix(RNG, (6, 4), 1)

compiled_or_not = pytest.mark.parametrize("wrap", [lambda f: f, mlarr.jit], ids=["eager", "jit"])


def variable(host, stype="default", grad_stype=None, grad_req="write"):
    array = stored(host, stype)
    array.attach_grad(grad_req, grad_stype)
    return array


def backward(function, *arrays, head=None):
    with autograd.record():
        result = function(*arrays)
    result.backward(head)


@compiled_or_not
@pytest.mark.parametrize("stype", ["csr", "row_sparse"])
def test_absent_entries_have_a_gradient(wrap, stype):
    a, b = variable(A, stype), variable(B, stype, "default")
    backward(wrap(lambda a, b: a * b + a * 2), a, b)
    assert (a.grad.stype, b.grad.stype) == (stype, "default")
    assert_array_equal(a.grad.asnumpy(), B + 2)
    assert_array_equal(b.grad.asnumpy(), A)


@compiled_or_not
def test_gradient_of_a_product_is_sampled_unless_it_goes_to_a_dense_array(wrap):
    function = wrap(lambda a, w: (a * 2) @ w)
    for grad_stype, mask in (("csr", A != 0), ("default", 1)):
        a, w = variable(A, "csr", grad_stype), variable(W, grad_stype="row_sparse")
        with no_fallback():
            backward(function, a, w, head=np.array(HEAD))
        assert_array_equal(a.grad.asnumpy(), 2 * HEAD @ W.T * mask)
        assert_array_equal(w.grad.asnumpy(), 2 * A.T @ HEAD)
        assert set(w.grad.indices.tolist()) <= set(A.nonzero()[1])


def test_all_uses_of_a_sampled_array_are_sampled():
    a = variable(A, "csr")
    backward(lambda a: (a @ np.array(W)).sum() + (a + np.array(B)).sum(), a)
    assert_array_equal(a.grad.asnumpy(), (W.sum(axis=1) + 1) * (A != 0))


def test_dense_array_behind_a_sparse_one_gets_its_whole_gradient():
    a = variable(A)
    backward(lambda a: a.tostype("csr") @ np.array(W), a, head=np.array(HEAD))
    assert_array_equal(a.grad.asnumpy(), HEAD @ W.T)


def test_missing_rows_of_a_table_are_learned():
    w = variable(0 * W, "row_sparse")
    backward(lambda w: stored(A, "csr") @ w, w, head=np.array(HEAD))
    assert_array_equal(w.grad.asnumpy(), A.T @ HEAD)


def test_gradients_add_up_and_are_cleared():
    w, unused = variable(W, grad_stype="row_sparse", grad_req="add"), variable(A, "csr")
    for ids in ([1, 7, 1], [7, 2]):
        backward(lambda i, w: npx.embedding(i, w, sparse_grad=True), np.array(ids), w)
    assert w.grad.indices.tolist() == [1, 2, 7]
    assert w.grad.data[:, 0].tolist() == [2, 1, 2]
    unused.grad[:] = 1
    backward(lambda a: (a > 0).sum() * 1.0, unused)
    assert unused.grad.data.size == 0


@compiled_or_not
def test_grad_gives_the_storage_type_of_its_argument(wrap):
    def loss(a, table):
        return (a @ np.array(W)).sum() + npx.embedding(
            np.array([3, 3]), table, sparse_grad=True
        ).sum()

    da, dtable = wrap(mlarr.grad(loss, (0, 1)))(stored(A, "csr"), np.array(W))
    assert (da.stype, dtable.stype) == ("csr", "row_sparse")
    assert_array_equal(da.asnumpy(), W.sum(axis=1) * (A != 0))
    assert (dtable.indices.tolist(), dtable.data.tolist()) == ([3], [[2] * 4])


def test_second_derivative_through_a_sparse_product():
    a = stored(A, "csr")
    slope = mlarr.grad(lambda w: ((a @ w) ** 2).sum())
    curvature = mlarr.grad(lambda w: (slope(w) * np.array(W)).sum())(np.ones(W.shape))
    assert_array_equal(curvature.asnumpy(), 2 * A.T @ A @ W)


def test_values_get_gradients_through_construction_and_give_them_through_data():
    values = nd.array([1, 2, 3])
    values.attach_grad()

    def function(values):
        matrix = nd.sparse.csr_matrix((values, [2, 0, 2], [0, 3, 3]), shape=(2, 3))
        return (matrix * matrix).data

    backward(function, values)
    assert values.grad.asnumpy().tolist() == [8, 4, 8]


def test_sampled_product_and_its_gradients_cost_their_entries():
    size, rng = 100_000, numpy.random.default_rng(1)
    rows, columns = numpy.arange(0, size, 1000), rng.integers(size, size=100)
    ratings = nd.sparse.csr_matrix((numpy.ones(100, "float32"), (rows, columns)), (size, size))
    u, v = (nd.array(rng.random((size, 2))) for _ in range(2))
    for each in (u, ratings):
        each.attach_grad()
    with no_fallback(), autograd.record():
        loss = nd.square(nd.sparse.sddmm(u, v, ratings, transpose_b=True) - ratings).sum()
    loss.backward()
    left, right = u.asnumpy()[rows], v.asnumpy()[columns]
    errors = (left * right).sum(axis=1) - 1
    assert_allclose(u.grad.asnumpy()[rows], 2 * errors[:, None] * right, 1e-5, 1e-6)
    assert_allclose(ratings.grad.data.asnumpy(), -2 * errors, 1e-5, 1e-6)


@pytest.mark.parametrize("hybridize", [False, True])
def test_embedding_step_neither_copies_nor_builds_a_table(hybridize, live_bytes):
    rows = 1 << 18
    layer = gluon.nn.Embedding(rows, 8, sparse_grad=True)
    layer.initialize(mlarr.init.One())
    layer.hybridize(hybridize)
    options = {"learning_rate": 0.25, "wd": 1.0, "lazy_update": True}
    trainer = gluon.Trainer(layer.collect_params(), "sgd", options)
    table = layer.weight.data()
    table.wait_to_read()
    address = mlarr._runtime.address(table)
    backward(layer, np.array([5, rows - 1, 5], dtype="int64"))
    live = live_bytes()
    trainer.step(1)
    assert layer.weight.grad().data.shape == (2, 8)
    assert mlarr._runtime.address(table) == address
    assert live_bytes() < live + table.nbytes // 8
    assert table[[5, 6, rows - 1], 0].tolist() == [0.25, 1, 0.5]


UPDATES = {
    "sgd_update": (0, {"wd": 0.1}),
    "sgd_mom_update": (1, {"wd": 0.1, "momentum": 0.9}),
    "adam_update": (2, {"wd": 0.1}),
    "ftrl_update": (2, {"wd": 0.1}),
    "adagrad_update": (1, {}),
}


@pytest.mark.parametrize("stype", ["default", "row_sparse"])
@pytest.mark.parametrize("name", UPDATES)
def test_lazy_update_is_the_dense_one_on_the_stored_rows(name, stype):
    count, options = UPDATES[name]
    gradient = W * numpy.isin(numpy.arange(9), [0, 4, 5])[:, None]
    start = [W + 1, *[abs(W)] * count]
    start[0][4] = 0

    def updated(stype, gradient):
        weight, *states = arrays = [nd.array(each).tostype(stype) for each in start]
        getattr(nd.sparse, name)(weight, gradient, *states, lr=0.1, out=weight, **options)
        assert {each.stype for each in arrays} == {stype}
        return [each.asnumpy() for each in arrays]

    with no_fallback():
        lazy = updated(stype, nd.array(gradient).tostype("row_sparse"))
    is_stored = gradient.any(axis=1, keepdims=True)
    for result, dense, old in zip(lazy, updated("default", nd.array(gradient)), start, strict=True):
        assert_allclose(result, numpy.where(is_stored, dense, old), 1e-6)
