import subprocess
import sys
from pathlib import Path

import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mlarr_runtime
from mlarr import aot, gluon, np, npx

BATCH = {0: {0: "batch"}}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.mlarr"


def exported(function, args, path, dynamic_axes=None):
    aot.export(function, args, path, dynamic_axes, targets="cpu")
    return mlarr_runtime.load(path)


def test_block_keeps_its_weights_and_serves_any_batch(path):
    net = gluon.nn.HybridSequential()
    net.add(gluon.nn.Dense(8, "tanh"), gluon.nn.Dense(3))
    net.initialize()
    model = exported(net, [np.ones((1, 5))], path, BATCH)
    batches = [numpy.random.default_rng(0).random((n, 5), "float32") for n in (0, 1, 2, 70)]
    expected = [net(np.array(batch)).asnumpy() for batch in batches]
    net[0].weight.data()[...] = 0
    for batch, scores in zip(batches, expected, strict=True):
        assert_allclose(model(batch), scores, rtol=1e-5, atol=1e-7)
    assert (model.inputs[0].name, model.outputs[0].shape) == ("x", ("batch", 3))


def test_sizes_are_computed_and_checked_when_it_runs(path):
    def function(x, y):
        return x.reshape(-1, 2)[1:] + y, x[x > 2]

    axes = {"x": {0: "n"}, "y": {0: "m"}}
    model = exported(function, [np.ones(8), np.ones((3, 2))], path, axes)
    pairs, large = model(numpy.arange(4, dtype="float32"), y=numpy.ones((1, 2), "float32"))
    assert_array_equal(pairs, [[3, 4]])
    assert_array_equal(large, [3])
    for n, m in [(5, 1), (6, 3)]:
        with pytest.raises(ValueError, match="sizes must give"):
            model(numpy.ones(n, "float32"), numpy.ones((m, 2), "float32"))


def test_index_from_data_is_checked(path):
    table = np.arange(4)
    model = exported(lambda index: table[index], np.zeros(1, "int64"), path)
    assert model(numpy.array([-1])) == 3
    with pytest.raises(IndexError, match="index 4"):
        model(numpy.array([4]))


def test_axis_name_stays_text(path):
    name = 'a"b {} %s\n'
    model = exported(lambda x: x.reshape(-1, 2), [np.ones(4)], path, {0: {0: name}})
    with pytest.raises(ValueError, match=r'a"b \{\} %s'):
        model(numpy.ones(3, "float32"))


def test_default_targets_include_an_old_cpu(path, monkeypatch):
    aot.export(npx.sigmoid, [np.ones(9)], path)
    monkeypatch.setenv("MLARR_CPU", "x86-64-v2")
    program = (
        "import sys, numpy, mlarr_runtime;"
        "print(mlarr_runtime.load(sys.argv[1])(numpy.zeros(9, 'float32')).sum(),"
        " 'mlarr' in sys.modules, 'mlir' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", program, path], text=True)
    assert output.split() == ["4.5", "False", "False"]


@pytest.mark.parametrize(
    "function, dynamic_axes, kind, message",
    [
        (lambda x: x[len(x) - 1], BATCH, ValueError, "only one possible size"),
        (lambda x: x + np.ones((4, 2)), BATCH, ValueError, "only one possible size"),
        (lambda x: x.__iadd__(1), None, ValueError, "writes to its input 'x'"),
        (lambda x: None, None, TypeError, "must return arrays, or change its state"),
        (lambda x: (x, 3), None, TypeError, "must return arrays"),
        (abs, {1: {0: "n"}}, ValueError, "dynamic_axes has 1"),
        (abs, {0: {2: "n"}}, ValueError, "axis 2 is out of bounds"),
        (abs, {0: {0: "n", 1: "n"}}, ValueError, "'n' is both 4 and 2"),
        (abs, {0: [0]}, TypeError, "dynamic axes look like"),
    ],
)
def test_refusals_leave_the_old_file(path, function, dynamic_axes, kind, message):
    path.write_bytes(b"old")
    with pytest.raises(kind, match=message):
        aot.export(function, [np.ones((4, 2))], path, dynamic_axes)
    assert path.read_bytes() == b"old"


def test_digits_example():
    example = Path(__file__).parents[3] / "examples" / "digits.py"
    lines = subprocess.check_output([sys.executable, example], text=True).splitlines()
    (accuracy,) = [line for line in lines if line.startswith("test accuracy: ")]
    assert float(accuracy.split()[-1]) >= 0.95
    assert "359 of 359 predictions agree" in lines[-1]
