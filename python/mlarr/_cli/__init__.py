"""The `mlarr` command. Each module adds its subcommands to the parser."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence

import mlarr
import mlarr_runtime
from mlarr._cli import caching, compiling, inspecting, running

_EXIT_STATUSES = "exit status: 0 on success, 1 on failure, 2 for wrong usage, 130 if interrupted"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "mlarr",
        description="Compile models into .mlarr artifacts, and run them.",
        epilog=_EXIT_STATUSES,
    )
    parser.add_argument("--version", action="version", version=f"mlarr {mlarr._RELEASE}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (compiling, running, inspecting, caching):
        module.add_commands(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        options.action(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("mlarr: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # Python would report it again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (mlarr.MXNetError, mlarr_runtime.MXNetError, OSError, MemoryError) as cause:
        print(f"mlarr: {cause}", file=sys.stderr)
        return 1
    return 0
