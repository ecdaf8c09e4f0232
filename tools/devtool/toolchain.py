"""MLIR, Python 3.12 and the build tools, installed once in the user's cache folder."""

import os
import platform
import shutil
import sys
from pathlib import Path

from .support import DevError, Stamp, cache_folder, digest, say, step

RATTLER = "py-rattler==0.30.0"

# The builds of LLVM's packages are pinned too: these need no newer libstdc++ than GCC 12's.
CONDA_PACKAGES = (
    "python=3.12",
    "pip",
    "mlir ==19.1.7 h629725b_0",
    "mlir-python-bindings ==19.1.7 py312h2d8a8ee_0",
    "llvmdev ==19.1.7 h3b15d91_2",
    "lld ==19.1.7 hef48ded_1",
    "clang-format=19.1.7",
    "sleef=3.9.0",
    "dlpack=1.3",
    "nlohmann_json=3.12.0",
    "xxhash=0.8.3",
    "ccache=4.14",
    "cmake=4.4",
    "ninja=1.13",
    "numpy=2.5",
    "pyyaml=6.0",
)

PYPI_PACKAGES = (
    "lit==23.1.8",
    "ml_dtypes==0.7.0",
    "mypy==2.5.0",
    "nanobind==3.1.0",
    "pytest==9.2.0",
    "pytest-xdist==3.9.0",
    "ruff==0.17.8",
    "scikit-build-core==1.2.1",
    "scikit-learn==1.10.0",
    "scipy==1.18.1",
)

_CHECK_NETWORK = "check the network connection and the free disk space, then try again"


class Toolchain:
    """A conda prefix, named after its packages so that checkouts of any age can coexist."""

    def __init__(self) -> None:
        self.prefix = cache_folder() / f"toolchain-{digest(CONDA_PACKAGES, PYPI_PACKAGES)}"
        self.bin = self.prefix / "bin"
        self.python = self.bin / "python"
        self._progress = Stamp(self.prefix / "mlarr-progress")

    def is_installed(self) -> bool:
        return self._progress.holds("complete")

    def install(self) -> None:
        """Install it, unless it is there. The caller holds the build lock."""
        if self.is_installed():
            return
        if (sys.platform, platform.machine()) != ("linux", "x86_64"):
            raise DevError(f"needs Linux on x86-64, not {sys.platform} on {platform.machine()}")
        # A half-installed package can look installed, so an interrupted prefix is made again.
        # That takes seconds: the downloads are kept outside it.
        shutil.rmtree(self.prefix, ignore_errors=True)
        self._install_conda_packages()
        say("installing the test and lint tools")
        # -s: a package in the user's own site-packages must not count as installed.
        pip_install([self.python, "-s"], *PYPI_PACKAGES)
        self._progress.write("complete")

    def _install_conda_packages(self) -> None:
        rattler = _install_rattler()
        say(f"installing MLIR 19.1.7 and Python 3.12 (2 GB) into {self.prefix}")
        script = Path(__file__).with_name("conda_install.py")
        downloads = cache_folder() / "downloads"
        command = (sys.executable, "-I", script, rattler, downloads, self.prefix, *CONDA_PACKAGES)
        step(*command, failure=f"could not install from conda-forge; {_CHECK_NETWORK}")


def _install_rattler() -> Path:
    folder = cache_folder() / f"rattler-{digest(RATTLER, sys.version_info[:2])}"
    stamp = Stamp(folder / "mlarr-progress")
    if not stamp.holds("complete"):
        say("installing py-rattler")
        shutil.rmtree(folder, ignore_errors=True)
        pip_install([sys.executable], "--target", str(folder), RATTLER)
        stamp.write("complete")
    return folder


def pip_install(python: list[str | Path], *arguments: str) -> None:
    settings = {"PIP_REQUIRE_VIRTUALENV": "0", "PIP_ROOT_USER_ACTION": "ignore", "PIP_USER": "0"}
    command = (*python, "-E", "-m", "pip", "install", "--quiet", "--no-warn-script-location")
    failure = f"pip could not install the tools; {_CHECK_NETWORK}"
    step(*command, *arguments, failure=failure, env=os.environ | settings)


def find_compiler() -> str:
    """The system's g++. CXX is not read: it often names clang, which breaks MLIR's traits."""
    name = os.environ.get("MLARR_CXX", "g++")
    if path := shutil.which(name):
        return path
    raise DevError(f"{name} was not found; install GCC 12 or later, or set MLARR_CXX to its g++")
