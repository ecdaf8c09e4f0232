"""The archive for a machine that has a GPU but no compiler."""

import subprocess
import sys
import tarfile

from devtool.support import ROOT


def test_packed_programs_are_right(gpu, tmp_path):
    archive = tmp_path / "check.tar.gz"
    subprocess.run([sys.executable, ROOT / "benchmarks" / "gpu_pack.py", archive], check=True)
    assert archive.stat().st_size < 60e6
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path, filter="data")
    (script,) = tmp_path.glob("*/check.py")
    report = subprocess.check_output([sys.executable, script, "--small", "--seconds=0"], text=True)
    assert report.endswith("30 of 30 programs are right\n")
