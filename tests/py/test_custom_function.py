"""`autograd.Function`."""

import weakref

import pytest
from test_autograd import modes, variable

import mlarr
from mlarr import autograd, error, nd, np


class Reverse(autograd.Function):
    def forward(self, x):
        return x

    def backward(self, gradient):
        gradient *= -1
        return gradient


class Products(autograd.Function):
    def forward(self, x, y, scale):
        self.save_for_backward(x, y, scale)
        return x * y * scale, x * x

    def backward(self, first, second):
        x, y, scale = self.saved_tensors
        return first * y * scale + second * 2 * x, first * x * scale, None


class Exp(autograd.Function):
    def forward(self, x):
        self.forward_modes = modes()
        y = np.exp(x)
        self.save_for_backward(y)
        return y

    def backward(self, gradient):
        self.backward_modes = modes()
        return gradient * self.saved_tensors[0]


def test_backward_replaces_the_gradient_and_may_write_to_its_argument():
    x, head = variable(1, 2), np.array([1, 10])
    with autograd.record():
        reversed_x = Reverse()(x)
    autograd.backward([reversed_x, x], [head, head * 3])
    assert (x.grad.tolist(), head.tolist()) == ([2, 20], [1, 10])


def test_unused_result_gets_zeros_and_saved_values_are_kept():
    x, y = variable(2), variable(3)
    with autograd.record():
        product, _ = Products()(x, y, 10)
    x[:] = y[:] = 0
    product.backward()
    assert (x.grad.item(), y.grad.item()) == (30, 20)


def test_higher_orders_flow_through_saved_arguments_and_results():
    x = variable(0.5)
    with autograd.record():
        y = Exp()(x) + Products()(x, x * x, 1)[0]
    for polynomial in (0.75, 3, 6):
        (y,) = autograd.grad(y, x, create_graph=True)
        assert y.item() == pytest.approx(1.6487213 + polynomial)


def test_modes_inside():
    function = Exp()
    with autograd.record():
        y = function(variable(0))
    y.backward(train_mode=False)
    assert (function.forward_modes, function.backward_modes) == ((False, True), (False, False))


def test_saved_result_makes_no_cycle(live_bytes):
    function = Exp()
    with autograd.record():
        y = function(variable(0))
    reference = weakref.ref(function)
    del function, y
    assert reference() is None


def test_nd_arrays_stay_nd_arrays():
    x = nd.array([2])
    x.attach_grad()
    with autograd.record():
        product, square = Products()(x, nd.array([3]), 1)
    autograd.backward([product, square])
    assert type(product) is nd.NDArray
    assert x.grad.asscalar() == 7


def test_in_a_trace_it_is_its_forward_and_cannot_be_recorded():
    function = mlarr.jit(lambda x: Reverse()(x * 2).sum())
    x = variable(1, 2)
    assert function(x).item() == 6
    with pytest.raises(error.TracingError, match="Reverse"), autograd.record():
        function(x)
    with pytest.raises(error.TracingError, match="Reverse"):
        mlarr.jit(mlarr.grad(function))(x)


def test_instance_is_recorded_once():
    function, x = Reverse(), variable(1)
    with autograd.record():
        function(x)
        with pytest.raises(error.MXNetError, match="new one"):
            function(x)


@pytest.mark.parametrize(
    ("backward", "message"),
    [(lambda g: (g, g), "2 gradients for 1"), (lambda g: np.ones(3), r"\(2,\).*\(3,\)")],
)
def test_wrong_gradients_are_refused(backward, message):
    function = Reverse()
    function.backward = backward
    with autograd.record():
        y = function(variable(1, 2))
    with pytest.raises(ValueError, match=f"Reverse.backward.*{message}"):
        y.backward()
    assert modes() == (False, False)
