"""The tape: modes, variables, higher orders, memory and threads."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest

import mlarr
from mlarr import _runtime, autograd, error, nd, np


def variable(*values, grad_req="write"):
    array = np.array(values)
    array.attach_grad(grad_req)
    return array


def modes():
    return autograd.is_recording(), autograd.is_training()


def test_scopes_nest_and_survive_errors():
    with pytest.raises(KeyError), autograd.record():
        assert modes() == (True, True)
        with autograd.pause():
            assert modes() == (False, False)
            with autograd.train_mode():
                assert modes() == (False, True)
        with autograd.predict_mode():
            assert modes() == (True, False)
        raise KeyError
    assert modes() == (False, False)
    assert autograd.record(train_mode=False)(modes)() == (True, False)


def test_paused_and_detached_values_are_constants():
    x = variable(2, 3)
    with autograd.record():
        with autograd.pause():
            paused = x * x
        y = paused * x + (x * 10).detach() * x
    y.backward()
    assert x.grad.tolist() == [24, 39]


@pytest.mark.parametrize(("grad_req", "expected"), [("write", [4]), ("add", [8]), ("null", None)])
def test_grad_req(grad_req, expected):
    x = variable(2, grad_req=grad_req)
    for _ in range(2):
        with autograd.record():
            y = x * x
        y.backward()
    assert (x.grad if x.grad is None else x.grad.tolist()) == expected


def test_gradient_goes_into_the_marked_view():
    x, buffers = np.array([2, 3]), np.zeros((2, 2))
    autograd.mark_variables(x, buffers[1])
    with autograd.record():
        y = x * x
    y.backward()
    assert buffers.tolist() == [[0, 0], [4, 6]]


def test_head_gradients_weight_each_head_and_are_not_changed():
    x, weights = variable(1, 2, grad_req="add"), np.array([10, 100])
    with autograd.record():
        heads = [x.copy(), x * x, np.ones(2)]
    autograd.backward(heads, [weights, None, None])
    x.grad[:] += 1
    assert x.grad.tolist() == [13, 105]
    assert weights.tolist() == [10, 100]


def test_comparison_gives_zeros_and_an_unused_variable_keeps_its_gradient():
    x, unused = variable(1, 2), variable(5)
    x.grad[:] = unused.grad[:] = 7
    with autograd.record():
        y = x > 1
    y.backward()
    assert (x.grad.tolist(), unused.grad.tolist()) == ([0, 0], [7])


def test_second_backward_needs_retain_graph():
    x = variable(3, grad_req="add")
    with autograd.record():
        y = x * x
    y.backward(retain_graph=True)
    y.backward()
    with pytest.raises(error.MXNetError, match="retain_graph"):
        y.backward()
    assert x.grad.tolist() == [12]


def test_state_from_a_finished_pass_is_a_constant_in_the_next():
    w, state = variable(2), np.ones(1)
    for expected in (1, 2, 4):
        with autograd.record():
            state = (state * w).reshape(1)
        state.backward()
        assert w.grad.tolist() == [expected]


def test_writes_after_recording_do_not_change_the_gradient():
    x = variable(2, 3)
    with autograd.record():
        y = x * x
        with pytest.raises(error.MXNetError, match="recording"):
            y += 1
    x[:] = y[:] = 0
    y.backward()
    assert x.grad.tolist() == [4, 6]


def test_recorded_result_keeps_its_own_gradient_and_passes_it_on():
    x = variable(1, 2)
    with autograd.record():
        u = x * 2
        column = u.reshape(2, 1)
        z = (column * 3).sum() + (u * 10).sum()
    u.attach_grad()
    column.attach_grad()
    z.backward()
    assert (column.grad.tolist(), u.grad.tolist()) == ([[3], [3]], [13, 13])
    assert x.grad.tolist() == [26, 26]

    with autograd.record():
        z = u * u
    z.backward()
    assert (u.grad.tolist(), x.grad.tolist()) == ([4, 8], [26, 26])


def test_attach_grad_again_serves_an_earlier_graph():
    x = variable(3)
    with autograd.record():
        y = x * x
    x.attach_grad("add")
    y.backward()
    assert x.grad.tolist() == [6]


def test_grad_refuses_a_result_whose_graph_is_gone():
    x = variable(3)
    with autograd.record():
        old = x * x
        old.backward()
        y = old * x
    with pytest.raises(ValueError, match="attach_grad"):
        autograd.grad(y, old)


def test_drop_grad():
    x, y = variable(2), variable(3)
    with autograd.record():
        z = x * y
    y.drop_grad()
    z.backward()
    assert (x.grad.tolist(), y.grad) == ([3], None)


def test_grad_leaves_the_buffers_alone_and_takes_recorded_results():
    x, unused = variable(3), variable(1)
    with autograd.record():
        u = x * x
        z = u * u
    assert [g.item() for g in autograd.grad(z, [x, u, unused])] == [108, 18, 0]
    assert x.grad.tolist() == [0]


def test_create_graph_to_the_fourth_order():
    x = variable(2)
    with autograd.record():
        y = x * x * x * x * x
    for expected in (80, 160, 240, 240):
        (y,) = autograd.grad(y, x, create_graph=True)
        assert y.item() == expected


def test_gradient_penalty_reaches_variables_and_head_gradients():
    x, w, head = variable(3), variable(2), variable(1)
    with autograd.record():
        (slope,) = autograd.grad(w * x * x, x, head, create_graph=True)
        penalty = slope * slope
    penalty.backward()
    assert [each.grad.item() for each in (x, w, head)] == [96, 144, 288]


def test_nd_arrays_share_the_tape():
    x = nd.array([2, 3])
    x.attach_grad()
    with autograd.record():
        y = np.square(x * 2).as_nd_ndarray()
    (gradient,) = autograd.grad(y, x, retain_graph=True)
    autograd.backward([y])
    assert type(gradient) is type(x.grad) is nd.NDArray
    assert gradient.asnumpy().tolist() == x.grad.asnumpy().tolist() == [16, 24]


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda x, y: (x * 2).backward(), error.MXNetError, "was not recorded"),
        (lambda x, y: y.backward(np.ones(3)), ValueError, r"\(2,\).*\(3,\)"),
        (lambda x, y: autograd.backward([y], [None, None]), ValueError, "1 heads and 2"),
        (lambda x, y: autograd.backward([]), TypeError, "heads"),
        (lambda x, y: autograd.grad(y, []), TypeError, "variables"),
        (lambda x, y: autograd.grad(y, np.ones(2)), ValueError, "attach_grad"),
        (lambda x, y: x.attach_grad("sum"), ValueError, "grad_req"),
        (lambda x, y: autograd.mark_variables(x, np.ones(3)), ValueError, "shape"),
        (lambda x, y: autograd.mark_variables(x, numpy.ones(2)), TypeError, "gradients"),
    ],
)
def test_bad_call_leaves_the_graph_usable(call, kind, message):
    x = variable(1, 2)
    with autograd.record():
        y = x * x
    with pytest.raises(kind, match=message):
        call(x, y)
    y.backward()
    assert x.grad.tolist() == [2, 4]


class Probe(autograd.Function):
    """Notes the memory in use when the backward pass reaches it."""

    def forward(self, x):
        return x

    def backward(self, gradient):
        self.live_bytes = _runtime.memory()["live_bytes"]
        return gradient


@pytest.mark.parametrize("retain_graph", [False, True])
def test_memory_is_freed_as_backward_runs(live_bytes, retain_graph):
    x, probe = np.ones(1 << 16), Probe()
    x.attach_grad()
    start = live_bytes()
    with autograd.record():
        y = probe(x)
        for _ in range(40):
            y = y * y
    y.backward(retain_graph=retain_graph)
    arrays_held = (probe.live_bytes - start) / x.nbytes
    assert arrays_held >= 40 if retain_graph else arrays_held <= 5
    del y
    assert live_bytes() - start <= x.nbytes


@pytest.mark.parametrize("runs_backward", [True, False])
def test_long_tape_needs_no_deep_stack(runs_backward):
    def work():
        x = y = variable(0)
        with autograd.record():
            for _ in range(100_000):
                y = y + x
        if runs_backward:
            y.backward()
        del y
        return x.grad.item()

    # A thread has a smaller stack than the main one.
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(work).result() == 100_001 * runs_backward


def test_threads_have_their_own_modes_also_under_one_decorator():
    first_in, second_in, first_out = (threading.Event() for _ in range(3))

    @autograd.record()
    def meet(announce, wait_for):
        announce.set()
        assert wait_for.wait(30)

    def second():
        assert first_in.wait(30)
        meet(second_in, first_out)
        return modes()

    with ThreadPoolExecutor(1) as pool, autograd.pause(train_mode=True):
        other = pool.submit(second)
        meet(first_in, second_in)
        after = modes()
        first_out.set()
        assert (after, other.result()) == ((False, True), (False, False))


def test_threads_add_to_one_gradient():
    shared = np.ones(1 << 16)
    shared.attach_grad("add")

    def work(_):
        for _ in range(50):
            with autograd.record():
                y = shared * 2
            y.backward()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert set(shared.grad.tolist()) == {400}


def test_backward_on_another_thread():
    x = variable(3)
    with autograd.record():
        y = mlarr.jit(lambda a: a * a)(x)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(y.backward).result()
    assert x.grad.tolist() == [6]
