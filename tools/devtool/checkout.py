"""The build/ folder of a checkout: its virtual environment and its native code."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from .mpi import OpenMpi
from .support import ROOT, Stamp, build_lock, cache_folder, core_count, digest, say, step
from .toolchain import Toolchain, find_compiler, pip_install

# Everything that CMake reads, and what it writes that a user might delete.
_INPUTS = (
    "CMakeLists.txt",
    "cmake",
    "dialect",
    "lowering",
    "runtime",
    "tests/cpp",
    "tests/device",
    "tests/guard",
    "tools",
)
_OUTPUTS = ("build/cmake/bin/*", "python/**/*.so*", "python/mlarr/_compile/dialect/*")

# The build does not read these, so they stay out of the toolchain: a change rebuilds nothing.
_VENV_PACKAGES = (
    "pillow==13.0.0",
    "mpi4py==4.1.2",
    "huggingface_hub==2.8.0",
    "tokenizers==1.0.0",
    "safetensors==0.8.0",
    "scipy-openblas64==0.3.34.481.3",
    "nvidia-cuda-nvcc-cu12==12.9.86",
)

_PYTHON_TOOLS = ("pytest", "mypy", "lit")
_NATIVE_TOOLS = (
    "bin/clang-format",
    "bin/llc",
    "bin/llvm-objdump",
    "bin/mlir-opt",
    "bin/mlir-translate",
    "bin/ruff",
    "libexec/llvm/FileCheck",
    "libexec/llvm/not",
)


def _files_under(path: Path) -> Iterator[Path]:
    if path.is_dir() and path.name != "__pycache__":
        for child in path.iterdir():
            yield from _files_under(child)
    elif path.is_file():
        yield path


def fingerprint(paths: Iterable[Path]) -> str:
    """Changes when a file under `paths` is added, removed, renamed or written."""
    files = {str(file): file.stat() for path in paths for file in _files_under(path)}
    return digest(sorted((name, s.st_size, s.st_mtime_ns) for name, s in files.items()))


def cmake_definitions(toolchain: Toolchain) -> dict[str, str]:
    """What CMake must be told, for a checkout and for a wheel alike."""
    return {
        "CMAKE_CXX_COMPILER": find_compiler(),
        "CMAKE_MAKE_PROGRAM": str(toolchain.bin / "ninja"),
        "MLARR_TOOLCHAIN": str(toolchain.prefix),
        "MLARR_DEV_CACHE": str(cache_folder()),
    }


def configure(toolchain: Toolchain, folder: Path, definitions: dict[str, str]) -> None:
    """Run CMake in an empty `folder`, unless it has run there with these definitions."""
    stamp, key = Stamp(folder / "configure-stamp"), digest(ROOT, definitions)
    if stamp.holds(key):
        return
    say("configuring")
    shutil.rmtree(folder, ignore_errors=True)
    options = [f"-D{name}={value}" for name, value in definitions.items()]
    cmake = (toolchain.bin / "cmake", "-GNinja", "-S", ROOT, "-B", folder)
    step(*cmake, *options, failure="CMake could not configure the build")
    stamp.write(key)


class Checkout:
    def __init__(self) -> None:
        self.toolchain = Toolchain()
        self.mpi = OpenMpi()
        self.venv = ROOT / "build" / "venv"
        self.cmake_folder = ROOT / "build" / "cmake"
        self._venv_stamp = Stamp(self.venv / "stamp")
        self._build_stamp = Stamp(self.cmake_folder / "build-stamp")
        self._bytecode_stamp = Stamp(self.venv / "bytecode-stamp")

    def environment(self) -> dict[str, str]:
        """The caller's environment, with the checkout's programs first on PATH."""
        folders = (self.venv / "bin", self.cmake_folder / "bin", os.environ.get("PATH", os.defpath))
        return os.environ | {"PATH": os.pathsep.join(map(str, folders))}

    def set_up(self) -> None:
        """Install the toolchain and make the virtual environment, unless they are there."""
        prefixes = (self.toolchain.prefix, self.mpi.prefix)
        key = digest(ROOT, prefixes, _VENV_PACKAGES, _PYTHON_TOOLS, _NATIVE_TOOLS)
        if (
            self.toolchain.is_installed()
            and self.mpi.is_installed()
            and self._venv_stamp.holds(key)
        ):
            return
        with build_lock():
            self.toolchain.install()
            self.mpi.install()
            if not self._venv_stamp.holds(key):
                self._make_venv()
                self._venv_stamp.write(key)

    def build(self) -> None:
        """Bring the checkout up to date. If it is, this neither locks nor runs ninja."""
        self._build_native_code()
        self._compile_bytecode()

    def _compile_bytecode(self) -> None:
        """As pip does for a wheel: Python may be told not to write it, and then imports slowly."""
        sources = fingerprint((ROOT / "python").rglob("*.py"))
        if not self._bytecode_stamp.holds(sources):
            # A file with a syntax error is left for its import to report.
            compile_all = (self.toolchain.python, "-I", "-m", "compileall", "-qq", ROOT / "python")
            subprocess.call(compile_all, stdin=subprocess.DEVNULL, stdout=2)
            self._bytecode_stamp.write(sources)

    def _build_native_code(self) -> None:
        if not self.toolchain.is_installed():
            find_compiler()  # Fail before the download.
        self.set_up()
        if self._build_stamp.holds(self._inputs() + self._outputs()):
            return
        with build_lock():
            inputs = self._inputs()  # Taken first, so an edit during the build is seen next time.
            if self._build_stamp.holds(inputs + self._outputs()):
                return
            self._build_stamp.clear()
            definitions = cmake_definitions(self.toolchain) | {"MLARR_DEVELOP": "ON"}
            configure(self.toolchain, self.cmake_folder, definitions)
            say("building")
            ninja = (self.toolchain.bin / "ninja", "-C", self.cmake_folder, f"-j{core_count()}")
            step(*ninja, failure="the build failed")
            self._build_stamp.write(inputs + self._outputs())

    def _inputs(self) -> str:
        sources = fingerprint(ROOT / name for name in _INPUTS)
        return digest(sources, self.toolchain.prefix, os.environ.get("MLARR_CXX"))

    def _outputs(self) -> str:
        return fingerprint(path for pattern in _OUTPUTS for path in ROOT.glob(pattern))

    def _make_venv(self) -> None:
        say(f"making the virtual environment {self.venv}")
        shutil.rmtree(self.venv, ignore_errors=True)
        venv = (self.toolchain.python, "-I", "-m", "venv", "--system-site-packages")
        step(*venv, "--without-pip", self.venv, failure="could not make the virtual environment")
        (self.venv / "lib/python3.12/site-packages/mlarr.pth").write_text(f"{ROOT / 'python'}\n")
        programs = self.venv / "bin"
        for tool in _NATIVE_TOOLS:
            (programs / Path(tool).name).symlink_to(self.toolchain.prefix / tool)
        # The toolchain's own scripts would start its interpreter, which does not see the checkout.
        scripts = {tool: str(self.toolchain.bin / tool) for tool in (*_PYTHON_TOOLS, "pip")}
        for tool, script in (scripts | {"mlarr": "-Pmmlarr"}).items():
            command = shlex.join([str(programs / "python"), script])
            (programs / tool).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            (programs / tool).chmod(0o755)
        self.mpi.link(self.venv)
        pip_install([programs / "python", "-s"], *_VENV_PACKAGES)
