"""Artifacts that carry PTX, and the archive that takes some to a machine with a GPU."""

import json
import pickle
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy
import pytest
from numpy.testing import assert_array_equal

import mlarr_runtime
from mlarr import _cli, aot, np

X = numpy.arange(6, dtype="float32").reshape(2, 3)


@pytest.fixture
def path(gpu, tmp_path):
    """A model with a weight and state, exported from arrays on the GPU."""
    weight, total = np.array([1, 2, 3], device=gpu), np.zeros(3, device=gpu)

    def step(x):
        total[...] += 1
        return x * (weight + 1) + total

    path, example = tmp_path / "step.mlarr", np.array(X, device=gpu)
    aot.export(step, [example], path, {0: {0: "n"}}, ["cpu", "sm_80"], state={"total": total})
    return path


def expected(calls):
    return X * [2, 3, 4] + calls


def test_a_model_runs_on_the_gpu_and_keeps_its_state_there(path, emulator):
    model = mlarr_runtime.load(path, device="gpu")
    launches = emulator.counters().launches
    assert (model.device, model.target) == ("gpu:0", "sm_80")
    assert_array_equal(model(X), expected(1))
    assert emulator.counters().launches > launches
    assert model(X[:0]).shape == (0, 3)
    assert model.get_state()["total"].tolist() == [2, 2, 2]
    model.set_state({"total": numpy.full(3, 7, "float32")})
    model.save(path)
    assert_array_equal(mlarr_runtime.load(path)(X), expected(8))
    assert_array_equal(pickle.loads(pickle.dumps(model))(X), expected(8))


def test_arrays_on_the_gpu_give_outputs_there(path, gpu):
    model = mlarr_runtime.load(path, device=gpu)
    for calls, x in enumerate([mlarr_runtime.to_gpu(X), np.array(X, device=gpu)], 1):
        result = model(x)
        assert repr(result) == "<mlarr_runtime.GpuArray float32[2, 3] on gpu:0>"
        assert_array_equal(result.numpy(), expected(calls))
        assert np.from_dlpack(result).tolist() == expected(calls).tolist()


def test_a_model_never_runs_on_another_device(path, emulator, tmp_path):
    with pytest.raises(TypeError, match=r"'x' must be on gpu\(1\), got gpu\(0\)"):
        mlarr_runtime.load(path, device="gpu:1")(mlarr_runtime.to_gpu(X))
    with pytest.raises(TypeError, match=r"'x' must be on the host, got gpu\(0\)"):
        mlarr_runtime.load(path)(mlarr_runtime.to_gpu(X))
    with pytest.raises(ValueError, match=r"gpu\(2\) does not exist"):
        mlarr_runtime.load(path, device="gpu:2")
    with pytest.raises(ValueError, match="device must be 'cpu', 'gpu'"):
        mlarr_runtime.load(path, device="cuda")
    aot.export(np.negative, [X], tmp_path / "new.mlarr", targets="sm_90")
    for device, machine in (("gpu", r"gpu\(0\) runs at most sm_80"), ("cpu", "this CPU")):
        with pytest.raises(mlarr_runtime.MXNetError, match=f"code for sm_90, but {machine}"):
            mlarr_runtime.load(tmp_path / "new.mlarr", device=device)


def test_a_sparse_program_has_code_and_weights_for_each_kind_of_device(gpu, tmp_path):
    path, example, weight = tmp_path / "sparse.mlarr", np.array(X).tostype("csr"), np.array(X)

    def model(x):
        return x * 2, np.dot(x, weight.T + 1)

    aot.export(model, [example], path, targets=["cpu", "sm_80"], keep_ir=True)
    for device in ("cpu", "gpu"):
        doubled, product = mlarr_runtime.load(path, device=device)(
            example.as_nd_ndarray().asscipy()
        )
        assert (doubled.data.tolist(), doubled.indptr.tolist()) == ([2, 4, 6, 8, 10], [0, 2, 5])
        assert_array_equal(product, X @ (X.T + 1))
    with pytest.raises(ValueError, match="has sparse ops"):
        aot.retarget(path, path, "sm_90")


def test_the_command_retargets_and_runs(gpu, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    aot.export(np.negative, [X], "cpu.mlarr", targets="cpu", keep_ir=True)
    numpy.save("x.npy", X)
    assert not _cli.main(["compile", "cpu.mlarr", "--target", "sm_80", "--output", "gpu.mlarr"])
    assert not _cli.main(["run", "gpu.mlarr", "x.npy", "--device", "gpu", "--output", "y.npy"])
    assert_array_equal(numpy.load("y.npy"), -X)


def test_the_packed_check_needs_no_compiler_and_finds_a_wrong_result(gpu, tmp_path):
    pack = Path(__file__).parents[3] / "benchmarks/gpu_pack.py"
    options = ["--only", "add", "gather", "--targets", "sm_80"]
    subprocess.run([sys.executable, pack, tmp_path / "check.tar.gz", *options], check=True)
    with tarfile.open(tmp_path / "check.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    folder = tmp_path / "mlarr-gpu-check"
    # The script's folder is searched first.
    (folder / "mlarr.py").write_text("raise ImportError")
    numpy.savez(folder / "programs/gather.expected.npz", numpy.ones((300, 24), "float32"))

    report = tmp_path / "report.json"
    check = [sys.executable, folder / "check.py", "--small", "--seconds", "0", "--json", report]
    assert subprocess.run(check).returncode == 1
    records = json.loads(report.read_text())["programs"]
    assert records["add"]["wrong"] is None and records["add"]["ratio"] > 0
    assert "wrong elements" in records["gather"]["wrong"]
