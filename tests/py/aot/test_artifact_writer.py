import os
import resource

import numpy as np
import pytest
from artifact_helpers import affine_inputs, assemble, check_affine, split, stored, write_affine

import mlarr_runtime
from mlarr.aot._format import Stored, TensorSpec


def weight(shape, values, dtype="float32"):
    return [Stored(dtype, shape, memoryview(values))]


def test_layout_follows_the_specification(tmp_path):
    values = [np.arange(5, dtype="i1"), np.zeros((0, 3), "f4"), np.eye(2, 3).T, np.array(7, "u2")]
    path = write_affine(tmp_path / "a", weights=[*map(stored, values)])
    manifest, data = split(path)
    for record, array in zip(manifest["weights"], values, strict=True):
        assert record["offset"] % 64 == 0
        assert data[record["offset"] :][: record["bytes"]] == array.tobytes()
    contents = path.read_bytes()
    assert assemble(tmp_path / "b", contents[40 : -len(data)], data).read_bytes() == contents


def test_same_inputs_give_the_same_bytes(tmp_path):
    first = write_affine(tmp_path / "a", code={"x86-64-v2": b"two", "x86-64-v3": b"three"})
    second = write_affine(tmp_path / "b", code={"x86-64-v3": b"three", "x86-64-v2": b"two"})
    assert first.read_bytes() == second.read_bytes()


@pytest.mark.parametrize(
    ("changes", "builtin", "message"),
    [
        ({"code": {}}, ValueError, "at least one target"),
        ({"inputs": [TensorSpec("a", "int8", ())] * 2}, ValueError, "2 inputs have the name 'a'"),
        ({"inputs": [TensorSpec("a\0", "int8", ())]}, ValueError, "without NUL"),
        ({"inputs": [TensorSpec("a", "int8", ("\udc80",))]}, ValueError, "Unicode"),
        ({"inputs": [TensorSpec("a", "complex64", ())]}, TypeError, "complex64"),
        ({"outputs": [TensorSpec("a", "int8", (-1,))]}, ValueError, "impossible size"),
        ({"outputs": [TensorSpec("a", "int8", (1,) * 33)]}, ValueError, "33 axes"),
        ({"weights": weight((3,), bytes(8))}, ValueError, "needs 12 bytes, got 8"),
        ({"state": [stored(np.ones(2), "m")] * 2}, ValueError, "2 state tensors have the name"),
    ],
)
def test_bad_arguments_leave_the_old_file(artifact, changes, builtin, message):
    before = artifact.read_bytes()
    with pytest.raises(builtin, match=message):
        write_affine(artifact, **changes)
    assert artifact.read_bytes() == before


def test_a_failed_write_leaves_the_old_file(artifact):
    before = artifact.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(OSError, match=r"too large.*affine\.mlarr"):
            write_affine(artifact, weights=weight((1 << 19,), bytes(1 << 21)))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert artifact.read_bytes() == before
    assert os.listdir(artifact.parent) == [artifact.name]


def test_an_interrupted_write_leaves_the_old_file(artifact, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    before = artifact.read_bytes()
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_affine(artifact, weights=[])
    assert artifact.read_bytes() == before
    assert os.listdir(artifact.parent) == [artifact.name]


def test_replacing_keeps_links_modes_and_loaded_models(artifact):
    model = mlarr_runtime.load(artifact)
    link = artifact.with_name("latest")
    link.symlink_to(artifact)
    artifact.chmod(0o600)
    write_affine(link, weights=weight((3,), np.zeros(3, "f4")))
    assert link.is_symlink() and artifact.stat().st_mode & 0o777 == 0o600
    assert not mlarr_runtime.load(artifact)(np.ones((1, 3), "f4"), np.zeros(1, "f4"))[0].any()
    check_affine(model, *affine_inputs())


def test_unusable_paths_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent/model"):
        write_affine(tmp_path / "absent" / "model")
    (tmp_path / "folder").mkdir()
    with pytest.raises(OSError, match="directory"):
        write_affine(tmp_path / "folder")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ValueError, match="not a regular file"):
        write_affine(tmp_path / "pipe")
    assert sorted(os.listdir(tmp_path)) == ["folder", "pipe"]
