"""Runs many random programs, each in the mode that its seed chooses, and prints those that fail."""

import argparse
import collections
import faulthandler
import os
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from differential.modes import MODES
from differential.trials import report_on
from emulation import LIBRARY

BATCH = 100
MOST_BYTES = 8 << 30


def run_batch(trials):
    reports = []
    for seed, mode in trials:
        faulthandler.dump_traceback_later(300, exit=True)
        reports.append(report_on(seed, mode))
    return reports


def reports_on(trials):
    """A process of its own keeps a crash from ending the run, and halving finds its seed."""
    try:
        with ProcessPoolExecutor(1) as pool:
            return pool.submit(run_batch, trials).result()
    except BrokenProcessPool:
        if len(trials) == 1:
            return [f"# mode {trials[0][1]}\n# seed {trials[0][0]} crashed or hung\n"]
        return reports_on(trials[: len(trials) // 2]) + reports_on(trials[len(trials) // 2 :])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    os.environ.setdefault("MLARR_CUDA_DRIVER", str(LIBRARY))
    os.environ.setdefault("MLARR_GPU_POOL_LIMIT_MB", "0")
    failures, end = collections.Counter(), options.first + options.count
    for first in range(options.first, end, BATCH):
        seeds = range(first, min(first + BATCH, end))
        # The generator takes every third seed for sparse ops.
        trials = [(seed, options.modes[seed // 3 % len(options.modes)]) for seed in seeds]
        for (_, mode), report in zip(trials, reports_on(trials), strict=True):
            if report:
                failures[mode] += 1
                print(report, flush=True)
        print(f"up to seed {seeds[-1]}: {failures.total()} failed", file=sys.stderr, flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
