"""Runs tests under AddressSanitizer, ThreadSanitizer and guard pages. See docs/testing.md."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .checkout import Checkout, cmake_definitions, configure
from .checks import Command, run_all
from .support import ROOT, build_lock, core_count, say, step
from .toolchain import find_compiler

# The Python tests of what the runtime's own code does, and of the loops that kernels run.
_TESTS = {
    "address": (
        "aot/test_artifact_loader.py",
        "aot/test_model_calls.py",
        "test_dispatch.py",
        "test_interchange.py",
        "test_ndarray.py",
        "gpu/test_gpu_dlpack.py",
    ),
    "thread": ("test_threads.py",),
    "guard": ("cpu", "sparse", "test_differential.py", "test_layers.py", "test_matmul_kernels.py"),
}
CHECKS = tuple(_TESTS)

_SETTINGS = {
    # The interpreter frees little at its exit.
    "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
    "TSAN_OPTIONS": "halt_on_error=1:die_after_fork=0:allocator_may_return_null=1"
    f":suppressions='{ROOT}/tests/thread-sanitizer.supp'",
}


def _build(checkout: Checkout, sanitizer: str) -> Path:
    """Builds the runtime and the C++ tests, and links the rest of the packages beside them."""
    folder, toolchain = ROOT / "build" / sanitizer, checkout.toolchain
    definitions = {"MLARR_DEVELOP": "ON", "MLARR_SANITIZER": sanitizer}
    with build_lock():
        configure(toolchain, folder, cmake_definitions(toolchain) | definitions)
        say(f"building the runtime with -fsanitize={sanitizer}")
        ninja = (toolchain.bin / "ninja", "-C", folder, f"-j{core_count()}")
        step(*ninja, failure="the build failed")
    for package in ("mlarr", "mlarr_runtime"):
        for source in (ROOT / "python" / package).iterdir():
            link = folder / "python" / package / source.name
            if not link.exists() and source.name != "__pycache__":
                link.symlink_to(source)
    return folder


def _library(name: str) -> str:
    command = (find_compiler(), f"-print-file-name={name}")
    return subprocess.check_output(command, text=True).strip()


def _commands(checkout: Checkout, check: str, arguments: Sequence[str]) -> dict[str, Command]:
    commands: dict[str, Command] = {}
    if check == "guard":
        settings = [
            f"LD_PRELOAD={checkout.cmake_folder}/libguard-pages.so",
            "MLARR_POOL_LIMIT_MB=0",
        ]
    else:
        folder = _build(checkout, check)
        for program in sorted(folder.glob("bin/test-*")) if not arguments else ():
            commands[f"{check}: C++ {program.name}"] = [program]
        # A sanitizer finds the functions that throw only in a library that is already loaded.
        cpp = checkout.toolchain.prefix / "lib" / "libstdc++.so.6"
        preload = f"{_library(f'lib{check[0]}san.so')}:{cpp}"
        settings = [f"LD_PRELOAD={preload}", f"PYTHONPATH={folder}/python"]
    tests = arguments or [f"{ROOT}/tests/py/{name}" for name in _TESTS[check]]
    # A sanitizer's report goes to the real standard error, just before the process ends.
    pytest = ("python", "-m", "pytest", "--capture=sys", f"--numprocesses={core_count()}")
    return commands | {f"{check}: pytest": ["env", *settings, *pytest, *tests]}


def sanitize(checkout: Checkout, checks: Sequence[str], arguments: Sequence[str] = ()) -> int:
    checkout.build()
    commands = {
        name: command
        for check in checks
        for name, command in _commands(checkout, check, arguments).items()
    }
    with tempfile.TemporaryDirectory(prefix="mlarr-test-") as kernels:
        settings = _SETTINGS | {"MLARR_CACHE_DIR": kernels}
        return run_all(commands, checkout.environment() | settings, Path.cwd())
