"""Open MPI, for distributed stores. It has a prefix of its own, so that a change builds nothing."""

import shutil
import sys
from pathlib import Path

from .support import Stamp, cache_folder, digest, say, step
from .toolchain import _install_rattler

_PACKAGES = ("openmpi=5.0",)


class OpenMpi:
    def __init__(self) -> None:
        self.prefix = cache_folder() / f"openmpi-{digest(_PACKAGES)}"
        self._progress = Stamp(self.prefix / "mlarr-progress")

    def is_installed(self) -> bool:
        return self._progress.holds("complete")

    def install(self) -> None:
        """Install it, unless it is there. The caller holds the build lock."""
        if self.is_installed():
            return
        shutil.rmtree(self.prefix, ignore_errors=True)
        folders = (_install_rattler(), cache_folder() / "downloads", self.prefix)
        say(f"installing Open MPI (250 MB) into {self.prefix}")
        script = Path(__file__).with_name("conda_install.py")
        failure = "could not install Open MPI from conda-forge; check the network connection"
        step(sys.executable, "-I", script, *folders, *_PACKAGES, failure=failure)
        self._progress.write("complete")

    def link(self, venv: Path) -> None:
        """Give a virtual environment the launcher, and its mpi4py the library."""
        for launcher in ("mpirun", "mpiexec"):
            (venv / "bin" / launcher).symlink_to(self.prefix / "bin" / launcher)
        library = str(self.prefix / "lib" / "libmpi.so")
        choice = f"import os; os.environ.setdefault('MPI4PY_LIBMPI', {library!r})\n"
        (venv / "lib/python3.12/site-packages/openmpi.pth").write_text(choice)
