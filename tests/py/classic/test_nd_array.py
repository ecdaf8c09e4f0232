"""What `NDArray` does besides calling operators."""

import copy
import pickle
import struct

import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mlarr
import mlarr_runtime
from mlarr import autograd, nd, np


def listed(array):
    assert type(array) is nd.NDArray
    return array.asnumpy().tolist()


def test_integers_stay_integers():
    x = nd.array([-7, 2**40 + 1], dtype="int64")
    assert listed(x / 2) == [-3, 2**39] and listed(x * 2.9) == [-14, 2**41 + 2]
    assert listed(15 / x) == [-2, 0] and listed(nd.maximum(0.5, x)) == [0, 2**40 + 1]
    assert listed(x == -7.5) == [0, 0] and (x > 0).dtype is numpy.int64
    assert listed(x.mean()) == [2**39 - 3] and listed(x.clip(-numpy.inf, 3.5)) == [-7, 3]
    x /= 2
    assert listed(x) == [-3, 2**39]
    assert listed(mlarr.jit(lambda x, factor: x * factor)(x, 2.9)) == [-6, 2**40]


def test_operators_take_numbers_and_other_arrays():
    x = nd.array([1, 2])
    assert listed(numpy.float32(3) - x) == [2, 1] and listed(2**x % 3) == [2, 1]
    assert listed(np.ones(2) + x) == listed(numpy.ones(2, "float32") + x) == [2, 3]
    assert (nd.add(1, 2), nd.lesser(1, 2)) == (3, 1) and listed(abs(-x)) == [1, 2]
    assert {x: 1}[x] == 1 and (x == None) is False  # noqa: E711
    with pytest.raises(TypeError):
        x + "1"


def test_reshapes_and_rows_are_views():
    x = nd.zeros((2, 3))
    x.reshape(-1)[1] = 1
    x.reshape(shape=(0, -4, 3, 1))[1, 2] += 2
    x.expand_dims(0, inplace=True)[0, 1, 0] = 3
    for other in (nd.reshape(x, (6,)), x.flatten(), x.T, x.copy(), copy.copy(x), x[:, 0]):
        other[:] = 9
    assert listed(x) == [[0, 1, 0], [3, 0, 2]]


def test_an_element_has_an_axis_outside_the_shape_mode():
    x, first = nd.array([1, 2]), mlarr.jit(lambda x: x[0])
    assert x[0].shape == first(x).shape == nd.array(1).shape == ()
    with mlarr.np_shape(False):
        assert x[0].shape == first(x).shape == nd.array(1).shape == (1,)
        for element in x:
            element *= 2
    assert listed(x) == [2, 4] and x.sum().shape == (1,)


def test_out_receives_the_result():
    x, out, parts = nd.array([[1, -2]]), nd.zeros((1, 2)), [nd.zeros((1, 1)), nd.zeros((1, 1))]
    assert x.relu(out=out) is out and listed(out) == [[1, 0]]
    assert nd.split(x, 2, out=parts) is parts and listed(parts[1]) == [[-2]]
    assert x.copyto(out) is out and listed(out) == [[1, -2]]
    assert listed(nd.onehot_encode(nd.array([1]), out)) == [[0, 1]]
    nd.reset_arrays(x, out, num_arrays=2)
    assert listed(x) == listed(out) == [[0, 0]]


def test_copies_only_where_needed():
    x = nd.array([1.5])
    assert x.as_in_context(mlarr.cpu()) is x and x.astype("float32", copy=False) is x
    moved = x.as_in_context(mlarr.cpu(1))
    assert (moved + 1).context == mlarr.cpu(1) and x.astype(int).asscalar() == 1
    assert repr(moved) == "\n[1.5]\n<NDArray 1 @cpu(1)>"
    nd.from_dlpack(x.to_dlpack_for_write())[:] = 4
    assert (float(x), numpy.from_dlpack(x).tolist(), listed(moved)) == (4, [4], [1.5])


def test_pickles_and_files(tmp_path):
    x = nd.array([[1, 2]], dtype="int8")
    nd.save(tmp_path / "named", {"x": x})
    nd.save(tmp_path / "lone", x)
    (from_bytes,) = nd.load_frombuffer((tmp_path / "lone").read_bytes())
    loaded = nd.load(tmp_path / "named")["x"]
    for each in (pickle.loads(pickle.dumps(x)), copy.deepcopy(x), loaded, from_bytes):
        assert listed(each) == [[1, 2]] and each.dtype is numpy.int8


def test_takes_the_state_that_mxnet_pickled():
    # The version, dense storage, shape (2,), gpu(0), float32, and the elements.
    record = struct.pack("<IiIqiii2f", 0xF993FAC9, 0, 1, 2, 2, 0, 0, 1.5, -2)
    x = nd.NDArray(None)
    x.__setstate__({"handle": bytearray(record)})
    assert listed(x) == [1.5, -2]


def test_gradients_pass_through_views_and_methods():
    x = nd.array([[1, 2], [3, 4]])
    x.attach_grad()
    with autograd.record():
        y = (x.reshape(-1)[1:] ** 3).sum()
        (slope,) = autograd.grad(y, x, create_graph=True)
    assert not x._fresh_grad
    slope.backward()
    assert listed(slope) == [[0, 12], [27, 48]] and listed(x.grad) == [[0, 12], [18, 24]]
    assert x._fresh_grad


def test_grad_frees_only_what_leads_to_its_variables():
    x, w = nd.array([2]), nd.array([3])
    x.attach_grad()
    w.attach_grad()
    with autograd.record():
        square = x * x
        y = square * w
    assert [listed(autograd.grad(*pair)[0]) for pair in ((y, w), (square, x))] == [[4], [4]]


def test_transforms_answer_in_kind(tmp_path):
    weight = nd.array([[1, -1], [2, 0]])

    def model(x):
        hidden = nd.FullyConnected(x, weight, num_hidden=2, no_bias=True).relu()
        return hidden.reshape(0, -1, 1).sum(axis=0, exclude=True)

    x = nd.array([[3, 1], [1, 2]])
    pair = mlarr.jit(lambda a, b: {"nd": model(a), "np": b + 1})(x, np.ones(1))
    assert listed(pair["nd"]) == [8, 2] and type(pair["np"]) is np.ndarray
    value, gradient = mlarr.jit(mlarr.value_and_grad(lambda x: model(x).sum()))(x)
    assert listed(value) == [10] and listed(gradient) == [[3, -1], [2, 0]]

    path = tmp_path / "model.mlarr"
    mlarr.aot.export(model, [x], path, {0: {0: "batch"}}, targets="x86-64-v2")
    assert_array_equal(mlarr_runtime.load(path)(numpy.ones((3, 2), "float32")), [2, 2, 2])


@pytest.mark.parametrize("transform", [lambda function: function, mlarr.jit])
def test_control_flow_answers_in_kind(transform):
    def running(x):
        sums, total = nd.contrib.foreach(lambda row, s: (s + row, s + row), x, nd.zeros(1))
        _, (power,) = nd.contrib.while_loop(lambda v: v < 20, lambda v: ([], v * 2), total, 9)
        return sums, nd.contrib.cond(total > 5, lambda: power.sqrt(), lambda: -power)

    sums, root = transform(running)(nd.array([[1], [2], [6]]))
    assert listed(sums) == [[1], [3], [9]] and listed(root) == [6]


def test_batch_norm_writes_its_statistics():
    x, ones = nd.array([[1], [3]]), nd.ones(1)
    mean, variance = nd.zeros(1), nd.zeros(1)
    with autograd.train_mode():
        nd.BatchNorm(x, ones, ones, mean, variance, momentum=0.75)
    assert_allclose([mean.asscalar(), variance.asscalar()], [0.5, 0.25])


def test_engine_and_runtime_switches():
    with mlarr.engine.bulk(8):
        assert mlarr.engine.set_bulk_size(8) == 8
    features = mlarr.runtime.Features()
    assert mlarr.engine.set_bulk_size(0) == 0 and features.is_enabled("int64_tensor_size")
    with pytest.raises(mlarr.MXNetError, match="'TELEPATHY'"):
        features.is_enabled("telepathy")
