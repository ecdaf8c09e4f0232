"""The checks of memory that other tests rely on do catch a stray access."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
PAGES = {
    "LD_PRELOAD": str(TESTS.parents[1] / "build/cmake/libguard-pages.so"),
    "MLARR_POOL_LIMIT_MB": "0",
}
OWN, FOREIGN = "np.ones({})", "guarded.guarded(numpy.ones({}, 'float32'), {!r})"


@pytest.mark.parametrize(
    ("array", "access", "settings", "ending"),
    [
        (FOREIGN.format(3, "start"), "ctypes.string_at(address - 1, 1)", {}, signal.SIGSEGV),
        (FOREIGN.format(3, "end"), "ctypes.string_at(address + 12, 1)", {}, signal.SIGSEGV),
        (OWN.format(2**16), "ctypes.string_at(address + 2**18, 1)", PAGES, signal.SIGSEGV),
        (OWN.format(3), "ctypes.memset(address + 12, 0, 1); del x", PAGES, signal.SIGABRT),
        (OWN.format(3), "del x; ctypes.string_at(address, 1)", PAGES, signal.SIGSEGV),
    ],
)
def test_stray_access_ends_the_process(array, access, settings, ending):
    program = f"""if True:
        import ctypes, numpy, guarded
        from mlarr import np
        x = {array}
        print(x.max().item(), flush=True)
        address = numpy.asarray(x).ctypes.data
        {access}
    """
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, cwd=TESTS, env=os.environ | settings, capture_output=True)
    assert (done.stdout, done.returncode) == (b"1.0\n", -ending)
