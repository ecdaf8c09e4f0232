"""Writing a file so that a failure leaves its old contents."""

import contextlib
import os
import stat
from collections.abc import Iterator
from typing import BinaryIO

from mlarr import error


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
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
        raise OSError(cause.errno, cause.strerror, os.fspath(path)) from None
    finally:
        with contextlib.suppress(OSError):
            os.unlink(draft)
