"""Finds the user's code among the callers."""

from __future__ import annotations

import contextlib
import os
import sys
from types import FrameType

type Location = tuple[str, int]

_LIBRARY = (os.path.dirname(os.path.dirname(__file__)) + os.sep, contextlib.__file__)


def user_frame() -> FrameType | None:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_filename.startswith(_LIBRARY):
        frame = frame.f_back
    return frame


def location_of(frame: FrameType | None) -> Location | None:
    return None if frame is None else (frame.f_code.co_filename, frame.f_lineno)


def user_location() -> Location | None:
    return location_of(user_frame())
