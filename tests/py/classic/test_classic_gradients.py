"""Operators whose gradient is not that of their result: loss heads, and the user's own."""

import numpy
import pytest
from classic_rows import between, floats, softmax, values
from numpy.testing import assert_allclose
from scipy.special import expit

import mlarr
from mlarr import autograd, nd

X, Y, CUBE = values(3, 4), between(0, 1, 3, 4), values(2, 4, 2)
LABELS, PLACES = floats([1, 2, 0]), floats([[1, 2], [0, 3]])
HOT, HOT_PLACES = numpy.eye(4)[[1, 2, 0]], numpy.eye(4)[PLACES.astype(int)].swapaxes(1, 2)
SIGNS = 2 * HOT - 1
IGNORING = {"use_ignore": True, "ignore_label": 2}
SMOOTHED = numpy.where(HOT, 0.7, 0.1)


def gradient(function, data, *others, **options):
    x = nd.array(data)
    x.attach_grad()
    with autograd.record():
        result = function(x, *map(nd.array, others), **options)
    result.backward()
    assert_allclose(result.asnumpy(), function(x, *map(nd.array, others), **options).asnumpy())
    return x.grad.asnumpy()


@pytest.mark.parametrize(
    ("name", "inputs", "options", "expected"),
    [
        ("SoftmaxOutput", (X, LABELS), {"grad_scale": 2}, 2 * (softmax(X) - HOT)),
        ("SoftmaxOutput", (X, Y), {}, softmax(X) - Y),
        ("SoftmaxOutput", (X, LABELS), {"smooth_alpha": 0.3}, softmax(X) - SMOOTHED),
        ("SoftmaxOutput", (X, LABELS), {"normalization": "batch"}, (softmax(X) - HOT) / 3),
        (
            "SoftmaxOutput",
            (X, LABELS),
            {**IGNORING, "normalization": "valid"},
            (softmax(X) - HOT) * [[1], [0], [1]] / 2,
        ),
        ("SoftmaxOutput", (X[None], LABELS), {"preserve_shape": 1}, (softmax(X) - HOT)[None]),
        ("SoftmaxOutput", (CUBE, PLACES), {"multi_output": 1}, (softmax(CUBE, 1) - HOT_PLACES) / 2),
        ("SoftmaxOutput", ([[0, -numpy.inf, 0, -1e30]], [3]), {}, [[0.5, 0, 0.5, -1]]),
        ("LinearRegressionOutput", (X, Y), {"grad_scale": 2}, (X - Y) / 2),
        ("LinearRegressionOutput", (X[:, :1], LABELS), {}, X[:, :1] - LABELS[:, None]),
        ("MAERegressionOutput", (X, Y), {}, numpy.sign(X - Y) / 4),
        ("LogisticRegressionOutput", (X, Y), {}, (expit(X) - Y) / 4),
        ("SVMOutput", (X, LABELS), {}, -2 * SIGNS * numpy.maximum(1 - SIGNS * X, 0)),
        ("SVMOutput", (X, LABELS), {"use_linear": True}, -SIGNS * (SIGNS * X < 1)),
        ("MakeLoss", (X,), {"grad_scale": 6, "normalization": "batch"}, 2),
        ("MakeLoss", (X,), {"normalization": "valid"}, 1 / (X > 0).sum()),
        ("BlockGrad", (X,), {}, 0),
        ("zeros_like", (X,), {}, 0),
    ],
)
def test_gradient_is_that_of_the_loss(name, inputs, options, expected):
    assert_allclose(gradient(getattr(nd, name), *inputs, **options), expected, 1e-5, 1e-6)


def test_loss_heads_compile():
    assert_allclose(gradient(mlarr.jit(nd.SoftmaxOutput), X, LABELS), softmax(X) - HOT, 1e-5, 1e-6)


def test_a_head_gradient_weighs_the_loss():
    reversed_ = gradient(lambda x: nd.contrib.gradientmultiplier(x, scalar=-2) * 3, X)
    assert_allclose(reversed_, -6)
    weighed = gradient(lambda x, y: nd.SoftmaxOutput(x, y) * 3, X, LABELS)
    assert_allclose(weighed, 3 * (softmax(X) - HOT), 1e-5, 1e-6)


def test_only_training_needs_a_label():
    assert_allclose(nd.SoftmaxOutput(nd.array(X)).asnumpy(), softmax(X), 1e-5)
    with pytest.raises(TypeError, match="SoftmaxOutput: needs the input label"):
        gradient(nd.SoftmaxOutput, X)
    with pytest.raises(ValueError, match=r"label of shape \(2,\) does not fit data \(3, 4\)"):
        gradient(nd.SoftmaxOutput, X, [0, 1])


class Scaling(mlarr.operator.CustomOp):
    def __init__(self, factor):
        self.factor = factor

    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], nd.array(in_data[0].asnumpy() * self.factor))
        self.assign(aux[0], "add", is_train)

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        self.assign(in_grad[0], req[0], out_grad[0] + out_data[0])


@mlarr.operator.register("scaling")
class ScalingProp(mlarr.operator.CustomOpProp):
    def __init__(self, factor):
        super().__init__()
        assert factor == "2.5"
        self.factor = float(factor)

    def list_auxiliary_states(self):
        return ["steps"]

    def infer_shape(self, in_shape):
        return in_shape, in_shape, [(1,)]

    def create_operator(self, ctx, in_shapes, in_dtypes):
        return Scaling(self.factor)


def test_custom_operator():
    steps = nd.zeros(1)
    result = gradient(lambda x: nd.Custom(x, steps=steps, op_type="scaling", factor=2.5), X)
    assert_allclose(result, 1 + 2.5 * X, 1e-5)
    assert steps.asscalar() == 1
    with pytest.raises(TypeError, match=r"also needs \['steps'\]"):
        nd.Custom(steps, op_type="scaling", factor=2.5)
    with pytest.raises(NotImplementedError, match="no operator 'absent'"):
        nd.Custom(steps, op_type="absent")


def test_custom_operator_in_a_symbol():
    graph = mlarr.sym.Custom(data=mlarr.sym.var("x") + 1, op_type="scaling", factor=2.5, name="c")
    graph = mlarr.sym.load_json(graph.tojson())
    assert (graph.list_arguments(), graph.list_auxiliary_states()) == (["x"], ["c_steps"])
    assert graph.infer_shape(x=(3, 4)) == ([(3, 4)], [(3, 4)], [(1,)])
    executor = graph.simple_bind(mlarr.cpu(), x=(3, 4))
    executor.forward(is_train=True, x=X)
    executor.backward()
    assert_allclose(executor.grad_dict["x"].asnumpy(), 3.5 + 2.5 * X, 1e-5, 1e-6)
    assert executor.aux_dict["c_steps"].asscalar() == 1
