import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from artifact_helpers import (
    FIXTURES,
    INCLUDE,
    KERNELS,
    SCALE,
    affine_inputs,
    assemble,
    check_affine,
    compile_library,
    edited_manifest,
    refused,
    split,
    stored,
    write_affine,
)

import mlarr_runtime
from mlarr_runtime import load

PACKAGE = Path(mlarr_runtime.__file__).parent


@pytest.fixture
def tripwire(tmp_path):
    """An artifact whose code ends the process as soon as it is loaded."""
    source = "__attribute__((constructor)) static void trip(void) { __builtin_trap(); }"
    code = compile_library(KERNELS + source, "-Wl,-z,noseparate-code")
    return write_affine(tmp_path / "tripwire.mlarr", code={"x86-64-v2": code})


def test_any_altered_byte_or_truncation_is_refused(tripwire):
    whole = tripwire.read_bytes()
    with tripwire.open("r+b", buffering=0) as file:
        for position, byte in enumerate(whole):
            os.pwrite(file.fileno(), bytes([byte ^ 1 << position % 8]), position)
            with refused(ValueError, "damaged|not an mlarr artifact|format version"):
                load(tripwire)
            os.pwrite(file.fileno(), bytes([byte]), position)
        for size in [len(whole) + 1, *range(len(whole) - 1, 64, -97), *range(64, 0, -1)]:
            file.truncate(size)
            with refused(ValueError, "truncated" if size < len(whole) else "damaged"):
                load(tripwire)


def test_foreign_and_newer_files_are_refused(tmp_path):
    path = tmp_path / "model"
    for contents, message in [(b"", "empty"), (b"PK\3\4" * 50, "not an mlarr artifact")]:
        path.write_bytes(contents)
        with refused(ValueError, f"cannot load '.*model': the file is {message}"):
            load(path)
    with refused(ValueError, "format version 2, .* up to version 1; upgrade"):
        load(assemble(path, b"{}", b"", version=2))
    with refused(ValueError, "truncated"):
        load(assemble(path, b"{}", b"", data_size=2**60))
    with refused(ValueError, "malformed"):
        load(assemble(path, b"{}", b"", data_size=2**64 - 1))


def test_unusable_paths(tmp_path):
    with refused(FileNotFoundError, "absent") as caught:
        load(tmp_path / "absent")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert type(copy) is caught.type and (copy.errno, str(copy)) == (2, str(caught.value))
    with refused(IsADirectoryError, "directory"):
        load(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    with refused(ValueError, "not a regular file"):
        load(tmp_path / "pipe")
    with refused(ValueError, "NUL"):
        load("a\0b")
    with refused(TypeError, "got int"):
        load(3)


@pytest.mark.parametrize(
    "text", [b"", b"{", b"[]", b'{"entries": "\xff"}', b"[" * 10**5 + b"]" * 10**5], ids=len
)
def test_manifests_that_are_not_objects(tmp_path, text):
    with refused(ValueError, "not a JSON object"):
        load(assemble(tmp_path / "model", text, b""))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"offset": 2**62}, "outside the file"),
        ({"offset": 4}, "multiples of 64"),
        ({"bytes": 2**63 - 1}, "outside the file"),
        ({"bytes": 8}, "do not fit its shape"),
        ({"shape": ["n"]}, "fixed shape"),
        ({"shape": [2**62, 2**62]}, "too large"),
        ({"shape": [1] * 32 + [3]}, "more than 32 axes"),
        ({"dtype": "float8"}, "'float8' is unknown"),
    ],
)
def test_inconsistent_weights_are_refused(tripwire, changes, message):
    with edited_manifest(tripwire) as manifest:
        manifest["weights"][0].update(changes)
    with refused(ValueError, f"manifest is malformed: .*{message}"):
        load(tripwire)


def places(node):
    """Every (container, key) in a JSON value."""
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


def test_a_wrong_value_anywhere_in_the_manifest_is_refused(tripwire):
    manifest, data = split(tripwire)
    del manifest["producer"]
    for container, key in list(places(manifest)):
        right = container[key]
        for container[key] in [-1, 1.5, 2**63, True, "", "a\0", {}, [[]]]:
            with refused(ValueError, "manifest is malformed"):
                load(assemble(tripwire, json.dumps(manifest).encode(), data))
        container[key] = right


def test_chooses_the_best_code_that_the_cpu_runs(tmp_path, monkeypatch):
    good, unloadable = compile_library(KERNELS), b"never loaded"
    monkeypatch.delenv("MLARR_CPU", raising=False)
    flags = Path("/proc/cpuinfo").read_text().split()
    best = f"x86-64-v{4 if 'avx512vl' in flags else 3 if 'avx2' in flags else 2}"
    code = dict.fromkeys(["aarch64", "x86-64-v2", "x86-64-v3", "x86-64-v4"], unloadable)
    assert load(write_affine(tmp_path / "a", code=code | {best: good})).target == best

    monkeypatch.setenv("MLARR_CPU", "x86-64-v2")
    assert load(write_affine(tmp_path / "a", code=code | {"x86-64-v2": good})).target == "x86-64-v2"
    del code["x86-64-v2"]
    with refused(RuntimeError, "code for aarch64, x86-64-v3, x86-64-v4, but .* x86-64-v2"):
        load(write_affine(tmp_path / "a", code=code))


def test_entry_points_share_a_file(artifact):
    count = {"name": "count", "dtype": "int64", "shape": [], "storage": "default"}
    with edited_manifest(artifact) as manifest:
        (main,) = manifest["entries"]
        code = [main["code"][0] | {"function": "arange", "weights": []}]
        signature = {"inputs": [count], "outputs": [count | {"shape": [None]}]}
        manifest["entries"].append(main | signature | {"name": "a range", "code": code})
    assert (load(artifact).name, load(artifact).entries) == ("main", ("main", "a range"))
    assert load(artifact, "a range")(np.int64(3)).tolist() == [0, 1, 2]
    with refused(ValueError, r"\['main', 'a range'\], not 'train'"):
        load(artifact).entry("train")
    with edited_manifest(artifact) as manifest:
        manifest["entries"][1]["code"][0]["function"] = "train"
    with refused(ValueError, "lacks the function 'train'"):
        load(artifact)
    with edited_manifest(artifact) as manifest:
        manifest["entries"][1]["name"] = "main"
    with refused(ValueError, "'main' twice"):
        load(artifact)


def test_later_additions_are_passed_over(artifact):
    with edited_manifest(artifact) as manifest:
        manifest["a later addition"] = {"is": "ignored"}
        code = manifest["entries"][0]["code"]
        code += [{"target": "tpu", "kernels": {}}, {"target": "x86-64-v3", "abi": 3}]
    check_affine(load(artifact), *affine_inputs())
    with edited_manifest(artifact) as manifest:
        manifest["entries"][0]["code"][0]["abi"] = 3
    with refused(ValueError, "needs a newer runtime"):
        load(artifact)


def test_damage_anywhere_in_large_weights_is_refused(tmp_path):
    weights = [stored(SCALE), stored(np.arange(3 << 19))]
    path = write_affine(tmp_path / "large", weights=weights)
    check_affine(load(path), *affine_inputs())
    with path.open("r+b", buffering=0) as file:
        for position in range(1 << 20, path.stat().st_size, 1 << 20):
            byte = os.pread(file.fileno(), 1, position)
            os.pwrite(file.fileno(), bytes([byte[0] ^ 4]), position)
            with refused(ValueError, "checksum of its code and weights"):
                load(path)
            os.pwrite(file.fileno(), byte, position)


def test_inspect_checks_the_file_and_loads_no_code(tripwire):
    assert mlarr_runtime.inspect(tripwire) == split(tripwire)[0]
    tripwire.write_bytes(tripwire.read_bytes()[:-1])
    with refused(ValueError, "cannot read .* truncated"):
        mlarr_runtime.inspect(tripwire)


def test_dropping_a_model_unmaps_its_file(artifact):
    model = load(artifact)
    assert str(artifact) in Path("/proc/self/maps").read_text()
    del model
    assert str(artifact) not in Path("/proc/self/maps").read_text()


def test_a_fresh_process_finds_sleef_and_needs_no_mlarr(tmp_path):
    options = ["-Wl,--no-as-needed", str(PACKAGE / "libsleef.so.3")]
    path = write_affine(tmp_path / "a", code={"x86-64-v2": compile_library(KERNELS, *options)})
    script = """if True:
        import sys, numpy, mlarr_runtime
        model = mlarr_runtime.load(sys.argv[1])
        y, _ = model(numpy.ones((99, 3), "f4"), numpy.ones(99, "f4"))
        print(y[98], {"mlarr", "mlir", "ml_dtypes"} & set(sys.modules))
    """
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "[3. 4. 5.] set()\n", "")


def test_a_c_program_uses_the_api(artifact, tmp_path):
    program = tmp_path / "client"
    strict_c = ["g++", "-xc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]
    linking = [f"-L{PACKAGE}", f"-Wl,-rpath,{PACKAGE}", "-lmlarr_runtime", "-o", program]
    subprocess.run([*strict_c, f"-I{INCLUDE}", FIXTURES / "client.c", *linking], check=True)
    assert subprocess.check_output([program, artifact], text=True).splitlines() == [
        "main x float32 batch 3",
        "3 main: input 'x' must be float32, got the unknown dtype 99",
        "2 main: input 'x' must have shape (batch, 3), got rank -1",
        "2 main: input 'x' must have shape (batch, 3), got a null shape",
        "2 main: input 'x' must have shape (batch, 3), got (-2, 3)",
        "2 main: input 'x' has null data",
        "2 main: input 'x' must have its data aligned to 4 bytes",
        "3 main: input 'x' must be on the host, got gpu(0)",
        "3 main: input 'x' must have the storage default, got csr",
        "3 main: expected 2 inputs, got 1",
        "3 main: the number of outputs must be 2, got 1",
        "2 main: a list of tensors is null or has a negative length",
        "2 entry: must not be null",
        "0 ok",
        "44 2",
    ]
