"""One seed's program, in one mode."""

import traceback

from .drafting import draw_program
from .modes import MODES, failure_of
from .shrinking import shrink


def report_on(seed, mode):
    """The smallest program that fails as the seed's does, with its error; None if it passes."""
    program = draw_program(seed, MODES[mode][1])
    failure = failure_of(mode, program)
    if failure is None:
        return None
    program = shrink(program, lambda each: type(failure_of(mode, each)) is type(failure))
    error = traceback.format_exception_only(failure_of(mode, program) or failure)
    return f"# mode {mode}\n{program}\n{''.join(error)}"
