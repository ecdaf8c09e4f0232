"""A few random programs in each mode; run_differential.py runs many."""

import pytest
from differential.modes import MODES
from differential.trials import report_on

from mlarr import np


@pytest.mark.parametrize("mode", MODES)
def test_random_programs(mode, request):
    if mode == "on_a_gpu":
        request.getfixturevalue("gpu")
    first = 9 * list(MODES).index(mode)
    for seed in range(first, first + 9):
        report = report_on(seed, mode)
        assert report is None, report


def test_a_wrong_op_is_found_and_its_program_shrunk(monkeypatch):
    monkeypatch.setattr(np, "maximum", np.minimum)
    report = next(filter(None, (report_on(seed, "eager") for seed in range(100))))
    steps = [line for line in report.splitlines() if line.startswith("    v")]
    assert len(steps) <= 2 and "maximum" in steps[-1], report
