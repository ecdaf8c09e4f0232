"""Runs one workload on one engine, in a process of its own: worker.py ENGINE WORKLOAD FILE.

It saves a result in FILE and prints the engine's version. Then, for each line that it reads, it
prints the median seconds per run of a short round.
"""

import importlib
import statistics
import sys
import timeit

import numpy
from workloads import WORKLOADS

SECONDS_PER_SAMPLE = 0.01
SAMPLES_PER_ROUND = 9


def main(engine_name: str, workload: str, result_file: str) -> None:
    engine = importlib.import_module(f"engines.with_{engine_name}")
    work = getattr(engine, workload.partition(":")[0])(*WORKLOADS[workload].inputs())
    # The third, so that a training step's result depends on its updates.
    result = [work() for _ in range(3)][-1]
    numpy.save(result_file, numpy.asarray(getattr(engine, "comparable", numpy.asarray)(result)))

    timer = timeit.Timer(work)
    runs = 1
    while timer.timeit(runs) < SECONDS_PER_SAMPLE:
        runs *= 2
    print(engine.VERSION, flush=True)
    for _ in sys.stdin:
        print(statistics.median(timer.repeat(SAMPLES_PER_ROUND, runs)) / runs, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
