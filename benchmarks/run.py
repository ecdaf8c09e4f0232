"""Time mlarr beside its peers, after checking that their results agree.

The exit status is 1 if a figure misses its target.
"""

import argparse
import contextlib
import importlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy
import startup
from peers import peers_python
from workloads import WORKLOADS

# Long enough for the last engine's threads to stop spinning.
PAUSE_SECONDS = 0.15


class Worker:
    def __init__(self, python: Path | str, engine: str, workload: str, folder: Path) -> None:
        # These two make OpenBLAS use slower kernels than it would choose.
        unset = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
        result_file = folder / f"{engine}.npy"
        self._name = f"{workload} on {engine}"
        self._process = subprocess.Popen(
            [python, Path(__file__).with_name("worker.py"), engine, workload, result_file],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={name: value for name, value in os.environ.items() if name not in unset},
        )
        self.version = self._read()
        self.result = numpy.load(result_file)
        self.seconds: list[float] = []

    def time_round(self) -> None:
        time.sleep(PAUSE_SECONDS)
        print(file=self._process.stdin, flush=True)
        self.seconds.append(float(self._read()))

    def close(self) -> None:
        self._process.communicate()

    def _read(self) -> str:
        line = self._process.stdout and self._process.stdout.readline()
        if not line:
            sys.exit(f"{self._name} failed")
        return line.strip()


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-4 else f"{seconds * 1e6:.2f} µs"


def compare(
    name: str, python: Path, mxnet: Path | None, rounds: int, versions: set[str]
) -> tuple[str, bool]:
    workload = WORKLOADS[name]
    pythons = {"mlarr": Path(sys.executable), "mxnet": mxnet}
    rivals = [engine for engine in workload.rivals if pythons.get(engine, python)]
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        workers = {}
        for engine in ("mlarr", *rivals, *workload.others):
            worker = Worker(pythons.get(engine) or python, engine, name, folder)
            workers[engine] = stack.enter_context(contextlib.closing(worker))
            versions.add(worker.version)
            difference = abs(worker.result - workers["mlarr"].result).max()
            if not difference <= 1e-5 * abs(worker.result).max():
                sys.exit(f"{name}: mlarr and {engine} differ by {difference}")
        # In turns, so that a change in the machine's load falls on all alike.
        for _ in range(rounds):
            for worker in workers.values():
                worker.time_round()

    seconds = {engine: statistics.median(each.seconds) for engine, each in workers.items()}
    rival = min(rivals, key=seconds.__getitem__)
    ratio = seconds[rival] / seconds["mlarr"]
    times = ", ".join(f"{engine} {duration(each)}" for engine, each in seconds.items())
    line = f"{workload.title}: {ratio:.2f}× {rival} (target {workload.target}×); {times}"
    return line, ratio >= workload.target


def report(
    names: list[str], python: Path | None, mxnet: Path | None, rounds: int
) -> Iterator[tuple[str, bool]]:
    versions: set[str] = set()
    for name in names:
        if name == "startup":
            yield from startup.measure(rounds)
        elif name == "embedding":
            yield from importlib.import_module("embedding").measure(rounds)
        else:
            yield compare(name, python or peers_python(), mxnet, rounds, versions)
    print(f"on {len(os.sched_getaffinity(0))} cores", *sorted(versions), sep="; ")


def main() -> int:
    known = [*WORKLOADS, "embedding", "startup"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of: {', '.join(known)}")
    parser.add_argument("--threads", type=int, default=2, help="cores that every engine may use")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--peers-python", type=Path, help="a Python that has torch and jax")
    parser.add_argument("--mxnet-python", type=Path, help="one that has MXNet, which then competes")
    options = parser.parse_args()
    if not set(options.names) <= set(known):
        parser.error(f"the workloads are {', '.join(known)}")
    if options.threads < 1 or options.rounds < 1:
        parser.error("--threads and --rounds must be positive")

    # Every engine sizes its thread pool by the cores that it may run on.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    all_met = True
    for line, is_met in report(
        options.names or known, options.peers_python, options.mxnet_python, options.rounds
    ):
        print("met   " if is_met else "MISSED", line, flush=True)
        all_met &= is_met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
