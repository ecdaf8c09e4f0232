"""Runs a script or a module as Python itself would, after `install`."""

from __future__ import annotations

import builtins
import functools
import os
import pkgutil
import runpy
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import ModuleType, TracebackType
from typing import Any, NoReturn

from mlarr.compat import _chosen_api, _dialect, install

_PROGRAM = "python -m mlarr.compat"
_USAGE = f"""\
usage: {_PROGRAM} [--api 1|2] (SCRIPT | -m MODULE) [ARGUMENT...]

Runs a program with `import mxnet` served by mlarr. --api 1 is MXNet 1.9.1, and
--api 2 is 2.0.0. By default the program's source decides."""

# What `python -m` itself calls. Unlike `run_module`, it leaves `__main__` in place for threads
# and exit handlers.
_run_module_as_main = runpy._run_module_as_main  # type: ignore[attr-defined]


def main(arguments: list[str]) -> None:
    api = None
    match arguments:
        case ["--api", "1" | "2" as number, *arguments]:
            api = int(number)
        case ["--api=1" | "--api=2" as option, *arguments]:
            api = int(option[-1])
    match arguments:
        case ["-h" | "--help", *_]:
            print(_USAGE)
        case ["-m", module, *rest]:
            install(api or _chosen_api() or _dialect.api_of_module(module))
            _as_main(["-m", *rest], functools.partial(_run_module_as_main, module))
        case [script, *_] if not script.startswith("-"):
            install(api or _chosen_api() or _dialect.api_of_file(script))
            _as_main(arguments, functools.partial(_run_script, os.path.abspath(script)))
        case _:
            _refuse(_USAGE)


def _refuse(message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(2)


def _as_main(argv: list[str], run: Callable[[], None]) -> None:
    sys.argv[:] = argv
    sys.modules["__main__"] = module = ModuleType("__main__")
    vars(module).update(__builtins__=builtins, __annotations__={})
    try:
        run()
    except BaseException:
        sys.excepthook = functools.partial(_report, sys.excepthook)
        raise


def _run_script(path: str) -> None:
    is_application = pkgutil.get_importer(path) is not None  # A folder or a zip file.
    # This entry is the working folder, which `-m` put there.
    working_folder = slice(0, 0 if sys.flags.safe_path else 1)
    if is_application:
        sys.path[working_folder] = [path]
        _run_module_as_main("__main__", alter_argv=False)
        return
    if not sys.flags.safe_path:
        sys.path[working_folder] = [os.path.dirname(os.path.realpath(path))]
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as cause:
        _refuse(f"{_PROGRAM}: can't open file {path!r}: [Errno {cause.errno}] {cause.strerror}")
    names = vars(sys.modules["__main__"])
    names.update(__file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path))
    exec(compile(source, path, "exec", dont_inherit=True), names)


def _report(
    hook: Callable[..., Any], kind: type, exception: BaseException, frames: TracebackType | None
) -> None:
    """Call the program's hook without the frames that led to the program."""
    entry = frames
    while entry is not None:
        if entry.tb_frame.f_globals is globals():
            frames = entry.tb_next
        entry = entry.tb_next
    hook(kind, exception.with_traceback(frames), frames)
