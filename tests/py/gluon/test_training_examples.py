"""Each example learns in a short run."""

import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.mark.parametrize(
    ("name", "option", "figure", "low", "high"),
    [
        ("cnn", "--epochs=3", "accuracy", 0.9, 1),
        ("gru_language_model", "--steps=20", "perplexity", 1, 15),
        ("transformer", "--steps=40", "accuracy", 0.4, 1),
        ("matrix_factorization", "--epochs=2", "error", 0.1, 0.7),
    ],
)
def test_example_learns(name, option, figure, low, high, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, option])
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert low < float(re.findall(rf"{figure} ([\d.]+)", capsys.readouterr().out)[-1]) <= high
