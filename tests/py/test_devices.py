import copy

import pytest

import mlarr
from mlarr import autograd, cpu, np, npx

MAKERS = {
    "array": lambda **on: np.array([1, 2], **on),
    "asarray": lambda **on: np.asarray(np.array([1, 2]), **on) if on else np.asarray([1, 2]),
    "zeros": lambda **on: np.zeros(2, **on),
    "deferred": lambda **on: np.ones(2**22, **on),
    "full": lambda **on: np.full(2, 3, **on),
    "like": lambda **on: np.ones_like([1, 2], **on),
    "arange": lambda **on: np.arange(1, 3, **on),
    "eye": lambda **on: np.eye(2, **on),
    "linspace": lambda **on: np.linspace(0, 1, 2, **on),
    "random": lambda **on: np.random.normal(size=2, **on),
}


@pytest.mark.parametrize("name", MAKERS)
def test_new_array_goes_to_the_given_or_entered_device(name):
    make = MAKERS[name]
    assert (make().device, make(device=cpu(1)).device) == (cpu(0), cpu(1))
    with cpu(2):
        assert (make().device, make(device=cpu(1)).device) == (cpu(2), cpu(1))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: 1 + x,
        lambda x: np.ones(3) * x,
        lambda x: x[0],
        lambda x: x[[1]],
        lambda x: x.reshape(-1),
        lambda x: x.detach(),
        lambda x: np.tril(x),
        lambda x: npx.topk(x, ret_typ="both")[1],
        np.zeros_like,
    ],
)
@pytest.mark.parametrize("transform", [lambda f: f, mlarr.jit])
def test_results_inherit_the_device(function, transform):
    function = transform(function)
    for device in (cpu(1), cpu(2), cpu(0)):
        assert function(np.ones((2, 3), device=device)).device == device


def test_sparse_and_deferred_results_and_copies_inherit_the_device():
    x = np.eye(2, device=cpu(1))
    large = np.ones((2**11, 2**11), device=cpu(1))
    sparse = x.tostype("row_sparse")
    results = [sparse, sparse * 2, sparse.retain([0]), sparse.data, sparse.tostype("default")]
    for result in [*results, copy.deepcopy(x), large + 1, (large + 1)[3], large.sum()]:
        assert result.device == cpu(1)


@pytest.mark.parametrize("transform", [lambda f: f, mlarr.jit])
def test_an_op_refuses_two_devices(transform):
    with pytest.raises(ValueError, match=r"add: .* got cpu\(1\) and cpu\(2\)"):
        transform(np.add)(np.ones(2, device=cpu(1)), np.ones(2, device=cpu(2)))
    pinned = np.ones(2, device=mlarr.cpu_pinned())
    assert transform(np.add)(pinned, np.ones(2, device=cpu(2))).device == cpu(2)


def test_writes_cross_devices_and_keep_the_targets():
    target, source = np.zeros(3, device=cpu(1)), np.arange(3, device=cpu(2))
    source.copyto(target)
    target[:1] = source[2:]
    assert repr(target) == "array([2., 1., 2.], device=cpu(1))"


def test_gradients_flow_back_across_devices():
    x = np.ones(2, device=cpu(1))
    x.attach_grad("add")
    with autograd.record():
        copies = [x.to_device(cpu(n)) for n in (2, 3)]
    heads = [np.full(2, n, device=cpu(n)) for n in (2, 3)]
    assert autograd.grad(copies, x, heads, retain_graph=True)[0].device == cpu(1)
    autograd.backward(copies, heads)
    assert (x.grad.tolist(), x.grad.device) == ([5, 5], cpu(1))
