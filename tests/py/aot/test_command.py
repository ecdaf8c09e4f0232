"""The `mlarr` command."""

import json
import os
import subprocess
import sys

import numpy
import pytest
import scipy.sparse
from artifact_helpers import KERNELS, compile_library, write_affine
from export_helpers import sample
from numpy.testing import assert_allclose, assert_array_equal
from test_export_symbols import X, probabilities, save_checkpoint

import mlarr_runtime
from mlarr import _cli
from mlarr.aot._format import TensorSpec

MODELS = """
from mlarr import gluon, np

calls = np.zeros(())

def pair(x, ids):
    calls[...] += 1
    return {"rows": x[ids], "total": x.sum() * calls}

def block():
    layer = gluon.nn.Dense(2, in_units=3)
    layer.initialize("ones")
    return layer
"""
PAIR = "compile cli_models:pair -i x=n,3 -i ids=m:int64 -t cpu -q"


@pytest.fixture
def mlarr(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder with cli_models.py, and gives (status, output, errors)."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "cli_models.py").write_text(MODELS)

    def run(line):
        try:
            status = _cli.main(line.split())
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    yield run
    sys.modules.pop("cli_models", None)


def test_a_checkpoint_from_compile_to_run(mlarr):
    save_checkpoint("net", 3)
    status, output, progress = mlarr("compile net --input data=batch,3")
    assert (status, output) == (0, "")
    assert "main: tracing" in progress and "wrote net.mlarr (" in progress
    assert mlarr("inspect net.mlarr")[1].splitlines()[1:5] == [
        "entry main",
        "  input   data: float32[batch, 3]",
        "  output  softmax_output: float32[batch, 4]",
        "  code    x86-64-v2, x86-64-v3, x86-64-v4",
    ]
    numpy.save("x.npy", X)
    assert mlarr("run net.mlarr x.npy -o y.npy") == (0, "", "")
    assert_allclose(numpy.load("y.npy"), probabilities(3), rtol=1e-5)
    assert mlarr("run net.mlarr x.npy")[1].startswith("softmax_output: float32[5, 4]\n[[0.")


@pytest.mark.parametrize("inputs", ["x.npy ids.npy", "ids=ids.npy x.npy", "both.npz", "list.npz"])
def test_a_function_with_two_inputs_and_state(mlarr, inputs):
    assert mlarr(PAIR) == (0, "", "")
    x, ids = sample(4, 3), numpy.array([3, 0])
    numpy.save("x.npy", x)
    numpy.save("ids.npy", ids)
    numpy.savez("both.npz", ids=ids, x=x)
    numpy.savez("list.npz", x, ids)
    for calls in (1, 2):
        assert mlarr(f"run pair.mlarr {inputs} -o out.npz --save pair.mlarr") == (0, "", "")
        with numpy.load("out.npz") as outputs:
            assert_array_equal(outputs["rows"], x[ids])
            assert_allclose(outputs["total"], x.sum() * calls, rtol=1e-6)


def test_a_block_from_a_file_is_retargeted_and_timed(mlarr):
    assert (
        mlarr("compile cli_models.py:block -i x=batch=7,3 -t aarch64 --keep-ir -o a.mlarr")[0] == 0
    )
    assert mlarr("compile a.mlarr -t x86-64-v2 -o b.mlarr")[0] == 0
    assert_allclose(mlarr_runtime.load("b.mlarr")(X)[:, 1], X.sum(axis=1), rtol=1e-6)
    report = mlarr("bench b.mlarr --size batch=16 --seconds 0")[1]
    assert report.startswith("main(x: float32[16, 3]) on x86-64-v2, 2 calls\n  load")
    figures = json.loads(mlarr("bench b.mlarr --seconds 0 --json")[1])
    assert figures["calls"] == 2 and figures["median_seconds"] > 0


def test_a_scipy_matrix_is_an_input(mlarr):
    with open("cli_models.py", "a") as file:
        file.write("\ndef double(m):\n    return m * 2\n")
    assert mlarr("compile cli_models:double -i m=rows,5:csr -t cpu -q") == (0, "", "")
    matrix = scipy.sparse.csr_array(numpy.eye(7, 5, dtype="float32"))
    scipy.sparse.save_npz("m.npz", matrix)
    assert mlarr("run double.mlarr m.npz -o out.npz") == (0, "", "")
    with numpy.load("out.npz") as outputs:
        assert_array_equal(outputs["output0.data"], matrix.data * 2)
        assert_array_equal(outputs["output0.indptr"], matrix.indptr)


def test_inspect_runs_nothing_and_prints_names_as_text(mlarr):
    trap = "__attribute__((constructor)) static void trip(void) { __builtin_trap(); }"
    inputs = [TensorSpec("\x1b[2J\n", "int8", (None,))]
    write_affine("trap.mlarr", inputs=inputs, code={"x86-64-v2": compile_library(KERNELS + trap)})
    assert "  input   \\x1b[2J\\n: int8[?]\n" in mlarr("inspect trap.mlarr")[1]
    assert json.loads(mlarr("inspect trap.mlarr --json")[1]) == mlarr_runtime.inspect("trap.mlarr")


def test_cache(mlarr, tmp_path, monkeypatch):
    folder = tmp_path / "cache"
    monkeypatch.setenv("MLARR_CACHE_DIR", str(folder))
    assert mlarr("cache") == (0, f"{folder}: 0 kernels, 0 B\n", "")
    assert mlarr("cache dir")[1] == f"{folder}\n"
    mlarr(PAIR)
    (folder / "notes.txt").touch()
    count = len([*folder.glob("*.mlarr-kernel")])
    assert count > 0 and f": {count} kernels" in mlarr("cache info")[1]
    assert f"deleted {count} kernels" in mlarr("cache clear")[1]
    assert [name for name in os.listdir(folder) if name[0] != "."] == ["notes.txt"]


@pytest.mark.parametrize(
    "line, status, message",
    [
        ("", 2, "required: COMMAND"),
        ("compile net -i data", 2, "expected the like of data=batch,3,8, got 'data'"),
        ("compile net -i data=1,,3", 2, "expected the like"),
        ("compile net -i data=-1,3", 2, "expected the like"),
        ("compile net -i data=1:float", 2, "the dtype must be one of"),
        ("compile net -i a=1 -i a=2", 2, "'a' is given 2 times"),
        ("compile net -t z80", 2, "invalid choice"),
        ("compile affine.mlarr", 2, "give --output"),
        ("compile affine.mlarr -o b", 1, "holds no IR"),
        ("compile net -i data=1", 1, "net-symbol.json"),
        ("compile absent:f", 1, "cannot import absent"),
        ("compile cli_models:absent", 1, "has no 'absent'"),
        ("compile cli_models:pair -i x=3", 1, "missing a required argument: 'ids'"),
        ("compile cli_models:block -i x=1,4", 1, "(1, 4)"),
        ("inspect x.npy", 1, "not an mlarr artifact"),
        ("run absent.mlarr", 1, "No such file"),
        ("run affine.mlarr x.npy", 1, "input 'shift' is missing"),
        ("run affine.mlarr x.npy x.npy", 1, "'shift' must have shape (batch,), got (2, 3)"),
        ("run affine.mlarr x.npy x.npy x.npy", 1, "got 3 arrays"),
        ("run affine.mlarr x=x.npy x=x.npy", 1, "'x' is given twice"),
        ("run affine.mlarr odd.npz", 1, "holds 'y', but the inputs are"),
        ("run affine.mlarr cli_models.py", 1, "cannot read 'cli_models.py'"),
        ("run affine.mlarr x.npy shift.npy -o y.npy", 1, "name a .npz file"),
        ("run affine.mlarr --entry other", 1, "not 'other'"),
        ("bench affine.mlarr --size rows=2", 1, "the named axes are ['batch'], not 'rows'"),
        ("bench affine.mlarr x.npy --size batch=3", 1, "batch is 3, but 2 in 'x'"),
        (f"bench affine.mlarr --size batch={10**30}", 1, "too large"),
        ("bench affine.mlarr --seconds nan", 2, "--seconds"),
    ],
)
def test_failures(mlarr, artifact, line, status, message):
    numpy.save("x.npy", sample(2, 3))
    numpy.save("shift.npy", sample(2))
    numpy.savez("odd.npz", x=sample(2, 3), y=sample(2))
    result = mlarr(line)
    assert result[:2] == (status, "") and message in result[2]


@pytest.mark.parametrize("name", ["compile", "run", "inspect", "bench", "cache"])
def test_help(mlarr, name):
    assert f"\n    {name} " in mlarr("--help")[1]
    status, output, _ = mlarr(f"{name} --help")
    assert status == 0 and output.startswith(f"usage: mlarr {name}")


def test_the_module_is_the_command():
    done = subprocess.run([sys.executable, "-m", "mlarr", "inspect", ""], capture_output=True)
    assert done.returncode == 1 and b"cannot read '': No such file" in done.stderr
