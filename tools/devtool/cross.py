"""The runtime for aarch64, and emulators for it and for old x86-64 CPUs.

The tools are Debian's packages. They are unpacked into the cache folder, so they need no root and
change nothing in the system.
"""

import shlex
import shutil
import tempfile
from pathlib import Path

from .checkout import cmake_definitions, configure
from .support import ROOT, DevError, Stamp, build_lock, cache_folder, core_count, digest, say, step
from .toolchain import Toolchain

_TRIPLE = "aarch64-linux-gnu"
# These come with all that they need and the system lacks. SLEEF needs only the C library.
_TOOLS = ("qemu-user", f"g++-{_TRIPLE}")
_LIBRARIES = ("libsleef3:arm64",)

BUILD_FOLDER = ROOT / "build" / "aarch64"
RUNTIME_FOLDER = BUILD_FOLDER / "python" / "mlarr_runtime"


class CrossTools:
    """`bin` has gcc and g++ for aarch64, qemu-aarch64 and qemu-x86_64."""

    def __init__(self) -> None:
        self.prefix = cache_folder() / f"cross-{digest(_TOOLS, _LIBRARIES)}"
        self.bin = self.prefix / "programs"
        self._progress = Stamp(self.prefix / "mlarr-progress")

    def is_installed(self) -> bool:
        return self._progress.holds("complete")

    def build_runtime(self) -> None:
        """Install the tools unless they are there, and bring `RUNTIME_FOLDER` up to date."""
        toolchain = Toolchain()
        with build_lock():
            toolchain.install()
            if not self.is_installed():
                self._install()
            definitions = cmake_definitions(toolchain) | {
                "CMAKE_CXX_COMPILER": str(self.bin / "g++"),
                "CMAKE_SYSTEM_NAME": "Linux",
                "CMAKE_SYSTEM_PROCESSOR": "aarch64",
                "MLARR_RUNTIME_ONLY": "ON",
                "MLARR_SLEEF": str(self.prefix / "usr/lib" / _TRIPLE / "libsleef.so.3"),
            }
            say("building the runtime for aarch64")
            configure(toolchain, BUILD_FOLDER, definitions)
            ninja = (toolchain.bin / "ninja", "-C", BUILD_FOLDER, f"-j{core_count()}")
            step(*ninja, failure="the build for aarch64 failed")

    def _install(self) -> None:
        if not shutil.which("apt-get"):
            raise DevError("the cross tools are Debian's packages, and this system has no apt-get")
        say(f"unpacking qemu and a compiler for aarch64 (350 MB) into {self.prefix}")
        shutil.rmtree(self.prefix, ignore_errors=True)
        with tempfile.TemporaryDirectory() as downloads:
            for package in _download(Path(downloads)):
                step("dpkg-deb", "-x", package, self.prefix, failure=f"could not unpack {package}")
        self.bin.mkdir()
        # The compiler's linker scripts have absolute paths.
        for name in ("gcc", "g++"):
            self._wrap(name, f"{_TRIPLE}-{name}", f"--sysroot={self.prefix}")
        self._wrap("qemu-aarch64", "qemu-aarch64", "-L", str(self.prefix / "usr" / _TRIPLE))
        self._wrap("qemu-x86_64", "qemu-x86_64")
        self._progress.write("complete")

    def _wrap(self, name: str, program: str, *options: str) -> None:
        libraries = shlex.quote(str(self.prefix / "usr/lib/x86_64-linux-gnu"))
        command = shlex.join([str(self.prefix / "usr/bin" / program), *options])
        script = self.bin / name
        script.write_text(f'#!/bin/sh\nLD_LIBRARY_PATH={libraries} exec {command} "$@"\n')
        script.chmod(0o755)


def _download(folder: Path) -> list[Path]:
    """With lists of its own, apt needs no root to learn of a second architecture."""
    for part in ("lists", "archives"):
        (folder / part / "partial").mkdir(parents=True)
    settings = (
        f"Dir::State::Lists={folder}/lists",
        f"Dir::Cache={folder}",
        "APT::Architectures::=amd64",
        "APT::Architectures::=arm64",
        "APT::Sandbox::User=root",
        "Debug::NoLocking=true",
    )
    apt = ("env", "-C", f"{folder}/archives", "apt-get", "-qq", *(f"-o{each}" for each in settings))
    failure = "apt could not download the cross tools; check the network connection"
    step(*apt, "update", failure=failure)
    step(
        *apt,
        "install",
        "--download-only",
        "--reinstall",
        "--no-install-recommends",
        *_TOOLS,
        failure=failure,
    )
    step(*apt, "download", *_LIBRARIES, failure=failure)
    return sorted(folder.glob("archives/*.deb"))
