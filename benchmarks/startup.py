"""What a process pays before it runs at speed: importing, compiling, reading the cache."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

FIRST_CALL_LIMIT_MS = 40
MEDIAN_FIRST_CALL_LIMIT_MS = 20
IMPORT_LIMIT_MS = 100

_FIRST_CALLS = """
import json, sys, time
import numpy
import mlarr
from mlarr import np, npx

OPS = {
    "a + b": lambda a: a + a,
    "a * row": lambda a: a * a[0],
    "tanh": np.tanh,
    "sum": lambda a: a.sum(axis=1),
    "argmax": lambda a: a.argmax(axis=1),
    "transpose": np.transpose,
    "slice": lambda a: a[:, 1:],
    "softmax": npx.softmax,
    "matmul": lambda a: a @ a,
}
first, second = (np.array(numpy.ones((size, size))) for size in (64, 37))
-first  # Loads the compiler, unless the cache has this kernel.
milliseconds = {}
for name, op in OPS.items():
    start = time.perf_counter()
    op(first)
    milliseconds[name] = 1000 * (time.perf_counter() - start)
before = mlarr.profiler.counters()["compiles"]
for op in OPS.values():
    op(second)
after = mlarr.profiler.counters()["compiles"]
print(json.dumps([milliseconds, before, after - before, "mlir" in sys.modules]))
"""

_IMPORT = """
import time, numpy
start = time.perf_counter()
import mlarr
print(1000 * (time.perf_counter() - start))
"""


def _run(program: str, cache: str) -> Any:
    env = os.environ | {"MLARR_CACHE_DIR": cache}
    return json.loads(subprocess.check_output([sys.executable, "-c", program], env=env))


def measure(rounds: int) -> Iterator[tuple[str, bool]]:
    """Lines of a report, each with whether it meets its limit."""
    cold = []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as cache:
            cold.append(_run(_FIRST_CALLS, cache))
            _, warm_compiles, _, warm_loaded_mlir = _run(_FIRST_CALLS, cache)
    times = {name: statistics.median(run[0][name] for run in cold) for name in cold[0][0]}
    listed = ", ".join(f"{name} {milliseconds:.0f}" for name, milliseconds in times.items())
    yield f"first eager call, ms: {listed}", max(times.values()) < FIRST_CALL_LIMIT_MS
    median = statistics.median(times.values())
    line = f"median first eager call: {median:.1f} ms (limit {MEDIAN_FIRST_CALL_LIMIT_MS})"
    yield line, median < MEDIAN_FIRST_CALL_LIMIT_MS
    yield f"compiles for the same ops on a new shape: {cold[0][2]}", cold[0][2] == 0
    yield (
        f"second process: {warm_compiles} compiles, imports mlir: {warm_loaded_mlir}",
        warm_compiles == 0 and not warm_loaded_mlir,
    )
    with tempfile.TemporaryDirectory() as cache:
        extra = statistics.median(_run(_IMPORT, cache) for _ in range(rounds))
    yield f"import mlarr after numpy: {extra:.0f} ms", extra < IMPORT_LIMIT_MS
