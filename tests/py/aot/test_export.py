import subprocess
import sys
from pathlib import Path

import numpy
import pytest
from export_helpers import BATCH, exported, sample, stored_bytes, weight
from numpy.testing import assert_allclose, assert_array_equal

import mlarr_runtime
from mlarr import aot, error, gluon, nd, np, npx
from mlarr.aot import _code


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
        (abs, [0], TypeError, "dynamic_axes looks like"),
    ],
)
def test_refusals_leave_the_old_file(path, function, dynamic_axes, kind, message):
    path.write_bytes(b"old")
    with pytest.raises(kind, match=message):
        aot.export(function, [np.ones((4, 2))], path, dynamic_axes)
    assert path.read_bytes() == b"old"


def test_bad_options_are_refused_before_tracing(path):
    for options, kind, message in [
        ({"path": path / "absent" / "model"}, error.FileNotFoundError, "no folder"),
        ({"targets": None}, error.ValueError, "target must be one of"),
        ({"targets": []}, error.ValueError, "at least one target"),
        ({"progress": True}, error.TypeError, "progress must be a function"),
        ({"state": []}, error.TypeError, "state must map names"),
    ]:
        with pytest.raises(kind, match=message):
            aot.export(pytest.fail, [np.ones(1)], **{"path": path} | options)


def test_inputs_and_outputs_take_their_names(path):
    def function(a, b):
        return {"difference": a - b, "sum": a + b}

    one, two = numpy.ones(1, "float32"), numpy.full(1, 2, "float32")
    model = exported(function, {"b": one, "a": one}, path)
    assert [spec.name for spec in model.inputs + model.outputs] == ["b", "a", "difference", "sum"]
    assert model(one, two) == (1, 3)
    model = exported(function, {"x": one, "y": one}, path, output_names=["p", "q"])
    assert (model(y=one, x=two), model.outputs[1].name) == ((1, 3), "q")
    with pytest.raises(ValueError, match=r"args has 'x', but .* are \['a', 'b'\]"):
        exported(function, {"b": one, "x": one}, path)
    with pytest.raises(ValueError, match="for 2 output"):
        exported(function, [one, one], path, output_names=["p"])


def test_classic_arrays(path):
    model = exported(lambda x: nd.sum(x, axis=1) + x.T[0], [nd.ones((2, 3))], path, BATCH)
    x = sample(5, 3)
    assert_allclose(model(x), x.sum(1) + x[:, 0], rtol=1e-6)


def test_loops_and_branches_stay_dynamic(path):
    mix = weight(3, 3)

    def function(rows, limit):
        _, state = npx.foreach(lambda row, h: (h, np.tanh(h @ mix.T + row)), rows, np.zeros(3))
        _, (total,) = npx.while_loop(
            lambda total: total < limit, lambda total: ([], [total * 2]), [state.sum()], 100
        )
        return npx.cond(total > 50, lambda: -total, lambda: total)

    model = exported(function, [np.ones((2, 3)), np.array(1.0)], path, {0: {0: "steps"}})
    for steps, limit in [(1, 10), (7, 1000)]:
        state = numpy.zeros(3)
        for row in sample(steps, 3):
            state = numpy.tanh(mix.asnumpy() @ state + row)
        total = state.sum() * 2 ** numpy.ceil(numpy.log2(limit / state.sum()))
        result = model(sample(steps, 3), numpy.float32(limit))
        assert_allclose(result, -total if total > 50 else total, rtol=1e-5)


def test_entry_points_store_shared_weights_once(path):
    table = weight(100, 50)
    entries = {
        "look up": aot.Entry(lambda ids: table[ids], [np.zeros(1, "int64")], BATCH),
        "scale": aot.Entry(lambda x: table.reshape(-1) * x, [np.ones(())], output_names=["y"]),
    }
    aot.export_entries(entries, path, "cpu")
    model = mlarr_runtime.load(path)
    assert_array_equal(model(numpy.array([7, 3])), table.asnumpy()[[7, 3]])
    assert_array_equal(model.entry("scale")(numpy.float32(2)), table.asnumpy().ravel() * 2)
    assert (model.name, stored_bytes(path)) == ("look up", table.nbytes)


REPEATABLE = """
import sys
from mlarr import aot, np, npx
from mlarr.aot import _code

_code._LINES_WORTH_A_WORKER = int(sys.argv[2])
w = np.arange(12).reshape(3, 4)
function = lambda x: npx.dropout(np.tanh(x @ np.exp(w / 9)), mode="always")
aot.export(function, [np.ones((2, 3))], sys.argv[1], {0: {0: "n"}}, keep_ir=True)
"""


def test_processes_write_the_same_bytes_with_or_without_workers(tmp_path, monkeypatch):
    for name, threshold in [("serial", 10**9), ("parallel", 0)]:
        monkeypatch.setenv("MLARR_CACHE_DIR", str(tmp_path / f"{name}-cache"))
        (tmp_path / f"{name}.py").write_text(REPEATABLE)
        command = [sys.executable, f"{name}.py", name, str(threshold)]
        subprocess.run(command, check=True, cwd=tmp_path)
    assert (tmp_path / "serial").read_bytes() == (tmp_path / "parallel").read_bytes()


def test_a_worker_compiles_or_gives_nothing():
    program = "func.func @main(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> }"
    with _code._Workers(program, 1) as workers:
        assert workers.start("x86-64-v2")() == _code._compile(program, "x86-64-v2")
        assert workers.start("z80")() == b""


def test_retargeting_equals_exporting_for_that_target(tmp_path):
    w, total = weight(3, 3), np.zeros(3)

    def function(x):
        total[...] += (x @ w.T).sum(axis=0)
        return total

    first, second, direct = (tmp_path / name for name in ("first", "second", "direct"))
    aot.export(function, [np.ones((2, 3))], first, BATCH, "aarch64", keep_ir=True)
    with pytest.raises(RuntimeError, match="it has code for aarch64, but this CPU"):
        mlarr_runtime.load(first)
    aot.retarget(first, second, "cpu", keep_ir=False)
    aot.export(function, [np.ones((2, 3))], direct, BATCH, "cpu")
    assert second.read_bytes() == direct.read_bytes()

    with pytest.raises(error.ValueError, match="holds no IR"):
        aot.retarget(second, first)
    second.write_bytes(first.read_bytes()[:-1])
    with pytest.raises(error.ValueError, match="truncated"):
        aot.retarget(second, first)


def test_digits_example():
    example = Path(__file__).parents[3] / "examples" / "digits.py"
    lines = subprocess.check_output([sys.executable, example], text=True).splitlines()
    (accuracy,) = [line for line in lines if line.startswith("test accuracy: ")]
    assert float(accuracy.split()[-1]) >= 0.95
    assert "359 of 359 predictions agree" in lines[-1]
