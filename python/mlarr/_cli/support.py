"""What the subcommands share."""

import argparse
import inspect
from collections.abc import Callable
from typing import Any

type Action = Callable[[argparse.Namespace], None]


def add_command(commands: Any, name: str, action: Action) -> argparse.ArgumentParser:
    """The docstring of `action` is the command's help."""
    text = inspect.getdoc(action) or ""
    parser = commands.add_parser(
        name,
        help=text.partition("\n")[0],
        description=text,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.set_defaults(action=action, usage_error=parser.error)
    return parser


def show(line: str) -> None:
    """Print a line with names from a file, which must not steer the terminal."""
    print("".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line))


def readable_size(count: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if count < 1024:
            return f"{count:.{unit != 'B':d}f} {unit}"
        count /= 1024
    return f"{count:.1f} GiB"
