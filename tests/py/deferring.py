"""Other limits on deferral for a while, so that small arrays take the paths of large ones."""

import contextlib

from mlarr._deferred import limits


@contextlib.contextmanager
def deferring(chosen):
    before = limits.use(chosen)
    try:
        yield
    finally:
        limits.use(before)
