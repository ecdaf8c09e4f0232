"""The example models with their public weights, against PyTorch.

fixtures/pytorch_answers.npz holds what benchmarks/artifact_references.py gives for these inputs.
"""

import os
import runpy
import sys
from pathlib import Path

import numpy
import pytest
from artifact_helpers import FIXTURES
from huggingface_hub.errors import LocalEntryNotFoundError

import mlarr_runtime
from devtool.support import ROOT

ANSWERS = FIXTURES / "pytorch_answers.npz"


def images():
    phases = numpy.arange(3 * 3 * 224 * 224).reshape(3, 3, 224, 224) ** 1.3
    return {"images": (2 * numpy.sin(phases / 500)).astype("float32")}


def sentences():
    mask = (numpy.arange(37) < numpy.array([[37], [5], [20]])).astype("int64")
    return {
        "tokens": (1000 + numpy.arange(3 * 37).reshape(3, 37) ** 3 % 29000) * mask,
        "mask": mask,
    }


def run_example(name, arguments, monkeypatch):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    try:
        runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    except LocalEntryNotFoundError:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Hugging Face cannot be reached")


def check(result, expected):
    assert result.shape == expected.shape
    assert abs(result - expected).max() <= 1e-4 * abs(expected).max()


def test_resnet18(path, monkeypatch, capsys):
    from sklearn.datasets import load_sample_images

    temple = load_sample_images().filenames[0]
    run_example("resnet18", [temple, "--output", path], monkeypatch)
    # A bell cote.
    assert "china.jpg: ImageNet classes [442, " in capsys.readouterr().out
    model, expected = mlarr_runtime.load(path), numpy.load(ANSWERS)["resnet18"]
    check(model(**images()), expected)
    check(model(images()["images"][:1]), expected[:1])


def test_minilm(path, monkeypatch, capsys):
    run_example("minilm", ["--output", path], monkeypatch)
    assert "playing a guitar.  ~  Someone strums" in capsys.readouterr().out
    model, expected = mlarr_runtime.load(path), numpy.load(ANSWERS)["minilm"]
    check(model(**sentences()), expected)
    check(model(**{name: x[1:2, :5] for name, x in sentences().items()}), expected[1:2])
    with pytest.raises(ValueError, match="length"):
        model(*[numpy.ones((1, 513), "int64")] * 2)


def photographs():
    from sklearn.datasets import load_sample_images

    read_images = runpy.run_path(str(ROOT / "examples" / "resnet18.py"))["read_images"]
    return {"images": read_images([*map(Path, load_sample_images().filenames)])}


@pytest.mark.parametrize(("name", "inputs"), [("resnet18", photographs), ("minilm", sentences)])
def test_int8_is_a_quarter_of_the_size_and_close(name, inputs, tmp_path, monkeypatch):
    paths = tmp_path / "int8.mlarr", tmp_path / "float32.mlarr"
    run_example(name, ["--int8", "--output", paths[0]], monkeypatch)
    run_example(name, ["--output", paths[1]], monkeypatch)
    assert paths[0].stat().st_size < 0.3 * paths[1].stat().st_size
    for narrow, wide in zip(*(mlarr_runtime.load(path)(**inputs()) for path in paths), strict=True):
        assert narrow @ wide >= 0.98 * numpy.linalg.norm(narrow) * numpy.linalg.norm(wide)
