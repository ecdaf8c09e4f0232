"""What depends only on the weights is computed once, at export."""

import numpy
import pytest
from artifact_helpers import split
from export_helpers import BATCH, exported, sample, stored_bytes, weight
from numpy.testing import assert_allclose

from mlarr import np, npx


def program(path):
    manifest, data = split(path)
    ir = manifest["entries"][0]["ir"]
    return data[ir["offset"] :][: ir["bytes"]].decode()


def normalized(x, axis=1):
    statistics = (weight(4, seed=seed) for seed in range(4))
    return npx.batch_norm(x, *statistics, fix_gamma=False, axis=axis)


FILTERS = {"kernel": (3, 3), "num_filter": 4}
LAYERS = {
    "convolution": ((3, 5, 5), lambda x: npx.convolution(x, weight(4, 3, 3, 3), **FILTERS)),
    "biased groups": (
        (4, 5, 5),
        lambda x: npx.convolution(x, weight(4, 2, 3, 3), weight(4), num_group=2, **FILTERS),
    ),
    "deconvolution": ((3, 2, 2), lambda x: npx.deconvolution(x, weight(3, 4, 3, 3), **FILTERS)),
    "dense": ((4,), lambda x: npx.fully_connected(x, weight(4, 4), weight(4))),
    "product": ((4,), lambda x: x @ weight(4, 4)),
    "transposed": ((6, 4), lambda x: (x @ weight(4, 4)).swapaxes(1, 2)),
}


@pytest.mark.parametrize("name", LAYERS)
def test_batch_norm_joins_the_layer_before_it(path, name):
    shape, layer = LAYERS[name]
    x = sample(3, *shape)
    model = exported(lambda x: normalized(layer(x)), [x], path, BATCH, keep_ir=True)
    assert_allclose(model(x), normalized(layer(np.array(x))).asnumpy(), rtol=1e-5, atol=1e-6)
    assert not {"mlarr.multiply", "mlarr.subtract", "mlarr.sqrt"} & set(program(path).split())


@pytest.mark.parametrize(
    "function",
    [
        pytest.param(lambda x, y: normalized(y, axis=0), id="another axis"),
        pytest.param(lambda x, y: normalized(y) + y, id="a second reader"),
        pytest.param(lambda x, y: y * x[0], id="a variable factor"),
        pytest.param(lambda x, y: weight(4) / y, id="a reciprocal"),
        pytest.param(lambda x, y: weight(4) - y * 2, id="a negation"),
        pytest.param(lambda x, y: y * weight(2, 1, 4), id="a wider result"),
    ],
)
def test_what_cannot_join_a_layer_keeps_its_value(path, function):
    def whole(x):
        return function(x, x @ weight(4, 4))

    x = sample(4, 4)
    assert_allclose(exported(whole, [x], path)(x), whole(np.array(x)).asnumpy(), rtol=1e-5)


def test_weights_are_replaced_by_what_is_made_of_them(path):
    left, right, unused = weight(8, 300), weight(300, 8), weight(1000)

    def function(x):
        unused.sum()
        return x @ np.linalg.inv(np.tanh(left / 300) @ right + np.eye(8))

    x = sample(2, 8)
    model = exported(function, [x], path, BATCH, keep_ir=True)
    matrix = numpy.tanh(left.asnumpy() / 300) @ right.asnumpy() + numpy.eye(8)
    assert_allclose(model(x), x @ numpy.linalg.inv(matrix), atol=1e-5)
    assert stored_bytes(path) < left.nbytes and "mlarr.solve" not in program(path)


def test_constants_leave_the_bodies_of_loops(path):
    w = weight(3)

    def function(rows):
        return npx.foreach(lambda row, total: ([], total + row * np.exp(w)), rows, np.zeros(3))[1]

    rows = sample(6, 3)
    model = exported(function, [rows], path, BATCH, keep_ir=True)
    assert_allclose(model(rows), rows.sum(0) * numpy.exp(w.asnumpy()), rtol=1e-5)
    assert "mlarr.exp" not in program(path)


@pytest.mark.parametrize(
    "expand",
    [
        lambda w: np.broadcast_to(w, (1000, 1000)).T,
        lambda w: w[:, None] * w,
        lambda w: np.exp(w[:, None] - w),
        lambda w: np.triu(np.ones((1000, 1000))) * w,
    ],
)
def test_large_expansions_are_not_stored(path, expand):
    w, x = weight(1000), sample(1000)
    model = exported(lambda x: (expand(w) * x).sum(axis=1), [x], path)
    assert_allclose(model(x), expand(w).asnumpy() @ x, rtol=1e-4)
    assert stored_bytes(path) <= w.nbytes


def test_narrow_weights_stay_narrow(path):
    w, x = np.arange(-100, 100).astype("int8"), sample(200)
    model = exported(lambda x: w.astype("float32") * 0.5 * x, [x], path)
    assert_allclose(model(x), numpy.arange(-50, 50, 0.5) * x, rtol=1e-6)
    assert stored_bytes(path) == 200


def test_a_result_that_is_constant(path):
    w = weight(5)
    same, doubled, chosen = exported(lambda: (w, w * 2, w[w > 1]), [], path)()
    assert_allclose(doubled, same * 2)
    assert_allclose(chosen, w.asnumpy()[w.asnumpy() > 1])
