"""Whether time and memory grow no faster than the work, at ten times the workloads' sizes."""

import json
import math
import subprocess
import sys
import timeit
from collections.abc import Iterator

import numpy
import roofline
from comparison import Settings
from workloads import WORKLOADS

FACTOR = 10
# For the noise in two timings.
SLACK = 1.25

# The inputs that grow, their axis, and how much more work that is.
CASES: dict[str, tuple[tuple[int, ...], int, int]] = {
    "broadcast_chain:eager": ((0, 2), 0, FACTOR),
    "layer_norm:backward": ((0, 3), 0, FACTOR),
    "sum:columns": ((0,), 0, FACTOR),
    "transpose:matrix": ((0,), 0, FACTOR),
    "sort:rows": ((0,), 0, FACTOR),
    "matmul:odd": ((0,), 0, FACTOR),
    "conv_backward:3x3": ((0, 2), 0, FACTOR),
    "attention:long": ((0, 1, 2), 1, FACTOR**2),
    "train:transformer": ((0, 1), 0, FACTOR),
}


def _run_here(name: str, rounds: int) -> list[list[float]]:
    """For each size: the best time, the peak bytes of arrays, and the bytes of the inputs."""
    from engines import with_mlarr

    from mlarr.profiler import memory

    growing, axis, _ = CASES[name]
    works, figures = [], []
    for factor in (1, FACTOR):
        inputs, held = WORKLOADS[name].inputs(), memory()["live_bytes"]
        for index in growing:
            inputs[index] = numpy.concatenate([inputs[index]] * factor, axis)
        works.append(with_mlarr.prepare(WORKLOADS[name], inputs, "NCHW", "cpu"))
        # The second step of training holds the optimizer's state too.
        timeit.timeit(works[-1], number=2)
        figures.append([math.inf, memory()["peak_bytes"] - held, sum(x.nbytes for x in inputs)])
    # In turns, so that a change in the machine's load falls on both alike.
    for _ in range(rounds):
        for work, each, repeats in zip(works, figures, (FACTOR, 1), strict=True):
            each[0] = min(each[0], *timeit.repeat(work, number=1, repeat=repeats))
    return figures


def measure(settings: Settings) -> Iterator[tuple[str, bool]]:
    for name, (*_, work) in CASES.items():
        command = [sys.executable, __file__, name, str(max(settings.rounds, 1))]
        small, large = json.loads(subprocess.check_output(command))
        time, memory = large[0] / small[0], large[1] / small[1]
        limit, cause = float(work), ""
        if not WORKLOADS[name].flops and WORKLOADS[name].mode != "train":
            slower = max(1, roofline.bandwidth(small[2]) / roofline.bandwidth(large[2]))
            limit, cause = (
                work * slower,
                f", from memory that is {slower:.1f}× slower than the cache",
            )
        yield (
            f"{name} at {FACTOR}× the size: {work}× the work{cause},"
            f" takes {time:.1f}× the time and {memory:.1f}× the memory",
            time <= SLACK * limit and memory <= 1.05 * FACTOR,
        )


if __name__ == "__main__":
    print(json.dumps(_run_here(sys.argv[1], int(sys.argv[2]))))
