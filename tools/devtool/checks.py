"""The test suites, the formatters and the linters."""

import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from .checkout import Checkout
from .support import ROOT, core_count, say

Command = Sequence[str | Path]

_CPP_FOLDERS = ("benchmarks", "dialect", "examples", "lowering", "runtime", "tests", "tools")
_LIT_TESTS = ROOT / "tests" / "lit"


def _run_all(commands: Mapping[str, Command], env: Mapping[str, str], cwd: Path = ROOT) -> int:
    """Run every command, even after a failure, and return an exit status."""
    failed = []
    for name, command in commands.items():
        say(name)
        if subprocess.run(command, env=env, cwd=cwd, check=False).returncode:
            failed.append(name)
    if failed:
        say(f"failed: {', '.join(failed)}")
    return 1 if failed else 0


def _cpp_files() -> list[Path]:
    files = (file for folder in _CPP_FOLDERS for file in (ROOT / folder).rglob("*"))
    return sorted(file for file in files if file.suffix in (".c", ".cpp", ".h"))


def select_suites(arguments: Sequence[str], programs: Path) -> dict[str, Command]:
    """All suites, or the one that `arguments` are for: pytest, unless they name another's path."""
    cpp_tests = {
        source: programs / f"test-{source.stem}"
        for source in sorted((ROOT / "tests" / "cpp").glob("*.cpp"))
    }
    lit = ["lit", "--succinct", "--verbose", f"--workers={core_count()}"]
    pytest = ["pytest", f"--numprocesses={core_count()}"]

    def cpp_suites(paths: Sequence[Path]) -> dict[str, Command]:
        return {
            f"C++ test {source.stem}": [program]
            for source, program in cpp_tests.items()
            if any(source.is_relative_to(path) for path in paths)
        }

    if not arguments:
        whole = {"lit": [*lit, str(_LIT_TESTS)], "pytest": [*pytest, str(ROOT / "tests" / "py")]}
        return cpp_suites([ROOT]) | whole
    paths = [Path(argument).resolve() for argument in arguments]
    if any(path.is_relative_to(_LIT_TESTS) for path in paths):
        return {"lit": [*lit, *arguments]}
    named = [path for path in paths if path.is_relative_to(ROOT / "tests" / "cpp")]
    return cpp_suites(named) or {"pytest": [*pytest, *arguments]}


def test(checkout: Checkout, arguments: Sequence[str]) -> int:
    checkout.build()
    suites = select_suites(arguments, checkout.cmake_folder / "bin")
    # A fresh kernel cache, so that the tests exercise the compiler.
    with tempfile.TemporaryDirectory(prefix="mlarr-test-") as kernels:
        return _run_all(suites, checkout.environment() | {"MLARR_CACHE_DIR": kernels}, Path.cwd())


def format_sources(checkout: Checkout) -> int:
    checkout.set_up()
    commands: dict[str, Command] = {
        "ruff import order": ["ruff", "check", "--quiet", "--select=I", "--fix"],
        "ruff format": ["ruff", "format"],
        "clang-format": ["clang-format", "-i", *_cpp_files()],
    }
    return _run_all(commands, checkout.environment())


def lint(checkout: Checkout) -> int:
    checkout.set_up()
    commands: dict[str, Command] = {
        "ruff check": ["ruff", "check"],
        "ruff format": ["ruff", "format", "--check"],
        "mypy": ["mypy"],
        "clang-format": ["clang-format", "--dry-run", "--Werror", *_cpp_files()],
    }
    return _run_all(commands, checkout.environment())
