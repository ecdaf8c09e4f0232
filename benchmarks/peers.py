"""Installs the libraries that mlarr is compared with, apart from its own environment."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

PACKAGES = (
    "onnx==1.24.0",
    "onnxruntime==1.32.0",
    "transformers==5.27.1",
    "torch==2.13.0",
    "jax==0.10.2",
    "numpy",
)
# These need a python3 of version 3.11 or older.
MXNET_PACKAGES = ("mxnet==2.0.0b1", "numpy==1.23.5")


def _system_python() -> str:
    """The python3 on the path that is not the build's own."""
    own = (sys.prefix, sys.base_prefix)
    folders = [each for each in os.get_exec_path() if not each.startswith(own)]
    return shutil.which("python3", path=os.pathsep.join(folders)) or sys.executable


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mlarr-dev"


def peers_python(packages: tuple[str, ...] = PACKAGES) -> Path:
    folder = cache_folder() / f"peers-{hashlib.sha256(repr(packages).encode()).hexdigest()[:8]}"
    python, finished = folder / "bin" / "python", folder / "finished"
    if not finished.exists():
        print(f"installing {', '.join(packages)} into {folder}", file=sys.stderr)
        subprocess.run([_system_python(), "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *packages], check=True)
        finished.touch()
    return python
