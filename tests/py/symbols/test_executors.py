"""Running symbols."""

import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mlarr as mx
from mlarr import error, nd, np, sym, test_utils

X = numpy.array([[1, -2, 3], [-4, 5, 6]], "float32")
Y = numpy.array([[2, 1, 4], [3, 2, 1]], "float32")


def test_operators_on_symbols_and_numbers():
    def formula(x, y):
        return (2 - x) * y / 4 + 3 / y - abs(-x) ** 2 + x % y + numpy.float32(2) * (x >= y)

    (result,) = formula(sym.var("x"), sym.var("y")).eval(x=nd.array(X), y=nd.array(Y))
    assert_allclose(result.asnumpy(), formula(X, Y), 1e-6)


def test_gradient_requests():
    net = sym.var("x") * sym.var("y") * sym.var("z")
    gradients = [nd.ones(X.shape) for _ in range(3)]
    arguments = [nd.array(X), nd.array(Y), nd.ones(X.shape)]
    executor = net.bind(mx.cpu(), arguments, gradients, ["write", "add", "null"])
    for _ in range(2):
        executor.forward(is_train=True)
        executor.backward(nd.array(Y))
    for gradient, expected in zip(gradients, (Y * Y, 1 + 2 * X * Y, 1), strict=True):
        assert_array_equal(gradient.asnumpy(), expected)
    assert executor.grad_dict["z"] is None
    assert arguments[0].grad is None


def test_forward_and_backward_are_one_kernel_each():
    hidden = sym.FullyConnected(sym.var("x"), num_hidden=4).tanh()
    executor = (hidden * hidden).sum(axis=1).simple_bind(mx.cpu(), x=X.shape)
    head = nd.ones(2)
    before = mx.profiler.counters()["launches"]
    executor.forward(is_train=True)
    executor.backward(head)
    assert mx.profiler.counters()["launches"] == before + 2


def test_bind_shares_the_arguments_and_underscore_bind_copies_them():
    net, x = sym.var("x") * 2, nd.array(X)
    shared, copied = net.bind(mx.cpu(), [x]), net._bind(mx.cpu(), [x])
    (early,) = shared.outputs
    x[:] = Y
    (first,) = shared.forward()
    assert_array_equal(copied.forward()[0].asnumpy(), 2 * X)
    shared.forward(x=X)
    assert_array_equal(first.asnumpy(), 2 * Y)
    assert_array_equal(early.asnumpy(), 2 * X)


def test_states_change_only_in_training():
    executor = sym.BatchNorm(sym.var("x"), momentum=0.5, name="n").simple_bind(mx.cpu(), x=X.shape)
    mean = executor.aux_dict["n_moving_mean"]
    executor.forward(x=X)
    executor.backward()
    assert_array_equal(mean.asnumpy(), 0)
    executor.forward(is_train=True)
    executor.backward()
    assert_allclose(mean.asnumpy(), X.mean(0) / 2)


def test_gradient_uses_the_dropout_mask_of_its_forward():
    executor = sym.Dropout(sym.var("x")).simple_bind(mx.cpu(), x=(64,))
    (output,) = executor.forward(is_train=True, x=numpy.ones(64))
    executor.backward()
    assert set(output.asnumpy()) == {0, 2}
    assert_array_equal(executor.grad_arrays[0].asnumpy(), output.asnumpy())


def test_reshape_shares_the_parameters():
    net = sym.FullyConnected(sym.var("x"), num_hidden=2, no_bias=True, name="fc")
    executor = net.simple_bind(mx.cpu(), "null", x=(4, 3))
    smaller = executor.reshape(x=(2, 3))
    executor.copy_params_from({"fc_weight": nd.array(Y)})
    assert_allclose(smaller.forward(x=X)[0].asnumpy(), X @ Y.T)
    with pytest.raises(error.ValueError, match="allow_up_sizing"):
        executor.reshape(x=(5, 3))
    with pytest.raises(error.ValueError, match="partial_shaping"):
        executor.reshape(x=(4, 2))


def test_misfits_are_refused_and_change_nothing():
    net = sym.var("x") + sym.var("y")
    executor = net.simple_bind(mx.cpu(), x=X.shape)
    with pytest.raises(error.ValueError, match=r"'y' has shape \(2, 3\), got \(3, 2\)"):
        executor.copy_params_from({"x": nd.array(X), "y": nd.array(Y.T)})
    assert_array_equal(executor.arg_dict["x"].asnumpy(), 0)
    with pytest.raises(error.ValueError, match=r"no array is bound to \['y'\]"):
        net.eval(x=nd.array(X))
    with pytest.raises(error.ValueError, match="too few shapes"):
        net.simple_bind(mx.cpu())
    with pytest.raises(error.ValueError, match="grad_req"):
        net.simple_bind(mx.cpu(), "append", x=X.shape)


NUMPY_FORMULAS = [
    lambda np, x, y: (2 - x) ** 2 / y + np.less(1, x) * np.maximum(0.5, y[0]),
    lambda np, x, y: np.tensordot(x, y, ([0], [0])) + x.T @ y + np.tensordot(x, y),
    lambda np, x, y: np.concatenate([x, y]).reshape(3, -1).sum(axis=0, keepdims=True),
    lambda np, x, y: np.stack(np.split(x, [1, 2], axis=1), axis=2)[::-1, ..., None],
    lambda np, x, y: np.where(x > y, np.rot90(y, 2), -1.5) + np.median(x, axis=0),
    lambda np, x, y: np.linalg.det(np.inner(x, y)) * np.clip(x, 0, 4) + np.arange(3),
    lambda np, x, y: np.einsum("ij,kj->ik", x.swapaxes(0, 1), np.flip(y.transpose(), 0)),
]


@pytest.mark.parametrize("formula", NUMPY_FORMULAS)
def test_numpy_symbols_survive_json(formula):
    net = formula(sym.np, *(sym.var(name).as_np_ndarray() for name in "xy"))
    (result,) = sym.np.load_json(net.tojson()).eval(x=np.array(X), y=np.array(Y))
    assert type(net) is sym.np._Symbol
    assert type(result) is np.ndarray
    assert_allclose(result.asnumpy(), formula(numpy, X, Y), 1e-5)


def test_npx_layers_make_their_weights():
    net = sym.npx.fully_connected(sym.var("x").as_np_ndarray(), num_hidden=2, name="fc")
    assert sym.npx.softmax(net).infer_shape(x=(5, 3))[0] == [(5, 3), (2, 3), (2,)]


def test_samplers_take_numbers_or_symbols():
    centre = sym.var("centre")
    net = sym.Group([sym.random.uniform(2, 3, (200,)), sym.random.normal(centre, centre * 0, 4)])
    uniform, normal = (each.asnumpy() for each in net.eval(centre=nd.array([5, 7])))
    assert 2 <= uniform.min() < 2.1 < 2.9 < uniform.max() < 3
    assert_array_equal(normal, [[5] * 4, [7] * 4])


def test_loop_with_an_outer_result_and_its_gradient():
    scale = sym.var("scale") * 2
    sums, _ = sym.contrib.foreach(
        lambda row, total: (total + row * scale,) * 2, sym.var("x"), sym.zeros_like(scale)
    )
    net = sym.fromjson(sums.tojson())
    location = {"x": X, "scale": Y[0]}
    test_utils.check_symbolic_forward(net, location, [numpy.cumsum(X * Y[0] * 2, axis=0)])
    test_utils.check_numeric_gradient(net, location)


def test_while_loop_and_branch():
    limit = sym.var("limit")
    steps, (last,) = sym.contrib.while_loop(
        lambda n: n < limit, lambda n: (n, [n * 3]), [sym.var("n")], max_iterations=4
    )
    chosen = sym.contrib.cond(last > 20, lambda: last + limit, lambda: limit)
    net = sym.fromjson(sym.Group([steps, chosen]).tojson())
    for bound, expected in ((5, ([1, 3, 0, 0], [5])), (10, ([1, 3, 9, 0], [37]))):
        results = net.eval(n=nd.array([1]), limit=nd.array([bound]))
        assert tuple(each.asnumpy().ravel().tolist() for each in results) == expected


def test_arrays_without_axes_can_be_bound_and_filled():
    executor = (sym.var("x") * 2).bind(mx.cpu(), [np.array(1.0).as_nd_ndarray()])
    executor.arg_dict["x"][:] = 4
    assert executor.forward()[0].asnumpy().tolist() == 8


def test_cached_op_is_recorded():
    x = nd.array(X)
    x.attach_grad()
    with mx.autograd.record():
        result = nd.CachedOp(sym.var("x") * sym.var("y"))(x, nd.array(Y))
    result.backward()
    assert_array_equal(x.grad.asnumpy(), Y)


def test_checks_of_test_utils_pass_and_fail():
    x = sym.var("x")
    square, half_gradient = x * x, x * sym.BlockGrad(x)
    test_utils.check_symbolic_backward(square, [X], [Y], [2 * X * Y], grad_req="add")
    test_utils.check_numeric_gradient(square, [X])
    settings = [{"ctx": mx.cpu(), "x": (2, 3), "type_dict": {"x": t}} for t in ("f4", "f8")]
    test_utils.check_consistency(square, settings)
    for check in (
        lambda: test_utils.check_symbolic_forward(square, [X], [X]),
        lambda: test_utils.check_symbolic_backward(half_gradient, [X], [Y], [2 * X * Y]),
        lambda: test_utils.check_numeric_gradient(half_gradient, [X]),
        lambda: test_utils.check_consistency([square, half_gradient], settings),
    ):
        with pytest.raises(AssertionError, match="elements differ"):
            check()
