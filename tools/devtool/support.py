"""Progress, subprocesses, locks and stamps."""

import fcntl
import hashlib
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class DevError(Exception):
    """A failure that is reported as a message, with no traceback."""


def say(message: str) -> None:
    print(f"tools/dev: {message}", file=sys.stderr, flush=True)


def cache_folder() -> Path:
    """What all checkouts share: the toolchain, ccache's store and the build lock."""
    if chosen := os.environ.get("MLARR_DEV_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "mlarr-dev"


def core_count() -> int:
    return len(os.sched_getaffinity(0))


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def step(*command: str | Path, failure: str, env: Mapping[str, str] | None = None) -> None:
    """Run a set-up command, leaving standard input and output to the user's own command."""
    if subprocess.call(command, stdin=subprocess.DEVNULL, stdout=2, env=env, close_fds=False):
        raise DevError(failure)


@contextmanager
def build_lock() -> Iterator[None]:
    """Serialize set-up and builds. The kernel drops the lock when its last holder dies."""
    folder = cache_folder()
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as file:
        # Steps hold it too, in case one outlives a killed tools/dev.
        os.set_inheritable(file.fileno(), True)
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("waiting for another build")
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


class Stamp:
    """A record that a step finished. It is written last, so an interrupted step is redone."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def holds(self, value: str) -> bool:
        return self.path.is_file() and self.path.read_text() == value

    def clear(self) -> None:
        self.path.unlink(missing_ok=True)

    def write(self, value: str) -> None:
        self.path.write_text(value)
