"""One seed's program, in one mode."""

import traceback

from mlarr import MXNetError

from .drafting import draw_program
from .modes import MODES, failure_of
from .shrinking import shrink


def kind_of(failure):
    """The type and, for one of mlarr's errors, the op. A shrunk program may be invalid."""
    return type(failure), isinstance(failure, MXNetError) and str(failure).partition(":")[0]


def report_on(seed, mode):
    """The smallest program that fails as the seed's does, with its error; None if it passes."""
    program = draw_program(seed, MODES[mode][1])
    failure = failure_of(mode, program)
    if failure is None:
        return None
    program = shrink(program, lambda each: kind_of(failure_of(mode, each)) == kind_of(failure))
    error = traceback.format_exception_only(failure_of(mode, program) or failure)
    return f"# mode {mode}\n{program}\n{''.join(error)}"
