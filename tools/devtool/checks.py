"""The test suites, the formatters and the linters."""

import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from .checkout import Checkout
from .cross import CrossTools
from .support import ROOT, core_count, say

Command = Sequence[str | Path]

_CPP_FOLDERS = ("benchmarks", "dialect", "examples", "lowering", "runtime", "tests", "tools")
_TESTS = ROOT / "tests"
_CPP_TESTS = _TESTS / "cpp"
_LIT_TESTS = _TESTS / "lit"
_PYTHON_TESTS = _TESTS / "py"


def run_all(commands: Mapping[str, Command], env: Mapping[str, str], cwd: Path = ROOT) -> int:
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


def _names_tests(argument: str) -> bool:
    path = Path(argument.partition("::")[0]).resolve()
    return path.exists() and path.is_relative_to(_TESTS)


def select_suites(arguments: Sequence[str], programs: Path) -> dict[str, Command]:
    """The commands that run the tests under the paths in `arguments`, or all of them.

    The other arguments are pytest's, or lit's if only its tests are named.
    """
    paths = [Path(argument).resolve() for argument in arguments if _names_tests(argument)]
    options = [argument for argument in arguments if not _names_tests(argument)]
    if not paths:
        paths = [_PYTHON_TESTS if options else _TESTS]

    def within(suite: Path) -> list[Path]:
        if any(suite.is_relative_to(path) for path in paths):
            return [suite]
        return [path for path in paths if path.is_relative_to(suite)]

    suites: dict[str, Command] = {
        f"C++ test {source.stem}": [programs / f"test-{source.stem}"]
        for source in sorted(_CPP_TESTS.glob("*.cpp"))
        if within(source)
    }
    python_tests = within(_PYTHON_TESTS)
    if lit_tests := within(_LIT_TESTS):
        lit = ["lit", "--succinct", "--verbose", f"--workers={core_count()}"]
        suites["lit"] = [*lit, *lit_tests, *([] if python_tests else options)]
    if python_tests or not suites:
        # Unless lit or C++ tests are named too, pytest judges the arguments as they were given.
        given = [*python_tests, *options] if suites else arguments
        suites["pytest"] = ["pytest", f"--numprocesses={core_count()}", "--dist=loadgroup", *given]
    return suites


def test(checkout: Checkout, arguments: Sequence[str]) -> int:
    checkout.build()
    if CrossTools().is_installed():
        CrossTools().build_runtime()
    suites = select_suites(arguments, checkout.cmake_folder / "bin")
    # A fresh kernel cache, so that the tests exercise the compiler, with its verifier on.
    with tempfile.TemporaryDirectory(prefix="mlarr-test-") as kernels:
        settings = {"MLARR_CACHE_DIR": kernels, "MLARR_VERIFY": "1"}
        return run_all(suites, checkout.environment() | settings, Path.cwd())


def format_sources(checkout: Checkout) -> int:
    checkout.set_up()
    commands: dict[str, Command] = {
        "ruff import order": ["ruff", "check", "--quiet", "--select=I", "--fix"],
        "ruff format": ["ruff", "format"],
        "clang-format": ["clang-format", "-i", *_cpp_files()],
    }
    return run_all(commands, checkout.environment())


def lint(checkout: Checkout) -> int:
    checkout.set_up()
    commands: dict[str, Command] = {
        "ruff check": ["ruff", "check"],
        "ruff format": ["ruff", "format", "--check"],
        "mypy": ["mypy"],
        "clang-format": ["clang-format", "--dry-run", "--Werror", *_cpp_files()],
    }
    return run_all(commands, checkout.environment())
