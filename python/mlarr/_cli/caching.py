"""`mlarr cache`."""

import argparse
import contextlib
import os
import re
from typing import Any

from mlarr import _runtime, error
from mlarr._cli.support import add_command, readable_size

_ENTRY = re.compile(r"[0-9a-fA-F]+\.mlarr-kernel")


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "cache", cache)
    parser.add_argument("verb", nargs="?", choices=("info", "dir", "clear"), default="info")


def cache(options: argparse.Namespace) -> None:
    """Show or clear the cache of compiled kernels.

    info    its folder, and how many kernels it holds (the default)
    dir     only its folder, which MLARR_CACHE_DIR chooses
    clear   delete its kernels, and no other file
    """
    folder = os.fsdecode(_runtime.cache_folder())
    if not folder:
        raise error.ValueError("there is no cache, because HOME and MLARR_CACHE_DIR are unset")
    if options.verb == "dir":
        print(folder)
        return
    sizes = []
    for name in filter(_ENTRY.fullmatch, os.listdir(folder) if os.path.exists(folder) else ()):
        # Another process may evict it first.
        with contextlib.suppress(FileNotFoundError):
            sizes.append(os.lstat(os.path.join(folder, name)).st_size)
            if options.verb == "clear":
                os.unlink(os.path.join(folder, name))
    done = "deleted " if options.verb == "clear" else ""
    print(f"{folder}: {done}{len(sizes)} kernels, {readable_size(sum(sizes))}")
