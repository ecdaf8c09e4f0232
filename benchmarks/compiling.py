"""How long graphs take to compile, each in a new process with empty caches."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from comparison import Settings, Worker, compile_caches
from results import ENGINE_TITLES

# The most that mlarr may take, in times the peer's.
LIMITS = {"jax": 2, "torch_compile": 1}
OP_COUNTS = (1_000, 10_000)
# For the noise in two timings.
SLACK = 1.25
OPS_PER_LAYER = 10


def _resnet_seconds(engine: str, settings: Settings) -> float:
    """How much longer the first training step takes than a later one."""
    with tempfile.TemporaryDirectory() as folder:
        caches = compile_caches(Path(folder)) | {"MLARR_CACHE_DIR": folder}
        with contextlib.closing(Worker(engine, settings, caches)) as worker:
            first = worker.ask("prepare", "train:resnet18", f"{folder}/result")["first_seconds"]
            return first - worker.ask("time_round")["seconds"]


def _compile_deep_graphs(ops: int) -> list[float]:
    """The seconds for a gradient's first call, and for that of the graph with one layer more."""
    import mlarr
    from mlarr import np

    def loss(x: Any, weights: list[Any]) -> Any:
        for weight in weights:
            y = np.tanh(x @ weight) + 1
            y = y - y.mean(axis=1, keepdims=True)
            x = y * y.max(axis=0) + y
        return x.sum()

    # No two layers have the same sizes, so nothing repeats within a graph.
    widths = range(16, 18 + ops // OPS_PER_LAYER)
    weights = [np.zeros((width, width + 1)) for width in widths]
    x, seconds = np.ones((8, widths[0])), []
    for used in (weights[:-2], weights[:-1]):
        start = time.perf_counter()
        mlarr.jit(mlarr.grad(loss))(x, used)
        seconds.append(time.perf_counter() - start)
    return seconds


def _deep_seconds(ops: int) -> list[float]:
    with tempfile.TemporaryDirectory() as cache:
        command, variables = [sys.executable, __file__, str(ops)], {"MLARR_CACHE_DIR": cache}
        return json.loads(subprocess.check_output(command, env=os.environ | variables))


def measure(settings: Settings) -> Iterator[tuple[str, bool]]:
    ours = _resnet_seconds("mlarr", settings)
    yield f"the ResNet-18 training step compiles in {ours:.1f} s", True
    for engine in (engine for engine in LIMITS if engine in settings.engines):
        theirs, limit = _resnet_seconds(engine, settings), LIMITS[engine]
        line = f"that is {ours / theirs:.2f}× the {theirs:.1f} s of {ENGINE_TITLES[engine]}"
        yield f"{line} (limit {limit}×)", ours <= limit * theirs

    (small, _), (large, again) = map(_deep_seconds, OP_COUNTS)
    yield (
        f"the gradient of {OP_COUNTS[0]:,} ops compiles in {small:.1f} s,"
        f" and that of {OP_COUNTS[1]:,} in {large:.1f} s",
        large / small <= SLACK * OP_COUNTS[1] / OP_COUNTS[0],
    )
    line = f"with one layer more, it shares their kernels and compiles in {again:.1f} s"
    yield line, SLACK * again <= large


if __name__ == "__main__":
    print(json.dumps(_compile_deep_graphs(int(sys.argv[1]))))
