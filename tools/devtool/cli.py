"""The command line of tools/dev."""

import os
import signal
import sys
from collections.abc import Sequence

from . import checks, sanitizers, wheels
from .checkout import Checkout
from .cross import RUNTIME_FOLDER, CrossTools
from .support import DevError, say

_USAGE = """\
usage: tools/dev COMMAND

  run PROGRAM [ARGUMENT...]  set up and build if needed, then run a program
  test [ARGUMENT...]         run all tests, or those that the arguments select
  sanitize [CHECK [ARGUMENT...]]
                             run tests under the checks address, thread and guard, or under one
  build                      set up and build
  cross                      build the runtime for aarch64, with tools that tests also use
  wheel                      build the mlarr and mlarr-runtime wheels into dist/
  format                     format the Python and C++ sources
  lint                       run ruff, mypy and clang-format's check
"""


def _run(checkout: Checkout, command: Sequence[str]) -> int:
    checkout.build()
    # Python ignores these signals, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], list(command), checkout.environment())
    except OSError as error:
        say(f"cannot run {command[0]}: {error.strerror}")
        return 127 if isinstance(error, FileNotFoundError) else 126


def _dispatch(arguments: Sequence[str]) -> int:
    match arguments:
        case ["run", "--", *command] | ["run", *command] if command:
            return _run(Checkout(), command)
        case ["test", *selection]:
            return checks.test(Checkout(), selection)
        case ["sanitize"]:
            return sanitizers.sanitize(Checkout(), sanitizers.CHECKS)
        case ["sanitize", check, *selection] if check in sanitizers.CHECKS:
            return sanitizers.sanitize(Checkout(), [check], selection)
        case ["build"]:
            Checkout().build()
            return 0
        case ["cross"]:
            CrossTools().build_runtime()
            say(f"the runtime for aarch64 is in {RUNTIME_FOLDER}")
            return 0
        case ["wheel"]:
            wheels.build_wheels()
            return 0
        case ["format"]:
            return checks.format_sources(Checkout())
        case ["lint"]:
            return checks.lint(Checkout())
        case ["help" | "-h" | "--help"]:
            sys.stdout.write(_USAGE)
            return 0
        case _:
            sys.stderr.write(_USAGE)
            return 2


def main(arguments: Sequence[str]) -> int:
    try:
        return _dispatch(arguments)
    except (DevError, OSError) as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        say("interrupted; run the command again to resume")
        return 128 + signal.SIGINT
