"""Run through `tools/dev test`, which puts mlarr-opt, FileCheck and `not` on PATH."""

from pathlib import Path

import lit.formats

here = Path(__file__).parent

config.name = "mlarr"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_source_root = str(here)
config.test_exec_root = str(here.parents[1] / "build" / "lit")
