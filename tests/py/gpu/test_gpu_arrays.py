"""What arrays on a GPU mean: placement, copies, writes, deferral, tracing and the tape."""

import copy
import pickle

import numpy
import pytest
from deferring import deferring
from numpy.testing import assert_allclose, assert_array_equal
from test_devices import MAKERS

import mlarr
from mlarr import _runtime, autograd, cpu, nd, np, npx
from mlarr._deferred import limits
from mlarr._sparse.cells import gpu_of

VALUES = numpy.arange(6, dtype="float32").reshape(2, 3)


def is_on(array, device):
    """Whether it says so, and its memory agrees."""
    array = array.as_np_ndarray()
    return array.device == device and (gpu_of(array) or cpu()) == device


@pytest.fixture
def low_limits():
    with deferring(limits.Limits(large=4, huge=64)):
        yield


@pytest.mark.parametrize("name", sorted(MAKERS.keys() - {"deferred"}))
def test_new_arrays_have_the_hosts_values(gpu, name):
    def make(**on):
        mlarr.random.seed(1)
        return MAKERS[name](**on)

    with gpu:
        entered = make()
    for array in (entered, make(device=gpu)):
        assert is_on(array, gpu)
        assert_allclose(array.asnumpy(), make().asnumpy(), rtol=1e-6)


def test_copies_between_devices_share_nothing(gpu):
    original = np.array(VALUES)
    chain = [original]
    for device in (gpu, mlarr.gpu(1), cpu()):
        chain.append(chain[-1].to_device(device))
        assert is_on(chain[-1], device)
    assert chain[1].as_in_context(gpu) is chain[1]
    assert is_on(chain[1].copyto(gpu), gpu) and is_on(copy.deepcopy(chain[1]), gpu)
    np.array(-VALUES).copyto(chain[1])
    chain[1][0].copyto(chain[2][1])
    assert [each.tolist() for each in chain] == [
        VALUES.tolist(),
        (-VALUES).tolist(),
        [[0, 1, 2], [0, -1, -2]],
        VALUES.tolist(),
    ]
    assert is_on(chain[1], gpu) and is_on(chain[2], mlarr.gpu(1))


def test_views_share_writes_and_copies_do_not(gpu):
    x = np.array(VALUES, device=gpu)
    row, before = x[1], x.copy()
    row += 1
    x[0, np.array([2], dtype="int64")] = np.array([9])
    flat = x.reshape_view(6)
    flat[1:].copyto(flat[:-1])
    assert (x.tolist(), row.tolist()) == ([[1, 9, 4], [5, 6, 6]], [5, 6, 6])
    assert_array_equal(before.asnumpy(), VALUES)
    assert is_on(row, gpu)


def test_a_number_that_is_sent_once_is_not_written_to(gpu):
    first, second = (np.array([3], device=gpu) for _ in range(2))
    first += 3
    assert (first.item(), second.item(), (second + 3).item()) == (6, 3, 6)


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.ones(2),
        lambda: np.array([1, 2]) * 2,
        lambda: np.random.uniform(size=2),
        lambda: nd.zeros(2).as_np_ndarray(),
        lambda: nd.random.normal(shape=2).as_np_ndarray(),
        lambda: np.ones(2, device=cpu()),
        lambda: np.ones(2, device=mlarr.gpu(1)),
    ],
)
@pytest.mark.parametrize("transform", [lambda f: f, mlarr.jit])
def test_an_op_on_two_devices_names_both(gpu, make, transform):
    x, other = np.ones(2, device=gpu), make()
    with pytest.raises(ValueError, match="add: ") as caught:
        transform(np.add)(x, other)
    assert f"got gpu(0) and {other.device}" in str(caught.value)


def test_what_belongs_to_no_device_joins_a_gpu(gpu):
    x = np.array(VALUES, device=gpu)
    pinned = np.array(VALUES, device=mlarr.cpu_pinned())
    for result in (x + VALUES, pinned + x):
        assert is_on(result, gpu) and result.tolist() == (2 * VALUES).tolist()
    assert is_on(np.tril(x), gpu)
    assert (np.ones(2) + np.ones(2, device=cpu(1))).device == cpu(1)


def test_host_arrays_stay_on_the_host_inside_a_gpus_scope(gpu, emulator):
    x = np.array(VALUES)
    launches = emulator.counters().launches
    with gpu:
        assert is_on(x + x, cpu())
    assert emulator.counters().launches == launches


def test_printing_saving_and_numpy_read_the_values(gpu, tmp_path):
    x = np.array([1, 2], device=gpu)
    assert (repr(x), str(x)) == ("array([1., 2.], device=gpu(0))", "[1. 2.] @gpu(0)")
    assert repr(x.as_nd_ndarray()).endswith("@gpu(0)>")
    npx.savez(tmp_path / "x.npz", x=x)
    nd.save(tmp_path / "x.params", [x.as_nd_ndarray()])
    loaded = npx.load(tmp_path / "x.npz")["x"], nd.load(tmp_path / "x.params")[0]
    for each in (*loaded, pickle.loads(pickle.dumps(x))):
        assert is_on(each, cpu()) and each.asnumpy().tolist() == [1, 2]
    assert numpy.asarray(x).tolist() == [1, 2]
    with pytest.raises(BufferError):
        memoryview(x)
    with pytest.raises(ValueError, match="without a copy"):
        numpy.asarray(x, copy=False)


def test_deferred_ops_fuse_on_the_gpu(gpu, emulator, low_limits):
    x = np.array(VALUES, device=gpu)
    launches = emulator.counters().launches
    y = (x * 2 + np.ones((2, 3), device=gpu)) * x
    assert is_on(y, gpu) and emulator.counters().launches == launches
    mlarr.nd.waitall()
    assert emulator.counters().launches == launches + 1
    assert_array_equal(y.asnumpy(), (VALUES * 2 + 1) * VALUES)


def test_a_part_of_an_array_larger_than_the_gpu_can_be_read(gpu):
    x = np.arange(2**40, dtype="int64", device=gpu) + 1
    assert x[2**39].item() == 2**39 + 1


def test_deferred_arrays_take_values_from_other_devices(gpu, low_limits):
    on_gpu, on_host = np.zeros((2, 3), device=gpu), np.zeros((2, 3))
    (np.array(VALUES) + 1).copyto(on_gpu)
    (on_gpu + 1).copyto(on_host)
    assert is_on(on_gpu, gpu) and is_on(on_host, cpu())
    assert_array_equal(on_host.asnumpy(), VALUES + 2)


def test_one_jitted_function_serves_each_device(gpu):
    @mlarr.jit
    def accumulate(total, x):
        total += x * 0.5
        return total + np.ones(3)

    for device in (gpu, cpu(), mlarr.gpu(1)):
        total = np.ones((2, 3), device=device)
        result = accumulate(total, np.array(VALUES, device=device))
        assert is_on(result, device) and is_on(total, device)
        assert_array_equal(result.asnumpy(), VALUES / 2 + 2)
        assert_array_equal(total.asnumpy(), VALUES / 2 + 1)


def test_a_jitted_function_puts_its_results_where_it_says(gpu):
    there, back = mlarr.jit(lambda x: (x.to_device(gpu) + 1, x + 1))(np.array(VALUES))
    assert is_on(there, gpu) and is_on(back, cpu())
    assert there.tolist() == back.tolist() == (VALUES + 1).tolist()


def test_jit_draws_what_eager_code_draws(gpu):
    def draw(x):
        return npx.dropout(x, 0.5, mode="always")

    draws = []
    for function, device in ((draw, cpu()), (draw, gpu), (mlarr.jit(draw), gpu)):
        mlarr.random.seed(3)
        draws.append([function(np.ones(40, device=device)).tolist() for _ in range(2)])
    assert draws[0] == draws[1] == draws[2] and draws[0][0] != draws[0][1]


def test_each_gradient_is_computed_where_its_op_ran(gpu, emulator):
    x = np.array([1, 2])
    x.attach_grad()
    with autograd.record():
        there = (x * x).to_device(gpu)
        y = (there * there).to_device(cpu())
    launches = emulator.counters().launches
    y.backward()
    assert is_on(x.grad, cpu()) and x.grad.tolist() == [4, 32]
    assert emulator.counters().launches > launches


def test_gradients_of_gradients_stay_on_the_gpu(gpu):
    result = mlarr.grad(mlarr.grad(lambda x: x * x * x))(np.array(2, device=gpu))
    assert is_on(result, gpu) and result.item() == 12


def test_sparse_arrays_move_and_compute(gpu):
    dense = numpy.array([[0, 2, 0], [0, 0, 0], [3, 0, 4]], "float32")
    matrix = nd.array(dense).tostype("csr").as_in_context(gpu)
    product = nd.dot(matrix, nd.array(dense, gpu))
    for result, expected in ((matrix * 2, dense * 2), (product, dense @ dense)):
        assert is_on(result, gpu)
        assert_array_equal(result.asnumpy(), expected)
    assert is_on(matrix.indices, gpu) and is_on(nd.sparse.zeros("row_sparse", (3, 2), gpu), gpu)
    assert_array_equal(matrix.asscipy().toarray(), dense)
    with pytest.raises(ValueError, match=r"gpu\(0\) and cpu\(0\)"):
        nd.dot(matrix, nd.array(dense))


def test_tf32_is_a_target_of_its_own(gpu):
    exact = _runtime.gpu_target(mlarr.device.resolved("test", gpu))
    a = np.full((64, 64), 1 + 2**-15, device=gpu)
    assert not mlarr.device.allow_tf32(True)
    try:
        assert _runtime.gpu_target(a.device) == f"{exact}+tf32"
        assert (a @ a)[0, 0].item() == 64
    finally:
        mlarr.device.allow_tf32(False)
    assert (a @ a)[0, 0].item() > 64
