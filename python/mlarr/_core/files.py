"""Opening files with our errors, and writing them so that a failure leaves the old contents."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from typing import BinaryIO

from mlarr import error

type Path = str | os.PathLike[str]

_OS_ERRORS = {errno.ENOENT: error.FileNotFoundError, errno.EACCES: error.PermissionError}


def as_path(path: object, op: str, name: str = "file") -> str:
    if not isinstance(path, str | os.PathLike):
        raise error.TypeError(f"{op}: {name} must be a path, got {type(path).__name__}")
    return os.fsdecode(path)


def _failure(cause: OSError, path: Path) -> error.OSError:
    kind = _OS_ERRORS.get(cause.errno or 0, error.OSError)
    return kind(cause.errno, cause.strerror or str(cause), os.fspath(path))


@contextlib.contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    try:
        with open(path, "rb") as file:
            yield file
    except OSError as cause:
        raise _failure(cause, path) from None


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A draft beside `path` that is renamed at the end, which also spares who maps the old file."""
    target = os.path.realpath(path)
    if os.path.exists(target) and not os.path.isfile(target) and not os.path.isdir(target):
        raise error.ValueError(f"{os.fspath(path)!r} is not a regular file")
    draft = os.path.join(os.path.dirname(target), f".mlarr-{os.urandom(8).hex()}.draft")
    try:
        with open(draft, "xb") as file:
            if os.path.isfile(target):
                os.fchmod(file.fileno(), stat.S_IMODE(os.stat(target).st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as cause:
        # The draft's name would mean nothing to the user.
        raise _failure(cause, path) from None
    finally:
        with contextlib.suppress(OSError):
            os.unlink(draft)
