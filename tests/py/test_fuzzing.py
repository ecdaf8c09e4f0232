"""A short run of each fuzzer."""

import re
import subprocess
import sys

import pytest
import run_fuzzers


@pytest.mark.parametrize("parser", run_fuzzers.PARSERS)
def test_changed_files_are_read_or_refused(parser, tmp_path):
    options = ["--parsers", parser, "--count=200", "--folder", tmp_path]
    done = subprocess.run(
        [sys.executable, run_fuzzers.__file__, *options], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.fullmatch(rf"{parser}: [1-9]\d* read, [1-9]\d* refused, 0 failed\n", done.stdout)
