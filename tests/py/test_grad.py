import math

import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mlarr
from mlarr import autograd, grad, jit, np, npx, value_and_grad


def same(function):
    return function


COMPOSITIONS = {
    "eager": (same, same, same),
    "jit outside": (jit, same, same),
    "jit between": (same, jit, same),
    "jit inside": (same, same, jit),
    "jit everywhere": (jit, jit, jit),
}


@pytest.mark.parametrize("outer, middle, inner", COMPOSITIONS.values(), ids=COMPOSITIONS)
def test_second_derivative(outer, middle, inner):
    second = outer(grad(middle(grad(inner(lambda x: np.sin(x) * x)))))
    assert second(np.array(0.7, "float64")).item() == pytest.approx(
        2 * math.cos(0.7) - 0.7 * math.sin(0.7), 1e-13
    )


@pytest.mark.parametrize("transform", [same, jit])
def test_inner_gradient_does_not_confuse_its_variable_with_the_outer_one(transform):
    # d/dx [x * d/dy (x + y)] is 1; mixing up x and y gives 2.
    function = transform(grad(lambda x: x * grad(lambda y: x + y)(x)))
    assert function(np.array(3.0)) == 1


@pytest.mark.parametrize("transform", [same, jit])
def test_structures_and_argnums(transform):
    def loss(parameters, x, unused):
        return ((x @ parameters["w"] + parameters["b"][0]) ** 2).sum()

    w, b, x = numpy.arange(6.0).reshape(3, 2), numpy.ones(2), numpy.arange(12.0).reshape(4, 3)
    value, (gradients, of_unused) = transform(value_and_grad(loss, (0, 2)))(
        {"w": np.asarray(w), "b": [np.asarray(b)]}, np.asarray(x), np.ones(5)
    )
    residual = x @ w + b
    assert value == (residual**2).sum()
    assert_allclose(gradients["w"], 2 * x.T @ residual)
    assert_allclose(gradients["b"][0], 2 * residual.sum(0))
    assert_array_equal(of_unused, numpy.zeros(5))


@pytest.mark.parametrize("transform", [same, jit])
def test_python_float_argument(transform):
    result = transform(grad(lambda x: x**3))(2.0)
    assert (result.item(), result.dtype) == (12, np.float32)


def test_eager_grad_follows_python_branches_and_leaves_no_trace():
    weight = np.array(2.0)
    weight.attach_grad()
    value, gradient = value_and_grad(lambda x: x * weight if x > 0 else -x)(np.array(3.0))
    assert (value, gradient, weight.grad) == (6, 2, 0)
    assert not autograd.is_recording()
    with pytest.raises(mlarr.MXNetError, match="not recorded"):
        value.backward()


def test_gradient_is_recorded_inside_record():
    x = np.array(3.0)
    x.attach_grad()
    with autograd.record():
        slope = grad(lambda x: x**3)(x)
    slope.backward()
    assert (slope, x.grad) == (27, 18)


def test_gradient_with_changing_shapes():
    compiled = jit(grad(lambda x: npx.log_softmax(x[1:].reshape(-1, 2))[:, 0].mean()))
    for rows in (3, 5, 8):
        expected = numpy.zeros((rows, 4))
        expected[1:] = numpy.array([0.5, -0.5, 0.5, -0.5]) / (2 * (rows - 1))
        assert_allclose(compiled(np.zeros((rows, 4))), expected, rtol=1e-6)


def test_backward_of_a_jitted_function_with_an_unused_result():
    x = np.array([1.0, 2.0])
    x.attach_grad()
    with autograd.record():
        used, _, position = jit(lambda x: (x * x, np.exp(x), x.argmax()))(x)
    used.backward()
    assert position == 1
    assert_array_equal(x.grad, [2, 4])


def test_bad_uses():
    with pytest.raises(ValueError, match=r"one element, got shape \(3,\)"):
        grad(lambda x: x)(np.ones(3))
    with pytest.raises(TypeError, match="floats, got int32"):
        grad(np.sum)(np.ones(3, "int32"))
    with pytest.raises(ValueError, match="argnums 1"):
        grad(np.sum, 1)(np.ones(3))
    with pytest.raises(TypeError, match="must return an array, got tuple"):
        grad(lambda x: (x, x))(np.ones(()))
