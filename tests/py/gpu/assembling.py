"""Runs NVIDIA's assembler on what the compiler made."""

import importlib.resources
import re
import subprocess

PTXAS = importlib.resources.files("nvidia.cuda_nvcc") / "bin" / "ptxas"


def ptx_in(code):
    """The PTX that a kernel's shared object holds."""
    return re.search(rb"\.version [^\0]*", code)[0].decode()


def assemble(ptx, target, *options):
    """Returns the assembler's report. Without -c, it refuses an unresolved symbol."""
    command = [PTXAS, f"-arch={target}", *options, "-o", "/dev/stdout", "-"]
    done = subprocess.run(command, input=ptx.encode(), capture_output=True)
    report = done.stderr.decode()
    assert done.returncode == 0 and "warning" not in report, report
    return report
